"""The stylesheet, script and icon of the dashboard."""
