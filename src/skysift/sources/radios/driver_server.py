"""The process that holds one SoapySDR device, so that its driver can crash, hang or keep state without harm.

It makes the calls that its parent asks for, and between them reads the stream into shared memory. It loads no NumPy,
and no other thread wants its interpreter, so it starts at once and empties the driver's buffers on time.
"""

import ctypes
import json
import mmap
import os
import queue
import signal
import socket
import struct
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from skysift.sources.radios.soapy_library import CORRUPTION, HAS_TIME, OVERFLOW, TIMEOUT, Device, SoapyError

SLOT_COUNT = 160
"""Each holds a short block: in all, twice what a queue holds before it drops them. Only those in use take memory."""
PLAN = struct.Struct("3q")
"""Follows the flags. The parent wants blocks that end at sample `first`, and `every` so many on, until `last`."""
SLOTS_OFFSET = mmap.PAGESIZE
"""The shared memory starts with a flag for each slot, which this process sets and the parent clears."""
CLOSING_S = 2.0
"""How long a driver may take to close."""
_READS_A_SHORT_BLOCK = 4  # a request waits for one read
_MOST_SLOTS_A_BLOCK = 8  # two chunks, and well inside a read's timeout
_TRIM_EVERY_S = 2.0  # sixty blocks, in which every slot that the parent usually holds is used
_IDLE_S = 0.005  # an unplugged Pluto times out at once, which must not take a whole core


def send(connection: socket.socket, *message: object) -> None:
    """Send one message, as a line of JSON."""
    connection.sendall(json.dumps(message).encode() + b"\n")


