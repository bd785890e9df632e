"""Requests to the venue's HTTP services."""

import asyncio
import ssl
from functools import cache
from http import HTTPStatus
from typing import Final, Literal, Self

import httpx
import msgspec
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    stop_after_attempt,
    wait_random_exponential,
)

from ...engine.errors import UserError
from ..clock import Clock
from .settings import Endpoints

Service = Literal["gamma", "clob", "data", "site"]

TIMEOUT_S: Final = 10
KEEP_OPEN_S: Final = 50  # between readings of the clock, which a new handshake would blur
ATTEMPTS: Final = 4
MAX_BODY_BYTES: Final = 4 << 20
MAX_RETRY_AFTER_S: Final = 60

_backoff: Final = wait_random_exponential(multiplier=0.5, max=5)


class Unreachable(Exception):
    """A service gave no usable answer."""

    def __init__(self, cause: str, retry_after_s: int = 0) -> None:
        super().__init__(cause)
        self.retry_after_s = retry_after_s


@cache
def tls_context() -> ssl.SSLContext:
    """Made once, since loading the certificates would stall the sockets at each reconnect."""
    return httpx.create_ssl_context()


def _wait_s(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked_s = error.retry_after_s if isinstance(error, Unreachable) else 0
    return max(_backoff(state), min(asked_s, MAX_RETRY_AFTER_S))


class Http:
    def __init__(self, endpoints: Endpoints, clock: Clock) -> None:
        self._endpoints = endpoints
        self._clock = clock
        is_remote = endpoints.origin == "venue"  # a sandbox is never reached through a proxy
        limits = httpx.Limits(max_connections=100, keepalive_expiry=KEEP_OPEN_S)
        try:
            self._client = httpx.AsyncClient(
                verify=tls_context(), trust_env=is_remote, timeout=None, limits=limits
            )
        except (ImportError, ValueError, httpx.InvalidURL):  # its words may hold the proxy's password
            raise UserError(
                "HTTPS_PROXY or ALL_PROXY: this proxy cannot be used. Name one that starts with http://, "
                'or for socks5:// run `pip install "httpx[socks]" "python-socks[asyncio]"`.'
            ) from None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.aclose()

    async def get_once(self, service: Service, path: str) -> bytes | None:
        """The body, or None for a 404. Raises Unreachable."""
        url = getattr(self._endpoints, service) + path
        try:
            async with asyncio.timeout(TIMEOUT_S), self._client.stream("GET", url) as reply:
                body = bytearray()
                async for chunk in reply.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        raise Unreachable("the reply is too large")
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            raise Unreachable(str(error) or type(error).__name__) from error
        finally:
            if (task := asyncio.current_task()) and task.cancelling():  # httpx can swallow a cancellation
                raise asyncio.CancelledError
        if reply.status_code == HTTPStatus.NOT_FOUND:
            return None
        if not reply.is_success:
            retry_after = reply.headers.get("retry-after", "")
            raise Unreachable(f"HTTP {reply.status_code}", int(retry_after) if retry_after.isdecimal() else 0)
        return bytes(body)

    async def get(self, service: Service, path: str) -> bytes | None:
        """As `get_once`, with a few attempts."""
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Unreachable),
            stop=stop_after_attempt(ATTEMPTS),
            wait=_wait_s,
            sleep=self._clock.sleep,
            reraise=True,
        )
        return await retrying(self.get_once, service, path)

    async def venue_time_s(self) -> int:
        """One attempt only, since the caller times it. Raises Unreachable."""
        body = await self.get_once("clob", "/time")
        try:
            time_s = msgspec.json.decode(body or b"", type=int, strict=False)
        except msgspec.DecodeError:
            time_s = 0
        if not 10**9 < time_s < 2**32:
            raise Unreachable("its time is not a count of seconds")
        return time_s
