"""Fixtures that run a test once on SQLite and once on PostgreSQL. Import all three."""

import uuid
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from papergate.storage.database import Database
from papergate.storage.home import Home
from support.needs import postgres_url


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """None for SQLite, else the URL of an empty PostgreSQL schema."""
    if request.param == "sqlite":
        yield None
    else:
        with empty_postgres() as url:
            yield url


@pytest.fixture
def db(home, database_url):
    with Database(home, database_url) as database:
        yield database


@contextmanager
def empty_postgres():
    url, schema = sa.make_url(postgres_url()), f"test_{uuid.uuid4().hex}"
    server = sa.create_engine(url.set(drivername="postgresql+psycopg"), poolclass=sa.NullPool)
    with server.begin() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA {schema}")
    try:
        yield url.update_query_dict({"options": f"-csearch_path={schema}"}).render_as_string(
            hide_password=False
        )
    finally:
        with server.begin() as connection:
            connection.exec_driver_sql(f"DROP SCHEMA {schema} CASCADE")
