"""What every request must pass before it is routed, and the headers of every answer."""

import base64
import hashlib
import hmac
import re
from typing import Final

from pydantic import SecretStr
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..config import WebConfig

_HEADERS: Final = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_HOST: Final = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+?)\.?)(?::\d{1,5})?")
_LOOPBACK: Final = ("localhost", "127.0.0.1", "::1")
_NO_TOKEN: Final = (
    "This dashboard needs its token (PAPERGATE_WEB_TOKEN). Give it as the password, with any user name, "
    "or in the header Authorization: Bearer TOKEN.\n"
)
_FOREIGN: Final = (
    "This dashboard does not answer to that host name. If the name is yours, add it to web.allowed_hosts in "
    "papergate.toml.\n"
)


def _host_name(header: str) -> str | None:
    found = _HOST.fullmatch(header.lower())
    return (found[1] or found[2]) if found else None


def _offered(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


class Guard:
    def __init__(self, app: ASGIApp, web: WebConfig, token: SecretStr | None) -> None:
        self._app = app
        self._hosts = {_host_name(host) or host for host in (*_LOOPBACK, web.host, *web.allowed_hosts)}
        # Digests have one length, so comparing them does not give away the token's.
        self._digest = hashlib.sha256(token.get_secret_value().strip().encode()).digest() if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        offered = hashlib.sha256(_offered(Headers(scope=scope).get("authorization", ""))).digest()
        trusted = not self._digest or hmac.compare_digest(offered, self._digest)
        answer = self._refusal(scope, trusted) or self._app
        # The server drops the body of an answer to HEAD.
        await answer({**scope, "method": "GET", "trusted": trusted}, receive, with_headers)

    def _refusal(self, scope: Scope, trusted: bool) -> Response | None:
        # A page elsewhere can point its own name at this machine, but cannot change its Host header.
        host, own = _host_name(Headers(scope=scope).get("host", "")), scope.get("server")
        if host is None or not (host in self._hosts or (own and host == own[0])):
            return PlainTextResponse(_FOREIGN, 400)
        if not trusted and scope["path"] != "/healthz":
            return PlainTextResponse(
                _NO_TOKEN, 401, {"WWW-Authenticate": 'Basic realm="papergate", charset="UTF-8"'}
            )
        if scope["method"] not in ("GET", "HEAD"):
            return PlainTextResponse("This dashboard is read-only.\n", 405, {"Allow": "GET, HEAD"})
        return None
