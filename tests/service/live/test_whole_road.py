"""Record, paper, NOT_YET, GO, live, edge removed, automatic stop: on the real gate, lock and SDK."""

import asyncio
import threading
from pathlib import Path

import pytest

from papergate.engine.errors import UserError
from papergate.service.collectors.recorder import record
from papergate.service.live.lock import unlock
from papergate.service.paper.trader import PaperTrader
from papergate.service.paper.verify import verify
from papergate.service.runtime.supervisor import sole_instance
from papergate.service.sandbox.synthetic import SyntheticMarket
from papergate.storage.recordings import JournalWriter
from support.live import rigged
from support.recorder import NO_KEYS
from support.sandbox import START_S, in_virtual_time

FIRST, LIVE, EDGE_ENDS = -50, 123, 125  # windows, counted from START_S
EDGE_ENDS_S = START_S + EDGE_ENDS * 300
CHEAP_FAVOURITE = """
from papergate import Strategy

class Trial(Strategy):
    def on_tick(self, w):
        token = w.favourite
        if w.elapsed_s >= 180 and not w.traded and token.ask and 0.56 <= token.ask <= 0.75:
            w.buy(token, usd=10, limit=w.round_up(token.ask + 0.03))
"""


@pytest.mark.slow
@in_virtual_time
async def test_the_whole_road(tmp_path):
    # With this seed the loss of the edge shows in about 50 windows, which is early.
    market = SyntheticMarket(623, density=0, edge=0.9, edge_until_s=EDGE_ENDS_S, spot_step_s=10)
    terms = "gate = { min_days = 0.3, false_revocation_days = 30 }"
    async with rigged(
        tmp_path, market, code=CHEAP_FAVOURITE, terms=terms, gated=True, second=FIRST * 300 - 60
    ) as rig:
        space, stop = rig.space, asyncio.Event()

        def open_lock():
            return unlock(space, "trial", daily_loss_usd=500, size_usd=None, resume=False)

        def paper_trade():
            paper.trade_history(lambda _: None)

        with sole_instance(space.home):
            paper, config = PaperTrader(space, rig.clock, threading.Event()), space.config
            recording = asyncio.create_task(
                record(space.home, space.series, config.endpoints, rig.clock, config.feeds, stop, NO_KEYS)
            )
            await rig.until(FIRST * 300 + 470)
            stop.set()
            await recording
            paper_trade()
            assert rig.log.positions()[0].settled
            with pytest.raises(UserError, match="NOT_YET"):
                open_lock()

            with JournalWriter(space.home) as journal:
                for events in market.stream(
                    START_S + (FIRST + 2) * 300, LIVE - FIRST - 3
                ):  # more of the same
                    journal.append(events)
                await rig.until(LIVE * 300 - 130)
                feeding = asyncio.create_task(rig.record(journal, START_S + LIVE * 300))
                paper_trade()
                rig.start(permit=open_lock())
                while not rig.trading.done():
                    assert rig.bench.second < (EDGE_ENDS + 100) * 300, "it never stopped"
                    await asyncio.wait([rig.trading], timeout=150)
                    paper_trade()
                feeding.cancel()

            assert "the GO has lapsed" in await rig.trading
            with pytest.raises(UserError, match="holds no GO"):
                open_lock()
        assert len(rig.alerts) == 1
        assert min(it.window for it in rig.fills()) < EDGE_ENDS_S < max(it.window for it in rig.fills())
        assert max(order.usd for order in rig.orders()) < 4_000_000
        rig.check_books()
        assert verify(space).agree
        report = space.report("trial")
        assert report.panel("live_profit").available
        assert "Does live trading match paper?" in Path(report.html).read_text(encoding="utf-8")
