"""The market socket: subscriptions to tapes, and what goes wrong with one connection."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Final, Literal

import msgspec

from ..catalog import OUTCOMES, Catalog, Listing
from ..faults import FRAME_FAULTS, Fault
from ..sockets import SILENCE_S, Socket
from ..text import encode, hash_of
from ..timing import patience_s, sleep_until
from .tape import BOTH, Message, Tape

_SOCKET_FAULTS: Final = (
    Fault.SLOW_CONSUMER,
    Fault.SILENT_CLOSE,
    Fault.STALLED_SOCKET,
    Fault.FROZEN_SOCKET,
    Fault.FROZEN_TOKEN,
)
_CUSTOM_EVENTS: Final = ("best_bid_ask", "market_resolved", "new_market")
_SPARE_TAPES: Final = 3

Listener = Callable[[list[Message]], None]


@dataclass(slots=True)
class _Playing:
    tape: Tape
    listeners: list[Listener] = field(default_factory=list[Listener])
    task: asyncio.Task[None] | None = None
    subscriptions: int = 0


class Tapes:
    """The tapes in use. One plays by itself while it has listeners, and otherwise when it is looked at."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._started_ms = catalog.clock.now_ms()
        self._playing: OrderedDict[int, _Playing] = OrderedDict()

    def current(self, listing: Listing) -> Tape:
        if not (playing := self._playing.get(listing.start_s)):
            idle = [start_s for start_s, other in self._playing.items() if not other.listeners]
            for start_s in idle[:-_SPARE_TAPES]:
                del self._playing[start_s]
            events = self.catalog.source.window(listing.start_s)
            playing = _Playing(Tape(listing, events, self.catalog.faults, self._started_ms))
            self._playing[listing.start_s] = playing
        self._playing.move_to_end(listing.start_s)
        if messages := playing.tape.play(self.catalog.clock.now_ms(), heard=bool(playing.listeners)):
            for listener in tuple(playing.listeners):
                listener(messages)
        return playing.tape

    def listen(self, tape: Tape, listener: Listener) -> int:
        """Join a tape that is `current`. Gives the number of this subscription to its window."""
        playing = self._playing[tape.listing.start_s]
        playing.listeners.append(listener)
        playing.task = playing.task or asyncio.create_task(self._play(tape))
        playing.subscriptions += 1
        return playing.subscriptions

    def leave(self, tape: Tape, listener: Listener) -> None:
        playing = self._playing[tape.listing.start_s]
        playing.listeners.remove(listener)
        if playing.task and not playing.listeners:
            playing.task.cancel()
            playing.task = None

    async def _play(self, tape: Tape) -> None:
        while (due_ms := tape.next_ms()) is not None:
            await sleep_until(self.catalog.clock, due_ms, batched=True)
            self.current(tape.listing)


class _Request(msgspec.Struct):
    assets_ids: list[str]
    type: Literal["market", "MARKET"] | None = None
    operation: Literal["subscribe", "unsubscribe"] = "subscribe"
    custom_feature_enabled: bool = False
    initial_dump: bool = True


class _Subscription:
    """One connection's interest in one window."""

    def __init__(self, client: "MarketClient", tape: Tape) -> None:
        self._client, self.tape, self._window = client, tape, tape.listing.start_s
        self._clock, self._faults = client.tapes.catalog.clock, client.tapes.catalog.faults
        self.outcomes: set[int] = set()
        self.frozen_outcome: int | None = None
        self._held: list[bytes] = []
        self._number = client.tapes.listen(tape, self.deliver)
        self._frame_dice = self._faults.dice("frames", self._window, self._number)
        self._mishap = client.socket.spawn(self._suffer())

    def end(self) -> None:
        del self._client.subscriptions[self._window]
        self._client.tapes.leave(self.tape, self.deliver)
        self._mishap.cancel()

    def deliver(self, messages: list[Message]) -> None:
        client = self._client
        if client.frozen:
            return None
        chances = [(fault, chance) for fault in FRAME_FAULTS if (chance := self._faults.chances.get(fault))]
        texts: list[bytes] = []
        for event_type, outcome, text in messages:
            if not text:
                client.socket.send_texts([*texts, *self._held])
                return self._stop(resolved=event_type == "end")
            if outcome != BOTH and (outcome not in self.outcomes or outcome == self.frozen_outcome):
                continue
            if not client.custom and event_type in _CUSTOM_EVENTS:
                continue
            if self.frozen_outcome is not None and event_type == "price_change":
                event = msgspec.json.decode(text)
                del event["price_changes"][self.frozen_outcome]
                text = encode(event)
            if chances:
                texts += self._mangle(event_type, text, chances)
            else:
                texts.append(text)
        client.socket.send_texts(texts)
        return None

    def _stop(self, resolved: bool) -> None:
        self.end()
        if not resolved:
            self._client.socket.close(1012, "the recording has a gap here")
        elif not self._client.subscriptions:
            self._client.socket.close(1000, "all subscribed assets resolved")

    def _mangle(self, event_type: str, text: bytes, chances: list[tuple[Fault, float]]) -> list[bytes]:
        texts, self._held = [text, *self._held], []
        for fault, chance in chances:
            if self._frame_dice.random() >= chance or len(texts) > 1:
                continue
            if fault is Fault.SEQUENCE_GAP and event_type != "price_change":
                continue
            now_ms = self._clock.now_ms()
            self._faults.record(fault, now_ms, self._window, f"subscription {self._number}: {event_type}")
            if fault is Fault.REPEATED_FRAME:
                return [text, text]
            if fault is Fault.UNKNOWN_FRAME:
                strange = {"event_type": "auction_state", "market": self.tape.listing.condition_id}
                return [text, self._frame_dice.choice([encode(strange), b"INVALID OPERATION"])]
            if fault is Fault.REORDERED_FRAME:
                self._held = texts
            return []
        return texts

    async def _suffer(self) -> None:
        began_ms, length_ms = self._clock.now_ms(), (self.tape.listing.rules.end_s - self._window) * 1000
        plan = [
            (began_ms + dice.randint(5_000, length_ms), fault, dice.randrange(2))
            for fault in _SOCKET_FAULTS
            if (dice := self._faults.draw(fault, self._window, self._number))
        ]
        for at_ms, fault, outcome in sorted(plan):
            await sleep_until(self._clock, at_ms)
            detail = f"subscription {self._number}" + f": {OUTCOMES[outcome]}" * (fault is Fault.FROZEN_TOKEN)
            self._faults.record(fault, self._clock.now_ms(), self._window, detail)
            if fault is Fault.SLOW_CONSUMER:
                return self._client.socket.close_as_slow()
            if fault is Fault.SILENT_CLOSE:
                return self._client.socket.abort()
            if fault is Fault.STALLED_SOCKET:
                self._client.socket.spawn(self._stall(self._faults.dice(at_ms).uniform(2, 12)))
            elif fault is Fault.FROZEN_SOCKET:
                self._client.frozen = True
            else:
                self.frozen_outcome = outcome
        return None

    async def _stall(self, length_s: float) -> None:
        self._client.socket.stall()
        await self._clock.sleep(length_s)
        self._client.socket.release()


