"""A local venue that speaks Polymarket's protocols, from a synthetic market or from recordings."""
