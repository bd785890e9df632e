"""The engine's side of live trading: the variant and its twin on the journal, and their stored log."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from ...engine.broker import Broker
from ...engine.errors import UserError
from ...engine.events import EventBuffer, Kind
from ...engine.log import Log, OrderRecord, PositionRecord, merge_logs
from ...engine.trading.account import DAY_S
from ...engine.units import MICRO
from ...engine.variant import FILL_MODEL, Variant
from ...storage.database import Account, Dispatch, ForwardLog
from ..clock import Clock
from ..paper.roster import opening
from ..paper.session import Session, warm_up_seq
from ..paper.timing import Lag
from ..studies.specs import StoredSpecs
from ..workspace import Workspace
from .blotter import LIVE, TWIN, Blotter, stake_of
from .broker import Pair
from .lock import Permit
from .rebook import rebook


class Books:
    """Starting is recovering: an engine begins only once the orders of the one before it are final."""

    def __init__(self, space: Workspace, permit: Permit, blotter: Blotter, clock: Clock) -> None:
        self._space, self._permit, self._blotter, self._clock = space, permit, blotter, clock
        self._log, self._specs, self._lag = ForwardLog(space.db), StoredSpecs(space.ledger), Lag(clock)
        self._ids = permit.variant + LIVE, permit.variant + TWIN
        self.session: Session | None = None
        self.objection: str | None = None  # a reason to halt that the log has shown
        self._unstored: list[Log] = []
        self._dispatches: dict[tuple[str, int, int], Dispatch] = {}
        self._to_rebook: set[int] = set()
        self._saved_window = 0
        self._cursor = space.recordings.end_seq()
        self._run = self._log.start_run(
            now_ms=clock.now_ms(),
            fill_model=str(FILL_MODEL),
            warm_seq=self._cursor,
            first_seq=self._cursor,
            mode="live",
        ).id

    @property
    def has_unstored(self) -> bool:
        return bool(self._unstored or self._to_rebook)

    def open(self, broker: Broker) -> None:
        """Start an engine, unless that could trade a window again in which orders were already sent."""
        recordings, last = self._space.recordings, self._log.orders(self._ids, newest_first=True, limit=1)
        windows = [order.window for order in last] + [key[1] for key in self._blotter.orders]
        if not (first_seq := recordings.end_seq()):
            return
        newest = recordings.tail(first_seq - 1).read(1)
        if newest.rows["recv_ms"][0] < max(windows, default=0) * 1000:
            return
        self._lag.follow(newest)
        self._log.close_working(self._clock.now_ms(), mode="live")
        warm_seq = warm_up_seq(recordings, first_seq)
        session = Session(recordings, self._specs, Pair(broker), self._delay_ms, warm_seq, first_seq)
        session.engine.pause()
        for suffix in (LIVE, TWIN):
            self._join(session, suffix)
        self.session = session

    def _join(self, session: Session, suffix: str) -> None:
        """Variants that were live before only wait for their payouts, but their losses count for the day."""
        engine, own = session.engine, self._permit.variant + suffix
        accounts = self._log.accounts(suffix)
        account = accounts.setdefault(own, Account())
        if account.state is None:  # what the strategy has learnt on paper is part of what earned the GO
            account.state = (
                self._log.accounts(self._permit.variant).get(self._permit.variant, Account()).state
            )
        day_pnl = Counter[int]()
        for position in self._since_yesterday(list(accounts), engine.now_ms):
            if position.settled or position.variant != own:
                day_pnl[position.window // DAY_S] += position.pnl
        missed = EventBuffer()  # payouts from before the warm-up
        for variant, account in accounts.items():
            spec = self._specs[variant]
            joining = spec.variant() if variant == own else Variant(variant, None, settings=spec.settings)
            engine.join(joining, replace(opening(spec, account), day_pnl=day_pnl))
            for window in (position.window for position in account.unsettled):
                if (info := self._space.recordings.info(window)) and (paid := info.payout):
                    missed.add(
                        Kind.PAYOUT,
                        engine.now_ms,
                        window=window,
                        side=paid.authority,
                        price=paid.up,
                        size=paid.down,
                    )
        engine.limit(own, self._permit.limits)
        engine.feed(missed.take())

    def _since_yesterday(self, variants: list[str], now_ms: int) -> list[PositionRecord]:
        return self._log.positions(variants, (now_ms // 1000 // DAY_S - 1) * DAY_S)

    def _delay_ms(self, variant: str, window: int, number: int, decided_ms: int) -> int:
        return self._lag.since_ms(decided_ms)

    def look_ahead(self) -> tuple[bool, int]:
        """Whether events are waiting, and how old, in real time, the engine's view of the market is."""
        assert self.session
        if waiting := len(events := self.session.peek()) > 0:
            self._lag.follow(events)
        return waiting, self._lag.since_ms(self.session.engine.now_ms)

    def stop_deciding(self) -> None:
        """Also cancels what rests, the twin's as well."""
        if self.session:
            self._drain()
            for variant in self._ids:
                self.session.engine.stop(variant, "halted")
            self._unstored.append(self.session.drain())

    def hear(self) -> None:
        """Give the engine the venue's answers. News of an order that it does not know ends it."""
        answers = self._blotter.take_answers()
        strangers = self.session.engine.answer(answers) if self.session else answers
        if strangers:
            self._to_rebook.update(answer.key[1] for answer in strangers)
            self._drain()
            self.session = None

    def _drain(self) -> None:
        if self.session:
            log, self._cursor = self.session.drain(), self.session.seq
            self._unstored.append(log)
            for stop in log.stops:
                self.objection = self.objection or f"the strategy stopped at {stop.place}: {stop.reason}"

    def store(self) -> None:
        """Make all that is known durable. After an error, nothing is lost to the next call."""
        self.hear()
        self._drain()
        merged = merge_logs(self._unstored)
        # Windows and stops stay the paper process's: they are evidence, and a halt can be lifted.
        log = Log(merged.orders, merged.fills, merged.positions)
        self._unstored = [log]
        self._dispatches |= {(it.variant, it.window, it.number): it for it in self._blotter.take_dispatches()}
        states = self._states()
        if log.orders or log.fills or log.positions or self._dispatches or states:
            self._log.commit(self._run, self._cursor, log, (), states, list(self._dispatches.values()))
        self._unstored, self._dispatches = [], {}
        for window in sorted(self._to_rebook):
            if orders := self._blotter.of_window(window):
                again = rebook(orders, self._log, self._space.recordings, self._clock.now_ms())
                self._log.commit(self._run, self._cursor, again)
            self._to_rebook.discard(window)
        refused = [it for it in log.orders if it.variant == self._ids[0] and it.reason == "daily_loss"]
        if refused or any(position.settled for position in log.positions):
            self._check_day(refused)

    def _states(self) -> dict[str, bytes]:
        states: dict[str, bytes] = {}
        if (
            self.session
            and (window := self._space.series.window_at(self.session.engine.now_ms)) != self._saved_window
        ):
            self._saved_window = window
            for variant in self._ids:
                with suppress(UserError):  # as on paper, it then starts afresh
                    if state := self.session.engine.save_state(variant):
                        states[variant] = state
        return states

    def _check_day(self, refused: list[OrderRecord]) -> None:
        """Risk counts open positions at their worst. The limit is reached once it binds without them."""
        limit_usd = self._permit.limits.daily_loss_usd or 0
        now_ms = self.session.engine.now_ms if self.session else self._clock.now_ms()
        positions = self._since_yesterday(list({self._ids[0], *self._log.accounts(LIVE)}), now_ms)
        today = [it for it in positions if it.window // DAY_S == now_ms // 1000 // DAY_S]
        result = sum(it.pnl for it in today if it.settled)
        at_risk = not all(it.settled for it in today) or not self._blotter.is_final(self._clock.now_ms())
        if result - max(map(stake_of, refused), default=0) <= -limit_usd * MICRO or (refused and not at_risk):
            self.objection = self.objection or (
                f"the daily loss limit of ${limit_usd:,.2f} leaves no room for another order "
                f"(today: {result / MICRO:+,.2f} dollars)"
            )

    def awaits_payouts(self) -> bool:
        return any(it.unsettled for suffix in (LIVE, TWIN) for it in self._log.accounts(suffix).values())

    def close(self) -> None:
        self._drain()
        self.session = None  # so that no last answer can call the strategy
        self.store()
        self._log.close_working(self._clock.now_ms(), mode="live")
