import json
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from papergate.validation import BlockSums, Grid, cscv
from papergate.validation.gate import Criteria, Evidence, checks, decide, judge, look
from support import gate_worlds as worlds
from support.gate_runs import blocking, forward
from support.gate_worlds import DAY, variants_with

LINE = Grid.of([{"after_s": value} for value in range(3)])


@pytest.fixture
def pnl():
    return variants_with(12, [0, 12, 0])


def test_go_names_the_variant_with_the_edge(pnl):
    judgement = decide(forward(pnl, variants=["a", "b", "c"], first_window=1000))
    assert (judgement.verdict, judgement.variant, judgement.unlocks) == ("GO", "b", "venue")
    assert (judgement.progress, judgement.days_remaining, blocking(judgement)) == (1, 0, set())
    assert judgement.standing.go.since_window == 1000 + len(pnl)


def test_judge_takes_arrays_frames_and_one_series(pnl):
    assert (judge(pnl, 1).go, judge(pnl, 1).variant) == (True, 1)
    assert judge(pd.DataFrame(pnl * 10, columns=list("abc")), 10).variant == "b"
    assert judge(pnl * [1, 5, 2], [1, 5, 2]).variant == 1
    assert judge(pnl.astype(int).tolist(), 1).go
    assert judge(pd.Series(pnl[:, 1]), 1).go
    assert not judge(pnl[:, [0, 2]], 1).go
    assert judge(pnl, 1).unlocks is None


def test_judge_is_the_same_gate_less_some_checks(pnl):
    assert set(judge(pnl[:1500], 1, full=True).checks) < set(decide(forward(pnl[:1500])).checks)


@pytest.mark.parametrize(
    ("source", "verdict", "unlocks"),
    [
        ("sandbox", "GO", "sandbox"),
        ("replay", "NOT_YET", None),
        ("imported", "NOT_YET", None),
        ("holdout", "NOT_YET", None),
    ],
)
def test_only_forward_windows_earn_go(pnl, source, verdict, unlocks):
    judgement = decide(forward(pnl, source=source))
    assert (judgement.verdict, judgement.unlocks) == (verdict, unlocks)
    assert judgement.recommend_paper == (verdict != "GO")
    assert (judgement.standing.go is None) == (verdict != "GO")


def test_a_replay_does_not_borrow_a_standing_go(pnl):
    standing = decide(forward(pnl)).standing
    judgement = decide(forward(pnl, source="replay"), standing)
    assert (judgement.go, judgement.unlocks, judgement.standing) == (False, None, standing)


@pytest.mark.parametrize(
    ("changes", "check"),
    [
        ({"criteria": Criteria(min_days=13)}, "days"),
        ({"weights": [1e-60, 1e-60, 1e-60]}, "evidence"),
        ({"eligible": [False] * 3}, "eligible"),
        ({"stressed": None}, "latency"),
        ({"stressed": lambda _: np.full(12 * DAY, 0.01)}, "latency"),
        ({"stressed": lambda _: np.where(np.arange(12 * DAY) % 2, 1, np.nan)}, "latency"),
        ({"grid": LINE}, "plateau"),
        ({"unsettled": np.arange(12 * DAY) % 20 == 0}, "unsettled"),
        ({"windows_behind": 250}, "coverage"),
    ],
)
def test_each_condition_blocks_by_itself(pnl, changes, check):
    judgement = decide(forward(pnl, **changes))
    assert (judgement.verdict, judgement.variant, blocking(judgement)) == ("NOT_YET", 1, {check})
    assert judgement.progress < 1


def test_trials_made_elsewhere_count_in_the_deflated_sharpe():
    pnl = variants_with(20, [0, 4, 0], seed=1)
    assert decide(forward(pnl)).go
    assert blocking(decide(forward(pnl, trials=10**12))) == {"dsr"}


def test_pbo_blocks_unless_any_choice_was_profitable(pnl):
    equals = variants_with(12, [12] * 8, seed=1)
    waived = decide(forward(equals))
    assert waived.go
    assert waived.check("pbo").figure > 0.35
    assert waived.check("pbo").waived
    overfit = cscv(equals - equals.mean(axis=0))
    assert blocking(decide(forward(equals, overfitting=overfit))) == {"pbo"}


