"""Permanent transmitters that look like drones: knowing one again, and finding those that seem to be fixed."""

import math
from collections import deque
from dataclasses import dataclass, field, replace
from datetime import datetime
from statistics import median, median_low, quantiles
from typing import TypeAlias

from skysift.airspace.measured import contradicts
from skysift.airspace.positions import fix_of
from skysift.airspace.zones import is_too_vague
from skysift.core.earth import Fix
from skysift.core.events import TrackEvent
from skysift.site.site import NAME_FIELDS, FixedEmitter

LEVEL_TOLERANCE_DB = 6.0  # half or twice the range
_MOVING_DB = 3.0  # between the quartiles; tuned: test_anything_new_louder_or_moving_still_alerts
_SAMPLE_EVERY_S = 0.5  # longer than the bursts that a track's level is the mean of
_LEVELS_KEPT, _FEWEST_LEVELS = 60, 20  # of 20, four stray levels lie outside the quartiles
_LATEST_LEVELS = 5  # so that two strays are outvoted
_MOST_TUNINGS = 16  # to bound memory
_SLOT_S = 600
_DAY_SLOTS = 24 * 3600 // _SLOT_S
_FEWEST_SLOTS = 8 * 3600 // _SLOT_S  # a night or a working day, and far more than any battery lasts
_GONE_SLOTS = _DAY_SLOTS - _FEWEST_SLOTS
_MOST_SURVEYED = 256  # to bound memory


def nuisance_of(track: TrackEvent, name: str = "") -> FixedEmitter | None:
    """The link, channel and level that a track would be remembered by. None if it says who it is, or lacks one."""
    has_identity = any(getattr(track, name) for name in NAME_FIELDS) or track.position_source == "broadcast"
    if has_identity or track.role == "identity" or track.snr_db is None or not (track.frequency_hz and track.span_hz):
        return None
    return FixedEmitter(
        name, round(track.frequency_hz, -3), round(track.span_hz, -3), track.link, round(track.snr_db, 1)
    )


def is_on_channel(nuisance: FixedEmitter, heard: FixedEmitter) -> bool:
    """Whether what is heard has a nuisance's link and channel. A measured width varies with the picture and level."""
    is_centred = abs(heard.frequency_hz - nuisance.frequency_hz) <= nuisance.bandwidth_hz / 2
    return heard.link == nuisance.link and is_centred and heard.bandwidth_hz <= 2 * nuisance.bandwidth_hz


def is_as_loud(nuisance: FixedEmitter, heard: FixedEmitter) -> bool:
    """Whether what is heard has a nuisance's level."""
    return abs((heard.snr_db or 0) - (nuisance.snr_db or 0)) <= LEVEL_TOLERANCE_DB


class LevelHistory:
    """One track's level over its last half minute on the air, and whether it has been measured to move."""

    def __init__(self) -> None:
        self.seen_s = self.heard_s = -math.inf
        """When its track was last given, and when that last had a new level."""
        self._end_s: float | None = None
        self._levels_db: dict[tuple[str, int], deque[float]] = {}
        """By sensor and tuning, since each has its own gain and share of the channel."""
        self._first_fix: Fix | None = None
        self.is_moving = False

    def add(self, track: TrackEvent, now_s: float) -> None:
        """Note the track as it stands."""
        self.seen_s = now_s
        if track.snr_db is None or track.end_s == self._end_s or now_s - self.heard_s < _SAMPLE_EVERY_S:
            return
        self.heard_s, self._end_s = now_s, track.end_s
        tuning = round(((track.frequency_hz or 0) - (track.offset_hz or 0)) / 1e6)
        for sensor_id, level_db in (track.levels_db or {track.sensor_id: track.snr_db}).items():
            key = sensor_id, 0 if track.levels_db else tuning
            self._levels_db[key] = self._levels_db.pop(key, deque(maxlen=_LEVELS_KEPT))
            self._levels_db[key].append(level_db)
        while len(self._levels_db) > _MOST_TUNINGS:
            del self._levels_db[next(iter(self._levels_db))]
        quartiles = (quantiles(one) for one in self._levels_db.values() if len(one) >= _FEWEST_LEVELS)
        # A move shows in most tunings, and one that holds only the edge of the channel is erratic anyway.
        swing_db = median_low([upper_db - lower_db for lower_db, _, upper_db in quartiles] or [0])
        self.is_moving = swing_db > _MOVING_DB or self._has_left_its_place(fix_of(track))

    def _has_left_its_place(self, fix: Fix | None) -> bool:
        if fix is None or is_too_vague(fix):
            return False
        self._first_fix = self._first_fix or fix._replace(speed_m_s=None)
        return contradicts(fix, self._first_fix._replace(error_m=3 * (self._first_fix.error_m or 0)))

    def change_from(self, level_db: float, sensor_id: str | None) -> str | None:
        """How it differs from a transmitter that is fixed at that level at that sensor, in words, if it does."""
        latest = (list(one)[-_LATEST_LEVELS:] for key, one in self._levels_db.items() if sensor_id in (None, key[0]))
        apart_db = min((median(one) - level_db for one in latest), key=abs, default=None)
        if apart_db is None:
            return "heard by another sensor"
        if abs(apart_db) > LEVEL_TOLERANCE_DB:
            return "louder" if apart_db > 0 else "weaker"
        return "moving" if self.is_moving else None


@dataclass(frozen=True)
class Surveyed:
    """A link on one channel that has alerted, and its level in each ten minutes of the last two days."""

    sensor_id: str
    nuisance: FixedEmitter
    levels_db: dict[int, float] = field(default_factory=dict)
    """By the number of the ten minutes since 1970."""


Survey: TypeAlias = tuple[Surveyed, ...]


def _slot_of(time_utc: datetime) -> int:
    return int(time_utc.timestamp() // _SLOT_S)


def surveyed(survey: Survey, sensor_id: str, heard: FixedEmitter, now_utc: datetime) -> Survey:
    """Add a link that is on the air at a steady level."""
    slot = _slot_of(now_utc)
    known = next((one for one in survey if one.sensor_id == sensor_id and is_on_channel(one.nuisance, heard)), None)
    if heard.snr_db is None or (known and slot in known.levels_db):
        return survey
    known = known or Surveyed(sensor_id, heard)
    levels_db = {at: level_db for at, level_db in known.levels_db.items() if 0 < slot - at < 2 * _DAY_SLOTS}
    others = [one for one in survey if one is not known and slot - max(one.levels_db, default=0) < 2 * _DAY_SLOTS]
    others.sort(key=lambda one: len(one.levels_db), reverse=True)
    return *others[: _MOST_SURVEYED - 1], replace(known, levels_db=levels_db | {slot: heard.snr_db})


def looks_fixed(one: Surveyed, now_utc: datetime) -> tuple[FixedEmitter, str] | None:
    """If it was first heard a day ago, and for many hours since at one level: what to remember, and why."""
    slot, levels_db = _slot_of(now_utc), list(one.levels_db.values())
    if (
        len(levels_db) < _FEWEST_SLOTS
        or slot - min(one.levels_db) < _DAY_SLOTS
        or slot - max(one.levels_db) > _GONE_SLOTS
    ):
        return None
    lowest_db, *_, highest_db = quantiles(levels_db, n=10)
    if highest_db - lowest_db > LEVEL_TOLERANCE_DB:
        return None
    level_db, hours = round(median(levels_db), 1), len(levels_db) * _SLOT_S / 3600
    why = f"It has been on one channel for {hours:.0f} hours, at a steady {level_db:.0f} dB. No battery lasts so long"
    return replace(one.nuisance, snr_db=level_db), why
