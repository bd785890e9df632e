import math
import random

import pytest

from papergate.engine.errors import UserError
from papergate.engine.log import Log, StopRecord
from papergate.storage.database import ForwardLog, Holdouts, Ledger, Verdicts
from support.logs import make_log, start_run, window_starts

RECORDED = window_starts(100)


def register(db, name, ids, now_ms=1, *, forward=True, source="pass", **more):
    return Ledger(db).register(
        name,
        sources={"late.py": source},
        strategy="late.py:Late",
        grid={"id": list(ids)},
        settings={"max_loss_usd": 11, "cap": math.inf},
        criteria={"alpha": 0.05},
        variants=[(variant, {"id": variant}) for variant in ids],
        now_ms=now_ms,
        forward=forward,
        **more,
    )


def weights(db):
    return {trial.id: trial.weight for trial in Ledger(db).variants()}


def statuses(db, study=None):
    return [(trial.id, trial.status) for trial in Ledger(db).variants(study)]


def test_registering_again_changes_nothing(db):
    first = register(db, "late", "ba")
    trials = Ledger(db).variants()
    assert register(db, "late", "ba", now_ms=99) == first == Ledger(db).study("late")
    assert Ledger(db).variants() == trials
    assert [trial.id for trial in trials] == ["b", "a"]
    assert first.settings["cap"] == math.inf
    assert Ledger(db).study("other") is None


def test_each_registration_takes_a_smaller_share_and_no_weight_is_raised(db):
    register(db, "late", "ab")
    register(db, "late", "abcd", now_ms=2)
    register(db, "replayed", "e", forward=False)
    register(db, "late", "a", now_ms=3)
    register(db, "other", "f")
    assert weights(db) == pytest.approx(
        {"a": 1 / 4, "b": 1 / 4, "c": 1 / 12, "d": 1 / 12, "e": 0, "f": 1 / 12}
    )
    assert [Ledger(db).variant(it).forward_ms for it in "ace"] == [1, 2, None]


def test_a_starter_takes_one_percent_and_no_turn(db):
    register(db, "built-in", "ab", starter=True)
    register(db, "mine", "c")
    assert weights(db) == pytest.approx({"a": 0.005, "b": 0.005, "c": 0.495})


def test_a_replayed_variant_is_forward_only_from_when_it_is_run(db):
    register(db, "late", "a", forward=False)
    assert statuses(db) == [("a", "replay")]
    register(db, "late", "a", now_ms=50)
    register(db, "late", "a", now_ms=60, forward=False)
    trial = Ledger(db).variant("a")
    assert (trial.registered_ms, trial.forward_ms, trial.weight, trial.status) == (1, 50, 0.5, "forward")


def test_replaying_an_edit_leaves_the_running_study_alone(db):
    ledger, running = Ledger(db), register(db, "late", "ab")
    trials = ledger.variants("late")
    replayed = register(db, "late", "bc", now_ms=2, forward=False, source="edited")
    assert (ledger.study("late"), ledger.variants("late"), ledger.studies()) == (running, trials, [running])
    assert ledger.study("late", forward=False) == replayed != running
    assert [(it.id, it.current) for it in ledger.variants("late", forward=False)] == [
        ("b", True),
        ("c", True),
    ]
    assert statuses(db) == [("a", "forward"), ("b", "forward"), ("c", "replay")]
    ledger.retire_others([])
    register(db, "late", "ab", now_ms=3, forward=False)
    assert statuses(db, "late") == [("a", "retired"), ("b", "retired")]


def test_weights_stay_put_and_below_one_whatever_is_registered(db):
    rng, known = random.Random(0), {}
    for now_ms in range(30):
        ids = [str(number) for number in rng.sample(range(60), rng.randint(1, 6))]
        register(db, rng.choice("xyz"), ids, now_ms, forward=rng.random() < 0.8, starter=rng.random() < 0.2)
        now = weights(db)
        assert all(now[variant] == weight or weight == 0 for variant, weight in known.items())
        assert sum(now.values()) < 1
        known = now


def test_edited_renamed_deleted_and_stopped_variants_stay(db):
    ledger = Ledger(db)
    register(db, "late", "ab", source="old")
    register(db, "late", "cd", now_ms=2, source="new")
    assert statuses(db, "late") == [("c", "forward"), ("d", "forward"), ("a", "retired"), ("b", "retired")]
    assert ledger.registration(ledger.variant("a").registration).sources == {"late.py": "old"}

    before = weights(db)
    register(db, "later", "cd", now_ms=3, source="new")
    ledger.retire_others(["later"])
    stop = StopRecord(variant="d", time_ms=4, reason="ValueError: \0 \udc80", place="late.py:3")
    ForwardLog(db).commit(start_run(db), 0, Log(stops=[stop]))
    assert weights(db) == before
    assert statuses(db, "later") == [("c", "forward"), ("d", "stopped")]
    assert (ledger.variant("c").study, ledger.variant("c").forward_ms) == ("later", 2)
    assert (ledger.variant("d").stop.reason, ledger.variant("d").stop.place) == (
        "ValueError: ? ?",
        "late.py:3",
    )
    assert [(study.name, study.retired) for study in ledger.studies()] == [("late", True), ("later", False)]

    ledger.retire_others([])
    assert ledger.variant("c").status == "retired"
    register(db, "later", "cd", now_ms=5, source="new")
    assert ledger.variant("c").status == "forward"
    assert ledger.trials() == 4


