"""Diagnostics whose null is that the prices paid were fair."""
