"""A study replayed on the open recordings, or one of its variants on the holdout."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from filelock import FileLock

from ...engine.errors import UserError
from ...storage.database import Holdouts
from ...storage.results import Results
from ..reports.model import Report
from ..studies.plan import Plan
from ..studies.specs import SHADOWS, Spec
from ..workspace import Workspace
from .runner import Replayer
from .workers import cluster_workers, local_workers

Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class StudyReplay:
    space: Workspace
    plan: Plan
    cluster: str | None = None
    progress: Progress = lambda stage, done, total: None

    def results(self) -> Results:
        with self._replayer(self._open_the_rest()) as replayer:
            return replayer.run(self._folder / "replay", self.plan.specs, partial(self.progress, "Replaying"))

    def report(self) -> Report:
        return self._report("replay", self.plan.specs, self._open_the_rest())

    def open_holdout(self, variant: str) -> Report:
        """The touch is logged before anything is computed, so looking and then interrupting spends it too."""
        matching = [spec for spec in self.plan.specs if spec.id.startswith(variant)]
        if len(matching) != 1:
            raise UserError(
                f"{variant!r} names {len(matching)} variants of study {self.plan.name} as it now stands. "
                f"Take one id from `papergate replay {self.plan.name}`."
            )
        self._register()
        holdouts, spec = Holdouts(self.space.db), matching[0]
        opened = holdouts.open(self.plan.name, spec.id, self.space.now_ms()).windows
        others = frozenset(it.start_s for it in self.space.recordings.catalog()) - set(opened)
        report = self._report("holdout", [spec], others)
        figures = {"verdict": report.verdict, "windows": report.windows, "pnl_usd": report.pnl_usd}
        holdouts.note(self.plan.name, spec.id, self.space.now_ms(), "result", figures)
        return report

    @property
    def _folder(self) -> Path:
        return self.space.home.cache / "replay" / self.plan.name

    def _register(self) -> set[int]:
        """Enter the trials before they run, and give the windows that there are."""
        space = self.space
        if not (windows := {it.start_s for it in space.recordings.catalog() if it.has_book}):
            raise UserError(
                f"{space.home.root} holds no recordings to replay. "
                "Make some with `papergate run`, or bring some with `papergate import`."
            )
        self.plan.register(space.ledger, space.recordings, space.now_ms(), forward=False)
        return windows

    def _open_the_rest(self) -> frozenset[int]:
        """Give the sealed windows, and note all others as seen."""
        windows, holdouts = self._register(), Holdouts(self.space.db)
        sealed = holdouts.sealed()
        holdouts.note_replayed(windows - sealed)
        return sealed

    @contextmanager
    def _replayer(self, sealed: frozenset[int]) -> Generator[Replayer]:
        self._folder.mkdir(parents=True, exist_ok=True)
        workers = cluster_workers(self.cluster) if self.cluster else local_workers()
        with FileLock(self._folder / "lock"), workers as started:
            yield Replayer(self.space.recordings, self.space.recordings.slots(), sealed, started)

    def _report(
        self, kind: Literal["replay", "holdout"], specs: Sequence[Spec], sealed: frozenset[int]
    ) -> Report:
        from ..reports.replay import replay_report

        space, by_id = self.space, {spec.id: spec for spec in specs}
        with self._replayer(sealed) as replayer:

            def shadows(leader: str) -> Results:
                stressed = [by_id[leader].shadow(multiple) for multiple in SHADOWS]
                progress = partial(self.progress, "Replaying the leader at other latencies")
                return replayer.run(self._folder / f"{kind}-shadows", stressed, progress)

            results = replayer.run(self._folder / kind, specs, partial(self.progress, "Replaying"))
            return replay_report(
                space.home,
                space.db,
                self.plan.name,
                results,
                series=space.series,
                now_ms=space.now_ms(),
                shadows=shadows,
                kind=kind,
            )
