"""Parsers from the frames of the venue and the price feeds to events. No I/O and no clock."""
