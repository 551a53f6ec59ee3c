"""The HTTP routes."""

import asyncio
from typing import Annotated, Any

from fastapi import Body, FastAPI, HTTPException, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError

from backend import __version__
from backend.errors import SurfdError
from backend.server import PROTOCOL
from backend.server.assets import AssetStore
from backend.server.jobs import Job, JobQueue
from backend.server.middleware import AuthMiddleware, build_error_response
from backend.server.schemas import SHA256_PATTERN, JobInput, JobRequest

JobName = Annotated[str, Path(pattern=r"^[\w-]{1,64}$")]
AssetHash = Annotated[str, Path(pattern=SHA256_PATTERN)]

_JOB_ROUTE = f"/v{PROTOCOL}/jobs/{{name}}"
_ASSET_ROUTE = f"/v{PROTOCOL}/assets/{{sha256}}"


def create_app(queue: JobQueue, token: str) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(AuthMiddleware, token=token)
    assets = AssetStore()

    def get_job(name: str) -> Job:
        if name not in queue.jobs:
            raise HTTPException(404, f"The backend has no job named {name!r}. Submit it again.")
        return queue.jobs[name]

    @app.get("/info")
    async def get_info() -> dict[str, Any]:
        loaded = queue.worker.process is not None
        return {"service": "surfd", "protocol": PROTOCOL, "version": __version__, "loaded": loaded}

    @app.put(_JOB_ROUTE, status_code=202)
    async def submit_job(
        name: JobName, request: Annotated[JobRequest, Body(discriminator="kind")]
    ) -> dict[str, Any]:
        contents = {sha256: assets.get_asset(sha256) for sha256 in request.get_asset_hashes()}
        return queue.submit_job(name, JobInput(request, contents)).get_status()

    @app.get(_JOB_ROUTE)
    async def get_status(name: JobName, wait: Annotated[float, Query(ge=0, le=10)] = 0) -> dict[str, Any]:
        job = get_job(name)
        if wait:  # on the event loop, so that any number of long polls occupy no thread
            await asyncio.wait([asyncio.wrap_future(job.completion)], timeout=wait)
        status = job.get_status()
        job.is_collected |= status["state"] == "failed"
        return status

    @app.get(f"{_JOB_ROUTE}/result")
    async def get_result(name: JobName) -> Response:
        job = get_job(name)
        job.is_collected = job.state in ("done", "failed")
        if job.state != "done":
            raise SurfdError(job.error or f"The job {name!r} has not finished. Poll it until it is done.")
        return Response(job.result, media_type="application/octet-stream")

    @app.delete(_JOB_ROUTE, status_code=204)
    async def remove_job(name: JobName) -> None:
        queue.remove_job(name)

    @app.head(_ASSET_ROUTE, status_code=204)
    async def check_asset(sha256: AssetHash) -> None:
        if assets.find_asset(sha256) is None:
            raise HTTPException(404)

    @app.put(_ASSET_ROUTE, status_code=204)
    async def store_asset(sha256: AssetHash, request: Request) -> None:
        assets.add_asset(sha256, await request.body())

    @app.post(f"/v{PROTOCOL}/unload", status_code=202)
    async def unload_model() -> None:
        queue.unload_model()

    @app.exception_handler(SurfdError)
    async def handle_conflict(request: Request, error: SurfdError) -> Response:
        return build_error_response(409, str(error))

    @app.exception_handler(RequestValidationError)
    async def handle_invalid_request(request: Request, error: RequestValidationError) -> Response:
        first_error = error.errors()[0]
        # Lower-case parts of the location are field names; the others name members of a union.
        fields = [part for part in map(str, first_error["loc"]) if part.isidentifier() and part.islower()]
        return build_error_response(422, f"{fields[-1]}: {first_error['msg']}.")

    return app
