"""Alembic's scripts. A change to the tables adds a version here and raises `connection.SCHEMA_VERSION`."""
