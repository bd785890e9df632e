"""Progress of long work, on standard error."""

import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import Final

from rich.console import Console
from rich.progress import Progress, TaskID

LINE_EVERY_S: Final = 10.0


@contextmanager
def progress_bars() -> Generator[Callable[[str, int, int], None]]:
    """Gives a function of stage, done and total: bars on a terminal, and a line now and then elsewhere."""
    console = Console(stderr=True)
    drawn = console.is_terminal or console.is_jupyter
    tasks: dict[str, TaskID] = {}
    line_at = time.monotonic() + LINE_EVERY_S

    def show(stage: str, done: int, total: int) -> None:
        nonlocal line_at
        if drawn:
            if stage not in tasks:
                for earlier in tasks.values():
                    bars.update(earlier, visible=False)
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)
        elif time.monotonic() >= line_at:
            line_at = time.monotonic() + LINE_EVERY_S
            console.print(f"{stage}: {done / max(total, 1):.0%}", markup=False, highlight=False)

    with Progress(console=console, transient=True, disable=not drawn, redirect_stdout=False) as bars:
        yield show
