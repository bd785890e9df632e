import pytest

from papergate import UserError
from papergate.service.studies.plan import find_plan
from papergate.service.workspace import Workspace
from support.cli import write_files


@pytest.mark.parametrize(
    ("body", "cure"),
    [
        ('n: int = 1; grid = {"n": 5}', "gives 5 for n. Put the values in a list"),
        ('n: str = "a"; grid = {"n": "abc"}', "gives 'abc' for n"),
        ('n = 1; grid = {"n": [1, 2]}', "parameter n: it has no type.*Annotate"),
    ],
)
def test_a_mistake_in_the_class_is_named_with_its_cure(tmp_path, body, cure):
    files = {
        "papergate.toml": '[study.mine]\nstrategy = "mine.py:Mine"',
        "mine.py": f"from papergate import Strategy\nclass Mine(Strategy): {body}",
    }
    space = Workspace.open(write_files(tmp_path, files))
    with pytest.raises(UserError, match=f"study.mine: .*{cure}"):
        find_plan(space.home, space.config, "mine")
