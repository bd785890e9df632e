"""What the sandbox cannot show, since it speaks plain text: TLS, against a server that is not ours."""

import asyncio
import shutil
import ssl
import subprocess
from types import SimpleNamespace

import pytest
from websockets.asyncio.server import serve

from papergate.service.clock import Clock
from papergate.service.collectors.settings import Endpoints
from papergate.service.collectors.sockets import listen
from papergate.service.collectors.timeline import Timeline
from papergate.service.collectors.venue import tls_context

REQUEST = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -days 2"


@pytest.fixture
def certificate(tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    path = tmp_path / "localhost.pem"
    options = ["-addext", "subjectAltName=DNS:localhost", "-keyout", path.with_suffix(".key"), "-out", path]
    subprocess.run(["openssl", *REQUEST.split(), *options], check=True, capture_output=True)
    tls_context.cache_clear()
    yield path
    tls_context.cache_clear()


def heard(certificate, **options):
    """The frames that came from a server which echoes one and closes, and why the connection ended."""
    frames, context = [], ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))

    async def echo(socket):
        await socket.send(await socket.recv())
        await socket.close(1013, "slow consumer")

    async def main():
        async with serve(echo, "127.0.0.1", 0, ssl=context, **options) as server:
            url = f"wss://localhost:{server.sockets[0].getsockname()[1]}"
            session = SimpleNamespace(timeline=Timeline(Clock()), endpoints=Endpoints(market=url))
            listener = SimpleNamespace(on_frame=frames.append, check=lambda: None)
            return await listen(session, url, [{"type": "market"}], listener)

    return frames, str(asyncio.run(main()))


def test_frames_and_the_close_code_come_through_tls(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert heard(certificate) == ([b'{"type":"market"}'], "closed with 1013 slow consumer")


def test_an_unknown_certificate_is_refused(certificate):
    frames, reason = heard(certificate)
    assert not frames and "CERTIFICATE_VERIFY_FAILED" in reason


def test_an_exchange_that_bars_the_country_is_one_more_failed_connection(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    _, reason = heard(certificate, process_request=lambda socket, _: socket.respond(451, "restricted"))
    assert reason.startswith("cannot connect") and "451" in reason
