import errno
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from papergate.engine.errors import UserError
from papergate.engine.events import Events, Kind
from papergate.storage.home import Home
from papergate.storage.recordings import JournalWriter, Recordings, journal, parquet
from support.streams import SERIES, START_S, counted, drain, history, plain


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


def read_all(home, seq=0):
    return drain(Recordings(home, SERIES).tail(seq))


def crashed(home, batches):
    """Leave the home as a writer would that died after these appends, all in one slot."""
    with JournalWriter(live := Home(home.root.with_name("live"))) as writer:
        for batch in batches:
            writer.append(batch)
        shutil.copytree(live.journal, home.journal)
    shutil.rmtree(live.root)
    return next(home.journal.glob("*.journal"))


def assert_true_or_marked(events):
    """Each row is the one written at that position, or lies in a stretch that begins with a GAP."""
    rows = events.rows
    real = rows["kind"] == Kind.SPOT
    assert np.array_equal(rows["price"][real], np.flatnonzero(real))
    assert np.all(rows["kind"][~real & np.append(True, real[:-1])] == Kind.GAP)
    assert np.all(np.diff(rows["recv_ms"]) >= 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_tail_gives_back_what_was_written_however_it_is_cut(home, seed):
    events, draw = history(5, START_S - 600), random.Random(seed)
    cuts = [0, *sorted(draw.sample(range(1, len(events)), 25)), len(events)]
    tail, seen, writer = Recordings(home, SERIES).tail(0), [], JournalWriter(home)
    for first, end in pairwise(cuts):
        writer.append(events[first:end])
        if draw.random() < 0.2:
            writer.close()
            writer = JournalWriter(home)
        seen.append(tail.read(draw.randint(1, 30)))
    writer.close()
    assert plain(Events.concat([*seen, drain(tail)])) == plain(events)
    assert plain(read_all(home, 100)) == plain(events[100:])
    assert not list(home.journal.glob("*.journal")) and not home.set_aside.exists()


def test_a_bounded_read_does_not_split_a_frame(home):
    events = counted(0, 10, step_ms=0)
    events.rows["last"][2:6] = False
    with JournalWriter(home) as writer:
        writer.append(events)
    tail = Recordings(home, SERIES).tail(0)
    assert [len(tail.read(3)) for _ in range(3)] == [7, 3, 0]


def test_times_of_receipt_never_fall_even_across_a_restart(home):
    with JournalWriter(home) as writer:
        writer.append(counted(400, 1))
    with JournalWriter(home) as writer:
        assert (writer.end_seq, writer.last_recv_ms) == (1, (START_S + 400) * 1000)
        writer.append(counted(0, 2))
    assert set(read_all(home).rows["recv_ms"].tolist()) == {(START_S + 400) * 1000}


def test_a_second_writer_is_refused(home):
    with JournalWriter(home), pytest.raises(UserError, match="another papergate is recording"):
        JournalWriter(home)


def test_a_batch_is_hidden_until_it_is_durable_and_gone_if_that_fails(home, monkeypatch):
    seen, fsync = [], os.fsync
    with JournalWriter(home) as writer:
        writer.append(counted(0, 3))

        def failing(descriptor):
            if os.fstat(descriptor).st_ino in {file.stat().st_ino for file in home.journal.glob("*.journal")}:
                seen.append(len(read_all(home)))
                if len(seen) == 2:  # the batch's second slot
                    raise OSError(errno.EIO, "lost")
            fsync(descriptor)

        with monkeypatch.context() as patch, pytest.raises(OSError, match="lost"):
            patch.setattr(os, "fsync", failing)
            writer.append(counted(3, 400))
        writer.append(counted(3, 2))
    assert seen == [3, 3]
    assert plain(read_all(home)) == plain(counted(0, 5))
    assert not home.set_aside.exists()


def test_appending_goes_on_after_a_full_disk(home):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with JournalWriter(home) as writer:
        writer.append(counted(0, 10, step_ms=1))
        resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, limits[1]))  # the write is cut short
        try:
            with pytest.raises(OSError, match="too large"):
                writer.append(counted(10, 100_000, step_ms=1))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        writer.append(counted(10, 5, step_ms=1))
        assert plain(read_all(home)) == plain(counted(0, 15, step_ms=1))
    assert not home.set_aside.exists()


def test_a_slot_stays_in_the_journal_while_parquet_cannot_be_written(home):
    home.recordings.mkdir(parents=True)
    (blocker := home.recordings / "2026-04-13").symlink_to(home.root / "nowhere")
    with JournalWriter(home) as writer:
        writer.append(counted(0, 700))
    assert len(list(home.journal.glob("*.journal"))) == 3
    assert plain(read_all(home)) == plain(counted(0, 700))
    blocker.unlink()
    JournalWriter(home).close()
    assert not list(home.journal.glob("*.journal"))
    assert plain(read_all(home)) == plain(counted(0, 700))


def test_a_torn_end_is_set_aside_and_named(home, caplog):
    path = crashed(home, [counted(0, 5)])
    path.write_bytes(path.read_bytes() + journal.encode_batch(counted(5, 5), 5)[:-7])
    assert len(read_all(home)) == 5
    JournalWriter(home).close()
    events = read_all(home)
    assert_true_or_marked(events)
    assert path.name in events.noted()[0][1].reason
    assert (home.set_aside / path.name).exists() and path.name in caplog.text


