"""A binding to SoapySDR's C interface, since its own Python binding installs only for the system's Python."""

import ctypes
import ctypes.util
import os
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from ctypes import POINTER, byref, c_bool, c_char_p, c_double, c_int, c_long, c_longlong, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

RECEIVE, TRANSMIT = 1, 0
HAS_TIME = 4
TIMEOUT, CORRUPTION, OVERFLOW = -1, -3, -4
_ERROR, _WARNING, _STREAM_MARK = 3, 4, 9  # levels of its log


class SoapyError(Exception):
    """A call into SoapySDR failed."""


class _Range(ctypes.Structure):
    _fields_ = (("minimum", c_double), ("maximum", c_double), ("step", c_double))


class _Arguments(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("keys", POINTER(c_char_p)), ("values", POINTER(c_char_p)))


_TEXT, _TEXTS, _RANGES = POINTER(ctypes.c_char), POINTER(c_char_p), POINTER(_Range)
_CHANNEL = c_int, c_size_t
_SETTER = c_int, (*_CHANNEL, c_double)
_SIGNATURES: dict[str, tuple[Any, tuple[Any, ...]]] = {
    # Each takes the device first. One that returns a list takes the place for its length last.
    "unmake": (c_int, ()),
    "getNumChannels": (c_size_t, (c_int,)),
    "getSampleRateRange": (_RANGES, _CHANNEL),
    "getSampleRate": (c_double, _CHANNEL),
    "setSampleRate": _SETTER,
    "getBandwidthRange": (_RANGES, _CHANNEL),
    "getBandwidth": (c_double, _CHANNEL),
    "setBandwidth": _SETTER,
    "getFrequencyRange": (_RANGES, _CHANNEL),
    "getFrequency": (c_double, _CHANNEL),
    "setFrequency": (c_int, (*_CHANNEL, c_double, c_void_p)),
    "getGainRange": (_Range, _CHANNEL),
    "setGain": _SETTER,
    "setGainElement": (c_int, (*_CHANNEL, c_char_p, c_double)),
    "hasGainMode": (c_bool, _CHANNEL),
    "setGainMode": (c_int, (*_CHANNEL, c_bool)),
    "listAntennas": (_TEXTS, _CHANNEL),
    "setAntenna": (c_int, (*_CHANNEL, c_char_p)),
    "listTimeSources": (_TEXTS, ()),
    "setTimeSource": (c_int, (c_char_p,)),
    "setClockSource": (c_int, (c_char_p,)),
    "getHardwareTime": (c_longlong, (c_char_p,)),
    "setHardwareTime": (c_int, (c_longlong, c_char_p)),
    "listSensors": (_TEXTS, ()),
    "readSensor": (_TEXT, (c_char_p,)),
    "listRegisterInterfaces": (_TEXTS, ()),
    "readRegister": (c_uint, (c_char_p, c_uint)),
    "writeRegister": (c_int, (c_char_p, c_uint, c_uint)),
    "getNativeStreamFormat": (_TEXT, (*_CHANNEL, POINTER(c_double))),
    "setupStream": (c_void_p, (c_int, c_char_p, POINTER(c_size_t), c_size_t, POINTER(_Arguments))),
    "getStreamMTU": (c_size_t, (c_void_p,)),
    "activateStream": (c_int, (c_void_p, c_int, c_longlong, c_size_t)),
    "deactivateStream": (c_int, (c_void_p, c_int, c_longlong)),
    "closeStream": (c_int, (c_void_p,)),
    "readStream": (c_int, (c_void_p, c_void_p, c_size_t, c_void_p, c_void_p, c_long)),
}


