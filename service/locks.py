"""Which processes work in a home, going by the locks that they hold."""

from pathlib import Path

from filelock import FileLock, Timeout

from ..storage.home import Home


def is_running(home: Home) -> bool:
    return _is_held(home.service_lock)


def is_trading_live(home: Home) -> bool:
    return _is_held(home.live_lock)


def _is_held(lock: Path) -> bool:
    if not lock.exists():
        return False
    try:
        with FileLock(lock).acquire(blocking=False):
            return False
    except Timeout:
        return True
