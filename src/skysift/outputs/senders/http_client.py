"""HTTP requests with a deadline, and their bearer tokens, fixed or granted by OAuth 2.0."""

import base64
import io
import json
import math
import re
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from functools import cached_property
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any, NamedTuple, cast
from urllib.parse import urlencode

from skysift.core.errors import SkysiftError
from skysift.outputs.senders.connection import TIMEOUT_S, ConflictError, RefusedError, UnreachableError
from skysift.outputs.senders.tls import client_context
from skysift.site.destinations import Address, Destination, OAuthClient, Secret

_UNAVAILABLE = (408, 429, 502, 503, 504)
_LARGEST_GRANT_BYTES = 1 << 17  # twice the longest token that a header can carry
_UNUSED_TOKEN_KEPT_S = 30.0
"""A token that was refused from the start is not replaced sooner, since its successor will fare no better, and some
servers ration them. tuned: test_a_token_that_is_never_accepted_is_not_asked_for_again_and_again"""
_OAUTH_ERRORS = (  # RFC 6749, section 5.2. Any other text might repeat the secret
    *("invalid_request", "invalid_client", "invalid_grant", "invalid_scope"),
    *("unauthorized_client", "unsupported_grant_type", "access_denied"),
)


def _is_token(text: object) -> bool:
    return isinstance(text, str) and bool(re.fullmatch("[!-~]+", text))


def read_token(secret: Secret) -> str:
    """A fixed bearer token, with or without the word Bearer before it."""
    if not _is_token(token := secret.read().removeprefix("Bearer ")):
        raise SkysiftError("its token holds a space or an accent; copy the token again")
    return token


class _Grant(NamedTuple):
    token: str
    granted_s: float
    renews_s: float
    expires_s: float
    was_accepted: bool = False


class _TimedAnswer(io.RawIOBase):
    """Reads a socket until a deadline. Its own timeout is for each read, which an answer that trickles never meets."""

    def __init__(self, open_socket: socket.socket, until_s: float) -> None:
        self._socket, self._until_s = open_socket, until_s

    def makefile(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if (left_s := self._until_s - time.monotonic()) <= 0:
            raise TimeoutError
        self._socket.settimeout(left_s)
        return self._socket.recv_into(buffer)


class HttpClient:
    """Sends an output's requests. It follows no redirect and uses no proxy, so they go only where the site says."""

    def __init__(self, destination: Destination) -> None:
        self._destination, self._lock = destination, threading.Lock()
        self._grant: _Grant | None = None

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return client_context(self._destination)

    def reload_certificates(self) -> None:
        """Read the certificate files again at the next request, since they may have been renewed."""
        vars(self).pop("_tls", None)

    def send(self, method: str, path: str, body: bytes, headers: dict[str, str] | None = None) -> None:
        """Send JSON to the output's host, and raise unless the answer is 2xx."""
        address, headers = self._destination.address, {"Content-Type": "application/json", **(headers or {})}
        login = self._login()
        status, _ = self._exchange(address, method, path, body, headers | login)
        if status == 401 and (renewed := self._login(refused=login)) != login:
            status, _ = self._exchange(address, method, path, body, headers | renewed)
        if not 200 <= status < 300:
            failure = ConnectionError if status in _UNAVAILABLE else ConflictError if status == 409 else RefusedError
            raise failure(f"it answered HTTP {status}")
        with self._lock:
            self._grant = self._grant and self._grant._replace(was_accepted=True)

    def _login(self, refused: dict[str, str] | None = None) -> dict[str, str]:
        """The Authorization header, if the output has one."""
        address, bearer = self._destination.address, self._destination.bearer
        if isinstance(bearer, OAuthClient):
            with self._lock:
                grant = self._grant
                is_refused = grant is not None and refused == {"Authorization": f"Bearer {grant.token}"}
                if grant and is_refused and (grant.was_accepted or _age_s(grant) > _UNUSED_TOKEN_KEPT_S):
                    self._grant = None
                self._grant = self._renewed(bearer, self._grant)
                return {"Authorization": f"Bearer {self._grant.token}"}
        if bearer:
            return {"Authorization": f"Bearer {read_token(bearer)}"}
        login = base64.b64encode(f"{address.user}:{address.password or ''}".encode()).decode()
        return {"Authorization": f"Basic {login}"} if address.user else {}

    def _renewed(self, client: OAuthClient, grant: _Grant | None) -> _Grant:
        """Renewal is tried each time that half of a token's remaining life has passed, as DHCP does for a lease."""
        if grant and time.monotonic() < grant.renews_s:
            return grant
        try:
            return self._ask_for_token(client)
        except OSError as error:
            if grant and (now_s := time.monotonic()) < grant.expires_s:
                return grant._replace(renews_s=(now_s + grant.expires_s) / 2)
            raise UnreachableError(f"no token from token_url: {error.strerror or error}") from None

    def _ask_for_token(self, client: OAuthClient) -> _Grant:
        form = {"grant_type": "client_credentials", "client_id": client.client_id}
        form |= {"client_secret": client.client_secret.read()}
        form |= {key: value for key, value in (("scope", client.scope), ("audience", client.audience)) if value}
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        address, asked_s = client.token_address, time.monotonic()
        status, body = self._exchange(
            address, "POST", address.path, urlencode(form).encode(), headers, _LARGEST_GRANT_BYTES
        )
        answer, life_s = {}, math.inf  # a token of no stated life serves until it is refused
        with suppress(ValueError, TypeError, KeyError, OverflowError, RecursionError):
            answer = dict(json.loads(body))
            life_s = max(0.0, float(answer["expires_in"]))
        if status != 200:
            code = f", {answer['error']}" if answer.get("error") in _OAUTH_ERRORS else ""
            raise ConnectionError(f"it answered HTTP {status}{code}")
        if not _is_token(answer.get("access_token")):
            raise ConnectionError("its answer holds no access_token")
        return _Grant(answer["access_token"], asked_s, asked_s + life_s / 2, asked_s + life_s)

    def _exchange(
        self, address: Address, method: str, path: str, body: bytes, headers: dict[str, str], read_bytes: int = 0
    ) -> tuple[int, bytes]:
        """The answer's status, and that much of its body."""
        with closing(
            HTTPSConnection(address.host, address.port, timeout=TIMEOUT_S, context=self._tls)
            if address.carrier == "tls"
            else HTTPConnection(address.host, address.port, timeout=TIMEOUT_S)
        ) as connection:
            try:
                connection.connect()
            except OSError as error:
                raise UnreachableError(error.strerror or str(error)) from None
            answer = _TimedAnswer(connection.sock, time.monotonic() + TIMEOUT_S)
            try:
                headers = headers | {"User-Agent": "skysift", "Connection": "close"}
                connection.request(method, "/" + path.removeprefix("/"), body, headers)
                with HTTPResponse(cast(socket.socket, answer), method=method) as response:
                    response.begin()
                    return response.status, response.read(read_bytes) if read_bytes else b""
            except (HTTPException, TimeoutError):
                raise ConnectionError("it gave no HTTP answer") from None


def _age_s(grant: _Grant) -> float:
    return time.monotonic() - grant.granted_s
