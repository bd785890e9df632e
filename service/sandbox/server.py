"""The sandbox venue: every route and socket on one loopback port, in the caller's event loop."""

import asyncio
import re
import signal
import socket
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cached_property, partial
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any, Final, cast

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from ...engine.errors import UserError
from ..clock import Clock
from .catalog import Catalog
from .faults import Fault, Faults
from .feeds import price_sockets
from .feeds.market_socket import MarketClient, Tapes
from .feeds.prices import PriceClient, Prices
from .feeds.reads import Reads
from .sockets import Socket
from .source import Source
from .timing import sleep_until

if TYPE_CHECKING:
    from .trading.exchange import Exchange

_PRIVATE_PATH: Final = re.compile("/rpc|/relayer/|/clob/(auth/|balance-|cancel-|data/|order|v1/)")
_MAX_BODY_BYTES: Final = 1_000_000


async def _refusal(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": str(error)}, 422)


def _app(routes: list[Route]) -> Starlette:
    handlers = dict.fromkeys((HTTPException, msgspec.DecodeError, RecursionError), _refusal)
    return Starlette(routes=routes, exception_handlers=handlers, max_body_size=_MAX_BODY_BYTES)


class Venue:
    """A running sandbox. Tests read the truth from `catalog`, `faults.log` and `exchange`."""

    def __init__(self, source: Source, clock: Clock, faults: Faults, url: str) -> None:
        self.source, self.clock, self.faults, self.url = source, clock, faults, url
        self.catalog = Catalog(source, clock, faults)
        self.sockets: set[Socket] = set()
        self.tasks: set[asyncio.Task[None]] = set()
        self._tapes, self._prices = Tapes(self.catalog), Prices(self.catalog)
        self._reachable = asyncio.Event()
        self._reachable.set()
        self._public = _app([Route("/sandbox", self._describe), *Reads(self._tapes).routes()])

    @cached_property
    def exchange(self) -> "Exchange":
        """Made when first needed: trading loads the Ethereum libraries and the engine's compiled loop."""
        from .trading.exchange import Exchange

        return Exchange(self.catalog, self.tasks)

    @cached_property
    def _private(self) -> Starlette:
        from .trading.routes import Routes

        return _app(Routes(self.exchange).all())

    async def http(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(asyncio.CancelledError):  # only by shutting down, which uvicorn would log as a fault
            await self._reachable.wait()
            app = self._private if _PRIVATE_PATH.match(scope["path"]) else self._public
            await app(scope, receive, send)

    async def websocket(self, connection: Socket) -> None:
        await self._reachable.wait()
        match connection.request.path.partition("?")[0].strip("/").split("/"):
            case ["ws", "market"]:
                await MarketClient(self._tapes, connection).serve()
            case ["ws", "user"]:
                await self.exchange.user_sockets.serve(connection)
            case ["ws", "polybolt"]:
                await price_sockets.PolyBolt(PriceClient(self._prices, "polybolt", connection)).serve()
            case ["ws", "rtds"]:
                await price_sockets.rtds(PriceClient(self._prices, "rtds", connection))
            case ["ws", "binance", "ws", stream]:
                await price_sockets.binance(PriceClient(self._prices, "binance", connection), stream)
            case ["ws", "coinbase"]:
                await price_sockets.coinbase(PriceClient(self._prices, "coinbase", connection))
            case _:
                connection.refuse(404, "Not Found")

    async def suspend_now_and_then(self) -> None:
        """What a client sees around a suspend: nothing for a while, and then that its sockets are dead."""
        while True:
            period = self.clock.now_ms() // 300_000
            if dice := self.faults.draw(Fault.SUSPEND, period):
                await sleep_until(self.clock, period * 300_000 + dice.randrange(300_000))
                length_s, silenced = dice.randint(20, 600), tuple(self.sockets)
                self.faults.record(Fault.SUSPEND, self.clock.now_ms(), detail=f"for {length_s} s")
                self._reachable.clear()
                for connection in silenced:
                    connection.stall()
                await self.clock.sleep(length_s)
                for connection in silenced:
                    connection.abort()
                self._reachable.set()
            await sleep_until(self.clock, (self.clock.now_ms() // 300_000 + 1) * 300_000)

    async def _describe(self, _: Request) -> JSONResponse:
        timeline = {name: getattr(self.clock, name) for name in ("speed", "origin_ms", "origin_system_ms")}
        return JSONResponse({**timeline, "synthetic": self.source.synthetic})


def _listen(host: str, port: int) -> socket.socket:
    try:
        address = ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        address = None
    if not address or not address.is_loopback:
        raise UserError(f"Host {host}: the sandbox serves only this machine. Use 127.0.0.1 or ::1.")
    try:
        family = socket.AF_INET if address.version == 4 else socket.AF_INET6
        listener = socket.create_server((str(address), port), family=family)
    except (OSError, OverflowError) as error:
        raise UserError(f"Port {port}: the sandbox cannot listen there ({error}). Choose another.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


@asynccontextmanager
async def serve(
    source: Source, clock: Clock, *, host: str = "127.0.0.1", port: int = 0, faults: Faults | None = None
) -> AsyncGenerator[Venue]:
    listener = _listen(host, port)
    address, port = listener.getsockname()[:2]
    venue = Venue(
        source, clock, faults or Faults(), f"http://{f'[{address}]' if ':' in address else address}:{port}"
    )
    config = uvicorn.Config(
        venue.http,
        interface="asgi3",
        ws=cast(Any, partial(Socket, venue.websocket, venue.sockets)),
        log_config=None,
        access_log=False,
        timeout_keep_alive=86_400,
    )
    # uvicorn's own Server would take over the caller's signal handlers and poll ten times a second.
    state = ServerState()
    server = await asyncio.get_running_loop().create_server(
        lambda: H11Protocol(config, state, {}), sock=listener
    )
    venue.tasks.add(asyncio.create_task(venue.suspend_now_and_then()))
    try:
        yield venue
    finally:
        server.close()
        tasks = [*venue.tasks, *state.tasks, *(task for each in venue.sockets for task in each.tasks)]
        for connection in tuple(state.connections):
            connection.transport.abort()
        for each in tuple(venue.sockets):
            each.abort()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def run(
    source: Source,
    clock: Clock,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    faults: Faults | None = None,
    on_ready: Callable[[str], object] = print,
) -> None:
    """Serve until interrupted or terminated. `on_ready` is given the base URL."""

    async def main() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with serve(source, clock, host=host, port=port, faults=faults) as venue:
            on_ready(venue.url)
            await stop.wait()

    asyncio.run(main())
