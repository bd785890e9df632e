"""Seeded live runs with kills, lost replies and failed trades, each checked against the sandbox's truth."""

import asyncio
import random
from collections import Counter
from unittest.mock import patch

from papergate.engine.units import MICRO
from papergate.service.live.halts import read_halt
from papergate.service.sandbox.synthetic import SyntheticMarket
from papergate.storage.database import Dispatches, ForwardLog
from support.live import rigged
from support.virtual_time import run

SIZE_USD, MAX_LOSS_USD, DAILY_LOSS_USD = 6, 20, 26
CHANCES = {
    **dict.fromkeys(["order_lost", "order_timeout", "order_5xx", "user_socket_closed"], 0.06),
    **dict.fromkeys(["trade_failed", "trade_revived", "early_event", "late_event", "repeated_event"], 0.15),
    **dict.fromkeys(["engine_restart", "cancel_only", "short_page"], 0.1),
    "v2_ids": 0.3,
}

# It asks for more than every limit allows.
RECKLESS = """
from papergate import Strategy

class Trial(Strategy):
    def on_tick(self, w):
        if w.elapsed_s == 40:
            w.cancel_all()
        if w.elapsed_s >= 40 or w.elapsed_s % 2:
            return
        dice = w.random
        token, kind = w.token(dice.choice(["up", "up", "down"])), dice.randrange(8)
        if not (token.bid and token.ask):
            return
        if kind == 0:
            w.cancel_all()
        elif kind == 1:
            w.buy(token, shares=50, limit=token.bid, post_only=True)
        elif kind == 2:
            w.buy(token, shares=50, limit=token.ask, expires_s=120)
        elif kind in (3, 4):
            w.sell(token, shares=5, limit=token.bid, order_type=dice.choice(["FAK", "GTC"]))
        else:
            w.buy(token, usd=20, limit=w.round_up(token.ask + 0.02), order_type=dice.choice(["FAK", "FOK"]))
"""


class Killer:
    """Kills at a moment, just after an order is stored, or as the venue takes one."""

    def __init__(self, rig, dice):
        self.rig, self.dice, self.trigger, self.kills = rig, dice, None, Counter()
        self.signatures = Counter()
        submit = rig.venue.exchange.submit

        def submitting(account, posted):
            self.signatures[posted.order.signature] += 1
            self._maybe("as the venue took an order")
            return submit(account, posted)

        rig.venue.exchange.submit = submitting

    def watching_commits(self):
        commit = ForwardLog.commit

        def committing(log, *arguments):
            commit(log, *arguments)
            if any(it.detail["id"] and not it.detail["ending"] for it in (arguments[5:] or [[]])[0]):
                self._maybe("just after storing an order")

        return patch.object(ForwardLog, "commit", committing)

    def _maybe(self, trigger):
        if self.trigger == trigger:
            self.trigger = None
            self.kills[trigger] += 1
            self.rig.trading.cancel()

    async def kill_after(self, second):
        await self.rig.until(second)
        self.trigger = self.dice.choice(["as the venue took an order", "just after storing an order", None])
        if self.trigger:
            await asyncio.wait([self.rig.trading], timeout=12)
        if not self.rig.trading.done():
            self.kills["at a random moment"] += 1
        self.trigger = None
        await self.rig.kill()


def check_orders(rig, signatures):
    """No decision reached the venue twice, and nothing reached it that was not stored."""
    assert max(signatures.values(), default=1) == 1, "a signed order was posted twice"
    stored = {it.detail["id"]: it for it in Dispatches(rig.space.db).watched()}
    logged = {(order.window, order.number): order for order in rig.orders()}
    for order in rig.account.orders.values():
        assert order.id in stored, "the venue holds an order that is not stored"
        ours, theirs = logged[stored[order.id].window, stored[order.id].number], order.request
        assert (ours.action, ours.side, ours.limit) == (theirs.action, theirs.side, theirs.limit)


def check_limits(rig):
    """From the venue's records alone. Each window is taken at its worse outcome."""
    orders, day = rig.account.orders.values(), 0
    assert all(order.request.amount <= SIZE_USD * MICRO for order in orders if order.buys), "size cap"
    for listing in sorted({order.listing for order in orders}, key=lambda it: it.start_s):
        cash, shares = 0, dict.fromkeys(listing.tokens, 0)
        for trade in rig.account.trades:
            if trade.status == "CONFIRMED" and trade.order.listing == listing:
                cash += trade.flows()[0]
                shares[trade.order.token] += trade.flows()[1]
        worst = cash + min(shares.values())
        assert min(shares.values()) >= 0
        assert worst >= -MAX_LOSS_USD * MICRO, "loss in a window"
        assert day + worst >= -DAILY_LOSS_USD * MICRO, "loss in a day"
        day += (
            cash
            + sum(held * paid for held, paid in zip(shares.values(), listing.payout, strict=True)) // MICRO
        )


async def _play(folder, seed):
    dice, limits = random.Random(seed), {"size_usd": SIZE_USD, "daily_loss_usd": DAILY_LOSS_USD}
    market, terms = SyntheticMarket(seed, density=1, spot_step_s=30), f"max_loss_usd = {MAX_LOSS_USD}"
    async with rigged(folder, market, code=RECKLESS, terms=terms, seed=seed, **CHANCES) as rig:
        killer = Killer(rig, dice)
        with killer.watching_commits():
            rig.start(**limits)
            for window_s in (0, 300):
                await killer.kill_after(window_s + dice.uniform(10, 42))
                if dice.random() < 0.3:  # and again while it recovers
                    rig.start(**limits)
                    await killer.kill_after(rig.bench.second + dice.uniform(0, 5))
                await rig.clock.sleep(dice.choice([0, 1, 15, 100]))
                rig.start(**limits)
                await rig.clock.sleep(25)
                await rig.stop()
                if not window_s:  # idle seconds are most of a run's cost
                    await rig.idle_until(275)
                    rig.start(**limits)
            await rig.idle_until(750)
            rig.start(**limits)
            await rig.until(765)
            while rig.bench.second < 1000 and not all(position.settled for position in rig.positions()):
                await rig.clock.sleep(10)  # faults go on, and can hold up the recovery
            await rig.stop()
        halt = read_halt(rig.space.home)
        assert halt is None or "daily loss limit" in halt, halt
        check_orders(rig, killer.signatures)
        check_limits(rig)
        rig.check_books()
        return Counter(
            {
                "orders at the venue": len(rig.account.orders),
                "trades": len(rig.account.trades),
                "halts at the loss limit": int(halt is not None),
                **{f"kills {trigger}": count for trigger, count in killer.kills.items()},
            }
        ) + Counter(
            [f"fault: {it.fault}" for it in rig.venue.faults.log]
            + [f"refused by {it.reason}" for it in rig.orders() if it.reason in ("max_loss", "daily_loss")]
        )


def play(folder, seed):
    """Raises AssertionError if a promise was broken. Gives counts of what happened."""
    return run(_play(folder, seed))
