"""The real `papergate run` beside a sandbox, and what is needed to hurt it and to judge the outcome."""

import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from papergate.engine.events import Events, Kind
from papergate.engine.notes import Gap
from papergate.engine.series import Series
from papergate.service.paper.state import read_paper_state
from papergate.storage.database import Database, ForwardLog
from papergate.storage.home import Home
from papergate.storage.recordings import Recordings
from support.cli import COMMAND, started, wait_for, write_files
from support.needs import missing

# Between them: fills all through a window, resting orders, and positions that wait for a payout.
STUDIES = """
[study.coin]
strategy = "random_control"
grid = { at_s = [10, 40, 70, 100, 130, 160, 190, 220] }
report = "30m"
holdout = 0
[study.quoter]
strategy = "quoter"
grid = { half_spread = [0.01, 0.02] }
holdout = 0
"""
TWO_HUNDRED_VARIANTS = """
[study.takers]
strategy = "late_favourite"
report = "{report}"
grid.after_s = [2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32, 34, 36, 38, 40]
grid.min_price = [0.36, 0.38, 0.4, 0.42, 0.44, 0.46, 0.48, 0.5]
[study.makers]
strategy = "quoter"
report = "{report}"
grid.half_spread = [0.01, 0.02, 0.03, 0.04, 0.05]
grid.requote = [0.01, 0.02, 0.03, 0.04]
grid.shares = [5, 6]
"""
TARGETS = ("recorder", "recorder", "paper", "paper", "supervisor", "all", "dashboard", "report")


@contextmanager
def sandbox(folder, *options):
    log = folder / "sandbox.log"
    with started("sandbox", "--port", 0, "--home", folder / "unused", *options, log=log):
        yield wait_for(lambda: re.search(r"http://\S+", log.read_text()))[0]


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


class Service:
    """Leaving it stops the service. It signals only processes that descend from the one it started."""

    def __init__(self, folder, url, log, studies=STUDIES, database_url=None, **env):
        config = f'[market]\nsandbox = "{url}"\n[web]\nport = 0\n{studies}'
        self.home, self.log = Home(write_files(folder, {"papergate.toml": config})), log
        self.recordings, self._database_url = Recordings(self.home, Series()), database_url
        self.env = os.environ | env | {"PAPERGATE_DATABASE_URL": database_url or ""}
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        with self.log.open("ab") as file:
            command = [COMMAND, "run", "--home", self.home.root]
            self.process = subprocess.Popen(command, stdout=file, stderr=file, env=self.env)

    def stop(self):
        self.process.terminate()
        return self.process.wait(90)

    def children(self):
        found = {}
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error, IndexError):
                found[child.cmdline()[-1]] = child
        return found

    def command(self, *arguments, home=None, **env):
        command = [COMMAND, *map(str, arguments), "--home", home or self.home.root, "--json"]
        ran = subprocess.run(command, capture_output=True, text=True, env=self.env | env)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return json.loads(ran.stdout)

    def fills(self):
        """Each with what must never change about it."""
        with Database(self.home, self._database_url) as db:
            fills = ForwardLog(db).fills()
        return {(it.variant, it.window, it.number): (it.time_ms, it.price, it.shares, it.fee) for it in fills}

    def until(self, condition):
        def met():
            assert self.process.poll() is None, self.log.read_text()
            return condition()

        return wait_for(met)

    def until_recording(self):
        end_seq = self.recordings.end_seq()
        self.until(lambda: self.recordings.end_seq() > end_seq)

    def until_a_new_fill(self):
        self.until(lambda: (state := read_paper_state(self.home)) and not state.error)
        count = len(self.fills())
        self.until(lambda: len(self.fills()) > count)

    def events(self):
        return Events.concat([self.recordings.read(slot) for slot in self.recordings.slots()])


