import socket

import pytest
from prometheus_client.parser import text_string_to_metric_families

from papergate.service.collectors.health import FeedHealth
from support.dashboard import NOW_MS, PAGES, pretend_running, serving

FAULTS = {
    "recorder has stopped": {"written_system_ms": NOW_MS - 11_000},
    "No space left": {"write_error": "No space left on device"},
    "order book feed is down: refused": {"feeds": {"market": FeedHealth("down", 60_000, "refused")}},
    "order book feed is connecting": {"feeds": {}},
    "No price feed": {"price_source": None},
    "Paper trading has stopped": {"paper": {"written_system_ms": NOW_MS - 31_000}},
    "cannot store its log: locked": {"paper": {"error": "locked"}},
}


def scrape(site):
    families = text_string_to_metric_families(site.client.get("/metrics").text)
    return {(it.name, *sorted(it.labels.values())): it.value for family in families for it in family.samples}


def test_each_fault_gives_503_with_its_reason(home):
    with serving(home) as site:
        for reason, fault in FAULTS.items():
            pretend_running(home, **fault)
            answer = site.client.get("/healthz")
            (told,) = answer.json()["reasons"]
            assert (answer.status_code, reason in told) == (503, True)
            assert reason in site.client.get("/").text
            assert scrape(site)["papergate_healthy",] == 0


def test_a_reconnect_or_catching_up_is_no_fault(home):
    with serving(home) as site:
        feeds = {"market": FeedHealth("down", 900), "polybolt": FeedHealth("off")}
        pretend_running(home, feeds=feeds, paper={"paused": True})
        assert site.json("/healthz") == {"healthy": True, "reasons": []}
        assert "catching up" in site.client.get("/").text


def test_metrics_agree_with_the_api(site):
    metrics, late = scrape(site), site.json("/api/studies/late")["study"]
    assert metrics["papergate_healthy",] == metrics["papergate_feed_up", "market"] == 1
    assert metrics["papergate_trials",] == 6 + 1 + 5
    assert metrics["papergate_unparsed_frames_total",] == 1
    assert metrics["papergate_paper_delay_seconds",] == 0.04
    assert metrics["papergate_study_verdict", "NOT_YET", "late"] == 1
    assert metrics["papergate_study_verdict", "GO", "late"] == 0
    assert metrics["papergate_study_progress_ratio", "late"] == late["progress"]
    assert ("papergate_study_progress_ratio", "odd") not in metrics


def test_it_outlives_a_database_that_cannot_be_opened(own_home):
    away = own_home.database.rename(own_home.root / "away.db")
    own_home.database.mkdir()
    with serving(own_home) as site:
        for path in PAGES:
            answer = site.client.get(path)
            assert (answer.status_code, "database does not answer" in answer.text) == (503, True), path
        assert "does not answer" in site.client.get("/api/overview").json()["detail"]
        assert "database" in site.client.get("/healthz").json()["reasons"][0]
        assert (scrape(site)["papergate_database_up",], scrape(site)["papergate_recording",]) == (0, 1)
        assert site.client.get("/static/style.css").status_code == 200
        own_home.database.rmdir()
        away.rename(own_home.database)
        assert {site.client.get(path).status_code for path in [*PAGES, "/healthz"]} == {200}


def test_an_outage_does_not_show_the_password(home, monkeypatch):
    pytest.importorskip("psycopg")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"postgresql://me:hunter2@127.0.0.1:{deaf.getsockname()[1]}/db"
        monkeypatch.setenv("PAPERGATE_DATABASE_URL", url)
        with serving(home) as site:
            for path in ("/", "/healthz", "/api/ledger"):
                answer = site.client.get(path)
                assert (answer.status_code, "hunter2" in answer.text) == (503, False)
