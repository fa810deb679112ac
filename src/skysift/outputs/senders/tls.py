"""Builds an output's TLS context from PEM or PKCS #12 files. The server's certificate is always verified."""

import secrets
import ssl
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from skysift.core.errors import SkysiftError, blamed_on
from skysift.site.destinations import Destination, is_pkcs12

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

# TAK Server's defaults, from its certificate scripts and its configuration guide.
_TAK_PASSWORD, _TAK_SERVER_NAME = "atakatak", "takserver"
_LARGEST_PKCS12_BYTES = 1 << 22  # the whole of a system's authorities is under a tenth of that


def server_names(destination: Destination) -> tuple[str, ...]:
    """The names of which the server's certificate must hold one.

    No public authority may sign a name without a dot, so only the site's own can vouch for TAK's stock name.
    """
    if destination.server_name:
        return (destination.server_name,)
    return destination.address.host, *[_TAK_SERVER_NAME] * (destination.address.protocol == "cot")


def client_context(destination: Destination) -> ssl.SSLContext:
    """A context that trusts the output's authority, and offers its client certificate."""
    ca_file, cert_file, protocol = destination.ca_file, destination.cert_file, destination.address.protocol
    password = destination.secret.read() if destination.secret and protocol in ("cot", "sapient") else ""
    stock_password = _TAK_PASSWORD if protocol == "cot" else ""
    passwords = (password, stock_password, "")
    with blamed_on(ca_file):
        if ca_file and is_pkcs12(ca_file):
            context = ssl.create_default_context(cadata=_read_pkcs12(ca_file, passwords)[1])
        else:
            context = ssl.create_default_context(cafile=ca_file)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # a site is often given only an intermediate authority
    if protocol == "cot":
        # Python 3.13 demands key identifiers, which TAK's scripts leave out under OpenSSL 1.1.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    with blamed_on(" or ".join(map(str, filter(None, (cert_file, destination.key_file))))):
        if cert_file and is_pkcs12(cert_file):
            key, chain = _read_pkcs12(cert_file, passwords)
            _load_client(context, key, chain)
            if protocol == "cot" and not ca_file:  # TAK packs its authority into each client's file
                context.load_verify_locations(cadata=chain)
        elif cert_file:
            # With no password at all, OpenSSL would wait for one to be typed.
            context.load_cert_chain(cert_file, destination.key_file, password or stock_password)
    return context


def _read_pkcs12(path: Path, passwords: tuple[str, ...]) -> tuple["PrivateKeyTypes | None", str]:
    """Its key, if it has one, and its certificates in PEM, with the key's own first."""
    from cryptography.hazmat.primitives.serialization import Encoding, pkcs12

    with path.open("rb") as file:
        data = file.read(_LARGEST_PKCS12_BYTES)
    for password in passwords:
        with suppress(ValueError):
            key, own, others = pkcs12.load_key_and_certificates(data, password.encode() or None)
            if not (own or others):
                raise SkysiftError("it holds no certificate; export it again")
            return key, "".join(one.public_bytes(Encoding.PEM).decode() for one in (own, *others) if one)
    raise SkysiftError("its password is wrong, or it is not PKCS #12; give TAK or SAPIENT the password as `secret`")


def _load_client(context: ssl.SSLContext, key: "PrivateKeyTypes | None", chain: str) -> None:
    """Python loads a key only from a file, so it passes through one, under a password that is then forgotten."""
    from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat

    if key is None:
        raise SkysiftError("it holds no private key; a trust store goes in ca_file, and the client's file in cert_file")
    password = secrets.token_hex(32).encode()
    locked = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(password))
    with tempfile.TemporaryDirectory(prefix="skysift-") as folder:
        (path := Path(folder, "client.pem")).write_bytes(locked + chain.encode())
        context.load_cert_chain(path, password=password)
