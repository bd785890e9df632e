import csv
import html
import io
import re

import pytest

from papergate.engine.log import Log, StopRecord
from papergate.service.live.halts import write_halt
from papergate.service.reports import archive
from papergate.storage.database import Database, ForwardLog, Ledger, Verdicts
from support.dashboard import HOSTILE, IDS, NOW_MS, PAGES, PAST_S, TRADED, furnish, serving
from support.databases import empty_postgres
from support.logs import make_log, start_run
from support.reports import register

LOG = make_log(IDS, TRADED + 1, trade_rate=0.7)


def crawl(site, start=("/",)):
    """Follows links, three of each shape. Gives every answer by its address."""
    answers, shapes, waiting = {}, [], list(start)
    while waiting:
        link = waiting.pop(0)
        shape = re.sub(r"[0-9a-f-]{4,}|=[^&]*", "", link)
        if link not in answers and shapes.count(shape) < 3:
            shapes.append(shape)
            answers[link] = site.client.get(link)
            waiting += map(html.unescape, re.findall(r'(?:href|src)="(/[^"#]*)', answers[link].text))
    return answers


def test_every_link_leads_somewhere_and_outside_text_stays_text(site):
    answers = crawl(site, [*PAGES, "/studies/odd", "/variants/" + "feed" * 4])
    assert {link: it.status_code for link, it in answers.items() if it.status_code != 200} == {}
    pages = {
        link: it.text for link, it in answers.items() if it.headers["content-type"].startswith("text/html")
    }
    assert not [link for link, text in pages.items() if "<script>" in text or "<img" in text]
    stray = re.compile(r"https?://|>None<|\bnan\b")
    assert not [link for link, text in pages.items() if stray.search(text)]
    showing = {link for link, text in pages.items() if "&lt;script&gt;" in text}
    assert {"/", "/ledger", "/studies/odd", "/studies/odd/variants", f"/windows/{PAST_S}"} <= showing


def test_the_first_minute_has_every_page(home):
    with Database(home) as db:
        register(db, now_ms=NOW_MS)
    with serving(home) as site:
        answers = crawl(site, PAGES)
    assert {it.status_code for it in answers.values()} == {200}
    assert "no report has been made" in answers["/"].text and "<progress" not in answers["/"].text
    assert "Waiting for the market" in answers["/live"].text
    assert "No figures yet" in answers[f"/variants/{IDS[0]}"].text


@pytest.mark.slow
def test_every_page_works_on_postgresql(home, monkeypatch):
    with empty_postgres() as url:
        furnish(home, url)
        monkeypatch.setenv("PAPERGATE_DATABASE_URL", url)
        with serving(home) as site:
            assert {it.status_code for it in crawl(site, PAGES).values()} == {200}
            assert site.client.get("/variants/a%00b").status_code == 422


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/docs", 404),
        ("/studies/nobody", 404),
        ("/studies/%3Cimg%20src=x%3E/variants", 404),
        ("/variants/nobody", 404),
        ("/live?study=nobody", 404),
        ("/windows/7", 404),
        (f"/windows/{10**30}", 422),
        ("/windows/soon", 422),
        ("/days/2026-02-30", 422),
        ("/days/9999-12-31", 422),
        ("/coverage?month=2026-13", 422),
        ("/reports?page=0", 422),
        ("/studies/late/variants?sort=__class__", 422),
        ("/reports/late/..%2F..%2Fpapergate", 404),
        ("/reports/late/standings-forward", 422),
        ("/reports/%2E%2E/forward-1-1-1", 404),
        ("/reports/late/forward-1-1-1", 404),
    ],
)
def test_a_bad_address_gets_a_page_or_json_that_says_so(site, path, status):
    page, api = site.client.get(path), site.client.get("/api" + path)
    assert (page.status_code, api.status_code) == (status, status)
    assert "<h1>" in page.text and "<img" not in page.text and api.json()["detail"]


def test_openapi_gives_every_answer_a_type(site):
    paths = site.json("/openapi.json")["paths"]
    untyped = {
        path
        for path, methods in paths.items()
        if "$ref"
        not in methods["get"]["responses"]["200"]
        .get("content", {})
        .get("application/json", {})
        .get("schema", {})
    }
    assert len(paths) >= 13 and untyped == {"/metrics", "/api/studies/{name}/variants.csv"}


def test_the_study_page_is_the_stored_report(site):
    view = site.json("/api/studies/late")
    page = site.client.get("/studies/late").text
    alone = site.client.get(f"/reports/late/{view['report_name']}/download")
    body = alone.text.partition("<main>")[2].partition("</main>")[0].strip()
    assert 'id="fan"' in body and body in page
    assert alone.headers["content-disposition"].startswith("attachment")