def _load() -> ctypes.CDLL:
    beside_python = sorted(Path(sys.base_prefix, "lib").glob("libSoapySDR.*"))  # a conda environment's own
    if not (path := next(map(str, beside_python), None) or ctypes.util.find_library("SoapySDR")):
        raise SoapyError("SoapySDR is not installed")
    library = ctypes.CDLL(path)
    library.SoapySDR_getABIVersion.restype = library.SoapySDR_errToStr.restype = c_char_p
    if (version := library.SoapySDR_getABIVersion().decode()) < "0.8":
        raise SoapyError(f"SoapySDR {version} is too old; install 0.8 or later")
    for name, (result, arguments) in _SIGNATURES.items():
        function, length = getattr(library, f"SoapySDRDevice_{name}"), [c_void_p] * (result in (_TEXTS, _RANGES))
        function.restype, function.argtypes = result, (c_void_p, *arguments, *length)
    library.SoapySDRDevice_make.restype, library.SoapySDRDevice_lastError.restype = c_void_p, c_char_p
    return library


def _arguments(given: Mapping[str, str]) -> _Arguments:
    keys, values = ((c_char_p * len(given))(*map(str.encode, texts)) for texts in (given, given.values()))
    return _Arguments(len(given), keys, values)


class Device:
    """One open device. There can be one in a process, since it takes over SoapySDR's log."""

    def __init__(self, arguments: Mapping[str, str]) -> None:
        self.logged_errors: list[str] = []
        """Those of the latest call. Some drivers report a failure nowhere else."""
        self.has_lost_datagram = False
        self._library = library = _load()
        self._thread, self._handler = threading.get_ident(), ctypes.CFUNCTYPE(None, c_int, c_char_p)(self._log)
        library.SoapySDR_setLogLevel(_WARNING)
        library.SoapySDR_registerLogHandler(self._handler)
        self.handle: int = self._checked(library.SoapySDRDevice_make(byref(_arguments(arguments))))
        self.read_stream = library.SoapySDRDevice_readStream

    def call(self, name: str, *arguments: object) -> Any:
        """Call `SoapySDRDevice_<name>` with plain values, and give its result as plain values."""
        function, length = getattr(self._library, f"SoapySDRDevice_{name}"), c_size_t()
        given: list[object] = [one.encode() if isinstance(one, str) else one for one in arguments]
        given += [byref(length)] * (function.restype in (_TEXTS, _RANGES))
        self.logged_errors = []
        result = self._checked(function(self.handle, *given))
        if function.restype is _Range:
            return result.minimum, result.maximum
        if function.restype is _TEXTS:
            texts = [one.decode(errors="replace") for one in result[: length.value]]
            self._library.SoapySDRStrings_clear(byref(result), length)
            return texts
        if function.restype is _RANGES:
            plain: object = [(one.minimum, one.maximum) for one in result[: length.value]]
        elif function.restype is _TEXT:
            plain = ctypes.string_at(result).decode(errors="replace")
        else:
            return result
        self._library.SoapySDR_free(result)
        return plain

    def native_format(self) -> tuple[str, float]:
        """Give the name of the format that needs no conversion, and its full scale."""
        full_scale = c_double()
        return self.call("getNativeStreamFormat", RECEIVE, 0, byref(full_scale)), full_scale.value

    def receive_stream(self, format: str, channel_count: int, arguments: Mapping[str, str]) -> int:
        """Set up a stream of the first channels, and give its handle."""
        channels = (c_size_t * channel_count)(*range(channel_count))
        return int(self.call("setupStream", RECEIVE, format, channels, channel_count, byref(_arguments(arguments))))

    def status_text(self, status: int) -> str:
        """Name a stream's negative status."""
        return str(self._library.SoapySDR_errToStr(status).decode())

    def _checked(self, result: Any) -> Any:
        if self._library.SoapySDRDevice_lastStatus():
            raise SoapyError(" ".join(self._library.SoapySDRDevice_lastError().decode(errors="replace").split()))
        return result

    def _log(self, level: int, message: bytes) -> None:
        if level == _STREAM_MARK:
            self.has_lost_datagram |= message == b"S"  # SoapyRemote's only word of it
            return
        if level <= _ERROR and threading.get_ident() == self._thread:
            self.logged_errors = [message.decode(errors="replace")]
        with suppress(OSError):  # nobody reads it once the stream runs, so it may be full
            os.write(sys.stderr.fileno(), message + b"\n")
