"""Serves the page from a thread."""

import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn

from skysift.core.errors import SkysiftError
from skysift.outputs.web.auth import Auth, is_loopback
from skysift.outputs.web.backend import Backend
from skysift.outputs.web.base_map import tile_origin
from skysift.outputs.web.routes import app_of

DEFAULT_PORT = 8642
_ADDRESS = re.compile(r"(?:http://)?(?:(?:\[(?P<v6>[^]]+)]|(?P<host>[\w.-]*)):)?(?P<port>\d{1,5})/?", re.ASCII)
_TOKEN = re.compile("[!-~]{16,}")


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
    """Serve the page, and give its URL. With no address it takes the usual port on loopback, or else a free one."""
    with _listen(address, token) as listener:
        host, port = listener.getsockname()[:2]
        config = uvicorn.Config(
            Auth(app_of(backend), token, lambda: tile_origin(backend.live_state.site.base_map)),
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
