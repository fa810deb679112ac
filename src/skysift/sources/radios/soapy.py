"""Any SoapySDR radio, set up by its profile. Its driver runs in a process of its own."""

from collections.abc import Mapping, Sequence
from typing import Any

from skysift.core.arrays import Array
from skysift.core.bands import Band
from skysift.core.errors import SkysiftError
from skysift.sources.radios.diagnosis import lacks_usb_3, why_not_opened
from skysift.sources.radios.disciplined_time import DisciplinedTime
from skysift.sources.radios.driver_process import CallError, DriverProcess
from skysift.sources.radios.profiles import PROFILES, REMOTE, Profile
from skysift.sources.radios.radio import BLOCK_S, ClockKind, Gains, LostError, Radio, TuningError
from skysift.sources.radios.soapy_library import HAS_TIME, RECEIVE, TRANSMIT
from skysift.sources.sample_types import FORMATS

_OPENING_S = 120.0  # a USRP first loads its FPGA image, which can take a minute over USB 2
_USB_2_RATE_HZ = 8e6  # 32 MB/s of 16-bit samples, which is what Ettus gives for a B200 there
_RATE_TOLERANCE = 0.01  # the rate that it really gives is the one used, so this only catches a refusal
_FILTER_SHARE = 0.8  # the half-band filters that decimate in these radios are flat that far
_TUNING_TOLERANCE_HZ = 10e3  # less than a 5 ppm crystal's error at 2.4 GHz
_MOST_BUFFERED = 5 << 20  # samples: a Pluto's five buffers at its highest rate, and more than any other radio's
_LONGEST_BUFFER_S = 1 / 30  # a Pluto's is the power of two over 1/60 s, unless `bufflen` makes it longer
_TIMED_START_NS = 100_000_000  # time for the command to reach the radio
_NETWORK_KEYS = {"remote", "addr", "hostname", "uri"}
_WARNINGS = {
    "usb": "It is on USB 2, which carries only 8 MS/s; move it to a USB 3 port",
    "gps": "Its GPS receiver has no lock, so its clock runs free; give the GPS antenna a view of the sky",
    "pps": "Its clock runs free; connect a 10 MHz reference and a pulse a second",
}
# From the LMS7002M's register map: which channel is addressed, and its transmitter's power.
_LMS_CHANNEL, _LMS_CHANNEL_BITS, _LMS_TRANSMITTER, _LMS_POWER_BITS, _LMS_POWERED_DOWN = 0x20, 0b11, 0x100, 0b111, 0b110


def _nearest(ranges: Sequence[Band], wanted: float) -> float:
    return min((min(max(wanted, low), high) for low, high in ranges), key=lambda one: abs(one - wanted), default=wanted)


