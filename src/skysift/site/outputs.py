"""Reads the site file's `[[output]]` tables. docs/alerts.md describes them."""

import re
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

from pydantic import Field

from skysift.core.errors import SkysiftError
from skysift.core.events import Severity
from skysift.site.destinations import (
    APPRISE_ADDRESS,
    Address,
    Destination,
    OAuthClient,
    Protocol,
    Secret,
    is_pkcs12,
    parse_address,
)
from skysift.site.entries import ANY_CASE, Table, Text, beside, checked, parsed_by

_HEARTBEATS_S = {"webhook": 10.0, "mqtt": 1.0, "cot": 2.0, "sapient": 1.0, "blender": 1.0, "apprise": 1.0}
_BLENDER_SCOPE = "flightblender.write"  # what its API specification asks of whoever posts air traffic


def _secret_keys(name: str) -> tuple[str, str, str]:
    return name, f"{name}_env", f"{name}_file"


_OAUTH_KEYS = ("token_url", "client_id", *_secret_keys("client_secret"), "scope", "audience")
_BEARER_KEYS = (*_secret_keys("token"), *_OAUTH_KEYS)
_URL_KEYS = ("url", "heartbeat_s", "ca_file", "cert_file", "key_file")
_KEYS: dict[Protocol, tuple[str, ...]] = {
    "webhook": (*_URL_KEYS, *_secret_keys("secret"), *_BEARER_KEYS),
    "mqtt": (*_URL_KEYS, *_secret_keys("secret")),
    "cot": (*_URL_KEYS, *_secret_keys("secret"), "server_name"),
    "sapient": (*_URL_KEYS, *_secret_keys("secret"), "server_name", "node_id"),
    "blender": (*_URL_KEYS, *_BEARER_KEYS, "node_id"),
    "apprise": (*_secret_keys("apprise"), "min_severity"),
}
"""Besides `name` and `personal`."""


def _web_address(url: object) -> Address:
    if not str(url).lower().startswith(("https://", "http://")):
        raise SkysiftError("it should start with https://")
    return parse_address(str(url))


def _host_name(name: object) -> str:
    if not re.fullmatch(r"[\w:-]{1,63}(\.[\w-]{1,63})*", str(name), re.ASCII):
        raise SkysiftError("it should be the name in the server's certificate, like tak.example")
    return str(name)


class _Output(Table):
    url: Annotated[Address, parsed_by(lambda url: parse_address(str(url)))] = APPRISE_ADDRESS
    name: Text | None = None
    personal: bool = False
    heartbeat_s: Annotated[float, Field(ge=0.1, le=3600)] | None = None
    secret: Text | None = None
    secret_env: Text | None = None
    secret_file: Text | None = None
    ca_file: Text | None = None
    cert_file: Text | None = None
    key_file: Text | None = None
    server_name: Annotated[str | None, parsed_by(_host_name)] = None
    node_id: UUID | None = None
    token: Text | None = None
    token_env: Text | None = None
    token_file: Text | None = None
    token_url: Annotated[Address | None, parsed_by(_web_address)] = None
    client_id: Text | None = None
    client_secret: Text | None = None
    client_secret_env: Text | None = None
    client_secret_file: Text | None = None
    scope: Text | None = None
    audience: Text | None = None
    apprise: Text | None = None
    apprise_env: Text | None = None
    apprise_file: Text | None = None
    min_severity: Annotated[Severity, ANY_CASE] = "medium"  # that of a drone whose position is unknown


class OutputReader:
    """Reads one file's outputs, whose names must differ."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._output_names: set[str] = set()

    def destination(self, table: Any, _: str) -> Destination:
        """Check one table. It reads no secret and no certificate."""
        entry = checked(_Output, table)
        protocol, name = entry.url.protocol, entry.name or entry.url.protocol
        if protocol == "apprise" and not self._secret(entry, "apprise"):
            raise SkysiftError("url is missing; add it, or `apprise` for e-mail, SMS and chat")
        for key in sorted(entry.model_fields_set - {"name", "personal", *_KEYS[protocol]}):
            takers = " and ".join(one for one, keys in _KEYS.items() if key in keys)
            raise SkysiftError(f"{key} is for {takers} outputs, not for {protocol}; remove it")
        if name in self._output_names:
            raise SkysiftError(f"an earlier output is called {name!r}; give this one a name of its own")
        self._output_names.add(name)
        destination = Destination(
            name,
            entry.url,
            entry.heartbeat_s or _HEARTBEATS_S[protocol],
            entry.personal,
            self._secret(entry, "apprise" if protocol == "apprise" else "secret"),
            self._path(entry.ca_file),
            self._path(entry.cert_file),
            self._path(entry.key_file),
            str(entry.node_id) if entry.node_id else None,
            entry.server_name,
            self._bearer(entry),
            entry.min_severity if protocol == "apprise" else None,
        )
        _check_certificates(destination)
        _check_secrets(destination)
        return destination

    def _path(self, name: str | None) -> Path | None:
        return beside(self._folder, name) if name else None

    def _secret(self, entry: _Output, name: str) -> Secret | None:
        text, variable, file = given = [getattr(entry, key) for key in _secret_keys(name)]
        if sum(map(bool, given)) > 1:
            raise SkysiftError(f"give it one of {name}, {name}_env and {name}_file")
        return Secret(text, variable, self._path(file)) if any(given) else None

    def _bearer(self, entry: _Output) -> Secret | OAuthClient | None:
        token, client_secret = self._secret(entry, "token"), self._secret(entry, "client_secret")
        if entry.model_fields_set.isdisjoint(_OAUTH_KEYS):
            return token
        if token:
            raise SkysiftError("it has both a token and OAuth 2.0 keys; remove one or the other")
        if not (entry.token_url and entry.client_id and client_secret):
            raise SkysiftError("OAuth 2.0 needs token_url, client_id and client_secret (or its _env or _file)")
        scope = entry.scope or (_BLENDER_SCOPE if entry.url.protocol == "blender" else None)
        return OAuthClient(entry.token_url, entry.client_id, client_secret, scope, entry.audience)


def _check_certificates(destination: Destination) -> None:
    bearer = destination.bearer
    addresses = [destination.address, *([bearer.token_address] if isinstance(bearer, OAuthClient) else [])]
    has_any = destination.ca_file or destination.cert_file or destination.key_file or destination.server_name
    if has_any and all(address.carrier != "tls" for address in addresses):
        raise SkysiftError("it has certificates, but its URL is not for TLS; use https, mqtts or +tls")
    if destination.key_file and not destination.cert_file:
        raise SkysiftError("key_file needs its certificate; add cert_file")
    if destination.key_file and is_pkcs12(destination.cert_file):
        raise SkysiftError("a .p12 file holds its own key; remove key_file")


def _check_secrets(destination: Destination) -> None:
    address, secret, bearer = destination.address, destination.secret, destination.bearer
    if bearer and address.user:
        raise SkysiftError("it has both a token and a user in its URL; remove one or the other")
    match address.protocol:
        case "webhook" if not (secret or bearer):
            raise SkysiftError("give it one of secret, secret_env and secret_file to sign with, or a token")
        case "blender" if not bearer:
            raise SkysiftError("Flight Blender needs a token; add token_url, client_id and client_secret, or token")
        case "mqtt" if secret and not address.user:
            raise SkysiftError("a password needs a user; write the URL like mqtt://user@broker.example")
        case "cot" | "sapient" if secret and not (destination.cert_file or is_pkcs12(destination.ca_file)):
            raise SkysiftError("a secret here unlocks a client's key; add cert_file, or remove the secret")
