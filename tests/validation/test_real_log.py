"""Eleven paper strategies of a public bot, which ran for different spans and mostly lost."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

from papergate import validation as v
from support.needs import shared_path


@pytest.fixture(scope="module")
def trades():
    text = gzip.decompress(shared_path("data/logs-multi-strategy/joined.json.gz").read_bytes())
    return pd.DataFrame(json.loads(text))


def test_nothing_in_it_beats_luck(trades):
    traded = trades.pivot_table("pnl_hold", "t0", "eng", aggfunc="sum")
    traded = traded.reindex(range(traded.index[0], traded.index[-1] + 1, 300))
    pnl = traded.fillna(0).where(traded.ffill().notna() & traded.bfill().notna())
    assert v.BlockSums.of(pnl).moments.total.sum() == pytest.approx(-6910.51, abs=0.01)
    deflated, overfitting = v.deflated_sharpe(pnl), v.cscv(pnl, 8)
    assert pnl.columns[deflated.variant].startswith("reversal")
    assert deflated.adjusted < 0.95
    assert v.reality_check(pnl).p_value > 0.05
    assert overfitting.excluded and overfitting.variants + len(overfitting.excluded) == 11
    assert np.isfinite(overfitting.fan).all()
    redrawn = v.permutation_test(
        trades["t0"],
        pd.factorize(trades["eng"])[0],
        trades["side"].str.lower() == "up",
        trades["entry"],
        trades["shares"],
        trades["win"],
        trades["feeEntry"] / trades["shares"],
    )
    assert redrawn.p_value > 0.05