class SoapyRadio(Radio):
    """A radio that SoapySDR drives. It opens with `channel_count` channels if it has that many, or else with one.

    `arguments` must name the driver, or every installed one would search for devices, some over the network.
    """

    def __init__(
        self,
        arguments: Mapping[str, str],
        rate_hz: float | None = None,
        antenna: str | None = None,
        *,
        channel_count: int = 1,
        clock: ClockKind | None = None,
    ) -> None:
        self._is_remote = arguments["driver"] == "remote"
        self._profile = PROFILES.get(arguments.get("remote:driver", arguments["driver"]), Profile())
        self._arguments = {**self._profile.arguments, **(REMOTE.arguments if self._is_remote else {}), **arguments}
        self._asked_rate_hz, self._antenna = rate_hz, antenna
        self._asked_channel_count, self._asked_clock = channel_count, clock
        self._process: DriverProcess | None = None

    @property
    def _driver(self) -> DriverProcess:
        assert self._process
        return self._process

    def open(self) -> None:
        self._process, is_local = DriverProcess(), not _NETWORK_KEYS & self._arguments.keys()
        self._is_active, self._reads_back, self._port = False, False, ""
        try:
            self._driver.call("make", self._arguments, timeout_s=_OPENING_S)
            self._set_up(is_on_usb_2=is_local and lacks_usb_3(self._profile))
        except LostError as error:
            printed, profile = self._driver.printed(), REMOTE if self._is_remote else self._profile
            self.close()
            why = why_not_opened(self._arguments["driver"], profile, str(error), printed, is_local=is_local)
            raise LostError(why) from None
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.close()

    def tune(self, center_hz: float) -> None:
        wanted = self._antenna or next((port for from_hz, port in self._profile.ports if center_hz >= from_hz), "")
        # A Lime Mini's "Auto" is its default, and follows the frequency.
        if wanted != self._port and wanted in self._antennas and (self._antenna or "Auto" not in self._antennas):
            self._set("setAntenna", wanted)
            self._port, self.ports = wanted, tuple(sorted({*self.ports, wanted}))
        self._set_frequency(center_hz)

    def set_gain(self, gain_db: float) -> None:
        if stages := self._profile.gain_stages:
            settings = stages(gain_db).items()
            self._driver.calls([call for stage in settings for call in self._on_each("setGainElement", *stage)])
        else:
            self._set("setGain", gain_db)

    def read(self) -> Array | None:
        if not self._is_active:
            self._activate()
        if self._time:
            self._look_at_time(self._time)
        if (samples := self._driver.read()) is None:
            return None
        values, self.time_ns, self.arrival_s = samples
        self.clock = self._time.kind_at(self.time_ns) if self._time else "free"
        return values if self.channel_count > 1 else values[0]

    def expect(self, first: int, every: int, last: int) -> None:
        if self._has_short_buffers:  # or else only short blocks show how promptly the samples come
            self._driver.plan_blocks(first, every, last)

    def _set_up(self, *, is_on_usb_2: bool) -> None:
        self._silence_transmitter()
        asked, available = self._asked_channel_count, self._driver.call("getNumChannels", RECEIVE)
        self.channel_count, warnings = asked if asked <= available else 1, [_WARNINGS["usb"]] * is_on_usb_2
        if self.channel_count < asked:
            warnings.append(f"The site has {asked} antennas and this radio only {available}, so it takes no bearings")
        self.warnings = self._set_up_warnings = tuple(warnings)
        self._set_rate(_USB_2_RATE_HZ / self.channel_count if is_on_usb_2 else self._profile.rate_hz)
        self._set_filter()
        self._find_ports()
        if self._get("hasGainMode"):
            self._set("setGainMode", False)  # the radio's own control would move the floor with every burst
        lowest_db, highest_db = self._get("getGainRange")
        if self._profile.gains or highest_db > lowest_db:
            self.gains = self._profile.gains or Gains(lowest_db, round((lowest_db + 2 * highest_db) / 3), highest_db)
        self._find_reach()
        self._time = DisciplinedTime.of(self._driver, self._asked_clock)
        if self._time:
            self._look_at_time(self._time)
        self._set_up_stream()

    def _look_at_time(self, time: DisciplinedTime) -> None:
        time.look()
        self.warnings = self._set_up_warnings + (() if time.is_locked else (_WARNINGS[time.kind],))

    def _set_rate(self, usual_hz: float) -> None:
        asked_hz = self._asked_rate_hz
        try:
            self._set("setSampleRate", asked_hz or _nearest(self._get("getSampleRateRange"), usual_hz))
        except CallError as error:
            raise SkysiftError(f"it refuses that rate ({error}); give another with --rate") from None
        rate_hz = self._get("getSampleRate")
        if asked_hz and abs(rate_hz / asked_hz - 1) > _RATE_TOLERANCE:
            raise SkysiftError(
                f"it gives {rate_hz / 1e6:g} MS/s when asked for {asked_hz / 1e6:g}; choose a rate that it has"
            )
        self.sample_rate_hz, self._asked_rate_hz = rate_hz, rate_hz  # so that it comes back the same in another port

    def _set_filter(self) -> None:
        self.passband = _FILTER_SHARE
        if filters := self._get("getBandwidthRange"):
            self._set("setBandwidth", wanted_hz := _nearest(filters, _FILTER_SHARE * self.sample_rate_hz))
            self.passband = min(_FILTER_SHARE, (self._get("getBandwidth") or wanted_hz) / self.sample_rate_hz)

    def _find_ports(self) -> None:
        self._antennas: list[str] = self._get("listAntennas")
        if asked := self._antenna:
            self._antennas = self._antennas or [asked]  # a driver need not list them
            self._antenna = next((one for one in self._antennas if one.casefold() == asked.casefold()), None)
            if not self._antenna:
                raise SkysiftError(f"it has no antenna port {asked}; choose one of {', '.join(self._antennas)}")

    def _find_reach(self) -> None:
        self.reach = tuple((low, high) for low, high in self._get("getFrequencyRange")) or ((0, 1e12),)
        if stock := self._profile.stock_reach:
            self._reads_back = True
            try:
                self._set_frequency((stock[1] + self.reach[-1][1]) / 2)
            except TuningError:
                self.reach = (stock,)

    def _set_up_stream(self) -> None:
        rate_hz, (format, full_scale) = self.sample_rate_hz, self._driver.call("getNativeStreamFormat")
        if format not in ("CS8", "CS16"):
            format, full_scale = "CF32", None  # which every driver offers
        self.stored_type, self.full_scale = FORMATS[format.lower()], full_scale
        buffer_samples = self._driver.set_up_stream(
            self.stored_type,
            self.channel_count,
            max(1, round(BLOCK_S * rate_hz)),
            format=format,
            rate_hz=rate_hz,
            arguments=self._arguments,
            has_true_timestamps=self._profile.has_true_timestamps,
        )
        self.latency_s = self._profile.sends_full_buffers * max(buffer_samples / rate_hz, _LONGEST_BUFFER_S)
        self._has_short_buffers = max(buffer_samples / rate_hz, self.latency_s) < BLOCK_S
        window_bytes = float(self._arguments["remote:window"]) if self._is_remote else 0
        self.buffer_s = (_MOST_BUFFERED + window_bytes / (2 * self.stored_type.itemsize)) / rate_hz

    def _activate(self) -> None:
        start = 0, 0
        if self._profile.needs_timed_start and self.channel_count > 1:
            start = HAS_TIME, self._driver.call("getHardwareTime", "") + _TIMED_START_NS
        self._driver.call("activateStream", *start)
        self._is_active = True
        self._silence_transmitter()  # a Lime has just calibrated itself, with its transmitter looped back inside

    def _silence_transmitter(self) -> None:
        """Turn every transmit channel down, disconnect it and power it down, as far as the driver has a way to."""
        if not self._profile.wakes_transmitter:
            return
        call, channels = self._driver.call, range(self._driver.call("getNumChannels", TRANSMIT))
        for channel in channels:
            call("setGain", TRANSMIT, channel, call("getGainRange", TRANSMIT, channel)[0])
            # Before the stream starts, choosing a port would make a Lime calibrate that transmitter.
            if self._is_active and "NONE" in call("listAntennas", TRANSMIT, channel):
                call("setAntenna", TRANSMIT, channel, "NONE")
        for chip in (name for name in call("listRegisterInterfaces") if name.startswith("RFIC")):
            addressed = call("readRegister", chip, _LMS_CHANNEL)
            for channel in (1, 2):
                call("writeRegister", chip, _LMS_CHANNEL, addressed & ~_LMS_CHANNEL_BITS | channel)
                power = call("readRegister", chip, _LMS_TRANSMITTER)
                call("writeRegister", chip, _LMS_TRANSMITTER, power & ~_LMS_POWER_BITS | _LMS_POWERED_DOWN)
            call("writeRegister", chip, _LMS_CHANNEL, addressed)

    def _set_frequency(self, center_hz: float) -> None:
        """Drivers refuse in three ways: by an error, by a line in the log, or by staying where they were."""
        calls = self._on_each("setFrequency", center_hz, None) + self._on_each("getFrequency")
        try:
            actual_hz = self._driver.calls(calls)[self.channel_count :]
        except CallError as error:
            raise TuningError(str(error)) from None
        if self._driver.logged_errors:
            raise TuningError(self._driver.logged_errors[0])
        self._reads_back |= any(actual_hz)  # a driver that cannot tell gives 0
        if self._reads_back and any(abs(one - center_hz) > _TUNING_TOLERANCE_HZ for one in actual_hz):
            raise TuningError(f"it is on {actual_hz[0] / 1e6:g} MHz when asked for {center_hz / 1e6:g}")

    def _on_each(self, name: str, *arguments: object) -> list[tuple[object, ...]]:
        return [(name, RECEIVE, channel, *arguments) for channel in range(self.channel_count)]

    def _set(self, name: str, *arguments: object) -> None:
        self._driver.calls(self._on_each(name, *arguments))

    def _get(self, name: str) -> Any:
        return self._driver.call(name, RECEIVE, 0)
