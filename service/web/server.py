"""Where the dashboard may listen, and running it. The web stack is imported only by `serve`."""

import errno
import ipaddress
import os
import socket
import threading
from typing import Final

from pydantic import SecretStr

from ...engine.errors import UserError
from ...storage.home import Home
from ..clock import Clock
from ..config import Config, Secrets, WebConfig

SHORTEST_TOKEN: Final = 16


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_binding(web: WebConfig, token: SecretStr | None) -> None:
    """Refuse to be reachable from other machines without a token that is hard to guess."""
    if not is_loopback(web.host) and (
        token is None or len(token.get_secret_value().strip()) < SHORTEST_TOKEN
    ):
        raise UserError(
            f'papergate.toml, at web.host: "{web.host}" can be reached from other machines, so it needs a '
            f"token. Set PAPERGATE_WEB_TOKEN to {SHORTEST_TOKEN} or more random characters "
            '(`openssl rand -hex 24` makes some), or write host = "127.0.0.1".'
        )


def bind(web: WebConfig) -> socket.socket:
    """A listening socket. Port 0 takes any free one."""
    family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
    try:
        listener = socket.create_server((web.host, web.port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            cause, cure = (
                "that port is in use",
                "Stop what holds it, or give another port (0 takes a free one)",
            )
        else:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
            cure = "Give an address of this machine, and a port above 1023"
        raise UserError(
            f"papergate.toml, at web: the dashboard cannot listen on {web.host}, port {web.port}: "
            f"{cause}. {cure}."
        ) from None
    # asyncio sets this only on sockets of its own making. Without it, each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, str(host))
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def read_url(home: Home) -> str | None:
    """The dashboard's address, once it listens. A killed one leaves its address behind."""
    try:
        text = (home.run / "web.url").read_text()
    except FileNotFoundError:
        return None
    return text.strip() if text.endswith("\n") else None


def serve(stop: threading.Event, home: Home, config: Config, clock: Clock) -> None:
    """Answer requests until `stop` is set."""
    import uvicorn

    from ..workspace import Workspace
    from .app import create_app

    token = Secrets().web_token
    check_binding(config.web, token)
    with bind(config.web) as listener:
        settings = uvicorn.Config(
            create_app(Workspace(home, config), clock, token),
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(settings)
        # Off the main thread, uvicorn leaves the signals to our caller.
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        address, url = home.run / "web.url", url_of(listener)
        thread.start()
        home.run.mkdir(parents=True, exist_ok=True)
        address.write_text(url + "\n")
        while thread.is_alive() and not stop.wait(1):
            pass
        address.unlink(missing_ok=True)
        server.should_exit = True
        thread.join()
