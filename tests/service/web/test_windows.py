import msgspec
import pytest

from papergate.engine.core import Engine
from papergate.engine.events import EventBuffer, Events, Kind, Side
from papergate.engine.log import Log
from papergate.engine.rules import dated_rules
from papergate.engine.simulation.broker import SimulatedBroker
from papergate.engine.strategy import Strategy
from papergate.engine.variant import Variant
from papergate.storage.database import Database, ForwardLog, Holdouts
from papergate.storage.recordings import JournalWriter, Recordings, add_imported
from support.dashboard import IDS, MARKET, PAST_S, TRADED, append, between, serving, stream, with_gap
from support.logs import START_S, make_log, start_run, window_starts
from support.reports import SERIES, register


def test_a_past_window_shows_what_a_strategy_saw(site):
    seen = {}

    class Watcher(Strategy):
        def on_tick(self, w):
            seen[len(seen)] = (w.elapsed_s, w.up.bid, w.up.ask, w.spot, w.price_to_beat)

    engine = Engine([Variant("watcher", Watcher)], SimulatedBroker())
    events = with_gap(stream(PAST_S - 300, 3), PAST_S, 280)
    engine.feed(events[(events.rows["window"] == PAST_S) | (events.rows["window"] == 0)])
    view = site.json(f"/api/windows/{PAST_S}")
    shown = {
        (it["at_s"], it["up_bid"], it["up_ask"], it["spot"], it["price_to_beat"])
        for it in view["market"]["seconds"]
    }
    assert len(seen) >= 280 and set(seen.values()) <= shown
    assert view["payout_up"] == MARKET.summary(PAST_S).payout[0] / 1e6


def test_the_book_at_a_second_is_the_sum_of_the_changes_before_it(site):
    levels = {}
    rows = between(MARKET.window(PAST_S), 0, (PAST_S + 100) * 1000 + 1).rows
    for row in rows[rows["kind"] == Kind.LEVEL]:
        levels[row["side"], row["price"] / 1000] = row["size"] / 1e6
    book = site.json(f"/api/windows/{PAST_S}", at_s=100)["market"]["book"]
    for name, side in (("bids", Side.BID), ("asks", Side.ASK)):
        held = sorted(
            ((price, size) for (of, price), size in levels.items() if of == side and size), reverse=not side
        )
        assert [(it["price"], it["shares"]) for it in book[name]] == held[:6] != []


def test_a_window_lists_its_fills_and_misses(site):
    orders = [it for it in make_log(IDS, TRADED + 1, trade_rate=0.7).orders if it.window == PAST_S]
    shown = site.json(f"/api/windows/{PAST_S}")["orders"]
    assert {(it["variant"], it["status"], it["filled_shares"]) for it in shown} == {
        (it.variant, it.status, it.filled / 1e6) for it in orders
    }
    one = site.json(f"/api/windows/{PAST_S}", variant=orders[0].variant)["orders"]
    assert [it["variant"] for it in one] == [orders[0].variant]
    assert site.json(f"/api/windows/{PAST_S}", study="odd")["orders"] == []


def test_a_reversed_fill_is_no_fill(home):
    log = make_log(IDS[:1], 1, trade_rate=1)
    with Database(home) as db, serving(home) as site:
        register(db)
        undone = [msgspec.structs.replace(fill, reversed=True) for fill in log.fills]
        ForwardLog(db).commit(start_run(db), 0, Log(orders=log.orders, fills=undone))
        (order,) = site.json(f"/api/windows/{START_S}")["orders"]
    assert (order["fills"], order["filled_shares"], order["mean_price"]) == ([], 0, None)


def test_a_gap_lasts_until_the_next_snapshot(home):
    events, start_ms = EventBuffer(), START_S * 1000
    events.add_note(dated_rules(SERIES, START_S, "venue"), start_ms - 9_000, START_S)
    for at_ms in (start_ms - 5_000, start_ms + 130_000):
        events.add(Kind.CLEAR, at_ms, window=START_S, last=False)
        events.add(Kind.LEVEL, at_ms, window=START_S, side=Side.BID, price=400, size=1_000_000)
    events.add(Kind.PULSE, start_ms + 299_999)
    append(home, with_gap(events.take(), START_S, 102))
    with serving(home, start_ms + 310_000) as site:
        market = site.json(f"/api/windows/{START_S}")["market"]
        assert "Gap in the recording" in site.client.get(f"/windows/{START_S}").text
        (day,) = site.json("/api/coverage")["days"]
        tiles = site.json("/api/days/2026-01-01")["windows"]
        assert site.json("/api/overview")["coverage"] == day["known"] == pytest.approx(0.9, abs=1e-4)
    assert [(it["since_ms"], it["until_ms"]) for it in market["gaps"]] == [
        (start_ms + 100_000, start_ms + 130_000)
    ]
    assert [it["at_s"] for it in market["seconds"] if it["up_bid"] is None] == list(range(102, 130))
    assert [it["state"] for it in tiles[:3]] == ["holed", "running", "outside"]


def test_days_of_downtime_count_against_coverage(home):
    append(home, between(stream(START_S + 3600, 2), 0, (START_S + 4201) * 1000))
    with serving(home, (START_S + 2 * 86_400 + 600) * 1000) as site:
        days = site.json("/api/coverage")["days"]
        assert site.json("/api/overview")["coverage"] == 0
    assert [(day["held"], day["due"]) for day in days] == [(0, 2), (0, 288), (2, 276)]


def test_the_running_window_follows_the_journal_without_reading_it_again(home, monkeypatch):
    events, since_ms, listed = stream(START_S, 2), 0, []
    info = Recordings.info
    monkeypatch.setattr(
        Recordings, "info", lambda self, start_s: listed.append(start_s) or info(self, start_s)
    )
    with JournalWriter(home) as journal, serving(home) as site:
        for at_s in (20, 21, 150, 299, 330):
            site.now_ms = (START_S + at_s) * 1000 + 999
            journal.append(between(events, since_ms, site.now_ms))
            since_ms, view = site.now_ms, site.json("/api/live")
            assert view["start_s"] + view["market"]["at_s"] in (START_S + at_s - 1, START_S + at_s)
            if at_s == 299:
                followed = view["market"]["seconds"]
        assert listed == [START_S, START_S + 300]
        assert site.json(f"/api/windows/{START_S}")["market"]["seconds"][: len(followed)] == followed
        site.now_ms += 60_000
        assert "Nothing has been recorded for" in site.client.get("/live").text


def test_a_holdout_is_hidden_until_it_is_spent(home):
    windows = window_starts(4)
    add_imported(home, SERIES, [Events.merge([MARKET.window(start_s) for start_s in windows])])
    with Database(home) as db, serving(home) as site:
        register(db, recorded=windows[:3], holdout_share=0.3)
        for path in (f"/windows/{windows[2]}", f"/api/windows/{windows[2]}?at_s=5"):
            answer = site.client.get(path)
            assert (answer.status_code, "sealed" in answer.text) == (403, True)
        tiles = site.json("/api/days/2026-01-01")["windows"][:4]
        assert [(it["state"], it["payout_up"] is None) for it in tiles[1:3]] == [
            ("whole", False),
            ("sealed", True),
        ]
        assert site.json("/api/ledger")["holdouts"][0]["spent"] is False

        Holdouts(db).open("late", IDS[0], site.now_ms)
        assert site.json(f"/api/windows/{windows[2]}")["market"]["seconds"][-1]["spot"]
        assert [it["kind"] for it in site.json("/api/ledger")["touches"]] == ["opened"]
        assert "Spent" in site.client.get("/ledger").text
