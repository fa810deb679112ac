"""The page's addresses, and what each one answers."""

import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from skysift.core.errors import SkysiftError
from skysift.core.events import MarkKind
from skysift.outputs.acts import Outcome
from skysift.outputs.records import from_values
from skysift.outputs.web import archive_views, base_map, views
from skysift.outputs.web.backend import Backend

_LARGEST_BODY_BYTES = 1 << 16  # the longest note, with every character escaped
_EXPORTS: dict[Literal["csv", "geojson", "kml", "html"], str] = {
    "html": "text/html",
    "kml": "application/vnd.google-earth.kml+xml",
    "geojson": "application/geo+json",
    "csv": "text/csv",
}
_MOST_EXPORTED = 5000  # an answer is made in memory, beside the detector
_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"


@dataclass(frozen=True)
class _Form:
    """All that the page may post. Each address reads the fields that it needs."""

    id: str = ""
    ids: tuple[str, ...] = ()
    by: str = ""
    note: str = ""
    outcome: Outcome | None = None
    edition: str | None = None
    keep: bool | None = None
    kind: MarkKind | Literal["dismiss"] = "snooze"
    minutes: float | None = None


def _json(values: Any, status: int = 200) -> Response:
    return Response(json.dumps(values, separators=(",", ":")), status, media_type="application/json")


def _posted(act: Callable[[_Form], None]) -> Callable[[Request], Awaitable[Response]]:
    """Make an endpoint that takes JSON, or the alerts' ids in its address. It may wait for the disk, so on a thread."""

    async def endpoint(request: Request) -> Response:
        body = b""
        async for piece in request.stream():
            if len(body := body + piece) > _LARGEST_BODY_BYTES:
                return PlainTextResponse("That is too long; shorten the note.\n", 413)
        try:
            form = from_values(_Form, json.loads(body) if body else {"ids": request.query_params.getlist("id")})
        except (ValueError, RecursionError):
            raise SkysiftError("the request is not one that this page makes; reload the page") from None
        await run_in_threadpool(act, form)
        return Response(status_code=204)

    return endpoint


def _refusal(_: Request, error: Exception) -> Response:
    message = str(error).encode(errors="replace").decode()
    return PlainTextResponse(
        f"{message[:1].upper()}{message[1:]}.\n", 404 if message.startswith("there is no") else 400
    )


def _acts(backend: Backend) -> list[Route]:
    actions = backend.actions

    def acknowledge(form: _Form) -> None:
        for alert_id in form.ids or [form.id]:
            actions.acknowledge(alert_id, by=form.by, note=form.note, outcome=form.outcome, edition=form.edition)
            if form.keep is not None:
                actions.keep(alert_id, is_kept=form.keep, by=form.by)

    def keep(form: _Form) -> None:
        actions.keep(form.id, is_kept=form.keep is not False, by=form.by)

    def mark(form: _Form) -> None:
        if form.kind == "dismiss":
            raise SkysiftError("only a proposal can be dismissed")
        for_s = None if form.minutes is None else 60 * form.minutes
        actions.mark(form.kind, form.id, by=form.by, name=form.note, for_s=for_s)

    def proposal(form: _Form) -> None:
        actions.answer_proposal(form.id, is_fixed=form.kind == "fixed", by=form.by, name=form.note)

    def undo(form: _Form) -> None:
        actions.undo(form.id, by=form.by)

    return [
        Route(f"/api/{act.__name__}", _posted(act), methods=["POST"])
        for act in (acknowledge, keep, mark, proposal, undo)
    ]


def _past(backend: Backend) -> list[Route]:
    def search(request: Request) -> Response:
        if not re.fullmatch("[0-9]{1,9}", skipped := request.query_params.get("skipped", "0")):
            raise SkysiftError("skipped should be a whole number")
        query = archive_views.query_of(request.query_params, backend.live_state.site)
        return _json(archive_views.search(backend, query, int(skipped)))

    def incident(request: Request) -> Response:
        return _json(archive_views.incident(backend, request.query_params.get("id", "")))

    def report(request: Request) -> Response:
        typed = request.query_params
        if not (form := next((one for one in _EXPORTS if one == typed.get("form", "html")), None)):
            raise SkysiftError(f"form should be one of {', '.join(_EXPORTS)}")
        alert_id, query = typed.get("id"), archive_views.query_of(typed, backend.live_state.site)
        if alert_id is not None:
            backend.archive().record(alert_id)  # it raises if there is none
        elif form != "html" and backend.archive().count(query) > _MOST_EXPORTED:
            raise SkysiftError(f"the page exports up to {_MOST_EXPORTED:,} incidents; use `skysift history -o`")
        name = "incidents" if alert_id is None else "incident-" + re.sub("[^A-Za-z0-9-]", "_", alert_id)[:80]
        disposition = f'{"inline" if "view" in typed else "attachment"}; filename="{name}.{form}"'
        headers = {"Content-Disposition": disposition, "Content-Security-Policy": _REPORT_POLICY}
        return Response(backend.export(form, query, alert_id), headers=headers, media_type=_EXPORTS[form])

    def clip(request: Request) -> Response:
        if path := backend.clips.find(request.query_params.get("id", "")):
            return FileResponse(path, media_type="application/x-tar", filename=path.name)
        return PlainTextResponse("That alert has no clip.\n", 404)

    return [Route(f"/api/{view.__name__}", view) for view in (search, incident, report, clip)]


def app_of(backend: Backend) -> Starlette:
    """Make the application. What is `async` never waits, so a slow report cannot hold up the banner."""

    async def live(_: Request) -> Response:
        return _json(views.live(backend))

    async def spectrum(request: Request) -> Response:
        try:
            return _json(backend.spectrum.read(float(request.query_params.get("after_s", 0))))
        except ValueError:
            raise SkysiftError("after_s should be a number") from None

    def history(_: Request) -> Response:
        return _json(views.history(backend))

    def marks(_: Request) -> Response:
        return _json(views.marks(backend))

    def zones(_: Request) -> Response:
        return _json(views.zones(backend.live_state.site))

    def map_file(_: Request) -> Response:
        return base_map.whole_file(backend.live_state.site.base_map)

    def tile(request: Request) -> Response:
        return base_map.tile(backend.live_state.site.base_map, **request.path_params)

    async def health(_: Request) -> Response:
        state, problems = backend.live_state.standing(in_full=True)
        return _json({"state": state, "problems": problems}, 503 if state == "fault" else 200)

    def metrics(_: Request) -> Response:
        from skysift.outputs.web.metrics import exposition

        return Response(exposition(backend), media_type="text/plain; version=0.0.4")

    return Starlette(
        routes=[
            *(Route(f"/api/{view.__name__}", view) for view in (live, spectrum, history, marks, zones)),
            *_acts(backend),
            *_past(backend),
            Route("/api/map", map_file),
            Route("/api/map/{zoom:int}/{column:int}/{row:int}", tile),
            Route("/health", health),
            Route("/metrics", metrics),
            Mount("/", StaticFiles(packages=[("skysift.outputs.web", "static")], html=True)),
        ],
        exception_handlers={SkysiftError: _refusal},
    )
