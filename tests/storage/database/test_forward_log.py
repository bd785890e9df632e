import random

import pytest
import sqlalchemy as sa
from msgspec.structs import replace

from papergate.engine.log import Log, StopRecord
from papergate.storage.database import RESTART_REASON, Account, Counts, Database, ForwardLog, Mark
from support.logs import START_S, make_log, start_run, variant_ids


def ordered(records):
    return sorted(records, key=lambda record: (record.window, record.variant))


def test_a_log_reads_back_as_it_was_written(db):
    forward, run, log = ForwardLog(db), start_run(db), make_log(["b", "B", "a@2x", "a"], 30)
    log.stops.append(StopRecord(variant="b", time_ms=5, reason="hung", place="late.py:9"))
    forward.commit(run, 77, log)
    expected = Log(ordered(log.orders), ordered(log.fills), ordered(log.positions), log.windows, log.stops)
    assert forward.read() == forward.read(*forward.span(run), run=run) == expected
    assert forward.read(run=run + 1) == Log()
    assert forward.last_run().cursor == 77


def test_a_repeated_call_doubles_nothing(db):
    forward, log = ForwardLog(db), make_log(["a", "a@2x"], 8, trade_rate=1)
    marks = [Mark(3, "pause"), Mark(3, "resume"), Mark(4, "join", "c", data=b"\0")]
    start = {"now_ms": 1, "fill_model": "1", "warm_seq": 0, "first_seq": 2}
    for _ in range(2):
        run = forward.start_run(**start)
    for _ in range(2):
        forward.commit(run.id, 5, log, marks, {"a": b"state"})
    forward.commit(run.id, 5, Log(), [Mark(5, "pause")])
    assert forward.runs() == [replace(run, cursor=5)]
    assert forward.marks(run.id) == [*marks, Mark(5, "pause")]
    assert forward.counts() == Counts(windows=8, orders=8, fills=8)
    profit = sum(position.pnl for position in log.positions if position.variant == "a")
    assert forward.accounts()["a"] == Account(profit, [], b"state")


def test_a_commit_that_fails_leaves_nothing(db):
    forward, run = ForwardLog(db), start_run(db)
    with pytest.raises(sa.exc.IntegrityError):
        forward.commit(run, 5, make_log(["a"], 8), [Mark(None, "pause")], {"a": b"state"})
    assert (forward.read(), forward.accounts(), forward.last_run().cursor) == (Log(), {}, 0)


def test_running_sums_equal_a_recount_however_records_are_revised(db):
    forward, run, rng = ForwardLog(db), start_run(db), random.Random(1)
    whole, positions, fills = make_log(["a", "b", "b@live"], 5, trade_rate=1), {}, {}
    for cursor in range(25):
        log = Log(windows=rng.sample(whole.windows, rng.random() < 0.2))
        for position in rng.sample(whole.positions, 3):
            log.positions.append(replace(position, settled=rng.random() < 0.6, pnl=rng.randint(-9, 9)))
        log.fills = [replace(fill, reversed=rng.random() < 0.3) for fill in rng.sample(whole.fills, 2)]
        forward.commit(run, cursor, log)
        positions |= {(it.window, it.variant): it for it in log.positions}
        fills |= {(it.window, it.variant): it for it in log.fills}

        accounts = forward.accounts()
        for variant in ("a", "b", "b@live"):
            own = ordered(it for it in positions.values() if it.variant == variant)
            expected = Account(sum(it.pnl for it in own if it.settled), [it for it in own if not it.settled])
            assert accounts.get(variant, Account()) == expected
        assert forward.counts().fills == sum(
            "@" not in it.variant and not it.reversed for it in fills.values()
        )


def test_a_restart_closes_simulated_orders_and_leaves_real_ones(db):
    forward, run = ForwardLog(db), start_run(db)
    done = make_log(["a"], 1, trade_rate=1).orders[0]
    sent = replace(done, number=2, status="sent", filled=0, closed_ms=None)
    real = replace(sent, variant="a@live", status="unknown")
    forward.commit(run, 1, Log(orders=[done, sent, replace(sent, number=3, status="open", filled=1), real]))
    assert [forward.close_working(99, "live"), forward.close_working(99), forward.close_working(99)] == [
        0,
        2,
        0,
    ]
    assert [(it.status, it.reason, it.closed_ms) for it in forward.orders()] == [
        ("filled", "", done.closed_ms),
        ("cancelled", RESTART_REASON, 99),
        ("partial", RESTART_REASON, 99),
    ]
    assert forward.working() == [real]


def test_pages(db):
    forward, log = ForwardLog(db), make_log(["a", "a@2x", "b"], 20)
    forward.commit(start_run(db), 1, log)
    own = [fill for fill in log.fills if fill.variant == "a"]
    assert forward.fills(["a"], newest_first=True, limit=3, offset=2) == own[::-1][2:5]
    assert forward.fills() == [fill for fill in log.fills if fill.variant != "a@2x"]
    second = forward.orders(["a", "a@2x", "b"], START_S + 300, START_S + 600)
    assert second == [order for order in log.orders if order.window == START_S + 300] != []
    assert forward.positions([]) == []


def test_no_routine_query_scans_the_log(home):
    with Database(home) as db:
        forward, run, asked = ForwardLog(db), start_run(db), []

        def note(connection, cursor, statement, parameters, context, many):
            if not many and statement.startswith(("SELECT", "UPDATE")):
                asked.append((statement, parameters))

        with db.connect() as connection:
            sa.event.listen(connection.engine, "before_cursor_execute", note)
        forward.commit(run, 1, make_log(variant_ids(3), 3))
        forward.accounts(), forward.counts(), forward.working(), forward.close_working(5), forward.span(run)
        forward.fills(["a"], newest_first=True, limit=5), forward.read(START_S, START_S + 300)
        with db.connect() as connection:
            plans = [
                connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {it}", given).all() for it, given in asked
            ]
    steps = {step.detail for plan in plans for step in plan}
    assert {step for step in steps if step.startswith(("SCAN orders", "SCAN fills", "SCAN positions"))} == {
        "SCAN orders USING INDEX orders_working",
        "SCAN positions USING INDEX positions_unsettled",
    }
    assert "SEARCH fills USING PRIMARY KEY (window=? AND variant=?)" in steps
