"""Calls strategies, and keeps what goes wrong in one from reaching the others."""

from collections.abc import Callable, Sequence
from pathlib import PurePath
from traceback import format_exception_only, walk_tb
from typing import Any, Final

from .agenda import Agenda
from .hangs import Hung, calls_hooks
from .market.contract import Contract
from .trading.account import Account, Seat
from .views import Result, Token
from .window import Window

Call = tuple[Window, Callable[..., None], Account]
Failure = tuple[Account, BaseException]
_LONGEST_REASON: Final = 300


@calls_hooks
def _call_each(
    calls: Sequence[Call],
    elapsed_s: float,
    tokens: tuple[Token, Token, Token],
    extra: Any,
    failed: list[Failure],
) -> None:
    up, down, favourite = tokens
    for w, hook, account in calls:
        w.elapsed_s = elapsed_s
        w.up = up
        w.down = down
        w.favourite = favourite
        try:
            if extra is None:
                hook(w)
            else:
                hook(w, extra)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            failed += [(account, error)]


@calls_hooks
def _call_one(work: Callable[..., object], *arguments: Any) -> BaseException | None:
    try:
        work(*arguments)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return error
    return None


def describe(error: BaseException) -> tuple[str, str]:
    """The reason for a stop, and the last line of the user's own files on the way to it."""
    lines = [(PurePath(frame.f_code.co_filename), line) for frame, line in walk_tb(error.__traceback__)]
    engine = PurePath(__file__).parent
    lines = [(path, line) for path, line in lines if path.parent not in (engine, engine / "trading")]
    own = [f"{path.name}:{line}" for path, line in lines if path.parent == lines[0][0].parent]
    reason = "hung: it did not return in time"
    if not isinstance(error, Hung):
        text = format_exception_only(error)[-1]  # copes with an error whose own text raises
        reason = text.removeprefix(f"{type(error).__module__}.").strip()[:_LONGEST_REASON]
    return "".join(char if char.isprintable() else " " for char in reason), own[-1] if own else ""


class Hooks:
    def __init__(self, agenda: Agenda) -> None:
        self._agenda = agenda
        self.paused = False
        self.failed: list[Failure] = []  # the engine stops these before it goes on

    def call_all(self, calls: Sequence[Call], contract: Contract, extra: object = None) -> None:
        if not self.paused:
            elapsed_ms = self._agenda.now_ms - contract.start_ms
            elapsed_s = elapsed_ms / 1000 if elapsed_ms % 1000 else elapsed_ms // 1000
            _call_each(calls, elapsed_s, contract.tokens(), extra, self.failed)

    def call(self, seat: Seat, name: str, extra: object = None) -> None:
        hook = seat.account.hooks.get(name)
        if hook and seat.view and seat.contract:
            self.call_all([(seat.view, hook, seat.account)], seat.contract, extra)

    def notify(self, account: Account, result: Result) -> None:
        self.run(account, account.hooks["on_settle"], result)

    def run(self, account: Account, work: Callable[..., object], *arguments: Any) -> None:
        if error := _call_one(work, *arguments):
            self.failed.append((account, error))
            account.hooks = {}
