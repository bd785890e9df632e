import numpy as np
import pytest

from papergate.validation import BlockSums, walk_forward


def normal(rows=800, columns=10, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, columns))


@pytest.mark.parametrize("anchored", [True, False])
def test_matches_choosing_by_hand(anchored):
    pnl, traded = normal(), []
    result = walk_forward(pnl, anchored=anchored)
    for span, start in zip(result.spans, range(200, 800, 100), strict=True):
        train = pnl[0 if anchored else start - 200 : start]
        choice = (train.mean(axis=0) / train.std(axis=0)).argmax()
        traded.append(pnl[start : start + 100, choice])
        assert (span.start, span.stop, span.variant) == (start, start + 100, choice)
        assert span.pnl == pytest.approx(traded[-1].sum())
    assert result.sharpe.per_window == pytest.approx(np.mean(traded) / np.std(traded, ddof=1))
    assert walk_forward(BlockSums.of(pnl, rows=20), anchored=anchored).path == result.path


def test_the_future_cannot_change_a_choice():
    pnl = normal()
    before = walk_forward(pnl).path
    pnl[500:, 3] += 5
    pnl[500:, before[3]] = np.nan
    after = walk_forward(pnl).path
    assert after[:4] == before[:4]
    assert after[4:] == (3, 3)


def test_one_span_that_carries_the_whole_is_named():
    pnl = normal(columns=1) * 0.1 - 0.05
    pnl[400:500] += 1
    assert walk_forward(pnl).carried_by == 2
    steady = walk_forward(pnl + 1)
    assert (steady.carried_by, steady.profitable_spans) == (None, 6)


def test_a_newcomer_must_have_run_for_half_the_training():
    pnl = normal()
    pnl[:, 0] += 3
    pnl[:290, 0] = np.nan
    assert [variant == 0 for variant in walk_forward(pnl).path] == [False] * 4 + [True] * 2
