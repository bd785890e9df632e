import json
import subprocess
import sys
from random import Random

import httpx
import pytest

from papergate.engine.errors import UserError
from papergate.engine.events import Kind
from papergate.service.clock import Clock
from papergate.service.sandbox.faults import Faults
from papergate.service.sandbox.server import serve
from papergate.service.sandbox.synthetic import SyntheticMarket
from papergate.service.sandbox.text import iso
from support.needs import shared_path
from support.sandbox import START_S, bench, in_virtual_time

SLUG = f"btc-updown-5m-{START_S}"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "no address"])
@in_virtual_time
async def test_only_loopback_is_served(host, monkeypatch):
    monkeypatch.delattr("socket.create_server")
    with pytest.raises(UserError, match="only this machine"):
        async with serve(SyntheticMarket(), Clock(), host=host):
            pass


@in_virtual_time
async def test_a_port_in_use_and_an_unknown_fault_are_named():
    async with bench() as venue:
        with pytest.raises(UserError, match="Choose another"):
            async with serve(SyntheticMarket(), Clock(), port=httpx.URL(venue.venue.url).port):
                pass
    with pytest.raises(UserError, match=r"'earthquake'.*slow_consumer"):
        Faults.usual(names=["earthquake"])


def test_a_process_of_its_own_ends_when_told_and_loads_no_ethereum_library():
    script = """
import sys
from papergate.service.clock import Clock
from papergate.service.sandbox.server import run
from papergate.service.sandbox.synthetic import SyntheticMarket
run(SyntheticMarket(), Clock(1, 7, 5))
sys.exit(any(name.startswith(("eth_", "polymarket")) for name in sys.modules))
"""
    with subprocess.Popen([sys.executable, "-uc", script], stdout=subprocess.PIPE, text=True) as process:
        try:
            reply = httpx.get(process.stdout.readline().strip() + "/sandbox", trust_env=False, timeout=60)
        finally:
            process.terminate()
    assert reply.json() == {"speed": 1, "origin_ms": 7, "origin_system_ms": 5, "synthetic": True}
    assert process.returncode == 0


@in_virtual_time
async def test_a_market_has_the_fields_of_a_real_one():
    real = json.loads(shared_path("data/frames/gamma_market_btc5m_2026-08-22.json").read_text())
    async with bench(start_s=1_787_414_400) as venue:
        ours = await venue.get(f"/gamma/markets/slug/{real['slug']}")
    assert ours.keys() - real.keys() == {"sandbox", "version", "feesEnabled"}
    invented = {
        "id",
        "conditionId",
        "questionID",
        "clobTokenIds",
        "outcomePrices",
        "startDate",
        "feeSchedule",
    }
    assert {name for name in real if ours[name] != real[name]} == invented


@pytest.mark.parametrize("chances", [{}, {"late_payout": 1, "fractional_payout": 1, "v2_ids": 1}])
@in_virtual_time
async def test_the_result_shows_first_on_the_data_api_and_later_on_gamma(chances):
    async with bench(second=100, **chances) as venue:
        listing = venue.listing
        assert (listing.resolved_ms / 1000 - START_S > 900) == (0 not in listing.payout) == bool(chances)
        assert (await venue.get("/clob/book", token_id=listing.tokens[1]))["min_order_size"] == "5"
        await venue.until(listing.resolved_ms / 1000 - START_S - 1)
        assert await venue.get("/data/v2/resolutions", condition=listing.condition_id) == {"data": []}
        await venue.until(venue.second + 2)
        resolved = await venue.get("/data/v2/resolutions", condition=listing.condition_id)
        assert resolved["data"][0]["payouts"] == list(listing.payout)
        assert (await venue.http.get("/clob/book", params={"token_id": listing.tokens[1]})).status_code == 404
        assert not (await venue.get("/gamma/markets", slug=SLUG))[0]["closed"]
        await venue.until(venue.second + 180)
        assert await venue.get("/gamma/markets", slug=SLUG) == []
        [market] = await venue.get("/gamma/markets", slug=SLUG, closed="true")
    assert [float(price) * 1e6 for price in json.loads(market["outcomePrices"])] == list(listing.payout)
    assert market["resolutionStatus" if chances else "umaResolutionStatus"] == "resolved"
    assert (len(market["conditionId"]), "positionIds" in market) == ((64, True) if chances else (66, False))


