"""Measures bearings with one sensor's coherent channels, and calibrates their phases by authorised flights."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from skysift.core.arrays import Array
from skysift.core.earth import Bearing, LocalFrame, Place
from skysift.core.events import TrackEvent
from skysift.locate.bearings import Antennas, NoBearingError, bearing_of, covariance, mean_bearing, phasors, steering
from skysift.locate.calibration import Calibration, Result, channel_keys, flight_key
from skysift.locate.snippets import Cut
from skysift.pipeline.locating.moments import Moment, thinned
from skysift.pipeline.locating.sample_history import SampleHistory
from skysift.site.site import NAME_FIELDS, plain_id

_LOOKS, _EVERY_S = 5, 0.1  # that a bearing rests on, and the time between them once it has so many
_FAILURES = 3  # in a row, since a look may fall in a fade or a pause
_STALE_S = 2.0
_NEAREST_M = 60.0  # from nearer, an aircraft's own GPS error is degrees
_FLIGHT_PHASE_ERROR = math.radians(4)  # of one look at an authorised aircraft, from its GPS and from reflections


def aircraft_of(track: TrackEvent) -> str | None:
    """Give the `flight_key` of a track that has an identity."""
    names = (f"{name} {plain_id(name, text)}" for name in NAME_FIELDS if (text := getattr(track, name)))
    return next(map(flight_key, names), None)


class ArrayMeter:
    """`problem` says why the last looks gave no bearing."""

    def __init__(
        self, history: SampleHistory, antennas: Antennas, place: Place | None, calibration: Calibration
    ) -> None:
        self._history, self._antennas, self._place, self._calibration = history, antennas, place, calibration
        self._keys = channel_keys(place, antennas)
        self._recent: dict[str, deque[Bearing]] = {}
        self._revision, self._failures = calibration.revision, 0
        self.problem: str | None = None

    def _wave(self, cut: Cut) -> tuple[Array, float] | None:
        snippets = [self._history.snippet(cut, channel) for channel in range(len(self._antennas))]
        channels = [one.samples for one in snippets if one]
        return phasors(*covariance(channels)) if channels and any(one.any() for one in channels) else None

    def bearing(self, cut: Cut, aircraft: str | None = None) -> Bearing | None:
        """Measure one look, by a calibration that is not from that aircraft's flight."""
        try:
            if (found := self._wave(cut)) is None:
                return None
            wave, noise = found
            if known := self._calibration.find(
                "phase_rad", self._keys, cut.frequency_hz, cut.start_ns * 1e-9, aircraft
            ):
                wave = wave * np.exp(-1j * np.array([known.values[key] for key in self._keys]))
                noise = math.hypot(noise, known.error)
            bearing, self.problem = bearing_of(wave, noise, self._antennas, cut.frequency_hz), None
        except NoBearingError as error:
            self._failures += 1
            self.problem = f"The array gives no bearing: {error}" if self._failures >= _FAILURES else None
            return None
        self._failures = 0
        return bearing

    def measure(
        self, moments: Mapping[str, Sequence[Moment]], tracks: Mapping[str, TrackEvent], now_s: float
    ) -> dict[str, Bearing]:
        """Take each track's new moments, and give the bearings of those that do not say where they are."""
        self._recent = {key: one for key, one in self._recent.items() if key in tracks}
        for key, track in tracks.items():
            if aircraft := aircraft_of(track):
                self._learn(aircraft, track, moments.get(key, ()))
        found = {}
        for key, track in tracks.items():
            recent = self._recent.setdefault(key, deque(maxlen=_LOOKS))
            while recent and now_s - recent[0].time_s > _STALE_S:
                recent.popleft()
            is_due = len(recent) < _LOOKS or now_s - recent[-1].time_s >= _EVERY_S
            if is_due and track.latitude is None:
                looks = thinned(moments.get(key, ()), max(1, (_LOOKS - len(recent) + 1) // 2))
                if new := [one for look in looks if (one := self.bearing(look.cut, aircraft_of(track)))]:
                    recent.extend(replace(one, time_s=now_s) for one in new)
                    found[key] = mean_bearing(recent)
        return found

    def _learn(self, aircraft: str, track: TrackEvent, moments: Sequence[Moment]) -> None:
        for moment in moments:
            unix_s, claim = moment.cut.start_ns * 1e-9, moment.claim
            if track.doubt:
                self._calibration.withdraw(aircraft, unix_s)
            elif claim and self._place and track.verdict == "cooperative":
                east_m, north_m = LocalFrame(self._place).to_map(claim.place)
                try:
                    found = self._wave(moment.cut) if (range_m := math.hypot(east_m, north_m)) > _NEAREST_M else None
                except NoBearingError:
                    continue
                if found and found[0].all():
                    direction = math.atan2(east_m, north_m), math.atan2(claim.height_m or 0, range_m)
                    phases = np.angle(found[0] / steering(self._antennas, moment.cut.frequency_hz, *direction))
                    values, error = (
                        dict(zip(self._keys, phases.tolist(), strict=True)),
                        math.hypot(found[1], _FLIGHT_PHASE_ERROR),
                    )
                    self._calibration.learn(
                        Result("phase_rad", aircraft, unix_s, moment.cut.frequency_hz, values, error), claim.place
                    )
                    if (
                        self._revision == self._calibration.revision - 1
                    ):  # the first of this run: earlier bearings lacked it
                        self._recent.clear()