def test_a_latecomer_is_not_held_to_the_pbo_of_old_duds():
    pnl = variants_with(40, [0] * 10 + [12])
    pnl[:, :10] -= pnl[:, :10].mean(axis=0)
    pnl[: 30 * DAY, 10] = np.nan
    assert cscv(pnl).pbo > 0.9
    for sums in (None, BlockSums.of(pnl)):
        judgement = decide(forward(pnl, max_loss=1.1, sums=sums))
        assert (judgement.go, judgement.variant) == (True, 10)
        assert judgement.check("days").figure == 10


def test_a_plateau_passes():
    assert decide(forward(variants_with(12, [10, 12, 10]), grid=LINE)).check("plateau").passed


@pytest.mark.parametrize(
    "changes",
    [{"eligible": [False, True]}, {"weights": [0, 1]}, {"max_loss": [0.99, 1]}],
)
def test_the_runner_up_gets_go_when_the_leader_cannot(changes):
    judgement = decide(forward(variants_with(12, [20, 12]), **changes))
    assert (judgement.go, judgement.variant) == (True, 1)


def test_the_runner_up_gets_go_when_only_it_survives_latency():
    pnl = variants_with(12, [20, 12])
    judgement = decide(forward(pnl, stressed=lambda column: pnl[:, column] * column))
    assert (judgement.go, judgement.variant) == (True, 1)


def test_a_variant_that_no_longer_runs_gets_no_go(pnl):
    pnl[-DAY:, 1] = np.nan
    assert not judge(pnl, 1).go
    assert judge(pnl[:-1], 1).go


def test_a_loss_beyond_the_limit_is_never_accepted(pnl):
    pnl[5, 1] = -1.5
    with pytest.raises(ValueError, match=r"Variant 1 lost 1\.5 in one window"):
        judge(pnl, 1)
    judgement = decide(forward(pnl))
    assert not judgement.go
    assert "never get GO: 1" in judgement.check("loss_bound").meaning
    assert decide(forward(pnl[:, 1:2])).check("loss_bound").passed is False


def test_a_lucky_spell_is_not_steady():
    cents = np.repeat([15, -15, 15, 15, -15, 15, 15, 15, 15, 15], DAY)[:, None]
    pnl = worlds.buy(np.random.default_rng(0), 10 * DAY, edge=cents / 100, signals=1, per_signal=1)
    assert blocking(judge(pnl, 1, full=True)) == {"stability"}


def test_streaks_elsewhere_in_the_study_raise_the_bar_for_stability(pnl):
    streaky = worlds.regimes(np.random.default_rng(0), len(pnl), 15, 6, per_signal=1).pnl
    thresholds = [
        judge(matrix, 1, full=True).check("stability").threshold for matrix in (pnl, np.c_[pnl, streaky])
    ]
    assert 10 ** np.array(thresholds) == pytest.approx([200, 2000])


def test_an_edge_that_ended_gets_no_go_on_its_old_evidence():
    pnl = np.vstack([variants_with(40, [8]), variants_with(8, [0], seed=1)])
    judgement = judge(pnl, 1, full=True)
    assert judgement.check("evidence").passed
    assert "change_detector" in blocking(judgement)


def test_a_short_min_days_allows_a_quick_go():
    assert judge(variants_with(1, [30]), 1, Criteria(min_days=0.5)).go


@pytest.mark.parametrize("source", ["forward", "replay"])
def test_no_go_needs_every_variant_ruled_out(source):
    losers = variants_with(10, [-4, -4, -4])
    losers[:, 2] = 0
    assert decide(forward(losers, source=source)).verdict == "NO_GO"
    assert decide(forward(losers[:200], source=source)).verdict == "NOT_YET"
    assert decide(forward(losers, source=source, unsettled=np.arange(10 * DAY) > DAY)).verdict == "NOT_YET"
    losers[:, 2] = variants_with(10, [1])[:, 0]
    assert decide(forward(losers, source=source)).verdict == "NOT_YET"
    assert decide(forward(losers, source=source, criteria=Criteria(min_edge=0.2))).verdict == "NO_GO"