def test_the_table_sorts_by_what_the_log_holds(site):
    truth = {variant: sum(it.pnl for it in LOG.positions if it.variant == variant) / 1e6 for variant in IDS}
    for descending in (True, False):
        rows = site.json("/api/studies/late/variants", sort="pnl_usd", descending=descending)["variants"][
            "rows"
        ]
        assert [row["id"] for row in rows] == sorted(IDS, key=truth.get, reverse=descending)
        assert {row["id"]: row["pnl_usd"] for row in rows} == pytest.approx(truth, abs=0.01)
    assert [row["id"] for row in rows if row["leader"]] == [site.json("/api/studies/late")["study"]["leader"]]
    found = site.json("/api/studies/late/variants", search="CENTS=71 190")
    assert [row["id"] for row in found["variants"]["rows"]] == [IDS[3]]


def test_a_name_is_no_formula_in_the_csv(site):
    (odd,) = csv.DictReader(io.StringIO(site.client.get("/api/studies/odd/variants.csv").text))
    assert odd["name"] == f"'{HOSTILE}={HOSTILE}"
    late = list(csv.DictReader(io.StringIO(site.client.get("/api/studies/late/variants.csv").text)))
    assert min(float(row["pnl_usd"]) for row in late) < 0


def test_paging_gives_each_of_a_variants_trades_once(site):
    trades, params, pages = [], {}, 0
    while True:
        view = site.json(f"/api/variants/{IDS[0]}", **params)
        trades, params, pages = trades + view["trades"], {"before_s": view["since_s"]}, pages + 1
        if not view["more"]:
            break
    assert pages > 1
    assert [it["window"] for it in trades] == [it.window for it in LOG.orders if it.variant == IDS[0]][::-1]
    results = {it.window: it.pnl / 1e6 for it in LOG.positions if it.variant == IDS[0]}
    assert {it["window"]: it["pnl_usd"] for it in trades if it["pnl_usd"] is not None} == results


def test_the_archive_pages_and_keeps_the_figures_of_thinned_reports(home):
    with Database(home) as db:
        register(db)
        for at in range(70):
            Verdicts(db).add_report(at, "late", "forward", "NOT_YET", {"windows": at}, None)
    with serving(home) as site:
        first, second = (site.json("/api/reports", page=page)["reports"] for page in (1, 2))
        assert "page=2" in site.client.get("/reports").text
    assert (first["more"], second["more"]) == (True, False)
    assert [row["figures"]["windows"] for row in first["rows"] + second["rows"]] == list(range(70))[::-1]


def test_a_damaged_report_spoils_only_its_own_study(own_home):
    archive.stored(own_home, "late")[-1].write_text("{")
    with serving(own_home) as site:
        assert "cannot be read" in site.client.get("/").text
        assert "damaged" in site.client.get("/studies/late").text


@pytest.mark.parametrize("lapse", ["revoked", "stopped", "removed", "a day passes"])
def test_a_go_that_lapsed_since_the_report_is_not_shown(own_home, lapse):
    path = archive.stored(own_home, "late")[-1]
    go = archive.load(path).model_copy(update={"verdict": "GO", "headline": "Go live.", "variant": IDS[0]})
    archive.save(go, path.with_suffix(".html"))
    with Database(own_home) as db, serving(own_home) as site:
        Verdicts(db).grant("late", IDS[0], "venue", NOW_MS, {})
        assert "✓ GO" in site.client.get("/").text
        if lapse == "revoked":
            Verdicts(db).revoke(IDS[0], NOW_MS + 1, "the fee rose")
        elif lapse == "stopped":
            stop = StopRecord(variant=IDS[0], time_ms=NOW_MS, reason="it raised", place="late.py:3")
            ForwardLog(db).commit(start_run(db), 0, Log(stops=[stop]))
        elif lapse == "removed":
            Ledger(db).retire_others([])
        else:
            site.now_ms += 86_400_001
        for page in ("/", "/studies/late"):
            assert not re.search("✓ GO|Go live", site.client.get(page).text)
        assert site.json("/api/studies/late")["report"]["verdict"] == "NOT_YET"


def test_a_halt_shows_before_the_next_report(own_home):
    with serving(own_home) as site:
        assert "halted" not in site.client.get("/").text
        write_halt(own_home, "the daily loss limit was reached")
        for page in ("/", "/studies/late"):
            assert "Live trading is halted: the daily loss limit" in site.client.get(page).text
