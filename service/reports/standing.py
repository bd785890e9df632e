"""A study's GO in force, and the point from which its evidence had to start again, in the ledger."""

from dataclasses import asdict

from ...storage.database import Database, Go, Ledger, Verdicts
from ...validation import gate
from .roster import Roster


def _restart_key(go: Go) -> str:
    return f"restart {go.variant} {go.granted_ms}"


class StandingGo:
    """Both follow their variant, so renaming a study neither loses a GO nor escapes a revocation."""

    def __init__(self, db: Database, roster: Roster, window_s: int) -> None:
        self._ledger, self._verdicts, self._study = Ledger(db), Verdicts(db), roster.study
        self._window_ms = window_s * 1000
        gos, current = self._verdicts.gos(roster.study.name), {t.id for t in roster.trials if t.current}
        # A variant that has moved on to another study takes its GO along.
        self._held = [
            go for go in gos if go.revoked_ms is None and (go.variant in current or self._retired(go))
        ]
        self._restarts = [self._restart(go, go.revoked_ms) for go in gos if go.revoked_ms is not None]

    def _retired(self, go: Go) -> bool:
        trial = self._ledger.variant(go.variant)
        return trial is None or not trial.current

    def _restart(self, go: Go, revoked_ms: int) -> tuple[int, str]:
        return int(self._ledger.fact(_restart_key(go)) or revoked_ms // self._window_ms), go.reason

    def read(self) -> gate.Standing:
        go = gate.Go(**self._held[0].detail) if self._held else None
        window, reason = max(self._restarts, default=(None, None))
        if go and go.restart_window is not None and go.restart_window > (window or 0):
            window, reason = go.restart_window, "the venue's terms changed"
        return gate.Standing(go, window, reason)

    def store(self, judgement: gate.Judgement, now_ms: int) -> None:
        standing = judgement.standing
        if judgement.revoked:
            self._ledger.set_fact(_restart_key(self._held[0]), str(standing.restart_window))
            self._verdicts.revoke(self._held[0].variant, now_ms, judgement.revoked)
        if standing.go and judgement.unlocks and (judgement.revoked or not self._held):
            variant, detail = str(standing.go.variant), asdict(standing.go)
            self._verdicts.grant(self._study.name, variant, judgement.unlocks, now_ms, detail)
