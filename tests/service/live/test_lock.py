"""`papergate live` and `papergate halt` up to the moment at which a key or the network would be needed."""

import os
import shutil
import time
from unittest.mock import patch

import pytest
from filelock import FileLock

from papergate.engine.errors import UserError
from papergate.service.live.commands import go_live
from papergate.service.live.keys import Keys, read_keys
from papergate.service.live.lock import unlock
from papergate.service.workspace import Workspace
from support.cli import papergate
from support.live import earned
from support.sandbox import ADDRESS, PRIVATE_KEY

SANDBOX = '[market]\nsandbox = "http://127.0.0.1:1"\n'


def point_at_sandbox(home):
    (home / "papergate.toml").write_text(SANDBOX + (home / "papergate.toml").read_text())


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    return folder, earned(folder, "sandbox")


@pytest.fixture
def home(original, tmp_path):
    """A sandbox GO, in a home whose service is running."""
    home = shutil.copytree(original[0], tmp_path / "home")
    point_at_sandbox(home)
    with FileLock(home / "run" / "service.lock"):
        yield home


@pytest.fixture(autouse=True)
def went_live(monkeypatch):
    """Stands in for all that follows the lock. Before it, no connection is opened and no key read."""
    monkeypatch.setenv("PAPERGATE_PRIVATE_KEY", PRIVATE_KEY)
    with (
        patch("socket.socket.connect", side_effect=AssertionError("a connection was opened")),
        patch("socket.getaddrinfo", side_effect=AssertionError("a name was looked up")),
        patch("papergate.service.live.commands.go_live", return_value=None) as stand_in,
    ):
        yield stand_in


@pytest.fixture
def refusal(original, went_live):
    def refusal(home, *more, options=("--daily-loss", 20, "--confirm", original[1])):
        ran = papergate("live", "trial", "--home", home, *options, *more)
        assert (ran.code, went_live.called, os.environ["PAPERGATE_PRIVATE_KEY"]) == (1, False, PRIVATE_KEY)
        return ran.err

    return refusal


def test_a_go_a_limit_and_a_confirmation_open_it_at_the_minimum_size(home, original, went_live):
    assert papergate("live", "trial", "--home", home, "--daily-loss", 20, "--confirm", original[1]).code == 0
    permit = went_live.call_args.args[1]
    assert (permit.variant, permit.venue) == (original[1], "sandbox")
    assert (permit.limits.order_usd, permit.limits.daily_loss_usd) == (0, 20)


def test_without_a_go_the_gate_is_the_first_reason_whatever_the_flags(tmp_path, refusal):
    earned(tmp_path, "sandbox", windows=10)
    point_at_sandbox(tmp_path)
    assert "the gate says NOT_YET" in refusal(tmp_path, "--resume") == refusal(tmp_path, options=())


def test_a_go_that_has_lapsed_is_refused(home, refusal):
    with patch("time.time_ns", return_value=time.time_ns() + 2 * 86_400 * 10**9):
        assert "holds no GO" in refusal(home)


def test_a_sandbox_go_does_not_unlock_the_real_venue(home, refusal):
    (home / "papergate.toml").write_text((home / "papergate.toml").read_text().removeprefix(SANDBOX))
    assert "on a sandbox, which does not unlock the real venue" in refusal(home)


def test_a_real_go_does_not_unlock_a_sandbox(tmp_path, refusal):
    earned(tmp_path, "venue")
    point_at_sandbox(tmp_path)
    assert "on the real venue, which does not unlock a sandbox" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("file", "edit"), [("trial.py", "\nEDITED = 1\n"), ("papergate.toml", "max_loss_usd = 99\n")]
)
def test_an_edited_variant_is_refused(home, refusal, file, edit):
    (home / file).write_text((home / file).read_text() + edit)
    assert "has changed since" in refusal(home)


@pytest.mark.parametrize("limit", [(), *(("--daily-loss", bad) for bad in ("0", "-5", "nan", "inf"))])
def test_it_needs_a_daily_loss_limit(home, refusal, limit):
    assert "needs a daily loss limit" in refusal(home, options=limit)


