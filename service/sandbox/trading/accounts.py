"""Accounts, their credentials and their orders and trades. Amounts are millionths, prices are ticks."""

import asyncio
import hmac
from base64 import urlsafe_b64encode
from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Final

from starlette.exceptions import HTTPException

from ....engine.amounts import shares_for, value_of
from ....engine.broker import Closed, Filled, Request
from ....engine.rules import taker_fee
from ....engine.units import MICRO
from ..catalog import Listing
from ..text import uuid_of
from . import signing
from .requests import Posted

OPENING_CASH: Final = 10_000 * MICRO
CASH: Final = "pUSD"


@dataclass(slots=True, eq=False)
class Order:
    id: str
    account: "Account"
    listing: Listing
    posted: Posted
    request: Request  # as the engine's broker has it; sent_ms is when it arrived
    left: int  # of the request's amount
    trades: list["Trade"] = field(default_factory=list["Trade"])
    rested: bool = False
    closed: Closed | None = None
    answered: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def token(self) -> str:
        return self.posted.order.token_id

    @property
    def buys(self) -> bool:
        return self.request.action == "buy"

    @property
    def matched(self) -> int:
        return sum(trade.shares for trade in self.trades)


@dataclass(slots=True, eq=False)
class Trade:
    id: str
    order: Order
    fills: list[Filled]  # one for each price
    status: str = "MATCHED"
    updated_ms: int = 0

    @property
    def shares(self) -> int:
        return sum(fill.shares for fill in self.fills)

    @property
    def usd(self) -> int:
        return sum(value_of(fill.shares, fill.price) for fill in self.fills)

    def flows(self) -> tuple[int, int]:
        """What it adds to cash and to shares, after fees."""
        schedule = self.order.listing.rules.fee
        fees = [
            (taker_fee(schedule, fill.price, fill.shares), fill.price)
            for fill in self.fills
            if not fill.maker
        ]
        if not self.order.buys:
            return self.usd - sum(fee for fee, _ in fees), -self.shares
        if schedule.in_shares:
            return -self.usd, self.shares - sum(shares_for(fee, price) for fee, price in fees)
        return -self.usd - sum(fee for fee, _ in fees), self.shares


@dataclass(slots=True)
class Allowance:
    """A token bucket."""

    per_s: int
    burst: int
    full_ms: float = 0

    def spend(self, count: int, now_ms: int) -> None:
        full_ms = max(self.full_ms, now_ms) + count * 1000 / self.per_s
        if full_ms - now_ms > max(self.burst, count) * 1000 / self.per_s:
            raise HTTPException(429, "Too Many Requests", {"Retry-After": "1"})
        self.full_ms = full_ms


class Account:
    """A signing key and all its wallets, as one. Balances are those on chain: confirmed trades only."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.wallets = signing.wallets_of(address)
        # The same after every restart, like the venue's derived credentials. They guard only play money.
        self.key, self.passphrase = uuid_of("key", address), uuid_of("passphrase", address)
        self._secret = sha256(f"secret {address}".encode()).digest()
        self.secret = urlsafe_b64encode(self._secret).decode()
        self.cash = OPENING_CASH
        self.shares: Counter[str] = Counter()
        self.approved = True
        self.nonce = 0
        self.chain_calls: list[str] = []
        self.orders: dict[str, Order] = {}
        self.working: dict[str, Order] = {}
        self.trades: list[Trade] = []
        self.pending: set[Trade] = set()
        self.order_allowance, self.cancel_allowance = Allowance(40, 60), Allowance(80, 120)
        self.heartbeat_id = ""
        self.heartbeat: asyncio.Task[None] | None = None

    def free(self, asset: str) -> int:
        """CASH or a token, less what working orders and pending trades may take."""
        ordered = sum(
            order.left for order in self.working.values() if asset == (CASH if order.buys else order.token)
        )
        if asset == CASH:
            return self.cash - ordered + sum(min(trade.flows()[0], 0) for trade in self.pending)
        sold = sum(min(trade.flows()[1], 0) for trade in self.pending if trade.order.token == asset)
        return self.shares[asset] - ordered + sold

    def signed(self, message: bytes, signature: str) -> bool:
        return hmac.compare_digest(
            urlsafe_b64encode(hmac.digest(self._secret, message, sha256)), signature.encode()
        )


class Accounts(dict[str, Account]):
    """By lower-case address."""

    def open(self, address: str) -> Account:
        if (address := address.lower()) not in self:
            self[address] = Account(address)
        return self[address]

    def owning(self, wallet: str) -> Account | None:
        return next((account for account in self.values() if wallet.lower() in account.wallets), None)
