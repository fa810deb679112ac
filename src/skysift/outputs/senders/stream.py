"""A socket for protocols that have no acknowledgement of their own."""

import os
import socket
import ssl
import sys
import time
from contextlib import suppress

from skysift.outputs.senders.connection import TIMEOUT_S, tls_context
from skysift.outputs.senders.tls import server_names
from skysift.site.destinations import Destination

_MOST_READS = 64  # 4 MB, so that a receiver which never stops talking cannot stop our sending
_NAME_MISMATCHES = (62, 64)  # OpenSSL's X509_V_ERR_HOSTNAME_MISMATCH and X509_V_ERR_IP_ADDRESS_MISMATCH


def _open(destination: Destination) -> socket.socket:
    address, context = destination.address, tls_context(destination)
    for name in (names := server_names(destination)):
        connection = socket.create_connection((address.host, address.port), TIMEOUT_S)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            return context.wrap_socket(connection, server_hostname=name) if context else connection
        except ssl.SSLCertVerificationError as error:
            if error.verify_code not in _NAME_MISMATCHES:
                raise
    raise ConnectionError(f"its certificate is not for {' or '.join(names)}; give the name in it as server_name")


class Stream:
    """A TCP or TLS connection."""

    def __init__(self, destination: Destination) -> None:
        self._socket = _open(destination)

    def receive(self, wait_s: float = 0.0) -> bytes:
        """Read whatever has come. Call it before sending, since it is what notices that the receiver has left."""
        received = b""
        for _ in range(_MOST_READS):
            self._socket.settimeout(0 if received else wait_s)
            try:
                piece = self._socket.recv(1 << 16)
            except (BlockingIOError, TimeoutError, ssl.SSLWantReadError):
                break
            if not piece and not received:
                raise ConnectionError("it closed the connection")
            received += piece
        return received

    def send(self, data: bytes) -> None:
        """Write, and wait for the other machine to acknowledge it: a write to a dead connection seems to succeed."""
        self._socket.settimeout(TIMEOUT_S)
        self._socket.sendall(data)
        deadline_s = time.monotonic() + TIMEOUT_S
        while self._unacknowledged_bytes():
            if code := self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                raise OSError(code, os.strerror(code))
            if time.monotonic() > deadline_s:
                raise TimeoutError("it has stopped acknowledging")
            time.sleep(0.005)

    def _unacknowledged_bytes(self) -> int:
        if sys.platform != "linux":
            return 0
        import fcntl
        import termios

        return int.from_bytes(fcntl.ioctl(self._socket, termios.TIOCOUTQ, bytes(4)), sys.byteorder)

    def close(self) -> None:
        with suppress(OSError):
            self.receive()  # unread bytes would make it a reset, on which a receiver may drop what it has not read
        self._socket.close()


class Datagrams:
    """UDP, on which nothing can be known to have arrived."""

    def __init__(self, destination: Destination) -> None:
        address = destination.address
        family, kind, *_, target = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_DGRAM)[0]
        self._socket = socket.socket(family, kind)
        self._socket.connect(target)

    def send(self, data: bytes) -> None:
        self._socket.send(data)
        if code := self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            raise OSError(code, os.strerror(code))

    def close(self) -> None:
        self._socket.close()
