"""Samples from another program: through a pipe, or from GNU Radio over ZeroMQ."""

import os
import select
import stat
import struct
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from skysift.core.arrays import Array
from skysift.core.errors import SkysiftError
from skysift.sources.radios.radio import BLOCK_S, PATIENCE_S, LostError, Radio
from skysift.sources.validation import SampleValidator

_PIPE_BYTES = 1 << 20  # the most that Linux gives without privilege
_TAG_HEADERS = tuple(struct.pack("=HB", 0x5FF0, version) for version in (1, 2))  # gr-zeromq's tag_headers.cc
_LARGEST_MESSAGE_BYTES = 1 << 28
_MOST_QUEUED_MESSAGES = 4096


class Pipe:
    """A descriptor whose first bytes can be looked at without using them up. No call waits for long."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._seen = descriptor, b""
        self.is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):  # it may be a file
                fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def peek(self, size: int, patience_s: float = PATIENCE_S) -> bytes | None:
        """Fewer bytes than `size` are all that there is. None if they have yet to come."""
        while len(self._seen) < size and (more := self._read(size - len(self._seen), patience_s)) != b"":
            if more is None:
                return None
            self._seen += more
        return self._seen

    def read_some(self, patience_s: float = PATIENCE_S) -> bytes | None:
        """None if nothing has come. No bytes at all is the end."""
        seen, self._seen = self._seen, b""
        return seen or self._read(_PIPE_BYTES, patience_s)

    def _read(self, size: int, patience_s: float) -> bytes | None:
        # A named pipe that has never had a writer is not ready, although a read would give its end.
        if sys.platform != "win32" and not select.select([self._descriptor], [], [], patience_s)[0]:
            return None
        return os.read(self._descriptor, size)


class _ByteStream(Radio):
    def __init__(self, rate_hz: float, stored: np.dtype[Any], as_is: bool) -> None:
        self.sample_rate_hz, self.stored_type = rate_hz, stored
        self._spare = b""
        self._validator = None if as_is else SampleValidator(is_typed=False)

    def _whole_samples(self, pieces: list[bytes]) -> Array | None:
        data = b"".join([self._spare, *pieces]) if self._spare else b"".join(pieces)
        count, spare = divmod(len(data), 2 * self.stored_type.itemsize)
        self._spare = data[len(data) - spare :]
        values = np.frombuffer(data, self.stored_type, 2 * count)
        if self._validator:
            self._validator.add(values, is_last=False)
        return values.reshape(-1, 2) if count else None


class PipeRadio(_ByteStream):
    may_drop = False

    def __init__(self, pipe: Pipe, rate_hz: float, stored: np.dtype[Any], as_is: bool = False) -> None:
        super().__init__(rate_hz, stored, as_is)
        self._pipe, self.is_live = pipe, not pipe.is_file

    def open(self) -> None:
        pass

    def close(self) -> None:
        pass

    def read(self) -> Array | None:
        if (data := self._pipe.read_some()) == b"":
            raise EOFError
        return None if data is None else self._whole_samples([data])


class ZeroMqRadio(_ByteStream):
    """A PUB Sink or a PUSH Sink. Both kinds of socket connect, and the sink shakes hands with only one."""

    def __init__(self, address: str, rate_hz: float, stored: np.dtype[Any], as_is: bool = False) -> None:
        super().__init__(rate_hz, stored, as_is)
        self._address = address
        self._context: Any = None
        self._sockets: list[Any] = []
        self._is_first = True

    def open(self) -> None:
        import zmq

        self._context, self._is_first, self._spare = zmq.Context(), True, b""
        self._sockets = [self._context.socket(kind) for kind in (zmq.SUB, zmq.PULL)]
        self._sockets[0].subscribe(b"")
        try:
            for socket in self._sockets:
                socket.maxmsgsize, socket.rcvhwm, socket.ipv6 = (
                    _LARGEST_MESSAGE_BYTES,
                    _MOST_QUEUED_MESSAGES,
                    "[" in self._address,
                )
                socket.connect(self._address)
        except zmq.ZMQError as error:
            self.close()
            raise SkysiftError(f"{error.strerror}; write the address like tcp://127.0.0.1:5555") from None

    def close(self) -> None:
        if self._context:
            self._context.destroy(linger=0)
            self._context, self._sockets = None, []

    def read(self) -> Array | None:
        import zmq

        try:
            ready, _, _ = zmq.select(self._sockets, [], [], PATIENCE_S)
            if not ready:
                return None
            socket, pieces = ready[0], []
            wanted_bytes = BLOCK_S * self.sample_rate_hz * 2 * self.stored_type.itemsize
            with suppress(zmq.Again):
                while wanted_bytes > 0:
                    pieces.append(socket.recv_multipart(zmq.NOBLOCK)[-1])  # a key comes in a frame before the samples
                    wanted_bytes -= len(pieces[-1]) + 1
        except zmq.ZMQError as error:
            raise LostError(error.strerror) from None
        if pieces and self._is_first:
            self._is_first, self.may_drop = False, socket.type == zmq.SUB
            if pieces[0].startswith(_TAG_HEADERS):
                raise SkysiftError("its messages carry tags; in the flowgraph's ZMQ sink, set Pass Tags to No")
        return self._whole_samples(pieces)