class MarketClient:
    def __init__(self, tapes: Tapes, socket: Socket) -> None:
        self.tapes, self.socket = tapes, socket
        self.subscriptions: dict[int, _Subscription] = {}
        self.custom = self.frozen = False

    async def serve(self) -> None:
        self.socket.accept()
        try:
            for number in count():
                text = await self.socket.receive(patience_s(self.tapes.catalog.clock, SILENCE_S))
                if text == b"PING" and number > 0:
                    self.socket.send_texts([b"PONG"])
                    continue
                request = msgspec.json.decode(text, type=_Request)
                if number == 0 and not request.type:
                    return self.socket.close(1008, "invalid subscription payload")
                if request.operation == "unsubscribe":
                    self._unsubscribe(request.assets_ids)
                else:
                    self._subscribe(request, first=number == 0)
        finally:
            for subscription in tuple(self.subscriptions.values()):
                subscription.end()
        return None

    def _subscribe(self, request: _Request, first: bool) -> None:
        if request.custom_feature_enabled and not self.custom:
            self.custom = True
            self.socket.spawn(self._announce())
        listings = {token: self.tapes.catalog.by_token(token) for token in request.assets_ids}
        books: list[dict[str, Any]] = []
        tape = None
        for token, listing in listings.items():
            if not listing or listing.resolved(self.tapes.catalog.clock.now_ms()):
                continue
            if not tape or tape.listing is not listing:  # both tokens' books must show the same moment
                tape = self.tapes.current(listing)
            if tape.ended:
                continue
            if listing.start_s not in self.subscriptions:
                self.subscriptions[listing.start_s] = _Subscription(self, tape)
            outcomes, outcome = self.subscriptions[listing.start_s].outcomes, listing.tokens.index(token)
            if outcome not in outcomes and tape.known:
                books.append(tape.book(outcome, opening=True))
            outcomes.add(outcome)
        if request.initial_dump and (books or first) and not self.frozen:
            self.socket.send(books)

    def _unsubscribe(self, tokens: list[str]) -> None:
        for subscription in tuple(self.subscriptions.values()):
            leaving = {at for at, token in enumerate(subscription.tape.listing.tokens) if token in tokens}
            subscription.outcomes -= leaving
            if subscription.frozen_outcome in leaving:
                subscription.frozen_outcome = None
            if not subscription.outcomes:
                subscription.end()

    async def _announce(self) -> None:
        """Every new market on the venue is announced to everyone, whatever they subscribed to."""
        clock = self.tapes.catalog.clock
        while True:
            await clock.sleep(60)
            now_ms = clock.now_ms()
            ids = [str(int(hash_of(now_ms, outcome), 16)) for outcome in (0, 1)]
            event = {
                "id": str(now_ms),
                "question": "Will it rain in the sandbox?",
                "description": "",
                "slug": f"rain-in-the-sandbox-{now_ms}",
                "market": hash_of(now_ms),
                "condition_id": hash_of(now_ms),
                "assets_ids": ids,
                "outcomes": ["Yes", "No"],
                "event_message": None,
                "timestamp": str(now_ms),
                "event_type": "new_market",
            }
            if not self.frozen:
                self.socket.send(event)
