"""The pages of the dashboard, which build on the macros of the report."""
