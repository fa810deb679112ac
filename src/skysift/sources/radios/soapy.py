"""Any SoapySDR radio, through the library's C interface: its Python binding installs only for the system's Python."""

import ctypes
import ctypes.util
import sys
from collections.abc import Mapping
from contextlib import suppress
from ctypes import POINTER, byref, c_bool, c_char_p, c_double, c_int, c_long, c_longlong, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from skysift.core.arrays import Array, Ints
from skysift.core.bands import Band
from skysift.core.errors import SkysiftError
from skysift.dsp.jit import kernel
from skysift.sources.radios.radio import BLOCK_S, PATIENCE_S, Gains, GapError, LostError, Radio
from skysift.sources.sample_types import FORMATS

_RECEIVE = 1
_TIMEOUT, _CORRUPTION, _OVERFLOW = -1, -3, -4
_WARNINGS = 4
_USUAL_RATE_HZ = 20e6  # a HackRF's most, and enough for an 18 MHz channel
_FILTER_SHARE = 0.8
# Its overall gain would switch on the first amplifier, which a strong signal destroys.
_HACKRF_GAINS, _HACKRF_LNA_DB, _HACKRF_LNA_STEP_DB = Gains(0, 54, 72), 32, 8


class _Range(ctypes.Structure):
    _fields_ = (("minimum", c_double), ("maximum", c_double), ("step", c_double))


_CHANNEL = (c_void_p, c_int, c_size_t)
_RANGES = POINTER(_Range), (*_CHANNEL, POINTER(c_size_t))
_SETTER = c_int, (*_CHANNEL, c_double)
_SIGNATURES: dict[str, tuple[Any, tuple[Any, ...]]] = {
    "lastStatus": (c_int, ()),
    "lastError": (c_char_p, ()),
    "makeStrArgs": (c_void_p, (c_char_p,)),
    "unmake": (c_int, (c_void_p,)),
    "getSampleRateRange": _RANGES,
    "getBandwidthRange": _RANGES,
    "getFrequencyRange": _RANGES,
    "getGainRange": (_Range, _CHANNEL),
    "getSampleRate": (c_double, _CHANNEL),
    "setSampleRate": _SETTER,
    "setBandwidth": _SETTER,
    "setGain": _SETTER,
    "setGainElement": (c_int, (*_CHANNEL, c_char_p, c_double)),
    "hasGainMode": (c_bool, _CHANNEL),
    "setGainMode": (c_int, (*_CHANNEL, c_bool)),
    "setAntenna": (c_int, (*_CHANNEL, c_char_p)),
    "setFrequency": (c_int, (*_CHANNEL, c_double, c_void_p)),
    "getNativeStreamFormat": (c_void_p, (*_CHANNEL, POINTER(c_double))),
    "setupStream": (c_void_p, (c_void_p, c_int, c_char_p, POINTER(c_size_t), c_size_t, c_void_p)),
    "activateStream": (c_int, (c_void_p, c_void_p, c_int, c_longlong, c_size_t)),
    "deactivateStream": (c_int, (c_void_p, c_void_p, c_int, c_longlong)),
    "closeStream": (c_int, (c_void_p, c_void_p)),
    "readStream": (c_int, (c_void_p, c_void_p, c_void_p, c_size_t, c_void_p, c_void_p, c_long)),
}


@cache
def _library() -> ctypes.CDLL:
    beside_python = sorted(Path(sys.base_prefix, "lib").glob("libSoapySDR.*"))  # a conda environment's own
    if not (path := next(map(str, beside_python), None) or ctypes.util.find_library("SoapySDR")):
        raise SkysiftError("SoapySDR is not installed; on Debian or Ubuntu, run: apt install soapysdr-module-all")
    library = ctypes.CDLL(path)
    library.SoapySDR_getABIVersion.restype = library.SoapySDR_errToStr.restype = c_char_p
    if (version := library.SoapySDR_getABIVersion().decode()) < "0.8":
        raise SkysiftError(f"SoapySDR {version} is too old; install 0.8 or later")
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, f"SoapySDRDevice_{name}")
        function.restype, function.argtypes = result, arguments
    library.SoapySDR_free.argtypes = (c_void_p,)
    library.SoapySDR_setLogLevel(_WARNINGS)
    return library


def _call(name: str, *arguments: object) -> Any:
    library = _library()
    result = getattr(library, f"SoapySDRDevice_{name}")(*arguments)
    if library.SoapySDRDevice_lastStatus():
        raise LostError(" ".join(library.SoapySDRDevice_lastError().decode(errors="replace").split()))
    return result


def _nearest(ranges: list[Band], wanted: float) -> float:
    return min((min(max(wanted, low), high) for low, high in ranges), key=lambda one: abs(one - wanted), default=wanted)


@kernel
def _fill(read_stream: Any, handles: Ints, at: int, count: int, sample_bytes: int, timeout_us: int) -> tuple[int, int]:
    """The samples read, and the status that stopped it. Some drivers give a packet a call, too many for Python."""
    scratch = handles[2:]  # the list of one buffer, the flags and the time
    address, done = scratch.ctypes.data, 0
    while done < count:
        scratch[0], scratch[1] = at + done * sample_bytes, 0
        status = read_stream(handles[0], handles[1], address, count - done, address + 8, address + 16, timeout_us)
        if status <= 0:
            return done, status
        done += status
    return done, 0


