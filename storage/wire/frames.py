"""The shapes of the market socket's messages. Numbers come as strings."""

from typing import Annotated, Final, Literal

import msgspec

from ...engine.units import TICKS
from .unparsed import Frame, WireError

Shares = Annotated[float, msgspec.Meta(ge=0, le=1e11)]
UnixMs = Annotated[int, msgspec.Meta(gt=0, lt=10**13)]
Price = str | float
Direction = Literal["BUY", "SELL"]
Seq = int | str | None  # its JSON type is not published


class _Ticks(dict[Price, int]):
    """A price in ticks. Looking up the usual spellings is faster than converting them."""

    def __missing__(self, price: Price) -> int:
        exact = float(price) * TICKS
        if not 0 <= exact <= TICKS or abs(exact - round(exact)) > 1e-6:
            raise WireError(f"price {price} is not a whole number of thousandths from 0 to 1")
        return round(exact)


TICKS_OF: Final = _Ticks(
    {f"{ticks / TICKS:{form}}": ticks for ticks in range(TICKS + 1) for form in ("g", ".3f")}
)


class Level(msgspec.Struct, gc=False):
    price: Price
    size: Shares


class Change(msgspec.Struct, gc=False):
    asset_id: str
    price: Price
    size: Shares
    side: Direction
    best_bid: Price | None = None
    best_ask: Price | None = None
    epoch: str | None = None
    seq: Seq = None


class _Message(msgspec.Struct, tag_field="event_type", gc=False):
    pass


class Snapshot(_Message, tag="book"):
    asset_id: str
    timestamp: UnixMs
    bids: list[Level]
    asks: list[Level]
    tick_size: Price | None = None
    epoch: str | None = None
    seq: Seq = None


class Changes(_Message, tag="price_change"):
    price_changes: list[Change]
    timestamp: UnixMs


class Trade(_Message, tag="last_trade_price"):
    asset_id: str
    timestamp: UnixMs
    price: Price
    size: Shares
    side: Direction
    transaction_hash: str | None = None


class TickChange(_Message, tag="tick_size_change"):
    asset_id: str
    timestamp: UnixMs
    new_tick_size: Price


class Resolved(_Message, tag="market_resolved"):
    winning_asset_id: str
    timestamp: UnixMs


class _Best(_Message, tag="best_bid_ask"):
    """Has no sizes, and every change states the same prices."""


class _NewMarket(_Message, tag="new_market"):
    """Comes for every market on the venue."""


Message = Snapshot | Changes | Trade | TickChange | Resolved | _Best | _NewMarket
decode: Final = msgspec.json.Decoder[Message | list[Message]](Message | list[Message], strict=False).decode
UNREADABLE: Final = (ValueError, msgspec.DecodeError, RecursionError)


def asset_ids(frame: Frame) -> set[str]:
    """The tokens that a frame is about, for a reader that holds several windows. Empty if unreadable."""
    try:
        decoded = decode(frame)
    except UNREADABLE:
        return set()
    found: set[str] = set()
    for message in decoded if isinstance(decoded, list) else [decoded]:
        if isinstance(message, Changes):
            found.update(change.asset_id for change in message.price_changes)
        elif isinstance(message, Resolved):
            found.add(message.winning_asset_id)
        elif isinstance(message, Snapshot | Trade | TickChange):
            found.add(message.asset_id)
    return found
