"""The `papergate` command, in this process or in one of its own, and homes to run it on."""

import io
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from papergate.service.cli.main import main

COMMAND = str(Path(sys.executable).with_name("papergate"))


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code in (0, 3), self.err
        return json.loads(self.out)


def papergate(*arguments):
    out, err, code = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO(), 0
    with (
        mock.patch("sys.argv", ["papergate", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as leaving:
            code = leaving.code or 0
    if isinstance(code, str):
        code, _ = 1, err.write(code)
    return Ran(code, out.buffer.getvalue().decode(), err.getvalue())


@contextmanager
def started(*arguments, log, env=None):
    """A command that runs until it is stopped. All that it prints goes to the file `log`."""
    with log.open("ab") as file:
        command = [COMMAND, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=file, stderr=file, env=os.environ | (env or {}))
    try:
        yield process
    finally:
        process.terminate()
        process.wait(90)


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the awaited condition never came true"
        time.sleep(0.2)
    return found


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
