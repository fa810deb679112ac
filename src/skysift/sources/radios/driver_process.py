"""Starts the process that holds a SoapySDR device, makes calls in it, and takes its samples without copying them."""

import json
import mmap
import os
import signal
import socket
import subprocess
import sys
import tempfile
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from skysift.core.arrays import Array
from skysift.sources.radios import driver_server
from skysift.sources.radios.driver_server import CLOSING_S, PLAN, SLOT_COUNT, SLOTS_OFFSET, send
from skysift.sources.radios.radio import READ_TIMEOUT_S, GapError, LostError

_LENT_SLOTS = SLOT_COUNT * 3 // 5  # later ones are copied, so that whoever keeps blocks cannot starve the radio
_CALL_S = 5.0  # the slowest call but opening is a Lime's calibration, or a wait for a GPS receiver's next sentence
_PIPE_BYTES = 1 << 16


class CallError(LostError):
    """The driver refused a call, and is still running."""


class Samples(NamedTuple):
    """One block from the driver."""

    values: Array
    """As (channels, samples, 2)."""
    time_ns: int | None
    arrival_s: float


def _shared_file() -> int:
    """Make a file with no name, in memory where the system can."""
    if sys.platform == "linux":
        return os.memfd_create("skysift-radio")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


class DriverProcess:
    """A new process for one device. Its methods raise `LostError` once the driver has crashed or hung."""

    def __init__(self) -> None:
        self.logged_errors: list[str] = []
        """Those of the latest request."""
        self._connection, theirs = socket.socketpair()
        self._shared, (self._output, their_output) = _shared_file(), os.pipe()
        for descriptor in (self._output, their_output):
            os.set_blocking(descriptor, False)  # drivers print on their own, and must never wait to be read
        # UHD stops without a HOME, which a service has none of.
        environment = {"HOME": tempfile.gettempdir(), **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        with theirs, os.fdopen(their_output, "wb") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", driver_server.__name__, str(theirs.fileno()), str(self._shared)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=(theirs.fileno(), self._shared),
                env=environment,
                start_new_session=True,  # Ctrl-C is for the parent
            )
        self._connection.settimeout(READ_TIMEOUT_S)
        self._received, self._messages = b"", deque[list[Any]]()

    def close(self) -> None:
        """Have it close the device and end, or else kill it."""
        self._connection.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(CLOSING_S)
        self._process.kill()
        os.close(self._shared)
        os.close(self._output)

    def printed(self) -> str:
        """Give what the driver has printed or logged since this was last asked."""
        with suppress(BlockingIOError):
            return os.read(self._output, _PIPE_BYTES).decode(errors="replace")
        return ""

    def call(self, name: str, *arguments: object, timeout_s: float = _CALL_S) -> Any:
        """Call one function of the device. Raises `CallError` if it fails."""
        return self.calls([(name, *arguments)], timeout_s)[0]

    def calls(self, calls: Sequence[tuple[object, ...]], timeout_s: float = _CALL_S) -> list[Any]:
        """Call several, with no read of the stream between them."""
        with suppress(OSError):  # if it has ended, receiving tells why
            send(self._connection, calls)
        of_stream: list[list[Any]] = []
        try:
            for _ in range(round(timeout_s / READ_TIMEOUT_S)):
                while message := self._receive():
                    if message[0] == "failed":
                        raise CallError(message[1])
                    if message[0] == "done":
                        _, results, self.logged_errors = message
                        return list(results)
                    of_stream.append(message)
        finally:
            self._messages.extendleft(reversed(of_stream))
        raise LostError("its driver has stopped answering")

    def set_up_stream(self, stored: np.dtype[Any], channel_count: int, slot_samples: int, **layout: object) -> int:
        """Set up the receiving stream and its shared memory. Gives the length of one of the driver's buffers."""
        self._stored, self._channel_count, self._slot_samples, self._read_count = stored, channel_count, slot_samples, 0
        self._slot_bytes = channel_count * slot_samples * 2 * stored.itemsize
        os.ftruncate(self._shared, SLOTS_OFFSET + SLOT_COUNT * self._slot_bytes)
        self._memory = mmap.mmap(self._shared, 0)
        layout |= {"channel_count": channel_count, "slot_samples": slot_samples, "sample_bytes": 2 * stored.itemsize}
        return int(self.call("setupStream", layout | {"timeout_s": READ_TIMEOUT_S}))

    def plan_blocks(self, first: int, every: int, last: int) -> None:
        """Have blocks end `first` samples after those read so far, and `every` so many on, until `last`."""
        PLAN.pack_into(self._memory, SLOT_COUNT, self._read_count + first, every, self._read_count + last)

    def read(self) -> Samples | None:
        """Give the next block, or None if none comes for a while. Raises `GapError` where the driver saw a loss."""
        if not (message := self._receive()):
            return None
        if message[0] == "gap":
            raise GapError
        _, slot, slot_count, count, time_ns, arrival_s = message
        shape, self._read_count = (self._channel_count, slot_count * self._slot_samples, 2), self._read_count + count
        # Every view refers to this array, so the slots are freed when the last of them goes.
        whole = np.ndarray(shape, self._stored, self._memory, SLOTS_OFFSET + slot * self._slot_bytes)
        weakref.finalize(
            whole, self._memory.__setitem__, slice(slot, slot + slot_count), bytes(slot_count)
        ).atexit = False
        return Samples(whole[:, :count] if slot < _LENT_SLOTS else whole[:, :count].copy(), time_ns, arrival_s)

    def _receive(self) -> list[Any] | None:
        while not self._messages:
            try:
                data = self._connection.recv(_PIPE_BYTES)
            except TimeoutError:
                return None
            except ConnectionError:
                data = b""
            if not data:
                raise LostError(self._how_it_ended())
            *lines, self._received = (self._received + data).split(b"\n")
            self._messages.extend(map(json.loads, lines))
        if (message := self._messages.popleft())[0] == "lost":
            raise LostError(message[1])
        return message

    def _how_it_ended(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            if (code := self._process.wait(CLOSING_S)) < 0:
                return f"its driver crashed ({signal.strsignal(-code)})"
        return "its driver ended"
