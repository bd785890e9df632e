"""Reading a websocket that may drop, or freeze while it still answers pings."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Final, Protocol

import msgspec
from tenacity import AsyncRetrying, retry_if_result, wait_random_exponential
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from .session import Session
from .venue import TIMEOUT_S, tls_context

CHECK_S: Final = 2  # on the venue's clock
CHECK_AT_LEAST_S: Final = 0.4
MAX_FRAME_BYTES: Final = 4 << 20
LASTING_S: Final = 20  # after a connection this long, the next attempt does not wait

_socket_log: Final = logging.getLogger("papergate.recorder.socket")
_socket_log.setLevel(logging.INFO)  # at DEBUG, websockets logs each frame sent, credentials included


class Dropped(Exception):
    """Why a connection ended, or has to."""

    def __init__(self, reason: str, close_code: int | None = None) -> None:
        super().__init__(reason)
        self.close_code = close_code


class Listener(Protocol):
    """Either method ends the connection by raising Dropped."""

    def on_frame(self, frame: bytes) -> object | None:
        """May give a message to send back."""

    def check(self) -> None:
        """Called every CHECK_S."""


class Silence:
    """Counts checks rather than seconds, so that a stalled machine does not blame the socket."""

    def __init__(self, limit_s: int) -> None:
        self._limit_s = limit_s
        self._heard_ms = 0
        self._checks = 0

    def check(self, heard_ms: int) -> None:
        self._checks = self._checks + 1 if heard_ms == self._heard_ms else 0
        self._heard_ms = heard_ms
        if self._checks * CHECK_S >= self._limit_s:
            raise Dropped(f"no data for {self._limit_s} s")


async def listen(
    session: Session, url: str, greeting: Iterable[object], listener: Listener, ping_s: int | None = None
) -> Dropped:
    """Connect, send the greeting, and pass on frames until the connection ends."""
    timeline = session.timeline
    try:
        socket = await connect(
            url,
            ssl=tls_context() if url.startswith("wss") else None,
            proxy=True if session.endpoints.origin == "venue" else None,
            compression=None,
            open_timeout=TIMEOUT_S,
            happy_eyeballs_delay=0.25,  # or a server's dead IPv6 route would use up each attempt
            ping_interval=None,
            max_size=MAX_FRAME_BYTES,
            max_queue=1024,
            logger=_socket_log,
        )
    except (OSError, EOFError, WebSocketException, ImportError) as error:  # SOCKS needs a package
        return Dropped(f"cannot connect: {str(error) or type(error).__name__}")
    try:
        for message in greeting:
            await socket.send(msgspec.json.encode(message), text=True)
        pinged_ms = timeline.now_ms()
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeline.real_s(CHECK_S, CHECK_AT_LEAST_S)):
                    while True:
                        if reply := listener.on_frame(await socket.recv(decode=False)):
                            await socket.send(msgspec.json.encode(reply), text=True)
            listener.check()
            if ping_s and timeline.now_ms() - pinged_ms > (ping_s - CHECK_S) * 1000:
                pinged_ms = timeline.now_ms()
                await socket.send("PING")
    except Dropped as dropped:
        return dropped
    except ConnectionClosed as closed:
        if closed.rcvd is None:
            return Dropped("the connection was cut")
        return Dropped(f"closed with {closed.rcvd.code} {closed.rcvd.reason}".strip(), closed.rcvd.code)
    finally:
        socket.transport.abort()  # a frozen peer would never answer a close frame


async def keep_connecting(
    session: Session, connection: Callable[[], Awaitable[None]], max_wait_s: int
) -> None:
    """Run one connection after another for ever, waiting longer after each that is short-lived."""
    timeline = session.timeline

    async def was_short() -> bool:
        began_ms = timeline.now_ms()
        await connection()
        return timeline.now_ms() - began_ms < timeline.span_ms(LASTING_S, 0.5)

    async def sleep(venue_s: float) -> None:
        await asyncio.sleep(timeline.real_s(venue_s, 0.02))

    wait = wait_random_exponential(multiplier=0.5, min=0.1, max=max_wait_s)
    while True:
        await AsyncRetrying(retry=retry_if_result(bool), wait=wait, sleep=sleep)(was_short)
