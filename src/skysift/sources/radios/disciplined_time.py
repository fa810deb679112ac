"""Sets a radio's hardware time from its GPS receiver, or from an outside pulse a second, and watches the lock."""

import math
import time

from skysift.core.errors import SkysiftError
from skysift.sources.radios.driver_process import CallError, DriverProcess
from skysift.sources.radios.radio import ClockKind

_SOURCES = {"gps": ("gpsdo", "gps_locked"), "pps": ("external", "ref_locked")}  # UHD's names, and its sensors'
_PULSE_WITHIN_S, _POLL_S = 1.5, 0.02  # a second and some, and a fiftieth of it
_LOOK_EVERY_S = 10.0  # an oven-controlled oscillator that lost its lock so long ago is still within nanoseconds
_SET_EVERY_S = 600.0  # setting it costs a gap of up to 3 s, so a lock that comes and goes costs 0.5% at most


class DisciplinedTime:
    """The time of a device that has such a source. Use `of` to make one."""

    def __init__(self, driver: DriverProcess, kind: ClockKind, lock_sensor: str | None) -> None:
        self.kind, self._driver, self._lock_sensor = kind, driver, lock_sensor
        self._since_ns: int | None = None
        """The time that it was set to, while that holds."""
        self._looked_s = self._set_s = -math.inf

    @classmethod
    def of(cls, driver: DriverProcess, wanted: ClockKind | None) -> "DisciplinedTime | None":
        """Select the source. A GPS receiver is used unasked; nothing shows that a pulse is connected."""
        kind = wanted or "gps"
        if kind == "free":
            return None
        source, sensor = _SOURCES[kind]
        sources, sensors = driver.calls([("listTimeSources",), ("listSensors",)])
        if source not in sources or (kind == "gps" and sensor not in sensors):
            if wanted:
                lack = "GPS receiver" if kind == "gps" else "input for a pulse a second"
                raise SkysiftError(f"it has no {lack}; leave out time={kind}")
            return None
        driver.calls([("setClockSource", source), ("setTimeSource", source)])
        return cls(driver, kind, sensor if sensor in sensors else None)

    @property
    def is_locked(self) -> bool:
        """Whether its time has been set, and the source has held since."""
        return self._since_ns is not None

    def kind_at(self, time_ns: int | None) -> ClockKind:
        """Say what a timestamp is worth. Samples from before the time was set may still be on their way."""
        return self.kind if time_ns and self._since_ns and time_ns >= self._since_ns else "free"

    def look(self) -> None:
        """Check the lock, if that is due, and set the time once there is one."""
        if (now_s := time.monotonic()) - self._looked_s < _LOOK_EVERY_S:
            return
        self._looked_s = now_s
        try:
            if self._lock_sensor and self._driver.call("readSensor", self._lock_sensor) != "true":
                self._since_ns = None
            elif self._since_ns is None and now_s - self._set_s > _SET_EVERY_S:
                self._set_s = now_s
                self._set()
        except CallError:  # a GPS receiver that is silent must not stop the radio
            self._since_ns = None

    def _set(self) -> None:
        """Set the time at one pulse, and believe it if it reads true at that pulse."""
        if self._await_pulse():
            self._driver.call("setHardwareTime", (self._second() + 1) * 10**9, "PPS")
            if self._await_pulse() and (true_ns := self._second() * 10**9) == self._last_pulse_ns():
                self._since_ns = true_ns

    def _second(self) -> int:
        """The Unix time of the pulse that has just come."""
        return int(self._driver.call("readSensor", "gps_time")) if self.kind == "gps" else round(time.time())

    def _last_pulse_ns(self) -> int:
        return int(self._driver.call("getHardwareTime", "PPS"))

    def _await_pulse(self) -> bool:
        before_ns, until_s = self._last_pulse_ns(), time.monotonic() + _PULSE_WITHIN_S
        while time.monotonic() < until_s:
            time.sleep(_POLL_S)
            if self._last_pulse_ns() != before_ns:
                return True
        return False