class SoapyRadio(Radio):
    def __init__(self, arguments: Mapping[str, str], rate_hz: float | None, antenna: str | None) -> None:
        """`arguments` must name the driver, or every installed one would search for devices, some over the network."""
        self._arguments, self._asked_rate_hz, self._antenna = arguments, rate_hz, antenna
        self._is_hackrf = "hackrf" in (arguments["driver"], arguments.get("remote:driver"))
        self._device: int | None = None
        self._stream: int | None = None
        self._is_active, self._status = False, 0

    def open(self) -> None:
        markup = ",".join(f"{key}={value}" for key, value in self._arguments.items())
        try:
            self._device = _call("makeStrArgs", markup.encode())
        except LostError as error:
            module = f"SoapySDR's {self._arguments['driver']} module"
            advice = f"check that it is plugged in and free, and that {module} is installed"
            raise LostError(f"it cannot be opened ({error}); {advice}") from None
        try:
            self._set_up()
        except BaseException:
            self.close()
            raise

    def _set_up(self) -> None:
        asked_hz = self._asked_rate_hz
        self._set("setSampleRate", asked_hz or _nearest(self._ranges("getSampleRateRange"), _USUAL_RATE_HZ))
        rate_hz = self._set("getSampleRate")
        if asked_hz and abs(rate_hz / asked_hz - 1) > 0.01:
            raise SkysiftError(
                f"it gives {rate_hz / 1e6:g} MS/s when asked for {asked_hz / 1e6:g}; choose a rate that it has"
            )
        self.sample_rate_hz = rate_hz
        if filters := self._ranges("getBandwidthRange"):
            self._set("setBandwidth", _nearest(filters, _FILTER_SHARE * rate_hz))
        if self._antenna:
            self._set("setAntenna", self._antenna.encode())
        if self._set("hasGainMode"):
            self._set("setGainMode", False)  # the radio's own control would move the floor with every burst
        gains = self._set("getGainRange")
        if self._is_hackrf:
            self.gains = _HACKRF_GAINS
        elif gains.maximum > gains.minimum:
            self.gains = Gains(gains.minimum, round((gains.minimum + 2 * gains.maximum) / 3), gains.maximum)
        self.reach = tuple(self._ranges("getFrequencyRange")) or ((0, 1e12),)
        native = self._set("getNativeStreamFormat", byref(c_double()))
        name = ctypes.string_at(native).decode().lower()
        _library().SoapySDR_free(native)
        name = name if name in ("cs8", "cs16") else "cf32"  # which every driver offers
        self.stored_type = FORMATS[name]
        self._stream = _call("setupStream", self._device, _RECEIVE, name.upper().encode(), byref(c_size_t(0)), 1, None)
        self._status = 0

    def close(self) -> None:
        device, stream, was_active = self._device, self._stream, self._is_active
        self._device, self._stream, self._is_active = None, None, False
        steps = (
            ("deactivateStream", (stream, 0, 0), was_active),
            ("closeStream", (stream,), stream),
            ("unmake", (), device),
        )
        for name, arguments, is_due in steps:
            with suppress(LostError):  # it may have been unplugged
                if is_due:
                    _call(name, device, *arguments)

    def tune(self, center_hz: float) -> None:
        self._set("setFrequency", center_hz, None)

    def set_gain(self, gain_db: float) -> None:
        if self._is_hackrf:
            lna_db = min(_HACKRF_LNA_DB, gain_db * 2 / 3 // _HACKRF_LNA_STEP_DB * _HACKRF_LNA_STEP_DB)
            for stage, stage_db in ((b"AMP", 0), (b"LNA", lna_db), (b"VGA", gain_db - lna_db)):
                self._set("setGainElement", stage, stage_db)
        else:
            self._set("setGain", gain_db)

    def read(self) -> Array | None:
        if not self._is_active:
            self._read_into(np.empty((0, 2), self.stored_type))  # loads the kernel before the driver's buffer fills
            self._is_active, self._status = True, _call("activateStream", self._device, self._stream, 0, 0, 0)
        if not self._status:
            block = np.empty((round(BLOCK_S * self.sample_rate_hz), 2), self.stored_type)
            count, self._status = self._read_into(block)
            if count:
                return block[:count]
        status, self._status = self._status, 0
        if status in (_OVERFLOW, _CORRUPTION):
            raise GapError
        if status not in (0, _TIMEOUT):
            raise LostError(f"its stream failed ({_library().SoapySDR_errToStr(status).decode()})")
        return None

    def _read_into(self, block: Array) -> tuple[int, int]:
        handles, timeout_us = np.array([self._device, self._stream, 0, 0, 0], np.int64), round(PATIENCE_S * 1e6)
        read_stream = _library().SoapySDRDevice_readStream
        return _fill(read_stream, handles, block.ctypes.data, len(block), 2 * block.itemsize, timeout_us)

    def _set(self, name: str, *arguments: object) -> Any:
        return _call(name, self._device, _RECEIVE, 0, *arguments)

    def _ranges(self, name: str) -> list[Band]:
        count = c_size_t()
        found = self._set(name, byref(count))
        ranges = [(one.minimum, one.maximum) for one in found[: count.value]]
        _library().SoapySDR_free(found)
        return ranges
