"""A window's market, second by second."""

from pydantic import BaseModel


class Level(BaseModel):
    price: float  # of Up, in dollars
    shares: float


class Second(BaseModel):
    """What a strategy saw at that second. Quotes are null while the book is unknown or empty."""

    at_s: int
    known: bool
    up_bid: float | None
    up_ask: float | None
    spot: float | None
    price_to_beat: float | None


class Depth(BaseModel):
    """The best levels of the Up book, best first."""

    bids: list[Level]
    asks: list[Level]


class Hole(BaseModel):
    """A stretch in which events were missed. Only a gap in the book has a known end."""

    source: str
    reason: str
    since_ms: int
    until_ms: int | None = None
    in_book: bool