@pytest.mark.parametrize("answer", [(), ("--confirm", "yes")])
def test_it_needs_the_variants_id_as_confirmation(home, refusal, answer):
    assert "not confirmed" in refusal(home, options=("--daily-loss", 20, *answer))


@pytest.mark.parametrize("size", ["10.5", "0", "-1", "nan"])
def test_the_size_cannot_pass_what_was_paper_traded(home, refusal, size):
    assert "paper orders of at most" in refusal(home, "--size", size)


def test_it_needs_the_service(original, tmp_path, refusal):
    home = shutil.copytree(original[0], tmp_path / "idle")
    point_at_sandbox(home)
    assert "Start `papergate run` first" in refusal(home)


def test_halt_needs_no_key_and_stands_until_resumed(home, original, refusal, went_live):
    assert papergate("halt", "--home", home, "--json").json["working"] == 0
    assert "halted: `papergate halt` was run" in refusal(home)
    papergate("live", "trial", "--home", home, "--daily-loss", 20, "--confirm", original[1], "--resume")
    assert went_live.call_args.args[1].lifts


def test_halt_and_status_say_whether_this_is_the_home_that_trades(home):
    with FileLock(home / "run" / "live.lock"):
        assert papergate("status", "--home", home, "--json").json["live"]
        assert "was not running" not in papergate("halt", "--home", home).out
    assert "was not running there" in papergate("halt", "--home", home).out


def test_the_confirmation_does_not_promise_a_size_below_the_venues_minimum(home, refusal):
    said = refusal(home, options=("--daily-loss", 20, "--size", 1))
    assert "$1.00 or, if that is less, the venue's minimum" in said


def test_a_blocked_region_is_refused_before_the_key_is_read(home):
    space = Workspace.open(home)
    permit = unlock(space, "trial", daily_loss_usd=20, size_usd=None, resume=False)
    with (
        patch("papergate.service.live.commands.sandbox_clock"),
        patch("papergate.service.live.commands.Http.get", return_value=b'{"blocked": true}'),
        patch.dict(os.environ),
    ):
        with pytest.raises(UserError, match="this region"):
            go_live(space, permit, None)
        assert os.environ["PAPERGATE_PRIVATE_KEY"] == PRIVATE_KEY


def test_other_commands_hand_no_key_on_to_strategies_or_child_processes(tmp_path):
    papergate("status", "--home", tmp_path)
    assert "PAPERGATE_PRIVATE_KEY" not in os.environ


def test_halt_holds_even_if_the_config_is_broken_and_says_so_if_the_home_is_wrong(home):
    (home / "papergate.toml").write_text("[[[")
    assert "halted, but" in papergate("halt", "--home", home).err
    assert (home / "HALTED.txt").exists()
    assert "nothing was halted" in papergate("halt", "--home", home / "typo").err


def test_keys_leave_the_environment_once_read(monkeypatch):
    monkeypatch.setenv("PAPERGATE_WALLET", ADDRESS)
    keys = read_keys(None)
    assert keys == Keys(PRIVATE_KEY, ADDRESS)
    assert PRIVATE_KEY not in repr(keys) + str(dict(os.environ))
    assert read_keys(None) is None


def test_a_key_file_as_an_editor_saves_it(tmp_path):
    file = tmp_path / "keys"
    file.write_bytes(f'\ufeff# mine\r\nexport PAPERGATE_PRIVATE_KEY = "{"22" * 32}"\r\n'.encode())
    file.chmod(0o644)
    with pytest.raises(UserError, match="chmod 600"):
        read_keys(file)
    file.chmod(0o600)
    assert read_keys(file) == Keys("22" * 32)
    assert "PAPERGATE_PRIVATE_KEY" not in os.environ


def test_a_key_file_that_backups_would_copy_is_refused(home):
    with pytest.raises(UserError, match="every backup"):
        go_live(Workspace.open(home), None, home / "strategies" / ".." / "keys.env")


def test_no_refusal_quotes_a_key(tmp_path, monkeypatch):
    monkeypatch.setenv("PAPERGATE_PRIVATE_KEY", PRIVATE_KEY[:-1])
    for file in (None, tmp_path / PRIVATE_KEY):
        with pytest.raises(UserError) as refused:
            read_keys(file)
        assert "1111" not in str(refused.value)
