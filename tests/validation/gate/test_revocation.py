from dataclasses import replace

import numpy as np
import pytest
from pydantic import TypeAdapter

from papergate.validation.gate import Criteria, Rules, Standing, decide
from papergate.validation.gate.detector import Detector
from support import gate_worlds as worlds
from support.gate_runs import blocking, forward
from support.gate_worlds import DAY, variants_with

RULES = Rules(0, fee=0.05, taker_delay_ms=150, settlement="twap60", price_source="chainlink")
ADVERSE = [{"fee": 0.07}, {"taker_delay_ms": 250}, {"settlement": "twap30"}, {"price_source": "binance"}]


@pytest.fixture
def pnl():
    return variants_with(30, [12, 10])


@pytest.fixture
def standing(pnl):
    standing = decide(forward(pnl[: 10 * DAY])).standing
    assert standing.go.variant == 0
    adapter = TypeAdapter(Standing)
    return adapter.validate_json(adapter.dump_json(standing))


def test_a_go_stays_with_its_variant(pnl, standing):
    pnl[10 * DAY :, 1] = 1
    judgement = decide(forward(pnl), standing)
    assert (judgement.go, judgement.variant, judgement.standing) == (True, 0, standing)


def test_a_dead_edge_is_revoked_and_no_variant_comes_back_on_old_evidence(pnl, standing):
    pnl[20 * DAY :] = variants_with(10, [0, 0], seed=1)
    revoked = decide(forward(pnl[: 23 * DAY]), standing)
    assert (revoked.verdict, revoked.unlocks) == ("NOT_YET", None)
    assert "change detector" in revoked.revoked
    assert 20 * DAY < revoked.standing.restart_window < 23 * DAY
    for days in (23, 26, 30):
        later = decide(forward(pnl[: days * DAY]), revoked.standing)
        assert (later.go, later.revoked, later.standing) == (False, None, revoked.standing)
        assert "evidence" in blocking(later)
    # A look that comes late finds the same alarm.
    assert decide(forward(pnl), standing).standing == revoked.standing


def test_fresh_evidence_earns_a_new_go(pnl, standing):
    pnl[12 * DAY : 12 * DAY + 50] = -1
    revoked = decide(forward(pnl[: 13 * DAY]), standing)
    assert not decide(forward(pnl[: 18 * DAY]), revoked.standing).go
    again = decide(forward(pnl[: 25 * DAY]), revoked.standing)
    assert again.standing.go.since_window == 25 * DAY
    assert decide(forward(pnl), again.standing).go


@pytest.mark.parametrize("change", ADVERSE)
def test_an_adverse_change_revokes_and_restarts_the_evidence(pnl, standing, change):
    rules = [RULES, replace(RULES, window=12 * DAY, **change)]
    revoked = decide(forward(pnl[: 13 * DAY], rules=rules), standing)
    assert revoked.revoked in revoked.headline
    assert (revoked.go, revoked.check("days").figure) == (False, 1)
    assert "That was 1.0 days ago" in revoked.check("evidence").meaning
    assert not decide(forward(pnl[: 13 * DAY], rules=rules)).go
    again = decide(forward(pnl[: 25 * DAY], rules=rules), revoked.standing)
    assert again.go
    for stored in (again.standing, Standing(again.standing.go)):
        assert decide(forward(pnl, rules=rules), stored).standing == again.standing


def test_a_change_learned_of_late_still_revokes(pnl, standing):
    rules = [RULES, replace(RULES, window=9 * DAY, fee=0.07)]
    assert decide(forward(pnl[: 11 * DAY], rules=rules), standing).revoked == "the fee rose"


def test_a_change_that_starts_with_the_next_window_revokes(pnl, standing):
    rules = [RULES, replace(RULES, window=11 * DAY + 1, fee=0.07)]
    assert not decide(forward(pnl[: 11 * DAY], rules=rules), standing).go


def test_easier_terms_keep_the_go(pnl, standing):
    rules = [RULES, replace(RULES, window=12 * DAY, fee=0.01, taker_delay_ms=50)]
    assert decide(forward(pnl, rules=rules), standing).standing == standing


def test_a_day_without_settled_windows_revokes_even_after_they_resume(pnl, standing):
    pnl[11 * DAY : 12 * DAY - 1] = np.nan
    assert decide(forward(pnl), standing).standing == standing
    pnl[12 * DAY - 1] = np.nan
    assert "a day passed" in decide(forward(pnl[: 13 * DAY]), standing).revoked


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"windows_behind": DAY}, "a day passed"),
        ({"unsettled": np.arange(12 * DAY) >= 11 * DAY}, "a day passed"),
        ({"eligible": [False, True]}, "stopped"),
        ({"variants": ["x", "y"]}, "stopped"),
        ({"max_loss": [0.9, 1]}, "limit"),
        ({"source": "sandbox"}, "another venue"),
    ],
)
def test_other_endings(pnl, standing, changes, reason):
    judgement = decide(forward(pnl[: 12 * DAY], **changes), standing)
    assert reason in judgement.revoked
    assert (judgement.go, judgement.standing.go) == (False, None)


def test_results_that_end_before_the_go_do_not_hold_it(pnl, standing):
    assert not decide(forward(pnl[: 5 * DAY]), standing).go
    assert not decide(forward(pnl[:0]), standing).go


def test_late_payouts_suspend_a_go_until_they_come(pnl, standing):
    waiting = pnl[: 12 * DAY].copy()
    waiting[-70:] = -1
    late = np.arange(12 * DAY) >= 12 * DAY - 70
    suspended = decide(forward(waiting, unsettled=late, criteria=Criteria(max_unsettled=0.1)), standing)
    assert (suspended.verdict, suspended.unlocks, suspended.revoked) == ("NOT_YET", None, None)
    assert blocking(suspended) == {"change_detector"}
    assert decide(forward(pnl[: 12 * DAY]), suspended.standing).go
    assert decide(forward(waiting), suspended.standing).revoked


def test_windows_keep_their_numbers_when_the_matrix_starts_earlier(pnl, standing):
    pnl[20 * DAY :] = -1
    padded = np.vstack([np.full((500, 2), np.nan), pnl])
    shifted = decide(forward(padded, first_window=-500), standing)
    assert shifted.standing == decide(forward(pnl), standing).standing


@pytest.mark.parametrize(("price", "edge"), [(0.5, 0.1), (0.95, 0.02), (0.05, 0.03)])
def test_detector_is_quiet_while_the_edge_holds_and_sounds_when_it_ends(price, edge):
    rng = np.random.default_rng(0)
    before, holding, dead = (
        worlds.buy(rng, days * DAY, price, cents, signals=5, follow=0).T.astype(float)
        for days, cents in [(12, edge), (20, edge), (20, 0)]
    )
    detectors = [Detector.fit(returns, Criteria()) for returns in before]

    def alarms(stretch):
        return np.mean([d.levels(r).max() >= d.alarm_level for d, r in zip(detectors, stretch, strict=True)])

    assert alarms(holding) <= 0.05
    assert alarms(dead) >= 0.95
