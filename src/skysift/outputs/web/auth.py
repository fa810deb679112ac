"""Keeps out other machines, and other sites that the operator's browser has open."""

import base64
import hmac
import ipaddress
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; img-src 'self' data: "
_HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def is_loopback(host: str | None) -> bool:
    """Say whether a host name or address means this machine."""
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    return False


def _offered_token(authorization: str) -> bytes:
    """A program sends it as a bearer token, and a browser as the password of any user."""
    scheme, _, credentials = authorization.partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.encode() if scheme.lower() == "bearer" else b""


class Auth:
    """Checks each request, and tells the browser to load nothing from elsewhere but the site's own tiles."""

    def __init__(self, app: ASGIApp, token: str | None, tile_origin: Callable[[], str]) -> None:
        self._app, self._token, self._tile_origin = app, token, tile_origin

    def _refusal(self, headers: Headers) -> Response | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        try:
            is_local = is_loopback(urlsplit(f"//{host}").hostname) and "@" not in host
        except ValueError:
            is_local = False
        # A site can make its own name lead to this machine, but cannot know the token.
        if not self._token and not is_local:
            return PlainTextResponse("Open this page as localhost, or start skysift with a token.\n", 403)
        if origin not in (None, f"http://{host}", f"https://{host}"):
            return PlainTextResponse("Other sites may not use this one.\n", 403)
        offered = _offered_token(headers.get("authorization", ""))
        if self._token and not hmac.compare_digest(offered, self._token.encode()):
            # A challenge would leave the page's own request hanging behind a prompt, as if the sensor were lost.
            challenge = None if "x-requested-with" in headers else {"WWW-Authenticate": 'Basic realm="skysift"'}
            return PlainTextResponse("Give the token as the password, with any user name.\n", 401, challenge)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                (headers := MutableHeaders(scope=message)).update(_HEADERS)
                headers.setdefault("Content-Security-Policy", (_POLICY + self._tile_origin()).strip())
            await send(message)

        await (self._refusal(Headers(scope=scope)) or self._app)(scope, receive, send_with_headers)
