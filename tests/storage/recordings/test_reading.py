import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

from papergate.engine.events import Authority, EventBuffer, Events, Kind
from papergate.engine.notes import Gap, Unparsed
from papergate.storage.home import Home
from papergate.storage.recordings import JournalWriter, Recordings, add_imported, parquet
from support.streams import SERIES, START_S, counted, drain, history, plain, window_events

START_MS = START_S * 1000


@pytest.fixture
def recordings(tmp_path):
    return Recordings(Home(tmp_path / "home"), SERIES)


def record(recordings, *parts):
    with JournalWriter(recordings.home) as writer:
        writer.append(Events.merge(parts))


def everything(recordings, sealed=frozenset()):
    return Events.concat([recordings.read(slot, sealed) for slot in recordings.slots()])


def test_an_empty_home_reads_as_empty_and_is_not_created(recordings):
    assert (recordings.slots(), recordings.catalog(), recordings.unsettled()) == ([], [], [])
    assert recordings.end_seq() == recordings.seq_at(START_MS) == len(recordings.window(START_S)) == 0
    assert not recordings.home.root.exists()


def test_seq_at_agrees_with_a_search_of_the_whole_stream(recordings):
    record(recordings, events := history(4, START_S - 600))
    for time_ms in range(START_MS - 700_000, START_MS + 700_000, 25_000):
        assert recordings.seq_at(time_ms) == np.searchsorted(events.rows["recv_ms"], time_ms)


def test_a_digest_follows_content_and_a_listed_slot_stays_as_it_was(recordings):
    with JournalWriter(recordings.home) as writer:
        writer.append(counted(0, 310))
        first, open_slot = pickle.loads(pickle.dumps(recordings.slots()))
        writer.append(counted(310, 5))
        later = recordings.slots()
    assert later[0] == first and later[1] != open_slot
    assert recordings.slots() == later
    assert len(recordings.read(open_slot)) == 10


