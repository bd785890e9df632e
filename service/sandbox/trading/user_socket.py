"""The user socket, on which an account's events may come late, twice or not at all."""

import asyncio
from dataclasses import dataclass
from typing import Any, Final, Literal

import msgspec

from ...clock import Clock
from ..faults import Fault, Faults
from ..sockets import SILENCE_S, Socket
from ..text import hash_of
from ..timing import patience_s
from .accounts import Account, Accounts

_USUAL_DELAY_MS: Final = 20  # after the HTTP reply


class _Credentials(msgspec.Struct, rename="camel"):
    api_key: str
    secret: str
    passphrase: str


class _Login(msgspec.Struct):
    type: Literal["user", "USER"]
    auth: _Credentials
    markets: set[str] = set()


class _Change(msgspec.Struct):
    operation: Literal["subscribe", "unsubscribe"]
    markets: set[str]


@dataclass(slots=True)
class _Listener:
    account: Account
    markets: set[str]  # none: all


class UserSockets:
    def __init__(self, accounts: Accounts, clock: Clock, faults: Faults) -> None:
        self._accounts, self._clock, self._faults = accounts, clock, faults
        self._listeners: dict[Socket, _Listener] = {}
        self._published, self._last_due_s = 0, 0.0

    async def serve(self, socket: Socket) -> None:
        socket.accept()
        login = msgspec.json.decode(await socket.receive(), type=_Login)
        known = {(one.key, one.secret, one.passphrase): one for one in self._accounts.values()}
        if not (account := known.get(msgspec.structs.astuple(login.auth))):
            socket.close(1008, "invalid credentials")
            return
        listener = self._listeners[socket] = _Listener(account, login.markets)
        try:
            while True:
                if (text := await socket.receive(patience_s(self._clock, SILENCE_S))) == b"PING":
                    socket.send_texts([b"PONG"])
                elif (change := msgspec.json.decode(text, type=_Change)).operation == "subscribe":
                    listener.markets |= change.markets
                else:
                    listener.markets -= change.markets
        finally:
            del self._listeners[socket]

    def publish(self, account: Account, event: dict[str, Any]) -> None:
        self._published += 1
        now_ms = self._clock.now_ms()
        event["timestamp"] = str(now_ms)
        occasion = now_ms, self._published, event["event_type"], event["status"]
        if self._faults.strike(Fault.USER_SOCKET_CLOSED, *occasion):
            for socket in self._listening(account, event):
                socket.abort()
            return
        late = self._faults.strike(Fault.LATE_EVENT, *occasion)
        self._send_later(late.randint(1_000, 10_000) if late else _USUAL_DELAY_MS, account, event)
        if dice := self._faults.strike(Fault.REPEATED_EVENT, *occasion):
            new_hash = {"transaction_hash": hash_of(*occasion)} if event.get("transaction_hash") else {}
            self._send_later(dice.randint(_USUAL_DELAY_MS, 10_000), account, event | new_hash)

    def _listening(self, account: Account, event: dict[str, Any]) -> list[Socket]:
        return [
            socket
            for socket, listener in self._listeners.items()
            if listener.account is account and (not listener.markets or event["market"] in listener.markets)
        ]

    def _send_later(self, delay_ms: int, account: Account, event: dict[str, Any]) -> None:
        def send() -> None:
            for socket in self._listening(account, event):
                socket.send(event)

        # Timers set for the same instant run in no fixed order, and usual events must keep theirs.
        loop = asyncio.get_running_loop()
        due_s = loop.time() + delay_ms / 1000 / self._clock.speed
        if delay_ms == _USUAL_DELAY_MS:
            due_s = self._last_due_s = max(due_s, self._last_due_s + 1e-6)
        loop.call_at(due_s, send)
