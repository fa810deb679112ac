"""Decides which sensors' reports are of one aircraft or one channel."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from skysift.core.events import AlertEvent, SubjectEvent, TrackEvent
from skysift.live.network.reports import RemoteState
from skysift.site.site import plain_id

Key: TypeAlias = tuple[object, ...]

_HEARD_WITHIN_M = 10e3  # sensors farther apart seldom hear one link
_HOPS_WITHIN_HZ = 100e6  # the width of a band
_UNKNOWN_WIDTH_HZ = 5e6  # of an alert whose track has yet to be reported
_ALIKE = 0.75  # of the wider's width, that two links of different names must share
_MOVES_WITHIN_S = 3.0  # the sensors follow a change of channel within this of each other


def track_id(subject: SubjectEvent) -> str:
    """Give the id of a track, or of an alert's track."""
    return subject.track if isinstance(subject, AlertEvent) else subject.id


def names(report: RemoteState[Any]) -> list[Key]:
    """Give the identities in a report, the strongest first, or else its track."""
    subject = report.subject
    texts = {name: getattr(subject, name) for name in ("serial", "tag", "registration")}
    texts["digest"] = report.registration_digest
    found = [(name, plain_id(name, text), subject.kind, subject.exercise) for name, text in texts.items() if text]
    return list(found) if found and not getattr(subject, "part_of", None) else [("track", track_id(subject))]


@dataclass
class Group:
    """All that is reported of one aircraft, or of one link on one channel."""

    tracks: list[RemoteState[TrackEvent]] = field(default_factory=list)
    alerts: list[RemoteState[AlertEvent]] = field(default_factory=list)

    @property
    def reports(self) -> list[RemoteState[Any]]:
        return [*self.tracks, *self.alerts]

    def add(self, reports: Iterable[RemoteState[Any]]) -> None:
        """Take more reports, and keep the latest last."""
        for report in reports:
            (self.alerts if isinstance(report.subject, AlertEvent) else self.tracks).append(report)
        for kept in (self.tracks, self.alerts):
            kept.sort(key=lambda one: one.heard_s)


def _by_identity(reports: Sequence[RemoteState[Any]]) -> dict[Key, Group]:
    """One sensor may have only an aircraft's weaker name. That joins it to the stronger, unless several share it."""
    named = [(report, names(report)) for report in reports]
    stronger: dict[Key, set[Key]] = defaultdict(set)
    for _, keys in named:
        for weaker, name in zip(keys[1:], keys, strict=False):
            stronger[weaker].add(name)
    groups: dict[Key, Group] = defaultdict(Group)
    for report, (key, *_) in named:
        while len(stronger[key]) == 1:
            (key,) = stronger[key]
        groups[key].add([report])
    return groups


def hops(subject: SubjectEvent) -> bool:
    """Tell whether a link keeps changing its channel."""
    if isinstance(subject, TrackEvent) and subject.span_hz and subject.bandwidth_hz and subject.kind != "controller":
        return subject.span_hz > 2 * subject.bandwidth_hz or subject.role == "identity"
    return subject.kind == "controller"


def _likeness(one: RemoteState[Any], other: RemoteState[Any]) -> float:
    """From 0, for links that cannot be one transmitter's, to 1."""
    first, second = one.subject, other.subject
    is_far = (
        one.sensor_place and other.sensor_place and one.sensor_place.distance_m(other.sensor_place) > _HEARD_WITHIN_M
    )
    is_placed = any(each.latitude is not None or each.reason == "flood of identities" for each in (first, second))
    if is_far or is_placed or (first.kind, first.exercise) != (second.kind, second.exercise):
        return 0.0
    if first.frequency_hz is None or second.frequency_hz is None:
        return 0.0
    apart_hz = abs(first.frequency_hz - second.frequency_hz)
    narrow_hz, wide_hz = sorted(getattr(each, "bandwidth_hz", None) or _UNKNOWN_WIDTH_HZ for each in (first, second))
    if hops(first) or hops(second):
        return narrow_hz / wide_hz if first.link == second.link and apart_hz < _HOPS_WITHIN_HZ else 0.0
    shared_hz = min(narrow_hz, (narrow_hz + wide_hz) / 2 - apart_hz)
    # A sensor that hears a link faintly may give it a vaguer name, or see only a part of it.
    is_alike = shared_hz > (narrow_hz / 2 if first.link == second.link else _ALIKE * wide_hz)
    return float(shared_hz / wide_hz) * is_alike


class Channels:
    """Groups reports. A channel keeps its key for as long as any of its tracks lasts."""

    def __init__(self) -> None:
        self._members: dict[Key, tuple[Key, float]] = {}
        """Each nameless track's channel, and when it last fitted there."""

    def grouped(self, reports: Sequence[RemoteState[Any]], now_s: float) -> dict[Key, Group]:
        """Group by identity, and what has none by its link and channel."""
        groups = _by_identity(reports)
        nameless = {key: groups.pop(key) for key in list(groups) if key[0] == "track"}
        earlier, self._members = self._members, {}
        founders: dict[Key, RemoteState[Any]] = {}
        for key in dict.fromkeys([*(key for key in earlier if key in nameless), *nameless]):
            own, (channel, fitted_s) = nameless[key].reports[0], earlier.get(key, (key, now_s))
            sensor = own.subject.sensor_id
            # A sensor's own two tracks are two transmitters, and make one channel only if both are just there.
            likenesses = {
                other: likeness
                for other, founder in founders.items()
                if (likeness := _likeness(own, founder)) > (0 if founder.subject.sensor_id != sensor else _ALIKE)
                and (founder.subject.sensor_id != sensor or founder.subject.link == own.subject.link)
            }
            if likenesses:
                channel, fitted_s = max(likenesses, key=likenesses.__getitem__), now_s
            elif channel not in founders or now_s - fitted_s > _MOVES_WITHIN_S:
                while channel in founders:
                    channel = (*key, now_s, len(founders))
                founders[channel], fitted_s = own, now_s
            self._members[key] = channel, fitted_s
            groups[channel].add(nameless[key].reports)
        return dict(groups)
