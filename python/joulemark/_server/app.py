"""The routes."""

from typing import Any

import sqlalchemy
from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from joulemark import _core
from joulemark._messages import tell
from joulemark._server import bodies
from joulemark._server.bodies import After, Before, Limit, Name
from joulemark._server.database import Database
from joulemark._server.guard import Guard, answer_to
from joulemark._server.pages import pages
from joulemark._server.summary import summary_of
from joulemark._server.write_log import WriteLog
from joulemark._trials.definition import Definition, Progress, Refusal


def _api(database: Database) -> APIRouter:
    problem: dict[str, Any] = {"model": bodies.Problem, "description": "Nothing was changed."}
    api = APIRouter(
        prefix="/v1/jobs",
        responses={"4XX": problem, "503": problem},
        dependencies=[Depends(HTTPBearer(auto_error=False))],  # For the docs; Guard checks it.
    )

    @api.get("")
    def list_jobs(after: After | None = None, limit: Limit = 100) -> list[str]:
        with database.store() as store:
            return store.names(after or "", limit)

    @api.put("/{job}")
    def define_job(
        job: Name, definition: bodies.JobDefinition, any_max_watts: bool = False
    ) -> bodies.JobDefinition:
        """Make the job, or check that it is stored as given. The answer is the stored one."""
        with database.store() as store:
            given = Definition(**definition.model_dump())
            stored = store.define(job, given, any_max_watts=any_max_watts)
        return definition.model_copy(update={"max_watts": stored.max_watts})

    @api.get("/{job}")
    def summarize_job(job: Name) -> bodies.JobSummary:
        with database.store() as store:
            return summary_of(store, job)

    @api.get("/{job}/trials")
    def list_trials(job: Name, before: Before = 2**53, limit: Limit = 100) -> list[bodies.Trial]:
        """Newest first, from below the number `before`."""
        with database.store() as store:
            return [bodies.Trial.model_validate(row) for row in store.trials(job, before, limit)]

    @api.put("/{job}/trials/{trial}")
    def begin_trial(job: Name, trial: Name, start: bodies.TrialStart) -> bodies.TrialAnswer:
        """Get a batch size. Make up the trial's id; asking again with it gives the same trial."""
        with database.store() as store:
            row = store.begin(job, trial, start.batch_size)
            return bodies.TrialAnswer.model_validate(
                {**row, "best": store.best(job, store.definition(job))}
            )

    @api.put("/{job}/trials/{trial}/progress")
    def report_progress(
        job: Name, trial: Name, progress: bodies.TrialProgress
    ) -> bodies.TrialAnswer:
        """Renew the trial's lease, or with a state other than `running`, end it."""
        with database.store() as store:
            row = store.report(job, trial, Progress(**progress.model_dump()))
            best = None if row["state"] == "running" else store.best(job, store.definition(job))
            return bodies.TrialAnswer.model_validate({**row, "best": best})

    @api.delete("/{job}", status_code=204)
    def delete_job(job: Name) -> None:
        """With all its trials."""
        with database.store() as store:
            store.delete(job)

    @api.delete("/{job}/trials/{trial}", status_code=204)
    def delete_trial(job: Name, trial: Name) -> None:
        """The search goes on as if it had never run."""
        with database.store() as store:
            store.delete_trial(job, trial)

    return api


def _refuse(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, Refusal):
        return answer_to(error)
    if isinstance(error, RequestValidationError):
        faults = [f"{'.'.join(map(str, err['loc']))}: {err['msg']}" for err in error.errors()[:5]]
        return answer_to(Refusal(422, "; ".join(faults), "See /docs"))
    if isinstance(error, HTTPException):
        answer = answer_to(Refusal(error.status_code, error.detail, "See /docs"))
        answer.headers.update(error.headers or {})
        return answer
    if isinstance(error, _core.UsageError):
        cause, _, remedy = str(error).rstrip(".").rpartition(". ")
        return answer_to(Refusal(422, cause, remedy))
    tell(f"the database failed: {getattr(error, 'orig', error)}")
    return answer_to(Refusal(503, "the database is not available", "Try again"))


def make_app(database: Database, token: str) -> FastAPI:
    app = FastAPI(title="joulemark", version=_core.version, redoc_url=None, redirect_slashes=False)
    app.add_middleware(Guard, token=token)
    app.add_middleware(WriteLog)
    app.include_router(_api(database))
    app.include_router(pages(database))
    outages = (
        sqlalchemy.exc.OperationalError,
        sqlalchemy.exc.InternalError,
        sqlalchemy.exc.TimeoutError,
    )
    for kind in (Refusal, RequestValidationError, HTTPException, _core.UsageError, *outages):
        app.add_exception_handler(kind, _refuse)

    @app.get("/healthz")
    async def is_alive() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz", responses={503: {"model": bodies.Problem}})
    def is_ready() -> dict[str, str]:
        """Whether the database answers."""
        with database.store() as store:
            store.names("", 1)
        return {"status": "ok"}

    return app
