import os

import pytest


@pytest.fixture(autouse=True, scope="session")
def away_from_the_users_home(tmp_path_factory):
    """No test may reach the database, keys, alerts or data folder of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("PAPERGATE_") and not name.startswith("PAPERGATE_TEST_"):
                patch.delenv(name)
        patch.setenv("PAPERGATE_HOME", str(tmp_path_factory.mktemp("default-home")))
        yield