def test_sealed_windows_and_their_prices_are_left_out(recordings):
    late = EventBuffer()
    late.add(Kind.SPOT, START_MS + 600_500, venue_ms=START_MS + 599_000, price=1)
    record(recordings, history(3), late.take())
    events = everything(recordings, {START_S + 300})
    spots = events.rows[events.rows["kind"] == Kind.SPOT]
    assert set(events.rows["window"].tolist()) == {0, START_S, START_S + 600}
    assert [note.start_s for _, note in events.noted()] == [START_S, START_S + 600]
    assert len(spots) == 60 and not np.any((spots["venue_ms"] - START_MS) // 300_000 == 1)


def test_the_catalog_counts_gaps_and_time_without_a_book(recordings):
    out = EventBuffer()
    out.add_note(Gap("market", "closed", START_MS + 10_000), START_MS + 12_000, START_S)
    out.add(Kind.CLEAR, START_MS + 17_000, window=START_S)
    out.add_note(Gap("binance", "closed", START_MS), START_MS + 20_000)
    out.add_note(Unparsed("market", "odd", "?"), START_MS + 30_000, START_S)
    out.add_note(Gap("recorder", "restart", START_MS + 280_000), START_MS + 340_000)
    out.add(Kind.CLEAR, START_MS + 345_000, window=START_S + 300)
    record(recordings, history(3), out.take())
    infos = recordings.catalog()
    assert [(i.gaps, i.unknown_ms, i.unparsed) for i in infos] == [(2, 27_000, 1), (1, 45_000, 0), (0, 0, 0)]
    assert (infos[2].events, infos[2].payout.up, infos[2].rules.market_json) == (33, 1_000_000, "")
    assert (infos[2].first_ms, infos[2].last_ms) == (START_MS + 595_000, START_MS + 920_000)
    assert recordings.catalog(START_S + 300, START_S + 600) == infos[1:2]
    assert recordings.span() == (START_S - 86_400, START_S + 86_400)


def test_the_catalog_is_the_same_from_the_journal_the_index_or_a_damaged_index(recordings):
    with JournalWriter(recordings.home) as writer:
        writer.append(history(4, START_S - 600))
        running = recordings.catalog()
    assert len(running) == 4 and recordings.catalog() == running
    for index in recordings.home.cache.glob("catalog/*"):
        index.write_bytes(index.read_bytes().replace(b"btc", b"xyz"))
    assert recordings.catalog() == running
    shutil.rmtree(recordings.home.cache)
    assert recordings.catalog() == running


def test_counting_windows_loads_neither_pyarrow_nor_pandas(recordings):
    record(recordings, history(2))
    add_imported(recordings.home, SERIES, [window_events(START_S - 3000)])
    code = (
        "import sys, pathlib; from papergate.storage.recordings import Recordings;"
        "from papergate.storage.home import Home; from papergate.engine.series import Series;"
        "print(len(Recordings(Home(pathlib.Path(sys.argv[1])), Series()).catalog()),"
        "'pyarrow' in sys.modules, 'pandas' in sys.modules)"
    )
    result = subprocess.run(
        [sys.executable, "-c", code, recordings.home.root], capture_output=True, text=True
    )
    assert result.stdout.split() == ["3", "False", "False"]


def test_a_window_is_unsettled_until_its_payout_is_recorded_however_late(recordings):
    record(recordings, window_events(START_S, paid=False), window_events(START_S + 300))
    add_imported(recordings.home, SERIES, [window_events(START_S), window_events(START_S - 900, paid=False)])
    assert [rules.start_s for rules in recordings.unsettled()] == [START_S]
    out = EventBuffer()
    out.add(Kind.PAYOUT, START_MS + 5 * 86_400_000, window=START_S, size=1_000_000)
    record(recordings, out.take())
    assert recordings.unsettled() == []
    rows = recordings.window(START_S).rows
    assert set(rows["window"].tolist()) == {0, START_S}
    assert (rows["kind"][0], rows["kind"][-1], np.sum(rows["kind"] == Kind.SPOT)) == (
        Kind.RULES,
        Kind.PAYOUT,
        31,
    )


def test_imports_are_merged_for_replay_and_stay_out_of_the_sequence(recordings):
    recorded, imported = window_events(START_S), window_events(START_S + 300, "sandbox")
    record(recordings, recorded)
    assert add_imported(recordings.home, SERIES, [imported]).windows == {START_S + 300}
    assert plain(everything(recordings)) == plain(Events.merge([recorded, imported]))
    assert plain(drain(recordings.tail(0))) == plain(recorded)
    assert [(i.recorded, i.rules.origin) for i in recordings.catalog()] == [
        (True, "venue"),
        (False, "sandbox"),
    ]


def test_a_held_window_takes_only_an_outcome_of_better_authority(recordings):
    claimed = window_events(START_S, authority=Authority.CLAIMED)
    add_imported(recordings.home, SERIES, [claimed])
    before = recordings.slots()
    assert add_imported(recordings.home, SERIES, [claimed]).events == 0
    assert recordings.slots() == before
    assert add_imported(recordings.home, SERIES, [window_events(START_S)]).events == 1
    assert recordings.info(START_S).payout.authority == Authority.OFFICIAL


def test_a_damaged_import_is_set_aside_and_can_be_made_again(recordings):
    add_imported(recordings.home, SERIES, [history(3)])
    damaged = recordings.slots()[2].parts[0].path
    damaged.write_bytes(b"PAR1")
    assert recordings.read(recordings.slots()[2]).rows["kind"].tolist() == [Kind.GAP]
    assert (recordings.home.set_aside / damaged.name).exists()
    assert [info.unknown_ms for info in recordings.catalog()] == [5000, 300_000]
    shutil.rmtree(damaged.parent)
    assert len(add_imported(recordings.home, SERIES, [history(3)]).windows) == 3
    assert [info.unknown_ms for info in recordings.catalog()] == [0, 0, 0]


def test_an_import_that_fails_leaves_nothing(recordings):
    def parts():
        yield window_events(START_S)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        add_imported(recordings.home, SERIES, parts())
    assert list(recordings.home.recordings.iterdir()) == []


def test_a_copy_made_while_recording_is_a_home_that_records_on(recordings, tmp_path):
    copy = Recordings(Home(tmp_path / "copy"), SERIES)
    add_imported(recordings.home, SERIES, [window_events(START_S - 3000)])
    with JournalWriter(recordings.home) as writer:
        writer.append(history(3))
        recordings.copy_to(copy.home)
        assert copy.slots() == recordings.slots() and copy.catalog() == recordings.catalog()
        assert plain(everything(copy)) == plain(everything(recordings))
        with JournalWriter(copy.home) as restored:
            assert (restored.end_seq, restored.last_recv_ms) == (writer.end_seq, writer.last_recv_ms)


def test_parquet_is_written_and_read_without_loading_pandas():
    script = (
        "import sys; from papergate.engine.events import EventBuffer, Kind; "
        "from papergate.storage.recordings import parquet; "
        "events = EventBuffer(); events.add(Kind.CLEAR, 1); "
        "print(len(parquet.decode(parquet.encode(events.take()), 'x')), 'pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1", "False"]


@pytest.mark.parametrize("rows", [0, 65_535, 150_000])
def test_a_long_slot_comes_back_whole_with_its_notes(rows):
    parts = []
    for first in range(0, rows, 65_535):
        notes = EventBuffer()
        notes.add_note(Gap("market", f"before {first}", START_MS), START_MS)
        parts += [notes.take(), counted(first, min(65_535, rows - first))]
    events = Events.concat(parts)
    assert plain(parquet.decode(parquet.encode(events), "x")) == plain(events)
