"""The application: API, pages, and what a failure looks like."""

from importlib.metadata import version
from typing import Final

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import SecretStr
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.types import ASGIApp

from ...engine.errors import UserError
from ...storage.database import DatabaseUnavailable
from ..clock import Clock
from ..workspace import Workspace
from . import pages
from .guard import Guard
from .site import Site
from .views import coverage, health, ledger, metrics, studies, variants, windows

_TITLES: Final = {
    403: "Sealed",
    404: "Not found",
    410: "This report cannot be read",
    422: "That address is not understood",
    500: "Something went wrong",
    503: "Unavailable for now",
}


def _failure(request: Request, status: int, detail: str) -> Response:
    if request.url.path.startswith("/api/"):
        return JSONResponse({"detail": detail}, status)
    view = {"title": _TITLES.get(status, "Refused"), "detail": detail, "passing": status == 503}
    return pages.render(request, "error.html", view, status)


def _explain(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            unknown = error.detail == "Not Found"
            return _failure(request, error.status_code, "There is no such page." if unknown else error.detail)
        case RequestValidationError() if request.url.path.startswith("/api/"):
            problems = [{key: it[key] for key in ("loc", "msg", "type")} for it in error.errors()]
            return JSONResponse({"detail": problems}, 422)
        case RequestValidationError():
            return _failure(request, 422, " ".join(f"{it['loc'][-1]}: {it['msg']}." for it in error.errors()))
        case DatabaseUnavailable():
            return _failure(
                request, 503, f"The database does not answer. Recording does not depend on it. {error}"
            )
        case UserError():
            return _failure(request, 503, str(error))
        case _:
            return _failure(request, 500, "This is a fault in papergate. The service's log has the details.")


def create_app(space: Workspace, clock: Clock, token: SecretStr | None = None) -> ASGIApp:
    app = FastAPI(
        title="papergate",
        version=version("papergate"),
        summary="What the dashboard shows. Times are Unix milliseconds or seconds, and money is in dollars.",
        docs_url=None,  # both of FastAPI's pages load their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.site = Site(space, clock)
    for module in (studies, variants, windows, coverage, ledger):
        app.include_router(module.router, prefix="/api")
    for module in (health, metrics, pages):
        app.include_router(module.router)
    for kind in (HTTPException, RequestValidationError, UserError, Exception):
        app.add_exception_handler(kind, _explain)
    return Guard(GZipMiddleware(app, compresslevel=1), space.config.web, token)
