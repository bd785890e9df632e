"""The Jinja templates and stylesheet that reports and the dashboard share."""
