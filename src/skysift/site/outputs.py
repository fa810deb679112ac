"""Reads the site file's `[[output]]` tables."""

from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

from pydantic import Field

from skysift.core.errors import SkysiftError
from skysift.site.destinations import Address, Destination, Secret, parse_address
from skysift.site.entries import Table, Text, beside, checked, parsed_by

_HEARTBEATS_S = {"webhook": 10.0, "mqtt": 1.0, "cot": 2.0, "sapient": 1.0}


class _Output(Table):
    url: Annotated[Address, parsed_by(lambda url: parse_address(str(url)))]
    name: Text | None = None
    personal: bool = False
    heartbeat_s: Annotated[float, Field(ge=0.1, le=3600)] | None = None
    secret: Text | None = None
    secret_env: Text | None = None
    secret_file: Text | None = None
    ca_file: Text | None = None
    cert_file: Text | None = None
    key_file: Text | None = None
    node_id: UUID | None = None


class OutputReader:
    """Reads one file's outputs, whose names must differ."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._output_names: set[str] = set()

    def destination(self, table: Any, _: str) -> Destination:
        entry = checked(_Output, table)
        address, name = entry.url, entry.name or entry.url.protocol
        if name in self._output_names:
            raise SkysiftError(f"an earlier output is called {name!r}; give this one a name of its own")
        self._output_names.add(name)
        files = [
            beside(self._folder, file) if file else None for file in (entry.ca_file, entry.cert_file, entry.key_file)
        ]
        if any(files) and address.carrier != "tls":
            raise SkysiftError("it has certificates, but its URL is not for TLS; use https, mqtts or +tls")
        if entry.key_file and not entry.cert_file:
            raise SkysiftError("key_file needs its certificate; add cert_file")
        if entry.node_id and address.protocol != "sapient":
            raise SkysiftError("only SAPIENT has a node_id; remove it")
        heartbeat_s = entry.heartbeat_s or _HEARTBEATS_S[address.protocol]
        node_id = str(entry.node_id) if entry.node_id else None
        ca_file, cert_file, key_file = files
        secret = self._secret(entry)
        return Destination(name, address, heartbeat_s, entry.personal, secret, ca_file, cert_file, key_file, node_id)

    def _secret(self, entry: _Output) -> Secret | None:
        protocol, keys = entry.url.protocol, entry.model_fields_set & {"secret", "secret_env", "secret_file"}
        if len(keys) > 1 or (protocol == "webhook" and not keys):
            raise SkysiftError("give it one of secret, secret_env and secret_file")
        if not keys:
            return None
        if protocol == "mqtt" and not entry.url.user:
            raise SkysiftError("a password needs a user; write the URL like mqtt://user@broker.example")
        if protocol in ("cot", "sapient") and not entry.cert_file:
            raise SkysiftError("a secret here unlocks a client's key; add cert_file, or remove the secret")
        return Secret(
            entry.secret, entry.secret_env, beside(self._folder, entry.secret_file) if entry.secret_file else None
        )
