"""A home that trades live on a sandbox, all in virtual time, and its log held against the venue's truth."""

import asyncio
import functools
import ssl
import threading
import time
from collections import Counter
from contextlib import ExitStack, asynccontextmanager, suppress
from unittest.mock import patch

import msgspec

from papergate.engine.events import Authority, EventBuffer, Events, Kind
from papergate.engine.log import WORKING
from papergate.engine.units import MICRO
from papergate.engine.variant import Limits
from papergate.service.live.commands import trade
from papergate.service.live.halts import halt_stamp
from papergate.service.live.keys import Keys
from papergate.service.live.lock import Permit
from papergate.service.runtime.supervisor import enrol
from papergate.service.sandbox.trading.accounts import OPENING_CASH
from papergate.service.studies.plan import forward_plans
from papergate.service.workspace import Workspace
from papergate.storage.database import ForwardLog, Verdicts
from papergate.storage.recordings import JournalWriter
from support import logs, reports
from support.sandbox import ADDRESS, PRIVATE_KEY, START_S, StillMarket, bench

KEYS = Keys(PRIVATE_KEY, ADDRESS)
_one_tls_context = functools.cache(ssl.create_default_context)

IDLE = "from papergate import Strategy\n\nclass Trial(Strategy):\n    def on_tick(self, w): pass\n"
SCRIPTED = f'''
from papergate import Strategy

class Trial(Strategy):
    """Runs the line of `script` that is keyed by the seconds since the first window began."""

    script: dict[str, str]

    def on_tick(self, w):
        if line := self.script.get(str(w.start_s - {START_S} + w.elapsed_s)):
            exec(line, dict(w=w, self=self))
'''


def scripted(script):
    lines = ", ".join(f'{second} = "{line}"' for second, line in script.items())
    return {"code": SCRIPTED, "terms": f"params = {{ script = {{ {lines} }} }}"}


def make_home(folder, url, code, terms="", flush_ms=1000, now_ms=(START_S - 600) * 1000, venue="sandbox"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "trial.py").write_text(code)
    (folder / "papergate.toml").write_text(
        (f'[market]\nsandbox = "{url}"\n' if url else "")
        + f"[web]\nport = 0\n[feeds]\nflush_ms = {flush_ms}\n"
        + f'[study.trial]\nstrategy = "trial.py:Trial"\nlatency_ms = 0\nholdout = 0\n{terms}\n'
    )
    space = Workspace.open(folder)
    [plan] = forward_plans(space.home, space.config)
    enrol(space, [plan], venue, now_ms)
    return space, plan.specs[0].id


def earned(folder, venue, windows=300, code=IDLE, url=None):
    """A home with a made-up forward log that ends now. Enough of it earns a real GO."""
    first = (int(time.time()) - logs.START_S) // 300 - windows
    terms = "gate = { min_days = 0.5 }"
    space, variant = make_home(folder, url, code, terms, 50, logs.START_S * 1000, venue)
    reports.record(space.home, windows, first, origin=venue)
    reports.trade(space.db, [variant], windows, first, edge=0.3, trade_rate=0.9)
    space.db.close()
    return variant


