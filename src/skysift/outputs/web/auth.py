"""Keeps out other machines, and other sites that the operator's browser has open."""

import base64
import hmac
import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def is_loopback(host: str | None) -> bool:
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
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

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
            challenge = {"WWW-Authenticate": 'Basic realm="skysift"'}
            return PlainTextResponse("Give the token as the password, with any user name.\n", 401, challenge)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(Headers(scope=scope)) or self._app)(scope, receive, send_with_headers)
