import io
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from papergate.engine.log import Log, StopRecord
from papergate.service.reports.charts.specs import Axis, Plot, layer
from papergate.service.reports.charts.svg import draw
from papergate.service.reports.forward import forward_report
from papergate.service.reports.terminal import print_report
from papergate.service.reports.wording import show
from papergate.storage.database import ForwardLog, Ledger
from support.logs import START_S, start_run, variant_ids
from support.needs import chromium_path
from support.reports import SERIES, record, trade

AWKWARD = '<img src=x>"[/bold] {0} \x1b[2J' + "w" * 80


@pytest.fixture
def report(home, db):
    """Users' text in every place that takes it."""
    ids = variant_ids(4)
    points = [{AWKWARD: n // 2, "mode": f"{AWKWARD}{n % 2}"} for n in range(4)]
    terms = {"sources": {}, "strategy": "", "grid": {}, "settings": {}, "criteria": {}, "forward": True}
    name = AWKWARD[:40]
    Ledger(db).register(name, variants=list(zip(ids, points, strict=True)), now_ms=START_S * 1000, **terms)
    record(home, 150)
    now_ms = trade(db, ids, 150, edge=0.05)
    stop = StopRecord(variant=ids[0], time_ms=now_ms, reason=AWKWARD, place=AWKWARD)
    ForwardLog(db).commit(start_run(db, now_ms), 0, Log(stops=[stop]))
    return forward_report(home, db, name, series=SERIES, now_ms=now_ms)


def test_users_text_stays_text(report):
    page = Path(report.html).read_text()
    assert "&lt;img src=x&gt;" in page
    assert not re.search(r"<img|<script|https?:", page)
    print_report(report, Console(file=(printed := io.StringIO()), width=200))
    assert "[/bold]" in printed.getvalue()
    assert "\x1b" not in printed.getvalue()
    assert report.html in printed.getvalue()


@pytest.mark.slow
def test_the_page_fits_a_phone_and_a_desktop_and_loads_nothing(report):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=quiet)
        backgrounds, requests = set(), []
        for width, scheme in ((360, "dark"), (1280, "light")):
            page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
            page.on("request", lambda request: requests.append(request.url))
            page.goto(Path(report.html).as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") == width
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            strip = page.locator("#equity .hot").last
            assert not strip.locator("text").is_visible()
            strip.locator("rect").hover()
            assert strip.locator("text").is_visible()
            assert strip.locator("text").text_content().endswith(show(report.variant_pnl_usd, "usd"))
    assert len(backgrounds) == 2
    assert len(requests) == 2


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.floats(-1e9, 1e9, width=32) | st.just(float("nan")), max_size=40),
    st.sampled_from(["line", "bars", "dots"]),
    st.sampled_from(["usd", "share", "power", "count", "sharpe"]),
)
def test_any_values_are_drawn_inside_the_frame(values, shape, unit):
    marks = layer(shape, "", range(START_S, START_S + 300 * len(values), 300), values)
    plot = Plot(x=Axis(label="", unit="time"), y=Axis(label="", unit=unit), layers=[marks])
    svg = ElementTree.fromstring(draw(plot, "a <chart>"))
    places = [n for path in svg.iter("path") for n in re.findall(r"[,V](-?[\d.]+)", path.get("d"))]
    places += [dot.get("cy")[:-1] for dot in svg.iter("circle")]
    assert all(0 <= float(place) <= 100 for place in places)
    assert shape == "bars" or len(places) == sum(value is not None for value in marks.y)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (-1234.5, "usd", "−$1,234"),
        (0.9996, "share", ">99.9%"),
        (0.0002, "share", "<0.1%"),
        (0.99999, "chance", ">0.999"),
        (400.3, "power", "2.0×10⁴⁰⁰"),
        (2.5, "power", "316"),
        (None, "usd", "–"),
    ],
)
def test_numbers_never_round_a_doubt_away(value, unit, text):
    assert show(value, unit) == text