def test_declared_trials_add_up_and_cannot_be_taken_back(db):
    ledger = Ledger(db)
    register(db, "late", "ab")
    for now_ms in (1, 1, 2):  # the first answer was lost
        ledger.declare(40, "a notebook", now_ms)
    for count in (0, -40, 10**30):
        with pytest.raises(UserError, match="declared trials"):
            ledger.declare(count, "", 3)
    assert (ledger.trials(), len(ledger.declared())) == (82, 2)


def test_facts(db):
    ledger = Ledger(db)
    assert ledger.fact("venue") is None
    assert [ledger.fix_fact("venue", value) for value in ("sandbox", "venue")] == ["sandbox", "sandbox"]
    ledger.set_fact("venue", "")
    assert ledger.fact("venue") == ""


def test_a_holdout_is_the_newest_share_at_the_first_registration(db):
    register(db, "late", "a", recorded=RECORDED[::-1], holdout_share=0.07)
    register(db, "late", "b", recorded=window_starts(500), holdout_share=0.5)
    register(db, "open", "c", recorded=RECORDED, holdout_share=0)
    assert Holdouts(db).of("late").windows == tuple(RECORDED[93:])
    assert Holdouts(db).sealed() == set(RECORDED[93:])
    with pytest.raises(UserError, match="has no holdout"):
        Holdouts(db).open("open", "c", 5)


def test_forward_windows_are_never_sealed(db):
    log = make_log(["x"], RECORDED[80:], trade_rate=1)
    del log.windows[-1]  # a crash left the last one without its record
    log.windows += make_log([], RECORDED[70:80]).windows  # recorded while no variant ran
    ForwardLog(db).commit(start_run(db), 0, log)
    register(db, "late", "a", recorded=RECORDED, holdout_share=0.25)
    assert Holdouts(db).sealed() == set(RECORDED[60:80])


def test_a_holdout_opens_once_and_stays_spent(db):
    holdouts, holdout = Holdouts(db), {"recorded": RECORDED, "holdout_share": 0.25}
    register(db, "late", "ab", **holdout)
    register(db, "twin", "t", **holdout)
    with pytest.raises(UserError, match="no variant z"):
        holdouts.open("late", "z", 4)
    assert not holdouts.of("late").spent
    assert holdouts.open("late", "a", 5) == holdouts.open("late", "a", 5) == holdouts.of("late")
    holdouts.note("late", "a", 6, "result", {"pnl_usd": -3.5})

    register(db, "late", "c", source="edited", **holdout)
    register(db, "renamed", "c", source="edited", recorded=window_starts(900), holdout_share=0.25)
    register(db, "both", "d", source="edited again", **holdout)
    for study, variant in (("late", "a"), ("late", "c"), ("renamed", "c"), ("both", "d"), ("twin", "t")):
        with pytest.raises(UserError, match="spent on variant a of study late"):
            holdouts.open(study, variant, 7)
    assert [touch.kind for touch in holdouts.touches("both")] == ["refused", "opened", "result"] + [
        "refused"
    ] * 5
    assert holdouts.sealed() == set(RECORDED[75:])


def test_a_later_study_holds_out_only_windows_that_are_not_spent(db):
    register(db, "late", "a", recorded=RECORDED[:80], holdout_share=0.25)
    Holdouts(db).open("late", "a", 5)
    register(db, "new", "b", recorded=RECORDED, holdout_share=0.3)
    assert Holdouts(db).touches("new") == []
    assert Holdouts(db).open("new", "b", 6).windows == tuple(RECORDED[80:])


def test_a_go_stands_until_revoked_and_follows_a_rename(db):
    verdicts = Verdicts(db)
    register(db, "late", "ab")
    go = verdicts.grant("late", "a", "sandbox", 10, {"window": 300})
    assert verdicts.grant("late", "a", "venue", 20, {}) == go
    register(db, "later", "ab")
    assert (verdicts.standing("later"), verdicts.standing("other")) == ([go], [])
    verdicts.revoke("a", 30, "the fee rose")
    verdicts.revoke("a", 40, "again")
    assert verdicts.standing() == []
    verdicts.grant("later", "a", "sandbox", 50, {})
    assert [(it.revoked_ms, it.reason) for it in verdicts.gos()] == [(30, "the fee rose"), (None, "")]


def test_a_thinned_report_keeps_its_figures(db):
    verdicts = Verdicts(db)
    old, again, new = (
        verdicts.add_report(
            time_ms, "late", "forward", "NOT_YET", {"pbo": None, "dsr": 0.4}, f"{time_ms}.html"
        )
        for time_ms in (1, 1, 2)
    )
    verdicts.add_report(3, "late", "replay", "NO_GO", {}, None)
    assert (old, verdicts.report_count()) == (again, 3)
    verdicts.thin([old.id])
    assert verdicts.reports("late", "forward", limit=1) == verdicts.reports(kept_only=True) == [new]
    thinned = verdicts.reports("late")[-1]
    assert (thinned.path, thinned.figures) == (None, old.figures)