class Rig:
    """Seconds count from the start of the first window."""

    def __init__(self, bench, space, variant, alerts):
        self.bench, self.venue, self.clock, self.until = bench, bench.venue, bench.venue.clock, bench.until
        self.space, self.variant, self.log, self.alerts = space, variant, ForwardLog(space.db), alerts
        self.account = self.venue.exchange.accounts.open(ADDRESS)
        self.recording = True
        self.trading, self._stop = None, threading.Event()

    def window_events(self, start_s):
        """What a faultless recorder would hold of a window."""
        listing, events, rare = (
            self.venue.catalog.listing(start_s),
            self.venue.source.window(start_s),
            EventBuffer(),
        )
        up_id, down_id = listing.tokens
        rules = msgspec.structs.replace(
            listing.rules, condition_id=listing.condition_id, up_id=up_id, down_id=down_id
        )
        rare.add_note(rules, (start_s - 121) * 1000, start_s)
        up, down = listing.payout
        rare.add(
            Kind.PAYOUT, listing.resolved_ms, window=start_s, side=Authority.OFFICIAL, price=up, size=down
        )
        kinds = events.rows["kind"]
        return Events.merge([rare.take(), events[(kinds != Kind.RULES) & (kinds != Kind.PAYOUT)]])

    async def record(self, journal, first_s):
        """Stands in for the recorder, at a fraction of its cost."""
        waiting, flush_ms = Events.concat([]), self.space.config.feeds.flush_ms
        while True:
            now_ms, pulse = self.clock.now_ms(), EventBuffer()
            while (first_s - 125) * 1000 <= now_ms:
                waiting, first_s = Events.merge([waiting, self.window_events(first_s)]), first_s + 300
            if self.recording:
                due = int(waiting.rows["recv_ms"].searchsorted(now_ms, "right"))
                pulse.add(Kind.PULSE, now_ms, size=self.clock.system_ms())
                journal.append(Events.concat([waiting[:due], pulse.take()]))
                waiting = waiting[due:]
            await self.clock.sleep((flush_ms - (now_ms - 10) % flush_ms) / 1000)

    def start(self, size_usd=100.0, daily_loss_usd=1000.0, resume=False, keys=KEYS, permit=None):
        lifts = halt_stamp(self.space.home) if resume else None
        permit = permit or Permit(
            "trial", self.variant, self.venue.url, Limits(size_usd, daily_loss_usd), lifts
        )
        self._stop = threading.Event()
        self.trading = asyncio.create_task(trade(self.space, permit, keys, self.clock, self._stop))

    async def stop(self):
        """As Ctrl-C does. Gives the reason for a halt."""
        self._stop.set()
        return await self.trading

    async def kill(self):
        """Nothing more is stored or sent: the trader has no clean-up that a cancellation would run."""
        self.trading.cancel()
        with suppress(asyncio.CancelledError):
            await self.trading

    async def idle_until(self, second):
        self.recording = False
        await self.until(second)
        self.recording = True

    def orders(self, side="live"):
        return self.log.orders([f"{self.variant}@{side}"])

    def fills(self, side="live"):
        return self.log.fills([f"{self.variant}@{side}"])

    def positions(self, side="live"):
        return self.log.positions([f"{self.variant}@{side}"])

    def check_books(self):
        """Once all is settled: the log holds the venue's trades and no others, and the venue's money."""
        account, catalog = self.account, self.venue.catalog
        assert not account.working and not account.pending
        assert not [order for order in self.orders() if order.status in WORKING]
        theirs = Counter(
            (
                trade.order.listing.start_s,
                trade.order.request.action,
                trade.order.request.side,
                fill.price,
                fill.shares,
            )
            for trade in account.trades
            if trade.status == "CONFIRMED"
            for fill in trade.fills
        )
        standing = [fill for fill in self.fills() if not fill.reversed and fill.action in ("buy", "sell")]
        assert Counter((it.window, it.action, it.side, it.price, it.shares) for it in standing) == theirs
        unredeemed = 0
        for position in self.positions():
            listing = catalog.listing(position.window)
            held = [account.shares[token] for token in listing.tokens]
            assert position.settled
            assert held in ([position.up, position.down], [0, 0])
            unredeemed += (held[0] * listing.payout[0] + held[1] * listing.payout[1]) // MICRO
        assert account.cash + unredeemed == OPENING_CASH + sum(position.pnl for position in self.positions())
        assert not {"approve", "setApprovalForAll"} & set(account.chain_calls)


@asynccontextmanager
async def rigged(folder, source=None, *, code, terms="", flush_ms=1000, gated=False, second=-8, **options):
    """Unless `gated`, the variant is taken to hold a GO. Options are the sandbox's seed and fault chances."""
    alerts = []
    with ExitStack() as stack:
        stack.enter_context(patch("os.fsync", lambda _: None))
        stack.enter_context(patch("ssl.create_default_context", _one_tls_context))
        stack.enter_context(
            patch("papergate.service.alerts.send", lambda _, *text: alerts.append(" ".join(text)))
        )
        async with bench(source or StillMarket(), second, **options) as venue:
            space, variant = make_home(
                folder, venue.venue.url, code, terms, flush_ms, (START_S + second - 1) * 1000
            )
            stack.callback(space.db.close)
            rig = Rig(venue, space, variant, alerts)
            recorder = None
            if not gated:
                Verdicts(space.db).grant("trial", variant, "sandbox", 0, {})
                stack.enter_context(patch("papergate.service.live.trader.lapse", lambda *_: None))
                recorder = asyncio.create_task(
                    rig.record(stack.enter_context(JournalWriter(space.home)), START_S)
                )
            try:
                yield rig
            finally:
                if recorder:
                    recorder.cancel()
                if rig.trading and not rig.trading.done():
                    await rig.kill()
