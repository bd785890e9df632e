"""A report as it is stored. Its size does not grow with the log."""

from collections.abc import Sequence
from typing import Final, Literal

from pydantic import Field

from .charts.specs import Chart, Stored
from .wording import Unit, show

FORMAT: Final = 1

Verdict = Literal["GO", "NOT_YET", "NO_GO"]
Kind = Literal["forward", "replay", "holdout", "log"]
State = Literal["pass", "fail", "waiting", "waived", "unavailable"]
STATE_WORDS: Final[dict[State, str]] = {
    "pass": "✓ Pass",
    "fail": "✕ Not met",
    "waiting": "… Waiting",
    "waived": "○ Not needed",
    "unavailable": "– No figure",
}
KIND_WORDS: Final[dict[Kind, str]] = {
    "forward": "Forward paper trading",
    "replay": "Replay of recordings",
    "holdout": "Holdout replay",
    "log": "Trade log",
}


class Figure(Stored):
    label: str
    value: float | None
    unit: Unit

    @property
    def text(self) -> str:
        return show(self.value, self.unit)


class Check(Stored):
    """One of the gate's conditions or, where `gating` is false, why a figure is null."""

    name: str
    title: str
    state: State
    reason: str
    figure: float | None = None
    threshold: float | None = None
    figure_text: str = ""
    threshold_text: str = ""
    gating: bool = True


class Label(Stored):
    """Something about the evidence that a reader must know before trusting it."""

    name: str
    title: str
    text: str


class Table(Stored):
    columns: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the first so many hold words, the rest numbers
    left_out: int = 0


class Panel(Stored):
    """One diagnostic. If it is not `available`, its sentence says why."""

    name: str
    title: str
    sentence: str
    available: bool = True
    figures: Sequence[Figure] = Field(default_factory=list[Figure])
    charts: Sequence[Chart] = Field(default_factory=list[Chart])
    table: Table | None = None
    method: str = ""
    wide: bool = False


class Section(Stored):
    name: str
    title: str
    introduction: str = ""
    panels: list[Panel]


class Fan(Stored):
    """The in-sample winner's out-of-sample Sharpe per window, over every split."""

    p05: float
    median: float
    p95: float
    share_positive: float
    splits: int


class Overlap(Stored):
    count: int
    purged: bool
    reason: str


class Evidence(Stored):
    """The leader's e-value and the one that GO needs, as base-10 logarithms: either may pass 1e308."""

    log10: float
    needed_log10: float


class Decision(Stored):
    verdict: Verdict
    headline: str
    variant: str | None  # the one with the GO, or else the leader
    venue: Literal["venue", "sandbox"] | None = None  # where a GO unlocks live trading


class Report(Decision):
    format: int = FORMAT
    kind: Kind
    study: str
    created_ms: int
    variant_name: str | None
    synthetic: bool
    recommend_paper: bool  # results that cannot earn a GO passed every other check
    progress: float  # from 0 to 1, which only a GO reaches
    windows: int
    first_window: int | None
    last_window: int | None
    variants: int
    trials: int
    shares: float | None  # this and the next are summed over all variants
    pnl_usd: float  # of a trade log, as it was logged
    audited_pnl_usd: float | None = None  # only of a trade log
    variant_pnl_usd: float | None
    evidence: Evidence | None
    days_remaining: float | None
    pbo: float | None
    dsr: float | None  # the textbook figure
    dsr_adjusted: float | None
    fan: Fan | None
    overlap: Overlap
    checks: list[Check]
    labels: list[Label]
    sections: list[Section]
    html: str = ""

    def panel(self, name: str) -> Panel | None:
        return next((p for section in self.sections for p in section.panels if p.name == name), None)