@dataclass
class Ordeal:
    """Kills a service's processes, and remembers what it had stored by then."""

    service: Service
    fills: dict = field(default_factory=dict)
    cuts: dict = field(
        default_factory=dict
    )  # the journal's end -> when the recorder that wrote it was killed
    struck: list = field(default_factory=list)

    def note_fills(self):
        self.fills = self.service.fills() | self.fills

    def kill(self, target):
        """False if no such process runs just now."""
        service, children = self.service, self.service.children()
        is_whole = target in ("supervisor", "all")
        if not is_whole and target not in children:
            return False
        assert service.process.poll() is None, service.log.read_text()
        victims = list(children.values()) if is_whole else [children[target]]
        killed_ms = time.time_ns() // 1_000_000
        if is_whole:
            service.process.kill()
        for victim in victims * (target != "supervisor"):
            with suppress(psutil.NoSuchProcess):
                victim.kill()
        while not all(map(is_gone, victims)):
            assert time.time() < killed_ms / 1000 + 60, "an orphan was left"
            time.sleep(0.01)
        if "recorder" in children and children["recorder"] in victims:
            self.cuts.setdefault(service.recordings.end_seq(), killed_ms)
        if is_whole:
            service.process.wait()
            service.start()
        self.struck.append(target)
        return True

    def at_random(self, kills, seed, progress=lambda: None):
        """Often while it starts or recovers, and now and then just after it has traded again."""
        draw = random.Random(seed)
        while len(self.struck) < kills:
            if len(self.struck) % 10 == 0:
                self.service.until_a_new_fill()
            elif draw.random() < 0.75:  # else a slow machine would take most kills before it has started
                self.service.until_recording()
            time.sleep(draw.uniform(0, draw.choice((0.5, 4))))
            self.note_fills()
            while not self.kill(draw.choice(TARGETS)):
                pass
            progress()

    def changed_fills(self):
        now = self.service.fills()
        return [key for key, fill in self.fills.items() if now.get(key) != fill]

    def losses(self):
        """For each killed recorder: real ms from its last durable batch to the kill, and if a gap says so."""
        events = self.service.events()
        rows, gaps = events.rows, {at: note for at, note in events.noted() if isinstance(note, Gap)}
        found = []
        for end_seq, killed_ms in self.cuts.items():
            if end_seq:
                # Recovery keeps a batch that was written but not yet announced.
                after = next(at for at, gap in gaps.items() if at >= end_seq and gap.source == "recorder")
                last = rows[after - 1]
                pulses = int((rows["kind"][end_seq:after] == Kind.PULSE).sum())
                is_marked = pulses <= 2 and gaps[after].since_ms <= last["recv_ms"]
                pulse = rows[:after][(rows["kind"][:after] == Kind.PULSE)][-1]
                found.append((max(killed_ms - int(pulse["size"]), 0), bool(is_marked)))
        return found


@contextmanager
def webhook():
    """`.url` is for apprise, `.titles` and `.bodies` are what came, and `.status` is the answer."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.open.wait()
            if server.status == 200:
                server.bodies.append(alert["message"])
                server.titles.append(alert["title"].removeprefix("papergate: "))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.titles, server.bodies, server.status, server.open = [], [], 200, threading.Event()
        server.url = f"json://127.0.0.1:{server.server_port}/hook-secret?rto=60"
        server.open.set()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.open.set()
            server.shutdown()


@contextmanager
def small_disk(folder, megabytes):
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled_up(disk):
    """Whatever is freed meanwhile is taken too."""
    done = threading.Event()
    with (disk / "ballast").open("wb", buffering=0) as ballast:

        def fill():
            with suppress(OSError):
                while True:
                    ballast.write(bytes(4096))

        def keep_full():
            while not done.wait(0.02):
                fill()

        fill()
        thread = threading.Thread(target=keep_full)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            (disk / "ballast").unlink()


class Postgres:
    """A cluster of its own, which may be stopped. It is made, but not started."""

    PASSWORD = "database-secret"

    def __enter__(self):
        initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        self._bin = Path(initdb or missing("needs PostgreSQL's initdb")).resolve().parent
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self._folder = Path(tempfile.mkdtemp())
        (self._folder / "password").write_text(self.PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"postgresql://papergate:{self.PASSWORD}@127.0.0.1:{self._port}/postgres"
        options = ("--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--no-sync")
        self._run("initdb", "--username=papergate", *options)
        return self

    def __exit__(self, *_):
        if (self._folder / "data/postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        self._run("pg_ctl", "start", "--log=log", f"--options=-p {self._port} -h 127.0.0.1 -k {self._folder}")

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def _run(self, name, *arguments):
        command = [self._bin / name, *arguments, "--pgdata=data"]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGCONT)
