"""The report's plan: zones, intents, paths and pilots, in metres from the sensor."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from skysift.core.earth import Place
from skysift.core.events import TrackEvent
from skysift.outputs.findings import Findings
from skysift.outputs.report.digest import Flight
from skysift.site.site import Site
from skysift.site.volumes import Volume, east_north_m

_RED, _AMBER, _GREEN, _BLUE = "#b3261e", "#d98e04", "#1b7f3b", "#1f5f99"
_FARTHEST_M = 100_000  # one forged position must not shrink the rest to a dot
_SMALLEST_SPAN_M = 100
_MOST_PATHS, _MOST_NAMED_FLIGHTS, _MOST_LABELS = 200, 15, 60
_AHEAD_S = 20


def _label(axes: Axes, text: str, at: Any, colour: str, offset: tuple[int, int], **style: Any) -> None:
    shown = "".join(filter(str.isprintable, text))[:40]
    axes.annotate(shown, at, offset, textcoords="offset points", color=colour, size=9, parse_math=False, **style)


def _draw_volumes(axes: Axes, origin: Place, name: str, volumes: Iterable[Volume], key: str, colour: str) -> None:
    outlines = (volume.outline for volume in volumes if volume.outline.is_within(_FARTHEST_M, origin))
    shapes = [outline.rings(origin) for outline in outlines]
    for rings in shapes:
        path = Path.make_compound_path(*(Path(ring, closed=True) for ring in rings))
        axes.add_patch(PathPatch(path, facecolor=(colour, 0.09), edgecolor=(colour, 0.7), label=key))
    if shapes and len(axes.texts) < _MOST_LABELS:
        edge = shapes[0][0]
        _label(axes, name, ((edge[:, 0].min() + edge[:, 0].max()) / 2, edge[:, 1].max()), colour, (0, 3), ha="center")


def _draw_flight(
    axes: Axes, origin: Place, flight: Flight, track: TrackEvent, colour: str, key: str, is_named: bool
) -> int:
    """Returns how many of its positions are too far away to draw."""
    near = [place for place in flight.path if origin.distance_m(place) < _FARTHEST_M]
    if near:
        path = east_north_m(origin, near)
        if track.reason in ("flood of identities", "suspect identity"):  # no one aircraft flew between these
            axes.plot(*path.T, ".", color=colour, markersize=3, label="Doubtful position")
        else:
            axes.plot(*path.T, "-o", color=colour, linewidth=1.5, markevery=[-1], label=key)
            if flight.speed_m_s and flight.course_deg is not None:
                course = np.radians(flight.course_deg)
                ahead = path[-1] + _AHEAD_S * flight.speed_m_s * np.array([np.sin(course), np.cos(course)])
                axes.plot(*np.array([path[-1], ahead]).T, ":", color=colour, label=f"Next {_AHEAD_S} s")
        if is_named:
            _label(axes, track.id, path[-1], colour, (7, 3), weight="bold")
    if flight.pilot and origin.distance_m(flight.pilot) < _FARTHEST_M and track.reason != "flood of identities":
        (pilot,) = east_north_m(origin, [flight.pilot])
        axes.plot(*pilot, "s", color=colour, markerfacecolor="white", label="Pilot")
        if is_named:
            _label(axes, f"pilot of {track.id}", pilot, colour, (7, -11))
    return len(flight.path) - len(near)


def _looks(tracks: list[TrackEvent], findings: Findings) -> list[tuple[str, str]]:
    """Each one's colour and key. The worst must stand out in a crowd."""
    alerts = findings.alerts_by_track
    worst_rank = max((alerts[track.id].rank for track in tracks if track.id in alerts), default=0)

    def look(track: TrackEvent) -> tuple[str, str]:
        if not (alert := alerts.get(track.id)):
            return _GREEN, "Cooperative"
        return (_RED, f"{alert.severity.capitalize()} alert") if alert.rank == worst_rank else (_AMBER, "Lesser alert")

    return list(map(look, tracks))


def plan_figure(site: Site, flights: Mapping[str, Flight], findings: Findings) -> Figure:
    tracks = [track for track in findings.tracks if track.id in flights]
    intents = {permit.name: [leg.volume for leg in permit.legs] for permit in site.permits if permit.legs}
    volumes = [*(zone.volumes[0] for zone in site.zones), *(legs[0] for legs in intents.values())]
    flown = (place for track in tracks for place in (*flights[track.id].path[-1:], flights[track.id].pilot))
    origin = next(filter(None, (site.sensor, *(volume.outline.origin for volume in volumes), *flown)))

    figure = Figure(figsize=(11, 6), layout="constrained")
    axes = figure.subplots()
    left_out, looks = 0, _looks(tracks, findings)
    # The most severe come first, and are drawn last.
    for look in dict.fromkeys(reversed(looks[_MOST_PATHS:])):
        rest = (track for track, own in zip(tracks[_MOST_PATHS:], looks[_MOST_PATHS:], strict=True) if own == look)
        ends = [place for track in rest for place in flights[track.id].path[-1:]]
        if near := [place for place in ends if origin.distance_m(place) < _FARTHEST_M]:
            axes.plot(*east_north_m(origin, near).T, "o", color=look[0], label=look[1])
        left_out += len(ends) - len(near)
    for place, track in reversed(list(enumerate(tracks[:_MOST_PATHS]))):
        left_out += _draw_flight(axes, origin, flights[track.id], track, *looks[place], place < _MOST_NAMED_FLIGHTS)
    for zone in site.zones:
        look = ("Restricted zone", _RED) if zone.restricted else ("Other zone", _GREEN)
        _draw_volumes(axes, origin, zone.name, zone.volumes, *look)
    for name, legs in intents.items():
        _draw_volumes(axes, origin, name, legs, "Operational intent", _BLUE)
    if site.sensor:
        axes.plot(0, 0, "^", color="black", label="Sensor")

    axes.update_datalim(np.array([[-0.5, -0.5], [0.5, 0.5]]) * _SMALLEST_SPAN_M)
    axes.margins(0.08)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set(xlabel=f"Metres east of {origin.latitude:.5f}, {origin.longitude:.5f}", ylabel="Metres north")
    axes.grid(color="#e8ecf0")
    axes.set_axisbelow(True)
    if left_out:
        axes.set_title(f"Not shown: {left_out:,} of the positions, over 100 km away", loc="left", size=10)
    handles, keys = axes.get_legend_handles_labels()
    by_key = dict(zip(keys, handles, strict=True))
    figure.legend(by_key.values(), by_key, loc="outside upper left", ncols=5, frameon=False, fontsize=9)
    return figure