def test_batches_beyond_a_stale_head_are_recovered(home):
    crashed(home, [counted(0, 5), counted(5, 5)])
    (home.journal / "head").write_bytes(journal.Head(5, 0).encode())
    JournalWriter(home).close()
    assert plain(read_all(home)) == plain(counted(0, 10))


@pytest.mark.parametrize("damage", ["flip", "empty", "delete"])
@pytest.mark.parametrize("which", [0, 1, 2])
def test_lost_parquet_becomes_a_gap_and_its_numbers_are_not_reused(home, which, damage):
    with JournalWriter(home) as writer:
        writer.append(counted(0, 900))
    path = sorted(home.recordings.glob("*/*.parquet"))[which]
    recordings = Recordings(home, SERIES)
    before, data = recordings.slots(), bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.unlink() if damage == "delete" else path.write_bytes(data if damage == "flip" else b"")
    with JournalWriter(home) as writer:
        writer.append(counted(900, 1))
    events = read_all(home)
    assert_true_or_marked(events)
    assert len(events) == 901 and [at for at, _ in events.noted()] == [300 * which]
    assert recordings.read(before[which]).rows["kind"].tolist() == [Kind.GAP]
    assert before[which] not in recordings.slots()
    assert (home.set_aside / path.name).exists() == (damage != "delete")


@pytest.mark.parametrize("module", [journal, parquet])
def test_a_newer_format_is_refused_and_left_alone(home, monkeypatch, module):
    with monkeypatch.context() as patch:
        patch.setattr(module, "VERSION", 2)
        if module is journal:
            crashed(home, [counted(0, 5)])
        else:
            with JournalWriter(home) as writer:
                writer.append(counted(0, 5))
    for opening in (read_all, JournalWriter):
        with pytest.raises(UserError, match="newer papergate"):
            opening(home)
    assert not home.set_aside.exists()


def mutated(data, draw):
    data = bytearray(data)
    for _ in range(draw.randint(1, 4)):
        at, length = draw.randrange(len(data) + 1), draw.choice([1, 4, 12, 40, 300, 10_000])
        elsewhere = draw.randrange(len(data) + 1)
        junk = draw.choice(
            [draw.randbytes(length), bytes(length), b"\0PGJ" * 3, data[elsewhere:][:length], b""]
        )
        data[at : at + draw.choice([0, len(junk), length])] = junk
    return bytes(data)


@pytest.mark.parametrize("rounds", [3_000, pytest.param(40_000, marks=pytest.mark.slow)])
def test_fuzzed_bytes_never_give_a_false_event(rounds):
    data = b"".join(journal.encode_batch(counted(seq, 4), seq) for seq in range(0, 40, 4))
    draw = random.Random(rounds)
    for _ in range(rounds):
        damaged = mutated(data, draw)
        events, _, intact = journal.decode(damaged, Path("fuzzed"), START_S * 1000, 0, 40)
        assert len(events) == 40 and intact == (damaged == data)
        assert_true_or_marked(events)


@pytest.mark.parametrize("seed", range(12))
def test_recovery_from_a_fuzzed_journal_needs_no_hand(home, seed):
    path, draw = crashed(home, [counted(seq, 4) for seq in range(0, 40, 4)]), random.Random(seed)
    path.write_bytes(mutated(path.read_bytes(), draw))
    with JournalWriter(home) as writer:
        end_seq = writer.end_seq
        writer.append(counted(end_seq, 3))
    events = read_all(home)
    assert end_seq >= 40 and len(events) == end_seq + 3
    assert_true_or_marked(events)


WRITER = """
import sys
from pathlib import Path
from papergate.storage.home import Home
from papergate.storage.recordings import JournalWriter, parquet
from support.streams import counted
writer = JournalWriter(Home(Path(sys.argv[1])))
while True:
    writer.append(counted(writer.end_seq, 70))
    print(writer.end_seq, flush=True)
"""


@pytest.mark.parametrize("kills", [2, pytest.param(15, marks=pytest.mark.slow)])
def test_kills_lose_nothing_that_was_acknowledged_or_read(home, kills):
    tail, seen, draw = Recordings(home, SERIES).tail(0), [], random.Random(kills)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    acknowledged = []
    for _ in range(kills):
        command = [sys.executable, "-c", WRITER, str(home.root)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as child:
            ends = [int(child.stdout.readline())]
            until = time.monotonic() + draw.uniform(0, 0.5)
            while time.monotonic() < until:  # read while slots become Parquet
                seen.append(tail.read())
                time.sleep(0.002)
            child.send_signal(signal.SIGKILL)
            ends += map(int, child.stdout.read().split(b"\n")[:-1])
        acknowledged.append(slice(ends[0] - 70, ends[-1]))
    JournalWriter(home).close()
    events = read_all(home)
    assert plain(Events.concat([*seen, drain(tail)])) == plain(events)
    assert_true_or_marked(events)
    for stretch in acknowledged:
        assert np.all(events.rows["kind"][stretch] == Kind.SPOT) and len(events) >= stretch.stop
