"""Asks a running sandbox for its clock. Not through httpx, which would cost the supervisor 10 MB for good."""

from http.client import HTTPException
from typing import Final
from urllib.request import ProxyHandler, build_opener

import msgspec

from ...engine.errors import UserError
from ..clock import Clock

TIMEOUT_S: Final = 10


class _SandboxTime(msgspec.Struct):
    speed: float
    origin_ms: int
    origin_system_ms: int


def sandbox_clock(url: str) -> Clock:
    try:
        with build_opener(ProxyHandler({})).open(f"{url.rstrip('/')}/sandbox", timeout=TIMEOUT_S) as reply:
            time = msgspec.json.decode(reply.read(), type=_SandboxTime)
    except (OSError, HTTPException, ValueError, msgspec.DecodeError) as error:
        raise UserError(f"{url}: no sandbox answers ({error}). Start one with `papergate sandbox`.") from None
    return Clock(time.speed, time.origin_ms, time.origin_system_ms)
