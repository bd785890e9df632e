import logging
import subprocess
import sys

import httpx
import pytest
from pydantic import SecretStr

from papergate.engine.errors import UserError
from papergate.service.config import WebConfig
from papergate.service.web.server import bind, check_binding, read_url, url_of
from support.dashboard import PAGES, serving

TOKEN = "a-token-of-some-length"


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "::1", "localhost", "LOCALHOST"])
def test_loopback_needs_no_token(host):
    assert check_binding(WebConfig(host=host), None) is None


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "192.0.2.1", "localhost.example", "server"])
def test_any_other_address_needs_a_long_token(host):
    for token in (None, SecretStr("short"), SecretStr(" " * 20)):
        with pytest.raises(UserError, match="PAPERGATE_WEB_TOKEN"):
            check_binding(WebConfig(host=host), token)
    check_binding(WebConfig(host=host), SecretStr(TOKEN))


def test_a_busy_port_is_refused_by_number():
    with bind(WebConfig(port=0)) as held:
        port = held.getsockname()[1]
        assert url_of(held) == f"http://127.0.0.1:{port}"
        with pytest.raises(UserError, match=f"port {port}: that port is in use"):
            bind(WebConfig(port=port))


def test_the_entry_points_import_no_web_stack():
    code = "import sys, papergate.service.web.server; print({'fastapi', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_stopping_takes_back_the_address(home):
    with serving(home) as site:
        assert read_url(home) == site.url
    assert read_url(home) is None


@pytest.mark.parametrize(
    "host", ["foreign.example", "localhost.foreign.example", "192.0.2.1", "localhost:1@x.example", "[::1", ""]
)
def test_a_foreign_host_header_is_refused(site, host):
    for path in ("/", "/api/overview", "/healthz", "/metrics", "/static/style.css"):
        answer = site.client.get(path, headers={"Host": host})
        assert (answer.status_code, "allowed_hosts" in answer.text) == (400, True)


@pytest.mark.parametrize("host", ["localhost", "LocalHost:9000", "127.0.0.1:1", "[::1]:8787"])
def test_loopback_names_are_answered_on_any_port(site, host):
    assert site.client.get("/ledger", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
def test_it_is_read_only(site, method):
    assert site.client.request(method, "/api/overview").status_code == 405


def test_head_is_get_without_a_body(site):
    answer = site.client.head("/healthz")
    assert (answer.status_code, answer.content) == (200, b"")


def test_every_answer_carries_the_policy(site):
    for path in [*PAGES, "/nowhere", "/api/nowhere"]:
        policy = site.client.get(path).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy


def test_a_token_guards_all_but_the_health_status(home, monkeypatch, caplog):
    monkeypatch.setenv("PAPERGATE_WEB_TOKEN", TOKEN)
    with caplog.at_level(logging.DEBUG, "uvicorn"), serving(home, allowed_hosts=("Mine.example",)) as site:
        wrong = ["", TOKEN, f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", "Basic ***", "Basic é".encode()]
        for path in ("/", "/api/overview", "/metrics", "/openapi.json", "/nowhere", f"/?token={TOKEN}"):
            for offer in wrong:
                answer = site.client.get(path, headers={"Authorization": offer})
                assert (answer.status_code, TOKEN in answer.text) == (401, False)
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        assert site.client.get("/", headers=bearer | {"Host": "mine.example"}).status_code == 200
        assert site.client.get("/", headers=bearer | {"Host": "other.example"}).status_code == 400
        assert site.client.get("/", auth=httpx.BasicAuth("anyone", TOKEN)).status_code == 200
        assert site.client.get("/healthz").json() == {"healthy": False, "reasons": []}
        assert site.client.get("/healthz", headers=bearer).json()["reasons"]
    assert not [it for it in caplog.records if TOKEN in it.getMessage() and not it.name.startswith("http")]
