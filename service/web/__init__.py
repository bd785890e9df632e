"""The read-only dashboard, its JSON API, and the health and metrics endpoints."""
