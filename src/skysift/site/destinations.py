"""Where the operator wants alerts sent."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias
from urllib.parse import unquote, urlsplit

from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.events import Severity

Protocol: TypeAlias = Literal["webhook", "mqtt", "cot", "sapient", "blender", "apprise"]
Carrier: TypeAlias = Literal["tcp", "tls", "udp"]

_SCHEMES: dict[str, tuple[Protocol, Carrier, int | None]] = {
    "https": ("webhook", "tls", 443),
    "http": ("webhook", "tcp", 80),
    "mqtts": ("mqtt", "tls", 8883),
    "mqtt": ("mqtt", "tcp", 1883),
    "cot+tls": ("cot", "tls", 8089),
    "cot+tcp": ("cot", "tcp", 8087),
    "cot+udp": ("cot", "udp", None),
    "sapient+tls": ("sapient", "tls", None),
    "sapient+tcp": ("sapient", "tcp", None),
    "blender+https": ("blender", "tls", 443),
    "blender+http": ("blender", "tcp", 80),
}
_LONGEST_SECRET = 1 << 16  # web servers take no longer header, so no token is longer


@dataclass(frozen=True)
class Address:
    """The parts of an output's URL."""

    protocol: Protocol
    carrier: Carrier
    host: str
    port: int
    # Some services put their key in the path.
    path: str = field(default="", repr=False)
    user: str | None = None
    password: str | None = field(default=None, repr=False)

    @property
    def topic(self) -> str:
        """The first levels of MQTT's topics."""
        return unquote(self.path).strip("/") or "skysift"


APPRISE_ADDRESS = Address("apprise", "tcp", "", 0)
"""Apprise's own URL is a secret, and only Apprise can read it."""


def parse_address(url: str) -> Address:
    """Split an output's URL. No message repeats the URL, which may hold a password."""
    try:
        parts = urlsplit(url.strip())
        port, host = parts.port, (parts.hostname or "").encode("idna").decode()
    except ValueError:
        raise SkysiftError("the URL's host or port is not valid; write it like mqtt://broker.example:1883") from None
    if parts.scheme not in _SCHEMES:
        starts = ", ".join(f"{scheme}://" for scheme in _SCHEMES)
        raise SkysiftError(f"the URL should start with one of {starts}; or use `apprise` for e-mail, SMS and chat")
    protocol, carrier, usual_port = _SCHEMES[parts.scheme]
    path = parts.path + (f"?{parts.query}" if parts.query else "")
    if not re.fullmatch("[!-~]+", host + path) or "#" in url:
        raise SkysiftError("the URL holds a space, # or accent; write those as %20, %23 and so on")
    if not host or not (port := port or usual_port):
        raise SkysiftError(f"the URL needs a host and port; write it like {parts.scheme}://10.0.0.5:5020")
    user, password = (part and unquote(part) for part in (parts.username, parts.password))
    address = Address(protocol, carrier, host, port, path, user, password)
    if protocol == "mqtt" and (set(address.topic) & set("+#") or not address.topic.isprintable()):
        raise SkysiftError("the URL's topic holds a wildcard; give only its first levels, like /skysift")
    return address


@dataclass(frozen=True)
class Secret:
    """A password, key or token, or where to find it. It is read only when needed, so `scan` works without it."""

    text: str | None = field(default=None, repr=False)
    variable: str | None = None
    path: Path | None = None

    def read(self) -> str:
        """The secret as it is now. No error repeats it."""
        text = self.text or os.environ.get(self.variable or "", "")
        if self.variable and not text:
            raise SkysiftError(f"the environment variable {self.variable} is not set; put the secret in it")
        if self.path:
            with blamed_on(self.path), self.path.open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(_LONGEST_SECRET)
        if not (text := text.strip()) or not text.isprintable() or "\N{REPLACEMENT CHARACTER}" in text:
            raise SkysiftError(f"{self.path or self.variable or 'secret'} should hold the secret, as one line of UTF-8")
        return text


@dataclass(frozen=True)
class OAuthClient:
    """What an OAuth 2.0 server needs to grant a token to a client (RFC 6749, section 4.4)."""

    token_address: Address
    client_id: str
    client_secret: Secret
    scope: str | None = None
    audience: str | None = None


@dataclass(frozen=True)
class Destination:
    """An `[[output]]` entry."""

    name: str
    address: Address
    heartbeat_s: float = 1.0
    personal: bool = False
    secret: Secret | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    node_id: str | None = None
    server_name: str | None = None
    bearer: Secret | OAuthClient | None = None
    """A bearer token, or the means to get one."""
    min_severity: Severity | None = None
    """If it is set, the output gets one event of each incident: the first that is at least this severe."""


def is_pkcs12(path: Path | None) -> bool:
    """Whether a certificate file is named as PKCS #12. Any other is PEM."""
    return path is not None and path.suffix.lower() in (".p12", ".pfx")
