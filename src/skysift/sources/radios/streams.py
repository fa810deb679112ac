"""Samples from another program: through a pipe, or from GNU Radio over ZeroMQ."""

import os
import select
import stat
import struct
import sys
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from skysift.core.arrays import Array
from skysift.core.errors import SkysiftError
from skysift.sources.radios.radio import BLOCK_S, READ_TIMEOUT_S, LostError, Radio
from skysift.sources.validation import SampleValidator

_PIPE_BYTES = 1 << 20  # the most that Linux gives without privilege
_TAG_HEADERS = tuple(struct.pack("=HB", 0x5FF0, version) for version in (1, 2))  # gr-zeromq's tag_headers.cc
_LARGEST_MESSAGE_BYTES = 1 << 28  # half a second of floats at 61.44 MS/s
_MOST_QUEUED_MESSAGES = 4096  # GNU Radio sends up to 32 kB each, so 0.8 s of floats at 20 MS/s


class Interleaving(NamedTuple):
    """How many channels take turns in a stream, sample by sample, and which of them to read."""

    channels: int = 1
    channel: int = 0
    antenna_count: int = 1
    """If the stream has a channel for each of the site's antennas, all are read."""


_ONE_CHANNEL = Interleaving()


class Pipe:
    """A descriptor whose first bytes can be looked at without using them up. No call waits for long."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._seen = descriptor, b""
        self.is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):  # it may be a file
                fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def peek(self, size: int, timeout_s: float = READ_TIMEOUT_S) -> bytes | None:
        """Give the first `size` bytes, fewer if there are no more, or None if they have yet to come."""
        while len(self._seen) < size and (more := self._read(size - len(self._seen), timeout_s)) != b"":
            if more is None:
                return None
            self._seen += more
        return self._seen

    def read_some(self, timeout_s: float = READ_TIMEOUT_S) -> bytes | None:
        """Give the bytes that have come, or None if none have. An empty result is the end."""
        seen, self._seen = self._seen, b""
        return seen or self._read(_PIPE_BYTES, timeout_s)

    def _read(self, size: int, timeout_s: float) -> bytes | None:
        # A named pipe that has never had a writer is not ready, although a read would give its end.
        if sys.platform != "win32" and not select.select([self._descriptor], [], [], timeout_s)[0]:
            return None
        return os.read(self._descriptor, size)


class _ByteStream(Radio):
    def __init__(self, rate_hz: float, stored: np.dtype[Any], as_is: bool, interleaving: Interleaving) -> None:
        channels, channel, antenna_count = self._interleaving = interleaving
        if not 0 <= channel < channels:
            raise SkysiftError(f"it has no channel {channel}; they count from 0, and --channels says how many it has")
        self.sample_rate_hz, self.stored_type = rate_hz, stored
        self.channel_count = channels if channels == antenna_count else 1
        self._spare = b""
        self._validator = None if as_is else SampleValidator(is_typed=False)

    def _whole_samples(self, pieces: list[bytes]) -> Array | None:
        data = b"".join([self._spare, *pieces]) if self._spare else b"".join(pieces)
        channels, channel, _ = self._interleaving
        count, spare = divmod(len(data), 2 * channels * self.stored_type.itemsize)
        self._spare = data[len(data) - spare :]
        values = np.frombuffer(data, self.stored_type, 2 * channels * count).reshape(count, channels, 2).swapaxes(0, 1)
        chosen = np.ascontiguousarray(values[channel])
        if self._validator:
            self._validator.add(chosen.reshape(-1), is_last=False)
        if not count:
            return None
        return np.ascontiguousarray(values) if self.channel_count > 1 else chosen


class PipeRadio(_ByteStream):
    """Samples from stdin or a named pipe."""

    may_drop = False

    def __init__(
        self,
        pipe: Pipe,
        rate_hz: float,
        stored: np.dtype[Any],
        as_is: bool = False,
        interleaving: Interleaving = _ONE_CHANNEL,
    ) -> None:
        super().__init__(rate_hz, stored, as_is, interleaving)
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
    """Samples from a PUB Sink or a PUSH Sink. Both kinds of socket connect, and the sink takes only one."""

    def __init__(
        self,
        address: str,
        rate_hz: float,
        stored: np.dtype[Any],
        as_is: bool = False,
        interleaving: Interleaving = _ONE_CHANNEL,
    ) -> None:
        super().__init__(rate_hz, stored, as_is, interleaving)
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
            ready, _, _ = zmq.select(self._sockets, [], [], READ_TIMEOUT_S)
            if not ready:
                return None
            socket, pieces = ready[0], []
            wanted_bytes = BLOCK_S * self.sample_rate_hz * 2 * self._interleaving.channels * self.stored_type.itemsize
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
