"""Gamma market objects are real. Events, v2 markets, CLOB terms and resolutions are made by hand."""

import gzip
import json

import pytest

from papergate.engine.notes import Fee
from papergate.engine.series import Series
from papergate.storage.wire.listings import read_clob_market, read_listing, read_resolution
from papergate.storage.wire.unparsed import WireError
from support.needs import shared_path

MARKET = {
    "slug": "btc-updown-5m-1798761600",
    "conditionId": "0x" + "a" * 64,
    "outcomes": '["Down", "Up"]',
    "clobTokenIds": '["2", "1"]',
    "outcomePrices": '["1", "0"]',
}


def listing(body=None, **fields):
    return read_listing(json.dumps(MARKET | fields if body is None else body), Series(), "venue")


def real(day):
    text = shared_path(f"data/frames/gamma_market_btc5m_{day}.json").read_text()
    rules = read_listing(text, Series(), "venue").rules
    assert rules.market_json == text
    return rules


def test_a_real_market_states_its_terms():
    rules = real("2026-08-22")
    assert (rules.start_s, rules.fee, rules.twap_s, rules.taker_delay_ms) == (1787414400, Fee(0.07), 60, 50)
    assert (rules.up_id[:6], rules.down_id[:6], rules.tick, rules.min_shares) == ("113013", "380343", 10, 5e6)


def test_a_real_market_that_is_silent_gets_the_terms_of_its_day():
    rules = real("2026-03-12")
    assert (rules.fee.rate, rules.fee.times_price, rules.twap_s, rules.version) == (0.25, True, 0, "v1")


def test_a_real_day_of_settled_markets():
    with gzip.open(shared_path("data/chainlink-day/BTC-5m-markets-2026-07-24.jsonl.gz")) as lines:
        records = [json.loads(line) for line in lines]
    listings = [listing(record["raw"]) for record in records]
    assert [[each.rules.up_id, each.rules.down_id] for each in listings] == [r["token_ids"] for r in records]
    assert [each.payout for each in listings] == [
        tuple(int(price) * 1_000_000 for price in record["outcome_prices"]) for record in records
    ]
    assert (len(listings), sum(each.payout[0] > 0 for each in listings)) == (292, 140)


def test_outcomes_go_by_label():
    found = listing(closed=True, umaResolutionStatus="resolved")
    assert (found.rules.up_id, found.payout) == ("1", (0, 1_000_000))
    reply = {
        "data": [{"condition_id": MARKET["conditionId"], "status": "resolved", "payouts": [750000, 250000]}]
    }
    assert read_resolution(json.dumps(reply), found) == (250_000, 750_000)


def test_prices_are_no_payout_until_the_market_is_resolved():
    assert listing().payout is None
    assert listing(closed=True, umaResolutionStatus="proposed").payout is None
    other = {"condition_id": "0xb", "status": "resolved", "payouts": [0, 1000000]}
    pending = {"condition_id": MARKET["conditionId"], "status": "pending"}
    nameless = {"status": "resolved", "payouts": [0, 1000000]}
    assert read_resolution(json.dumps({"data": [other, nameless, pending]}), listing()) is None


def test_v2_uses_position_ids_and_a_padded_condition():
    rules = listing(version="v2", positionIds=["8", "7"], conditionId="0x" + "b" * 62).rules
    assert (rules.up_id, rules.condition_id) == ("7", "0x" + "b" * 62 + "00")


def test_an_event_has_the_price_to_beat():
    event = {"markets": [MARKET], "eventMetadata": {"priceToBeat": 84307.27064946723}}
    assert listing([event]).strike == 8_430_727_064_947
    assert listing({"markets": [MARKET]}).strike is None


@pytest.mark.parametrize("body", [[], {"markets": []}, MARKET | {"slug": "eth-updown-5m-1798761600"}])
def test_an_empty_or_foreign_reply_is_no_listing(body):
    assert listing(body) is None


@pytest.mark.parametrize(
    "fields",
    [
        {"version": "v3"},
        {"version": "v2"},
        {"outcomes": '["Yes", "No"]'},
        {"clobTokenIds": '["1", "1"]'},
        {"endDate": "2027-01-01T00:15:00Z"},
        {"feeSchedule": {"rate": 0.05, "takerOnly": False}},
        {"feeSchedule": {"rate": -0.05}},
        {"closed": True, "resolutionStatus": "resolved", "outcomePrices": '["0", "0"]'},
    ],
)
def test_terms_that_cannot_be_trusted_are_refused(fields):
    with pytest.raises(WireError):
        listing(**fields)


def test_the_clob_overrides_gamma_but_must_agree_on_the_tokens():
    terms = {"t": [{"t": "1", "o": "Up"}, {"t": "2", "o": "Down"}], "mts": 0.001, "fd": {"r": 0.09, "e": 1}}
    rules = read_clob_market(json.dumps(terms), listing().rules)
    assert (rules.tick, rules.fee) == (1, Fee(0.09))
    with pytest.raises(WireError, match="which token is Up"):
        read_clob_market(json.dumps(terms), listing(clobTokenIds='["1", "2"]').rules)
