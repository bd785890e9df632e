"""What the rare events carry besides numbers. Stored as JSON, so fields may be added but never renamed."""

from typing import Literal

import msgspec

Origin = Literal["venue", "sandbox", "imported"]


class Fee(msgspec.Struct, frozen=True):
    """A taker pays shares * rate * (p * (1 - p)) ** exponent, rounded down to `decimals`."""

    rate: float
    exponent: int = 1
    times_price: bool = False  # the first formula had one more factor p
    decimals: int = 5
    in_shares: bool = False  # a buyer paid in shares until the move to pUSD


class Rules(msgspec.Struct, frozen=True, tag="rules", kw_only=True):
    """A window's own terms, and what its recording can show. A later copy replaces an earlier one."""

    slug: str
    start_s: int
    end_s: int
    fee: Fee
    taker_delay_ms: int
    twap_s: int  # 0: settles on a single spot tick
    tick: int = 10
    min_shares: int = 5_000_000
    origin: Origin
    synthetic: bool = False
    sampled: bool = False  # snapshots taken now and then, rather than every change
    has_trades: bool = True
    assumed_depth: int | None = None  # the size given to each quote where the source had none
    condition_id: str = ""
    up_id: str = ""
    down_id: str = ""
    version: str = "v1"
    market_json: str = ""  # the venue's market object as received


class Gap(msgspec.Struct, frozen=True, tag="gap"):
    """Events from `since_ms` on may be missing. A book is unknown until its next CLEAR."""

    source: str  # "market", "recorder" (everything), or a price feed's name
    reason: str
    since_ms: int


class Unparsed(msgspec.Struct, frozen=True, tag="unparsed"):
    """A frame that was not understood, kept as it came."""

    source: str
    reason: str
    frame: str


Note = Rules | Gap | Unparsed
