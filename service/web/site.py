"""What every view starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Final, Generic, Self, TypeVar

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel

from ..clock import Clock
from ..collectors.health import read_health
from ..workspace import Workspace

DAY_S: Final = 86_400
LATEST_S: Final = 2**32 - 1  # a window's start is stored in 32 bits
PAGE_ROWS: Final = 50

Row = TypeVar("Row")


@dataclass(frozen=True, eq=False)
class Site:
    space: Workspace
    clock: Clock

    def now_ms(self) -> int:
        """On the venue's clock, as the recordings are."""
        health = read_health(self.space.home)
        return self.clock.now_ms() + ((health and health.clock_offset_ms) or 0)


async def _site(request: Request) -> Site:
    return request.app.state.site


Here = Annotated[Site, Depends(_site)]
PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]
NAME: Final = r"^[^\x00]{0,200}$"  # PostgreSQL takes no zero byte
Name = Annotated[str, Path(pattern=NAME)]
OptionalName = Annotated[str, Query(pattern=NAME)]


class Paged(BaseModel, Generic[Row]):
    rows: list[Row]
    page: int
    more: bool

    @classmethod
    def of(cls, rows: Sequence[Row], page: int) -> Self:
        return cls(rows=list(rows[on_page(page)]), page=page, more=len(rows) > page * PAGE_ROWS)


def on_page(page: int) -> slice:
    return slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS)
