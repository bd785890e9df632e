"""A websocket that can write many frames at once and misbehave, which ASGI's cannot."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, Final, cast

import msgspec
from websockets.frames import Frame, Opcode
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol

from .text import encode

SILENCE_S: Final = 125  # how long the market and user sockets put up with a silent client
_SEND_BUFFER_BYTES: Final = 16_000_000  # twelve seconds at the venue's peak rate
_MAX_FRAME_BYTES: Final = 65_536
_CLOSE_WAIT_S: Final = 10

Work = Coroutine[Any, Any, None]


class Socket(asyncio.Protocol):
    """One connection from its upgrade request on. Its tasks end when it does."""

    def __init__(self, handle: Callable[["Socket"], Work], open_sockets: set["Socket"], **_: object) -> None:
        self._handle, self._open_sockets = handle, open_sockets
        self._wire = ServerProtocol(max_size=_MAX_FRAME_BYTES)
        self._inbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._partial = b""
        self.tasks: set[asyncio.Task[None]] = set()
        self._stalled: bytearray | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._open_sockets.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._open_sockets.discard(self)
        for task in self.tasks:
            task.cancel()

    def data_received(self, data: bytes) -> None:
        self._wire.receive_data(data)
        for event in self._wire.events_received():
            if isinstance(event, Request):
                self.request = event
                self.spawn(self._handle(self))
            elif isinstance(event, Frame) and event.opcode in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
                self._partial += event.data
                if event.fin:
                    self._inbox.put_nowait(self._partial)
                    self._partial = b""
        self._flush()

    def spawn(self, work: Work) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def accept(self) -> None:
        self._wire.send_response(self._wire.accept(self.request))
        self._flush()

    def refuse(self, status: int, text: str) -> None:
        self._wire.send_response(self._wire.reject(status, text))
        self._flush()

    async def receive(self, within_s: float | None = None) -> bytes:
        """A client that stays silent for longer is dropped."""
        async with asyncio.timeout(within_s):
            return await self._inbox.get()

    def send(self, message: object) -> None:
        self.send_texts([encode(message)])

    def send_texts(self, texts: Iterable[bytes]) -> None:
        if self._wire.state is State.OPEN:
            for text in texts:
                self._wire.send_text(text)
            self._flush()
            if self._transport.get_write_buffer_size() + len(self._stalled or b"") > _SEND_BUFFER_BYTES:
                self.close_as_slow()

    def ping(self) -> None:
        if self._wire.state is State.OPEN:
            self._wire.send_ping(b"")
            self._flush()

    def close(self, code: int, reason: str = "") -> None:
        if self._wire.state is State.OPEN:
            self._wire.send_close(code, reason)
            self._flush()
            asyncio.get_running_loop().call_later(_CLOSE_WAIT_S, self.abort)

    def close_as_slow(self) -> None:
        self.close(1013, "slow consumer: send buffer full")

    def abort(self) -> None:
        self._transport.abort()

    def stall(self) -> None:
        """What is sent from now on waits for `release`."""
        self._stalled = self._stalled or bytearray()

    def release(self) -> None:
        stalled, self._stalled = self._stalled, None
        self._transport.write(stalled or b"")

    def _flush(self) -> None:
        chunks = self._wire.data_to_send()
        if self._stalled is not None:
            self._stalled += b"".join(chunks)
        elif chunks and not self._transport.is_closing():
            self._transport.write(b"".join(chunks))
            if not chunks[-1]:
                self._transport.close()

    def _finished(self, task: asyncio.Task[None]) -> None:
        self.tasks.discard(task)
        if task.cancelled() or not (error := task.exception()):
            return
        if isinstance(error, msgspec.DecodeError | RecursionError):
            self.close(1008, "invalid request")
        elif isinstance(error, TimeoutError):
            self.abort()
        else:
            logging.getLogger(__name__).error("The sandbox failed on %s", self.request.path, exc_info=error)
            self.close(1011)
