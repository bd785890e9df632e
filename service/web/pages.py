"""Each page is a template over the answer of one API call, and takes the same path and parameters."""

import math
from collections.abc import Callable
from importlib.resources import files
from typing import Annotated, Any, Final, cast
from urllib.parse import quote, urlencode

from fastapi import APIRouter, BackgroundTasks, Depends, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, PackageLoader

from ..reports import page as report_page
from ..reports.model import Report
from ..reports.wording import NO_VALUE, counted, show
from . import charts
from .views import coverage, ledger, studies, variants, windows

_PAGES: Final[dict[str, tuple[str, Callable[..., object]]]] = {
    "/": ("overview.html", studies.overview),
    "/live": ("window.html", windows.live),
    "/windows/{start_s}": ("window.html", windows.window),
    "/studies/{name}": ("study.html", studies.study),
    "/studies/{name}/variants": ("variants.html", variants.variants),
    "/variants/{id}": ("variant.html", variants.variant),
    "/coverage": ("coverage.html", coverage.coverage),
    "/days/{day}": ("day.html", coverage.day),
    "/ledger": ("ledger.html", ledger.ledger),
    "/reports": ("archive.html", ledger.reports),
    "/reports/{study}/{name}": ("filed.html", ledger.report),
}


def _moment(time_ms: int) -> str:
    return show(time_ms // 1000, "time")


def _clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02d}"


def _second(seconds: float) -> str:
    return f"{show(math.floor(seconds), 'count')} s"


def _span(time_ms: float) -> str:
    seconds = max(time_ms, 0) / 1000
    for unit, length_s, from_s in (("day", 86_400, 172_800), ("hour", 3600, 7200), ("minute", 60, 120)):
        if seconds >= from_s:
            return counted(int(seconds // length_s), unit)
    return f"{seconds:.0f} s"


def _spot(usd: float | None, scale: float | None = None) -> str:
    """With as many decimals as a price the size of `scale` needs."""
    if usd is None:
        return NO_VALUE
    return f"${abs(usd):,.{max(2, 5 - math.floor(math.log10(scale or usd or 1)))}f}"


def _cents(usd: float | None) -> str:
    return NO_VALUE if usd is None else f"{round(usd * 100, 1):g}¢"


def _link(*parts: object, **query: object) -> str:
    """Every part stays one part, whatever it holds. Empty parameters are left out."""
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return "/" + "/".join(quote(str(part), safe="") for part in parts) + (f"?{given}" if given else "")


_environment = report_page.environment.overlay(
    loader=ChoiceLoader([PackageLoader("papergate.service.web"), PackageLoader("papergate.service.reports")])
)
_environment.filters = cast(Any, _environment).filters | {
    "moment": _moment,
    "clock": _clock,
    "second": _second,
    "span": _span,
    "spot": _spot,
    "cents": _cents,
}
_environment.globals = cast(Any, _environment).globals | {"link": _link, "charts": charts}

router = APIRouter(include_in_schema=False)


def render(request: Request, template: str, view: object, status: int = 200) -> HTMLResponse:
    space = request.app.state.site.space
    context = {"view": view, "path": request.url.path, "demo": space.is_demo, "series": space.series}
    context["sandbox"] = space.config.market.sandbox is not None
    return HTMLResponse(_environment.get_template(template).render(context), status)


def _add_page(path: str, template: str, call: Callable[..., object]) -> None:
    @router.get(path)
    def _(request: Request, view: Annotated[object, Depends(call)], later: BackgroundTasks) -> HTMLResponse:
        later.add_task(windows.projector, request.app.state.site)  # ready by the time a window is opened
        return render(request, template, view)


def _add_asset(name: str, media_type: str, content: str) -> None:
    @router.get(f"/static/{name}")
    async def _() -> Response:
        return Response(content, media_type=media_type, headers={"Cache-Control": "max-age=300"})


@router.get("/reports/{study}/{name}/download")
def download(report: Annotated[Report, Depends(ledger.report)], name: str) -> HTMLResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}.html"'}
    return HTMLResponse(report_page.render(report), headers=headers)


def _static(name: str) -> str:
    return (files("papergate.service.web") / "static" / name).read_text("utf-8")


for _path, (_template, _call) in _PAGES.items():
    _add_page(_path, _template, _call)
_add_asset(
    "style.css", "text/css", _environment.get_template("style.css").render() + _static("dashboard.css")
)
_add_asset("dashboard.js", "text/javascript", _static("dashboard.js"))
_add_asset("icon.svg", "image/svg+xml", _static("icon.svg"))