class _Stream:
    """Reads a stream into blocks, each in a row of slots. A block never spans a loss.

    Waking a process costs as much as copying a short block, so blocks are long while the parent has a plan for them.
    """

    def __init__(self, device: Device, connection: socket.socket, memory: mmap.mmap, layout: Mapping[str, Any]) -> None:
        self._device, self._connection, self._memory = device, connection, memory
        self.handle = device.receive_stream(layout["format"], layout["channel_count"], layout["arguments"])
        self._slot_samples: int = layout["slot_samples"]
        self._sample_bytes: int = layout["sample_bytes"]
        self._sample_ns: float = 1e9 / layout["rate_hz"]
        self._timeout_us, self._has_time = round(layout["timeout_s"] * 1e6), HAS_TIME * layout["has_true_timestamps"]
        self._address = ctypes.addressof(ctypes.c_char.from_buffer(memory)) + SLOTS_OFFSET
        self._buffers = (ctypes.c_void_p * layout["channel_count"])()
        self._flags, self._time_ns = ctypes.c_int(), ctypes.c_longlong()
        self._flags_at, self._time_at = ctypes.byref(self._flags), ctypes.byref(self._time_ns)
        self._slot, self._slot_count, self._sent_count = -1, 0, 0
        self._count = self._block_samples = self._read_samples = 0
        self._first_ns: int | None = None
        self._arrival_s, self._trimmed_s, self._used_slots = 0.0, 0.0, 0

    def read(self) -> None:
        """Make one read, and pass on a block if that ends one."""
        if self._slot < 0 and not self._start_block():
            time.sleep(_IDLE_S)  # the driver overflows meanwhile, which is then a gap like any other
            return
        device, buffers = self._device, self._buffers
        for channel in range(len(buffers)):
            buffers[channel] = self._address_of(channel)
        wanted, self._flags.value = min(self._block_samples - self._count, self._read_samples), 0
        count = device.read_stream(
            device.handle, self.handle, buffers, wanted, self._flags_at, self._time_at, self._timeout_us
        )
        if count > 0:
            self._add(count, self._time_ns.value if self._flags.value & self._has_time else None)
            return
        self.flush()
        if count in (OVERFLOW, CORRUPTION):
            send(self._connection, "gap")
        elif count in (0, TIMEOUT):
            time.sleep(_IDLE_S)
        else:
            raise SoapyError(f"its stream failed ({device.status_text(count)})")

    def flush(self) -> None:
        """Pass on the samples that have been read."""
        if self._count:
            send(self._connection, "block", self._slot, self._slot_count, self._count, self._first_ns, self._arrival_s)
            self._slot, self._count, self._sent_count = -1, 0, self._sent_count + self._count

    def _add(self, count: int, time_ns: int | None) -> None:
        is_marked, self._device.has_lost_datagram = self._device.has_lost_datagram, False
        if is_marked or self._has_jumped(time_ns):
            is_placed = self._move_to_new_block(count)
            if is_marked or not is_placed:
                send(self._connection, "gap")
            if not is_placed:
                return
        if not self._count:
            self._first_ns = time_ns
        self._count, self._arrival_s = self._count + count, time.monotonic()
        if self._count >= self._block_samples:
            self.flush()

    def _has_jumped(self, time_ns: int | None) -> bool:
        if time_ns is None or not self._count:
            return False
        return self._first_ns is None or abs((time_ns - self._first_ns) / self._sample_ns - self._count) > 0.5

    def _move_to_new_block(self, count: int) -> bool:
        """End the block before the `count` samples just read, and start one with them, if there is room."""
        pieces = [ctypes.string_at(address, count * self._sample_bytes) for address in self._buffers]
        self.flush()
        if self._slot < 0 and not self._take_slots(count):
            return False
        for channel, piece in enumerate(pieces):
            ctypes.memmove(self._address_of(channel), piece, len(piece))
        return True

    def _trim(self) -> None:
        """Give back the memory of slots that only a past backlog needed."""
        used = max(self._used_slots, self._memory.rfind(b"\1", 0, SLOT_COUNT) + 1)
        used_bytes = used * len(self._buffers) * self._slot_samples * self._sample_bytes
        start = SLOTS_OFFSET + -(-used_bytes // mmap.PAGESIZE) * mmap.PAGESIZE
        if sys.platform == "linux" and start < len(self._memory):
            self._memory.madvise(mmap.MADV_REMOVE, start)
        self._trimmed_s, self._used_slots = self._arrival_s, 0

    def _start_block(self) -> bool:
        if self._arrival_s - self._trimmed_s > _TRIM_EVERY_S:
            self._trim()
        first, every, last = PLAN.unpack_from(self._memory, SLOT_COUNT)
        if (sent := self._sent_count) < last and every > 0:  # the parent may be in the middle of writing it
            end = min(last, first if sent < first else sent + every - (sent - first) % every)
            if self._take_slots(min(end - sent, _MOST_SLOTS_A_BLOCK * self._slot_samples)):
                self._read_samples = self._block_samples
                return True
        self._read_samples = self._slot_samples // _READS_A_SHORT_BLOCK + 1
        return self._take_slots(self._slot_samples)

    def _take_slots(self, sample_count: int) -> bool:
        """Take the lowest free ones, so that few are ever touched."""
        self._block_samples, self._slot_count = sample_count, -(-sample_count // self._slot_samples)
        self._slot = self._memory.find(bytes(self._slot_count), 0, SLOT_COUNT)
        if self._slot >= 0:
            self._memory[self._slot : self._slot + self._slot_count] = b"\1" * self._slot_count
            self._used_slots = max(self._used_slots, self._slot + self._slot_count)
        return self._slot >= 0

    def _address_of(self, channel: int) -> int:
        slots_before = self._slot * len(self._buffers) + channel * self._slot_count
        return self._address + (slots_before * self._slot_samples + self._count) * self._sample_bytes


class _Server:
    """Answers each request, a list of calls, with their results and the errors that they logged."""

    def __init__(self, connection: socket.socket, memory_descriptor: int) -> None:
        self._connection, self._memory_descriptor = connection, memory_descriptor
        self._requests = queue.SimpleQueue[list[list[Any]] | None]()
        self._device: Device | None = None
        self._stream: _Stream | None = None
        self._is_active = False

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            while (calls := self._next_request()) is not None:
                self._answer(calls)
        except SoapyError as error:
            send(self._connection, "lost", str(error))
        finally:
            self._close()

    def _listen(self) -> None:
        with suppress(OSError, ValueError):
            for line in self._connection.makefile():
                self._requests.put(json.loads(line)[0])
        self._requests.put(None)
        time.sleep(CLOSING_S)
        os._exit(1)  # the parent has gone and the driver hangs, and the radio must be freed

    def _next_request(self) -> list[list[Any]] | None:
        if self._stream and self._is_active:
            while self._requests.empty():
                self._stream.read()
            self._stream.flush()
        return self._requests.get()

    def _answer(self, calls: list[list[Any]]) -> None:
        results, logged = [], []
        try:
            for name, *arguments in calls:
                results.append(self._call(name, arguments))
                logged += self._device.logged_errors if self._device else []
        except SoapyError as error:
            send(self._connection, "failed", str(error))
        else:
            send(self._connection, "done", results, logged)

    def _call(self, name: str, arguments: list[Any]) -> Any:
        if name == "make":
            self._device = Device(*arguments)
            return None
        assert self._device
        if name == "getNativeStreamFormat":
            return self._device.native_format()
        if name == "setupStream":
            self._stream = _Stream(self._device, self._connection, mmap.mmap(self._memory_descriptor, 0), *arguments)
            return self._device.call("getStreamMTU", self._stream.handle)
        if name == "activateStream" and self._stream:
            if status := self._device.call(name, self._stream.handle, *arguments, 0):
                raise SoapyError(f"its stream did not start ({self._device.status_text(status)})")
            self._is_active = True
            return None
        return self._device.call(name, *arguments)

    def _close(self) -> None:
        calls: list[tuple[Any, ...]] = [("unmake",)]
        if self._stream:
            calls[:0] = [("deactivateStream", self._stream.handle, 0, 0)] * self._is_active
            calls.insert(-1, ("closeStream", self._stream.handle))
        for call in calls:
            with suppress(SoapyError):  # it may have been unplugged
                if self._device:
                    self._device.call(*call)


if __name__ == "__main__":
    # A service manager signals every process of the service. This one ends when its parent says so, or dies.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with suppress(ConnectionError):
        _Server(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2])).serve()
