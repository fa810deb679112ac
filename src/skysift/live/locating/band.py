"""Locates whatever is in a given band, with no scan, and so at any sample rate."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from skysift.airspace.positions import position_fields
from skysift.core.bands import Band
from skysift.core.bursts import UNKNOWN
from skysift.core.earth import Bearing, Fix
from skysift.core.errors import SkysiftError
from skysift.core.events import Clock, TrackEvent
from skysift.core.units import format_hz
from skysift.live.locating.rounds import Rounds
from skysift.live.locating.scans import SensorRecording
from skysift.locate.alignment import Look
from skysift.locate.bearings import mean_bearing
from skysift.locate.calibration import Calibration
from skysift.locate.locator import Target
from skysift.locate.snippets import Cut
from skysift.pipeline.locating.moments import look_at
from skysift.pipeline.locating.sample_history import Span
from skysift.site.site import Site

_LOOKS, _MOST_TRIES = 8, 512  # in one round
_FEWEST_VALUES = 64  # time by bandwidth, under which no correlation stands out


def band_cut(band: Band) -> Cut:
    """Size a look at a band."""
    return look_at(sum(band) / 2, band[1] - band[0])


def _common_times(spans: Sequence[Sequence[Span]], cut: Cut) -> list[tuple[int, int]]:
    """The times for which every sensor has the band."""
    times_ns = [(-(2**63), 2**63)]
    for own in spans:
        held = [one for one in own if one.holds(cut._replace(start_ns=one.start_ns, duration_s=0))]
        pieces = ((max(start, one.start_ns), min(end, one.end_ns)) for start, end in times_ns for one in held)
        times_ns = [(start, end) for start, end in pieces if start < end]
    return times_ns


def locate_band(
    band: Band,
    sensors: Sequence[SensorRecording],
    spans: Mapping[str, Sequence[Span]],
    rounds: Rounds,
    site: Site,
    calibration: Calibration,
    clock: Clock,
    problems: dict[str, None],
) -> Iterator[TrackEvent]:
    """Give a track for each transmitter that the sensors have in common there. `problems` is added to."""
    cut, hub = band_cut(band), sensors[0]
    for one in sensors:
        if not _common_times([spans[one.name]], cut):
            held = " to ".join(map(format_hz, spans[one.name][0].band))
            raise SkysiftError(f"{one.recording.path or one.name}: it holds {held}; give a --band within that")
    times_ns = _common_times(list(spans.values()), cut)
    longest_s = max((end - start for start, end in times_ns), default=0) * 1e-9
    if longest_s * cut.bandwidth_hz < _FEWEST_VALUES:
        raise SkysiftError("the recordings have too little time in common for that band; check core:datetime")
    cut = cut._replace(duration_s=min(cut.duration_s, max(longest_s / 4, _FEWEST_VALUES / cut.bandwidth_hz)))
    meters = {one.name: meter for one in sensors if (meter := one.meter(one.history, site, calibration))}
    tracks: dict[int, TrackEvent] = {}
    for index in sorted(
        {index for start, end in times_ns for index in range(hub.round_of(start), hub.round_of(end) + 1)}
    ):
        first_ns, last_ns = hub.round_ns(index)
        cuts = []
        for start_ns, end_ns in ((max(start, first_ns), min(end, last_ns)) for start, end in times_ns):
            hub.read_until(end_ns)
            cuts += hub.history.loudest(cut, start_ns, end_ns, _LOOKS, _MOST_TRIES, hub.scanned)
        if not cuts:
            continue
        start_s, now_s = map(hub.since_zero_s, (cuts[0].start_ns, cuts[-1].end_ns))
        holdings = {one.name: one.holding(index, spans[one.name], site, _LOOKS) for one in sensors}
        rounds.begin({name: one for name, one in holdings.items() if one}, site, now_s)
        bearings: dict[str, Bearing] = {}
        for one in (one for one in sensors if one.name in meters):
            one.read_until(cuts[-1].end_ns)
            measured = [bearing for look in cuts if (bearing := meters[one.name].bearing(look))]
            bearings |= {one.name: mean_bearing(measured)} if measured else {}
            one.problem = None if measured else meters[one.name].problem
        looks, levels_db = [Look(hub.name, one) for one in cuts], dict.fromkeys(spans)
        target = Target(frequency_hz=cut.frequency_hz, looks=looks, levels_db=levels_db, bearings=bearings)
        rounds.time_clocks(site, [target], 4 * _LOOKS, now_s)
        for found in rounds.locate({(): target}, now_s)[()]:
            sensor, bearing = next(iter(bearings.items()), (clock.sensor_id, None))
            earlier = tracks.get(found.number)
            track = earlier or _new_track(f"T{len(tracks) + 1}", band, replace(clock, sensor_id=sensor), start_s)
            fixes: Sequence[Fix | None] = found.fixes
            for fix in fixes or [None] * (track.latitude is None):
                end_s, count = fix.time_s if fix else now_s, track.burst_count + 1
                changes = position_fields(fix, site.sensor, bearing)
                changes.update(time_utc=clock.time_utc(end_s), state="updated" if found.number in tracks else "new")
                track = tracks[found.number] = replace(track, **changes, end_s=end_s, burst_count=count)
                yield track
        problems |= dict.fromkeys(rounds.locator.problems)
    yield from (replace(track, state="ended") for track in tracks.values())


def _new_track(track_id: str, band: Band, clock: Clock, start_s: float) -> TrackEvent:
    return TrackEvent(
        **clock.stamp(start_s),
        id=track_id,
        link=UNKNOWN.name,
        kind=UNKNOWN.kind,
        mode=None,
        frequency_hz=sum(band) / 2,
        state="new",
        verdict=None,
        reason=None,
        part_of=None,
        confidence=None,
        evidence=(f"Whatever is sent between {format_hz(band[0])} and {format_hz(band[1])}",),
        start_s=start_s,
        end_s=start_s,
        burst_count=0,
        bandwidth_hz=band[1] - band[0],
    )
