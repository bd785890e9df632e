"""A study's results before the gate, and the report on them. Forward and replay reports share this."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from ...storage.database import Database, Holdouts, Ledger
from ...storage.results import Results
from ...validation import gate
from ...validation.results import Floats, Ints
from ...validation.sums import row_edges, sum_between
from .compose import Particulars, compose
from .model import Kind, Label, Panel, Report
from .provenance import SYNTHETIC
from .refusals import refusal_labels
from .roster import Roster
from .running import Running
from .sample import Held, Sample
from .sections import execution, records
from .sections.pieces import NO_LEADER, absent, finite, spaced
from .sections.redrawn import Redrawn
from .standings import Standings, VariantStanding
from .wording import counted, show, times

SHADOW_FACTORS: Final[tuple[int, ...]] = (0, 2, 4)
_MOST_HELD_CELLS: Final = 3_000_000
_SOURCE_LABELS: Final = {
    "sandbox": ("Sandbox", "These windows were traded on a local venue. A GO here unlocks only the sandbox."),
    "replay": (
        "Replayed",
        "A replay can reject a strategy or recommend paper trading. It can never earn a GO.",
    ),
    "holdout": ("Holdout", "One candidate on windows that were sealed from replay. It can never earn a GO."),
    "imported": ("Unknown venue", "Nothing shows where these windows were traded, so they cannot earn a GO."),
}

# A column's results at each of SHADOW_FACTORS times the latency, as windows x factors.
Shadows = Callable[[int], NDArray[np.floating[Any]]]


def shadow_ids(variant: str) -> list[str]:
    return [f"{variant}@{factor}x" for factor in SHADOW_FACTORS]


def _at_double_latency(shadows: Shadows, column: int) -> NDArray[np.floating[Any]]:
    return shadows(column)[:, SHADOW_FACTORS.index(2)]


def aligned(results: Results, ids: Sequence[str], windows: Ints) -> NDArray[np.float32]:
    """Results on this grid of windows."""
    pnl = np.full((len(windows), len(ids)), np.nan, np.float32)
    if len(windows):
        matrix = results.matrix(ids, int(windows[0]), int(windows[-1]) + 1)
        pnl[np.searchsorted(windows, matrix.windows)] = matrix.pnl
    return pnl


@dataclass(frozen=True, eq=False)
class StudyResults:
    db: Database
    roster: Roster
    results: Results
    running: Running
    pnl: NDArray[np.float32]
    source: gate.Source

    @cached_property
    def rows(self) -> NDArray[np.void]:
        return self.running.per_window()

    @cached_property
    def sample(self) -> Sample:
        return Sample(
            windows=self.running.windows,
            window_s=self.running.window_s,
            pnl=self.pnl,
            sums=self.running.block_sums(),
            ids=self.roster.ids,
            names=self.roster.names,
            max_loss=self.running.evidence.max_loss,
            trials=Ledger(self.db).trials(),
            grid=self.roster.grid,
            labels=(self.rows["entry_ms"], self.rows["exit_ms"]),
        )

    @cached_property
    def stops(self) -> list[list[str]]:
        names = dict(zip(self.roster.ids, self.roster.names, strict=True))
        stops = (stop for stop in self.results.stops() if stop.variant in names)
        return [[show(s.time_ms / 1000, "time"), names[s.variant], s.place, s.reason[:300]] for s in stops]

    def before_gate(self, shadows: Shadows | None) -> gate.Results:
        stopped = {stop.variant for stop in self.results.stops()}
        criteria = self.roster.study.criteria
        eligible = [
            # Criteria that were changed after a variant began cannot give it a GO.
            trial.current and trial.id not in stopped and registration.criteria == criteria
            for trial, registration in zip(self.roster.trials, self.roster.registrations, strict=True)
        ]
        return replace(
            self.sample.before_gate(self.source, self.roster.criteria(self.results.series)),
            eligible=eligible,
            stressed=partial(_at_double_latency, shadows) if shadows else None,
            unsettled=self.rows["unsettled"],
            rules=self.running.provenance.terms,
        )

    def held(self, column: int | None) -> Held:
        """Settled positions, from each window's result and what was held to its payout."""
        across = slice(None) if column is None else slice(column, column + 1)
        ids, windows = self.roster.ids[across], self.sample.windows
        newest = slice(max(0, len(windows) - _MOST_HELD_CELLS // max(len(ids), 1)), None)
        pnl, exposure = self.pnl[newest, across], self.results.exposure(ids, windows[newest])
        payout_up: Floats = np.where(self.rows["unsettled"], np.nan, self.rows["payout_up"])[newest]
        rows, columns = np.nonzero(((exposure != 0) | (pnl != 0)) & ~np.isnan(pnl + payout_up[:, None]))
        caveat = f" This covers the newest {len(pnl):,} windows." if newest.start else ""
        usd, shares = (values[rows, columns].astype(np.float64) for values in (pnl, exposure))
        return Held.of(rows, columns, usd, shares, payout_up[rows], caveat)

    def report(
        self,
        sample: Sample,
        judgement: gate.Judgement,
        redrawn: Redrawn,
        shadows: Shadows | None,
        kind: Kind,
        now_ms: int,
    ) -> Report:
        ledger, holdouts, name = Ledger(self.db), Holdouts(self.db), self.roster.study.name
        evidence, totals, touches = self.running.evidence, self.running.totals, holdouts.touches(name)
        declared = sum(entry.count for entry in ledger.declared())
        panels = [
            *records.standings(sample, evidence.trades, evidence.log_e / math.log(10)),
            *records.stops(self.stops),
            records.coverage(sample, self.running.provenance, int(self.rows["unsettled"].sum())),
            records.trials(
                sample.trials,
                ledger.variants(name, forward=kind == "forward"),
                declared,
                len(holdouts.of(name).windows),
                touches,
            ),
            records.terms(self.running.provenance.terms, sample.window_s),
        ]
        particulars = Particulars(
            kind=kind,
            study=name,
            now_ms=now_ms,
            windows=self.running.provenance.feeds.total(),
            shares=round(float(totals["shares"].sum()), 6) if totals else 0.0,
            pnl_usd=totals.get("pnl_usd", np.zeros(len(sample.ids))),
            labels=self._labels(sum(touch.kind != "result" for touch in touches)),
            overlap_within="Within a window, all of a variant’s fills are one position and one observation.",
            execution=self._execution(sample, shadows),
            records=panels,
            caveats={"latency": self.running.provenance.latency_caveat},
        )
        return compose(sample, judgement, redrawn, particulars)

    def standings(self, now_ms: int) -> Standings:
        sample, totals = self.sample, self.running.totals
        if not totals:
            return Standings(created_ms=now_ms, times_s=[], variants=[])
        edges = spaced(len(sample.steps) + 1, 61)
        curves = np.cumsum(np.pad(sum_between(sample.steps, edges).total, ((1, 0), (0, 0))), axis=0).round(2)
        sharpes, evidence = sample.sums.moments.sharpe, self.running.evidence.log_e / math.log(10)
        counts = ("windows", "traded", "wins", "orders", "filled", "missed")
        variants = [
            VariantStanding(
                id=sample.ids[column],
                name=sample.names[column],
                pnl_usd=round(float(totals["pnl_usd"][column]), 6),
                fees_usd=round(float(totals["fees_usd"][column]), 6),
                sharpe=finite(sharpes[column]),
                evidence_log10=finite(evidence[column]),
                curve_usd=curves[:, column].tolist(),
                **{name: int(totals[name][column]) for name in counts},
            )
            for column in range(len(sample.ids))
        ]
        times_s = sample.windows[0] + row_edges(sample.steps)[edges] * sample.window_s
        return Standings(created_ms=now_ms, times_s=times_s.tolist(), variants=variants)

    def _labels(self, touches: int) -> list[Label]:
        labels = self.running.provenance.labels()
        if self.source in _SOURCE_LABELS:
            title, text = _SOURCE_LABELS[self.source]
            labels.insert(0, Label(name=self.source, title=title, text=text))
        if Ledger(self.db).fact("demo") and SYNTHETIC not in labels:
            labels.append(SYNTHETIC)
        labels[:0] = refusal_labels(self.results, self.roster.ids, self.running.totals)
        if self.stops:
            _, variant, place, reason = self.stops[0]
            text = f"{counted(len(self.stops), 'variant')} stopped, first {variant} at {place}: {reason}"
            labels.append(Label(name="stopped", title="Stopped strategies", text=text))
        if touches:
            text = f"It was touched {times(touches)}, as listed under “Trials and the holdout”."
            labels.append(Label(name="holdout_touched", title="Holdout touched", text=text))
        return sorted(labels, key=lambda label: label != SYNTHETIC)

    def _execution(self, sample: Sample, shadows: Shadows | None) -> list[Panel]:
        if (leader := sample.leader) is None:
            orders = self.running.totals["orders"].sum() if self.running.totals else 0
            reason = f"none of the {orders:,.0f} orders sent has given a result" if orders else NO_LEADER
            return [absent("fills", "Fills and misses", reason)]
        totals = {name: float(sums[leader]) for name, sums in self.running.totals.items()}
        runs: dict[int, Floats] = (
            dict(zip(SHADOW_FACTORS, shadows(leader).T.astype(np.float64), strict=True)) if shadows else {}
        )
        caveat = self.running.provenance.latency_caveat
        return [
            execution.latency(sample.returns, runs, self.roster.setting(leader, "latency_ms"), caveat),
            execution.fees(totals["gross_usd"], totals["fees_usd"]),
            execution.fills(totals),
            execution.misses(totals),
            execution.markouts(totals),
        ]
