import json
from datetime import datetime

import pytest

from papergate.engine.amounts import shares_for, value_of
from papergate.engine.notes import Fee
from papergate.engine.rules import dated_rules, highest_fee_per_dollar, taker_fee
from papergate.engine.series import Series
from support.needs import shared_path


def rules_at(text, series=None):
    return dated_rules(series or Series(), int(datetime.fromisoformat(text + "Z").timestamp()), "imported")


def test_all_on_chain_samples_match_in_fee_shares_and_dollars():
    samples = json.loads(shared_path("data/frames/chain_taker_fees_2026-09.json").read_text())
    assert len(samples) == 21
    for sample in samples:
        given, got = int(sample["maker_amount_filled"]), int(sample["taker_amount_filled"])
        usd, shares = (given, got) if sample["side"] == "BUY" else (got, given)
        price = round(float(sample["price"]) * 1000)
        assert taker_fee(Fee(float(sample["fee_rate"])), price, shares) == int(sample["fee"])
        assert value_of(shares, price) == usd
        assert sample["side"] == "SELL" or shares_for(usd, price) == shares


@pytest.mark.parametrize(
    ("start", "fee_on_100_at_half", "in_shares", "delay_ms", "twap_s"),
    [
        ("2026-02-13T00:00", 781_200, True, 500, 0),
        ("2026-04-15T00:00", 1_800_000, True, 250, 0),
        ("2026-04-28T11:00", 1_800_000, False, 250, 0),
        ("2026-08-07T00:00", 1_750_000, False, 250, 30),
        ("2026-08-17T10:55", 1_750_000, False, 250, 60),
        ("2026-08-17T11:00", 1_750_000, False, 50, 60),
        ("2026-11-20T23:55", 1_750_000, False, 150, 60),
        ("2026-11-21T00:00", 1_250_000, False, 150, 60),
    ],
)
def test_terms_by_date(start, fee_on_100_at_half, in_shares, delay_ms, twap_s):
    rules = rules_at(start)
    assert taker_fee(rules.fee, 500, 100_000_000) == fee_on_100_at_half
    assert (rules.fee.in_shares, rules.taker_delay_ms, rules.twap_s) == (in_shares, delay_ms, twap_s)


def test_other_series_have_their_own_rate_and_a_source_overrides_the_table():
    assert rules_at("2026-12-01T00:00", Series("eth")).fee.rate == 0.01
    assert dated_rules(Series(), 1_798_761_600, "venue", fee=Fee(0.02)).fee.rate == 0.02


@pytest.mark.parametrize("fee", [Fee(0.07), Fee(0.25, 2), Fee(0.25, 2, times_price=True)])
def test_no_price_costs_more_than_the_bound(fee):
    highest = max(taker_fee(fee, price, shares_for(10**7, price)) for price in range(1, 1000))
    assert highest <= 10**7 * highest_fee_per_dollar(fee) + 1 < highest + 20
