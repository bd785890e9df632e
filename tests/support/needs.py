"""What some tests need from outside: skipped with a reason on a user's machine, required in CI."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide this: {reason}")
    pytest.skip(reason)


def shared_path(relative):
    path = ROOT.parent / "shared" / relative
    return path if path.exists() else missing(f"needs ../shared/{relative}")


def postgres_url():
    return os.environ.get("PAPERGATE_TEST_POSTGRES") or missing(
        "needs a PostgreSQL server's URL in PAPERGATE_TEST_POSTGRES"
    )


def chromium_path():
    return shutil.which("chromium") or missing("needs chromium on PATH")