@in_virtual_time
async def test_listing_times_and_a_fee_change():
    async with bench(second=-60, fee_change=1) as venue:
        before = await venue.get(f"/gamma/markets/slug/{SLUG}")
        await venue.until(0)
        after = await venue.get(f"/clob/clob-markets/{before['conditionId']}")
        assert (before["feeSchedule"]["rate"], after["fd"]["r"]) == (0.07, 0.05)
        for slug in (
            f"btc-updown-5m-{START_S + 86_400}",
            f"btc-updown-5m-{START_S + 1}",
            "btc-updown-5m-0",
            "x",
        ):
            assert (await venue.http.get(f"/gamma/events/slug/{slug}")).status_code == 404
    async with bench(second=-60, late_listing=1) as venue:
        assert await venue.get("/gamma/events", slug=SLUG) == []
        await venue.until(100)
        assert len(await venue.get("/gamma/events", slug=SLUG)) == 1


@in_virtual_time
async def test_short_pages_still_hold_everything_once():
    async with bench(second=400, short_page=1) as venue:
        slugs, sizes, more = [], [], {}
        bounds = {"end_date_min": iso(START_S * 1000), "end_date_max": iso((START_S + 6000) * 1000)}
        while more.get("after_cursor", True):
            page = await venue.get("/gamma/events/keyset", limit=8, **bounds, **more)
            slugs, more = (
                slugs + [event["slug"] for event in page["events"]],
                {"after_cursor": page["next_cursor"]},
            )
        while more.get("cursor", True):
            page = await venue.get("/data/v2/trades", condition=venue.listing.condition_id, limit=8, **more)
            sizes += [round(trade["size"] * 1e6) for trade in page["data"]]
            more = {"cursor": page["pagination"]["next_cursor"]}
        for bad in ({"offset": 1}, {"limit": 101}, {"end_date_min": "soon"}):
            assert (await venue.http.get("/gamma/events/keyset", params=bad)).status_code == 422
    rows = SyntheticMarket().window(START_S).rows
    assert slugs == [f"btc-updown-5m-{START_S + 300 * number}" for number in range(-1, 20)]
    assert (
        sizes[::-1]
        == rows["size"][(rows["kind"] == Kind.TRADE) & (rows["recv_ms"] <= (START_S + 400) * 1000)].tolist()
    )


@in_virtual_time
async def test_bad_replies_are_as_logged():
    async with bench(http_429=0.2, http_5xx=0.2, empty_reply=0.2) as venue:
        replies = [await venue.http.get("/gamma/events", params={"slug": SLUG}) for _ in range(40)]
    assert sum("Retry-After" in reply.headers for reply in replies) == len(venue.injected("http_429")) > 0
    assert sum(reply.status_code >= 500 for reply in replies) == len(venue.injected("http_5xx")) > 0
    assert sum(reply.text == "[]" for reply in replies) == len(venue.injected("empty_reply")) > 0


@in_virtual_time
async def test_a_stepped_clock_is_wrong_by_what_the_log_says():
    async with bench(second=250, stepped_clock=1) as venue:
        clock = venue.venue.clock
        error_ms = venue.venue.faults.stepped(clock).now_ms() - clock.now_ms()
    assert error_ms == pytest.approx(int(venue.injected("stepped_clock")[0].detail.split()[1]), abs=1)


@in_virtual_time
async def test_bad_input_is_refused_and_never_crashes_it(caplog):
    dice = Random(0)
    junk = [
        "",
        "-1",
        "0",
        "1e999",
        "9" * 90,
        "é\x00",
        "0001-01-01T00:00:00Z",
        "9999-12-31T23:59:59",
        "0x",
        SLUG,
    ]
    names = [
        "slug",
        "limit",
        "cursor",
        "after_cursor",
        "end_date_min",
        "end_date_max",
        "token_id",
        "eventStartTime",
    ]
    paths = [
        "gamma/events/keyset",
        "gamma/markets",
        "clob/book",
        "data/v2/trades",
        "site/api/crypto/crypto-price",
    ]
    frames = [
        "",
        "[]",
        "null",
        '{"op":"subscribe"}',
        '{"op":7}',
        '{"type":"market","assets_ids":[1]}',
        "[" * 9999,
    ]
    async with bench() as venue:
        for _ in range(150):
            params = {name: dice.choice(junk) for name in dice.sample(names, 2)}
            params["condition"] = dice.choice([venue.listing.condition_id, *junk])
            assert (await venue.http.get(dice.choice(paths), params=params)).status_code < 500
        for path in ("market", "user", "polybolt", "rtds", "coinbase"):
            for frame in (*frames, '{"x":' + "[" * 9999, "x" * 70_000):
                async with venue.socket(path, frame) as socket:
                    await venue.until(venue.second + 1)
                    assert socket.close_code in (None, 1008, 1009)
        assert (await venue.http.post("/rpc", content=b"x" * 2_000_000)).status_code == 413
        assert (
            "error"
            in (await venue.http.post("/rpc", json={"id": 1, "method": "eth_call", "params": []})).json()
        )
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
