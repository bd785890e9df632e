import shutil

import pytest

from papergate.storage.home import Home
from support.dashboard import furnish, serving
from support.databases import home  # noqa: F401


@pytest.fixture(scope="session")
def furnished_home(tmp_path_factory):
    furnish(made := Home(tmp_path_factory.mktemp("furnished")))
    return made


@pytest.fixture
def own_home(furnished_home, tmp_path):
    """A copy that the test may change."""
    return Home(shutil.copytree(furnished_home.root, tmp_path / "own"))


@pytest.fixture(scope="module")
def site(furnished_home, tmp_path_factory):
    with serving(
        Home(shutil.copytree(furnished_home.root, tmp_path_factory.mktemp("site") / "home"))
    ) as served:
        yield served