def test_days_remaining_is_about_the_wait():
    pnl = variants_with(20, [0, 8, 0])
    early = decide(forward(pnl[: 3 * DAY]))
    first_go = next(rows for rows in range(3 * DAY, len(pnl), 72) if judge(pnl[:rows], 1).go)
    assert early.days_remaining == pytest.approx(first_go / DAY - 3, rel=0.4)
    assert 0.2 < early.progress < 0.5
    assert "days to go" in early.headline
    assert decide(forward(variants_with(3, [-1, -1]))).days_remaining is None


def test_a_bare_verdict_skips_costly_checks_until_the_evidence_passes(pnl, monkeypatch):
    monkeypatch.setattr(look, "cscv", None)
    monkeypatch.setattr(checks, "deflated_sharpe", None)
    assert judge(pnl[:, [0, 2]], 1).check("pbo").passed is None
    with pytest.raises(TypeError):
        judge(pnl, 1)


def test_cached_evidence_gives_the_same_judgement_as_starting_afresh():
    pnl = variants_with(12, [0, 8, 0])
    settled, standing = Evidence.start(np.ones(3)), None
    for rows in range(100, len(pnl), 419):
        seen = pnl[:rows].copy()
        seen[-3:] = -1
        results = forward(seen, unsettled=np.arange(rows) >= rows - 3)
        settled = settled.extend(seen[settled.rows : rows - 3])
        judgement = decide(results, standing, settled)
        assert judgement == decide(results, standing)
        bare = decide(results, standing, full=False)
        assert (bare.verdict, bare.variant) == (judgement.verdict, judgement.variant)
        standing = judgement.standing
    assert judgement.go


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("source", ["forward", "replay"])
@pytest.mark.parametrize(
    "pnl",
    [
        np.zeros((0, 0)),
        np.zeros((0, 2)),
        np.zeros((5, 0)),
        np.zeros((3000, 2)),
        np.full((3000, 2), np.nan),
        np.ones((1, 1)),
        -np.ones((2, 3)),
        np.full((60, 3), 0.03),
        np.array([[np.nan, 0, 1.0], [1.0, 0, np.nan]]),
    ],
)
def test_too_little_gives_not_yet_with_reasons_as_json(pnl, source):
    judgement = decide(forward(pnl, source=source, grid=LINE if pnl.shape[1] == 3 else None))
    assert judgement.verdict == "NOT_YET"
    assert blocking(judgement)
    assert all(check.meaning for check in judgement.checks)
    json.dumps(asdict(judgement), allow_nan=False)


@pytest.mark.filterwarnings("error")
def test_constant_and_duplicate_winners_get_go():
    assert judge(np.full((8 * DAY, 2), 0.05), 1).go
    assert judge(np.repeat(variants_with(12, [12]), 3, axis=1), 1).go


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"weights": [0.5, 0.5, 0.5]}, "at most 1"),
        ({"weights": [np.nan, 0.1, 0.1]}, "weights"),
        ({"eligible": [True]}, "eligible has 1"),
        ({"variants": ["a", "a", "b"]}, "same name"),
        ({"max_loss": 0}, "positive"),
        ({"max_loss": [1, 1]}, "max_loss"),
        ({"source": "live"}, "source"),
        ({"unsettled": np.zeros(3, bool)}, "unsettled has 3"),
        ({"windows_behind": -1}, "windows_behind"),
        ({"sums": BlockSums.of(np.zeros((5, 3)))}, "sums"),
    ],
)
def test_bad_input_is_refused(pnl, changes, message):
    with pytest.raises(ValueError, match=message):
        decide(forward(pnl, **changes))


def test_evidence_for_another_loss_limit_is_refused(pnl):
    with pytest.raises(ValueError, match="other windows, variants or loss limits"):
        decide(forward(pnl), evidence=Evidence.start([2, 2, 2]))


@pytest.mark.parametrize("setting", [{"alpha": 0.5}, {"alpha": 0}, {"min_days": np.nan}, {"min_edge": -1}])
def test_criteria_out_of_range_are_refused(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} is .* between"):
        Criteria(**setting)


def test_criteria_import_nothing_heavy():
    code = "import sys, papergate.validation.gate.criteria; print(*{'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_a_variant_that_barely_traded_does_not_lead_a_field_without_an_edge():
    pnl = np.c_[np.zeros(600), np.resize([5.0, -5.2], 600)]
    pnl[:3, 0] = [5, -5, 5]
    assert judge(pnl, 10).variant == 1
    pnl[:15, 0] = 10
    assert judge(pnl, 10).variant == 0
