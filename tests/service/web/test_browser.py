"""The pages in Chromium."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from papergate.storage.recordings import JournalWriter
from support.dashboard import NOW_MS, PAGES, PAST_S, RUNNING_S, between, serving, stream
from support.needs import chromium_path

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    path, quiet = chromium_path(), ["--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


@pytest.mark.parametrize(("width", "scheme"), [(360, "dark"), (1280, "light")])
def test_pages_fit_run_no_outside_text_and_load_nothing_from_elsewhere(page, site, width, scheme):
    errors, asked = [], []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    for path in [*PAGES, "/studies/odd", "/studies/odd/variants", "/variants/" + "feed" * 4]:
        page.goto(site.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        assert page.evaluate("window.ran") is None, path
    red = int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].partition(",")[0])
    assert (red < 128) == (scheme == "dark")
    assert errors == [] and all(url.startswith(site.url) for url in asked)


def test_a_header_sorts_the_table_and_a_name_opens_its_trades(page, site):
    page.goto(site.url + "/studies/late/variants")
    for order in ("descending", "ascending"):
        page.get_by_role("link", name="Net result").click()
        expect(page.locator(f"[aria-sort={order}]")).to_contain_text("Net result")
        cells = page.locator(".sortable td:nth-child(2)").all_inner_texts()
        usd = [float(re.sub(r"[^-\d.]", "", cell.replace("−", "-"))) for cell in cells]
        assert len(usd) == 6 and usd == sorted(usd, reverse=order == "descending")
    page.locator(".name a").first.click()
    expect(page.get_by_role("heading", name="Paper trades")).to_be_visible()


def test_a_past_window_can_be_scrubbed_and_played(page, site):
    page.goto(f"{site.url}/windows/{PAST_S}")
    expect(page.locator("#book")).to_contain_text("Unknown")
    page.get_by_role("slider").fill("270")
    best_ask = site.json(f"/api/windows/{PAST_S}", at_s=270)["market"]["book"]["asks"][0]
    expect(page.locator("#book > h3")).to_have_text("The book at 270 s")
    expect(page.locator(".ask tr").last).to_contain_text(f"{best_ask['price'] * 100:g}¢")
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#book > h3")).to_have_text("The book at 300 s")
    expect(page.get_by_role("button", name="Play")).to_be_visible()


def test_the_live_page_moves_on_and_says_when_it_cannot(page, own_home):
    with serving(own_home) as site:
        page.goto(site.url + "/live")
        expect(page.locator("#book > h3")).to_contain_text("at 24")
        with JournalWriter(own_home) as journal:
            journal.append(between(stream(RUNNING_S, 1), NOW_MS, NOW_MS + 25_000))
        site.now_ms += 25_000
        expect(page.locator("#book > h3")).to_contain_text("at 27")
        expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.get_by_role("alert")).to_contain_text("Not updated since")


def test_a_browser_given_the_token_keeps_its_pages_fresh(browser, own_home, monkeypatch):
    monkeypatch.setenv("PAPERGATE_WEB_TOKEN", token := "a-token-of-some-length")
    login = {"username": "", "password": token}
    with serving(own_home) as site, browser.new_context(http_credentials=login) as context:
        page = context.new_page()
        page.goto(site.url)
        expect(page.locator(".pulse")).to_contain_text("Feeds healthy")
        site.now_ms += 60_000
        expect(page.locator(".pulse")).to_contain_text("The recorder has stopped")


def test_the_outage_page_comes_back_by_itself(page, own_home):
    away = own_home.database.rename(own_home.root / "away.db")
    own_home.database.mkdir()
    with serving(own_home) as site:
        page.goto(site.url + "/ledger")
        expect(page.locator("main")).to_contain_text("The database does not answer")
        own_home.database.rmdir()
        away.rename(own_home.database)
        expect(page.locator("h1")).to_have_text("The ledger of trials")
