"""The pages for people."""

import datetime

import jinja2
from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from joulemark._server.bodies import After, Before, Name
from joulemark._server.database import Database
from joulemark._server.summary import summary_of

_ROWS = 50
_POLICY = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}


def _energy(joules: float | None, estimated: bool = False) -> str:
    if joules is None:
        return "-"
    unit, size = next(
        (scale for scale in (("GJ", 1e9), ("MJ", 1e6), ("kJ", 1e3)) if abs(joules) >= scale[1]),
        ("J", 1),
    )
    return f"{'~' * estimated}{joules / size:.4g} {unit}"


def _moment(unix: float) -> str:
    return f"{datetime.datetime.fromtimestamp(unix, datetime.timezone.utc):%Y-%m-%d %H:%M}"


def pages(database: Database) -> APIRouter:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("joulemark._server", "."), autoescape=True
    )
    templates.filters.update(energy=_energy, moment=_moment)
    page = templates.get_template("page.html")
    router = APIRouter(include_in_schema=False)

    @router.get("/")
    def show_jobs(after: After | None = None) -> HTMLResponse:
        with database.store() as store:
            jobs = [summary_of(store, name) for name in store.names(after or "", _ROWS)]
        return HTMLResponse(page.render(jobs=jobs, more=len(jobs) == _ROWS), headers=_POLICY)

    @router.get("/jobs/{name}")
    def show_job(name: Name, before: Before = 2**53) -> HTMLResponse:
        with database.store() as store:
            job, trials = summary_of(store, name), store.trials(name, before, _ROWS)
        return HTMLResponse(page.render(job=job, trials=trials), headers=_POLICY)

    return router
