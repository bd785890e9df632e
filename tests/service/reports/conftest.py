import pytest

from papergate.storage.database import Database, Ledger
from papergate.storage.home import Home


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


@pytest.fixture
def db(home):
    with Database(home) as database:
        Ledger(database).set_fact("venue", "venue")
        yield database
