"""Serves the page from a thread."""

import json
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from skysift.core.errors import SkysiftError
from skysift.outputs.web import views
from skysift.outputs.web.auth import Auth, is_loopback
from skysift.outputs.web.backend import Backend

DEFAULT_PORT = 8642
_ADDRESS = re.compile(r"(?:http://)?(?:(?:\[(?P<v6>[^]]+)]|(?P<host>[\w.-]*)):)?(?P<port>\d{1,5})/?", re.ASCII)
_TOKEN = re.compile("[!-~]{16,}")


def _json(values: Any, status: int = 200) -> Response:
    return Response(json.dumps(values, separators=(",", ":")), status, media_type="application/json")


def _app(backend: Backend) -> Starlette:
    async def live(_: Request) -> Response:
        return _json(views.live(backend))

    async def spectrum(request: Request) -> Response:
        try:
            return _json(backend.spectrum.read(float(request.query_params.get("after_s", 0))))
        except ValueError:
            return PlainTextResponse("after_s should be a number.\n", 400)

    def history(_: Request) -> Response:
        return _json(views.history(backend))

    def zones(_: Request) -> Response:
        return _json(views.zones(backend.live_state.site))

    async def acknowledge(request: Request) -> Response:
        found = [backend.acknowledge(alert_id) for alert_id in request.query_params.getlist("id")]
        return Response(status_code=204) if any(found) else PlainTextResponse("There is no such alert.\n", 404)

    def clip(request: Request) -> Response:
        if path := backend.clips.find(request.query_params.get("id", "")):
            return FileResponse(path, media_type="application/x-tar", filename=path.name)
        return PlainTextResponse("That alert has no clip.\n", 404)

    async def health(_: Request) -> Response:
        state, problems = backend.live_state.standing(in_full=True)
        return _json({"state": state, "problems": problems}, 503 if state == "fault" else 200)

    def metrics(_: Request) -> Response:
        from skysift.outputs.web.metrics import exposition

        return Response(exposition(backend), media_type="text/plain; version=0.0.4")

    return Starlette(
        routes=[
            *(Route(f"/api/{view.__name__}", view) for view in (live, spectrum, history, zones, clip)),
            Route("/api/acknowledge", acknowledge, methods=["POST"]),
            Route("/health", health),
            Route("/metrics", metrics),
            Mount("/", StaticFiles(packages=[("skysift.outputs.web", "static")], html=True)),
        ]
    )


def _listen(address: str | None, token: str | None) -> socket.socket:
    if token and not _TOKEN.fullmatch(token):
        raise SkysiftError("the token needs 16 or more ASCII characters and no spaces; try `openssl rand -hex 16`")
    if address is None:
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", DEFAULT_PORT))
    if not (parts := _ADDRESS.fullmatch((address or "0").strip())) or int(parts["port"]) > 0xFFFF:
        raise SkysiftError(f"{address!r} is not an address for the page; write it like 8642 or 0.0.0.0:8642")
    host = parts["v6"] or parts["host"] or "127.0.0.1"
    if not token and not is_loopback(host):
        raise SkysiftError(f"other machines could reach the page at {host}; set SKYSIFT_TOKEN, or give --token")
    try:
        family = socket.AF_INET6 if parts["v6"] else socket.AF_INET
        return socket.create_server((host, int(parts["port"])), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise SkysiftError(f"the page cannot listen at {address}: {cause}; give --page another") from None


@contextmanager
def serving(backend: Backend, address: str | None, token: str | None) -> Iterator[str]:
    """Gives the page's URL. With no address it takes the usual port on loopback or, failing that, a free one."""
    with _listen(address, token) as listener:
        host, port = listener.getsockname()[:2]
        config = uvicorn.Config(
            Auth(_app(backend), token),
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], name="skysift page", daemon=True)
        thread.start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        finally:
            server.should_exit = True
            thread.join(3)
