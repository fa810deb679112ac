"""Writing the row for a user's own link from the measurements of a track that has no name."""

import math
import os
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from statistics import median, mode
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np

from skysift.analysis.samples import open_for_several_passes
from skysift.api import scan_samples
from skysift.classify.hop_timing import edge_slack_s
from skysift.core.bands import DRONE_BANDS_HZ, inside
from skysift.core.bursts import UNKNOWN, Burst
from skysift.core.documents import parse_document
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.events import BurstEvent, TrackEvent
from skysift.core.modulation import Chirps, Numerology
from skysift.core.pictures import Boxes
from skysift.links.former_names import is_nameless
from skysift.links.user_links import (
    LONGEST_BURST_S,
    LONGEST_PERIOD_S,
    VERSION,
    Row,
    check_name,
    links_of,
    modulation_fields,
    read_rows,
    row_of,
    rows_in,
)
from skysift.outputs.files import check_writable, replacing
from skysift.pipeline.settings import Options
from skysift.sources.opening import Source
from skysift.sources.options import FileOptions, check_option_names
from skysift.sources.recording import Recording

_FEWEST_PACKETS = 8  # the hop search proves nothing on fewer
_FEWEST_CHANNELS = 3  # as many as the hop search asks of a row
_SAME_LENGTH = 0.08  # as the hop search groups packets
_MOST_PARTS, _MOST_GAPS = 4, 400  # a radio that hears a quarter of the channels hears every fourth packet
_LEAST_NAMED_SHARE = 0.25  # of the track's airtime: a hopper is named only once its period is proven
_LONGEST_S = 5.0  # of the recording: enough of any link, and every burst of it is measured and kept
_FIGURES = 5  # a period is measured to about one part in 10,000


class _Heard(NamedTuple):
    burst: Burst
    event: BurstEvent


@dataclass(frozen=True)
class AddedLink:
    """What `add_link` wrote, and how well it works on the recording that it came from."""

    row: Row
    track: TrackEvent
    """The track that was measured."""
    named_bursts: int
    """How many bursts a scan of that recording now gives the link's name."""
    other_tracks: tuple[str, ...]
    """The ids of the other tracks with no name."""


def _listen(recording: Recording, rows: list[Row], *, measure_all: bool) -> tuple[list[_Heard], list[TrackEvent]]:
    settings = Options("local", bursts=True, measure_all=measure_all, watching=True, links=links_of(rows))
    bursts, events, tracks = list[Burst](), list[BurstEvent](), {}
    for item in scan_samples(recording, settings):
        if isinstance(item, BurstEvent):
            events.append(item)
        elif isinstance(item, TrackEvent):
            tracks[item.id] = item
        elif isinstance(item, Boxes):
            bursts += item.bursts
            if bursts and bursts[-1].start_s > _LONGEST_S:
                break
    return [*map(_Heard, bursts, events)], list(tracks.values())


def _rounded(value: float, figures: int = _FIGURES) -> float:
    return float(f"{value:.{figures}g}")


def _numerology(event: BurstEvent) -> Numerology | None:
    spacing_hz, symbol_s = event.subcarrier_spacing_hz, event.total_symbol_s
    return Numerology(spacing_hz, symbol_s) if spacing_hz and symbol_s else None


def _channel_numbers(bursts: list[Burst], width_hz: float) -> list[int]:
    """Number each burst by its channel. Two less than half a width apart share one."""
    positions_hz = np.array([one.position_hz for one in bursts])
    ordered_hz = np.sort(positions_hz)
    return [*map(int, np.searchsorted(ordered_hz[1:][np.diff(ordered_hz) > width_hz / 2], positions_hz, "right"))]


def _ofdm_values(own: list[_Heard], nameless: list[_Heard]) -> dict[str, Any] | None:
    measured = [(one.burst.duration_s, found) for one in own if (found := _numerology(one.event))]
    if 2 * math.fsum(time_s for time_s, _ in measured) < math.fsum(one.burst.duration_s for one in own):
        return None
    typical = sorted(found for _, found in measured)[len(measured) // 2]
    # A link that hops may have made a track on each channel.
    alike = [(one, found) for one in nameless if (found := _numerology(one.event)) and found.is_like(typical)]
    numerology = Numerology(*map(median, zip(*(found[:2] for _, found in alike), strict=True))).as_standard()
    bursts, width_hz = [one.burst for one, _ in alike], median(one.burst.bandwidth_hz for one, _ in alike)
    values: dict[str, Any] = {
        "spacing_hz": _rounded(numerology.spacing_hz),
        "symbol_s": _rounded(numerology.symbol_s),
        "width_hz": _rounded(width_hz, 3),
    }
    if len(pulsed := [one for one in bursts if not one.continuous]) > len(bursts) / 2:
        values["burst_s"] = _rounded(min(median(one.duration_s for one in pulsed), LONGEST_BURST_S), 3)
        if gaps_s := [later.start_s - earlier.start_s for earlier, later in pairwise(pulsed)]:
            values["period_s"] = _rounded(max(median(gaps_s), values["burst_s"]), 3)
    if len(set(_channel_numbers(bursts, width_hz))) >= _FEWEST_CHANNELS:
        values["hops"] = True
    if numerology.is_cellular and bursts[0].center_hz and not inside(DRONE_BANDS_HZ, bursts[0].frequency_hz):
        low_hz, high_hz = (edge(one.position_hz for one in bursts) for edge in (min, max))
        values["bands_hz"] = [[low_hz - width_hz, high_hz + width_hz]]
    return values


def _period_s(packets: list[Burst]) -> float | None:
    """Find the period that most gaps are whole multiples of, beyond chance. Many packets may go unheard."""
    gaps_s, slack_s = np.diff([one.start_s for one in packets])[:_MOST_GAPS], 2 * median(map(edge_slack_s, packets))
    periods_s = (gaps_s[:, None] / np.arange(1, _MOST_PARTS + 1)).ravel()
    periods_s = periods_s[(periods_s > median(one.duration_s for one in packets)) & (periods_s <= LONGEST_PERIOD_S)]
    if not len(periods_s):
        return None
    ticks = np.rint(gaps_s / periods_s[:, None])
    fits = (np.abs(gaps_s - ticks * periods_s[:, None]) < slack_s) & (ticks > 0)
    best = int((fits.mean(axis=1) - 2 * slack_s / periods_s).argmax())
    return float(gaps_s[fits[best]].sum() / ticks[best, fits[best]].sum())


def _hopper_values(own: list[_Heard]) -> dict[str, Any] | None:
    bursts = [one.burst for one in own]
    lengths_s = np.array([one.duration_s for one in bursts])
    # The length that fills the most time: the rest are replies, pieces and other devices.
    are_alike = np.abs(lengths_s[:_MOST_GAPS, None] / lengths_s - 1) < _SAME_LENGTH
    packets = [bursts[index] for index in np.flatnonzero(are_alike[(are_alike @ lengths_s).argmax()])]
    if len(packets) < _FEWEST_PACKETS or not (period_s := _period_s(packets)):
        return None
    modulations = [one.modulation for one in packets if one.modulation]
    width_hz = _rounded(median(one.bandwidth_hz for one in packets), 3)
    values = modulation_fields(mode(modulations) if modulations else None, width_hz)
    channels = _channel_numbers(packets, values["width_hz"])
    if len(set(channels)) < _FEWEST_CHANNELS:
        return None
    return values | {
        "packet_s": _rounded(median(one.duration_s for one in packets), 3),
        "period_s": _rounded(period_s),
        "packets_per_hop": mode(len(list(stay)) for _, stay in groupby(channels)),
        "channels": len(set(channels)),
    }


def _choose(nameless: list[_Heard], tracks: list[TrackEvent], wanted: str | None) -> tuple[TrackEvent, list[str]]:
    """Pick the track that was asked for, or else the nameless one that fills the most time and spectrum."""
    areas: dict[str, float] = defaultdict(float)
    for burst, event in nameless:
        areas[event.track or ""] += burst.area
    ranked = sorted((one for one in tracks if one.id in areas), key=lambda one: -areas[one.id])
    if not ranked:
        raise SkysiftError("every track in it has a name already; record the new link nearer, or for longer")
    if not (chosen := next((one for one in ranked if wanted in (None, one.id)), None)):
        ids = ", ".join(one.id for one in ranked)
        raise SkysiftError(f"{str(wanted)[:20]!r} is not one of its tracks with no name; choose from {ids}")
    return chosen, [one.id for one in ranked if one is not chosen]


def _is_open_to_a_name(burst: Burst) -> bool:
    is_plain_chirp = isinstance(burst.modulation, Chirps) and burst.type.kind == "ambient"
    return is_nameless(burst.match) or is_plain_chirp


def _append(path: Path, row: Row) -> None:
    """The user's own text and comments stay as they are."""
    content = path.read_bytes() if path.exists() else b""
    content = (
        content if content.strip() else f"version = {VERSION}".encode()
    ).rstrip() + f"\n\n{row.to_toml()}".encode()
    with blamed_on(path):
        rows_in(parse_document(content, "TOML"))
    with replacing(path) as file:
        file.write(content)


def add_link(
    source: Source,
    name: str,
    output: str | os.PathLike[str] | None = None,
    *,
    track: str | None = None,
    kind: Literal["drone", "controller", "ambient"] | None = None,
    **options: Unpack[FileOptions],
) -> AddedLink:
    """Measure a track that has no name, and add its row to the links file `output`, if one is given.

    It takes the largest such track, unless `track` names one, as a scan with that file numbers them. An OFDM link is
    a drone's, and a hopper a controller's, unless `kind` says otherwise. The row is kept only if it works.

    >>> import skysift
    >>> scene = skysift.Scene([skysift.Signal("unknown-video", "ofdm")], 40e6, 0.06)
    >>> added = skysift.add_link(scene.recording(), "acme", "links.toml")
    >>> print(added.row.to_toml())
    [[ofdm]]
    name = "acme"
    kind = "drone"
    spacing_hz = "... kHz"
    ...
    >>> [track.link for track in skysift.scan(scene.recording(), links="links.toml").drones]
    ['acme']
    """
    check_option_names(options, FileOptions.__annotations__)
    check_name(name)
    if output is not None:
        check_writable(Path(output))
    rows = read_rows(output) if output is not None and Path(output).exists() else []
    kind = kind or next((row.kind for row in rows if row.name == name), None)
    recording = open_for_several_passes(source, options)
    heard, tracks = _listen(recording, rows, measure_all=True)
    nameless = [one for one in heard if _is_open_to_a_name(one.burst)]
    with blamed_on(recording.path):
        chosen, others = _choose(nameless, tracks, track and track.upper())
        own = [one for one in nameless if one.event.track == chosen.id]
        early = [one for one in nameless if one.event.track is None and one.burst.link == chosen.link != UNKNOWN.name]
        own = sorted(early + own, key=lambda one: one.burst.start_s)
        ofdm = _ofdm_values(own, nameless)
        if not (values := ofdm or _hopper_values(own)):
            raise SkysiftError(
                f"{chosen.id} shows neither OFDM symbols nor packets that hop on a steady period, so no row can "
                "describe it; record it nearer or for longer, or train a model on it"
            )
        kind = kind or ("drone" if ofdm else "controller")
        row = row_of("ofdm" if ofdm else "hopper", {"name": name, "kind": kind, **values})
        before = sum(one.burst.link == name for one in heard)
        heard, _ = _listen(recording, [*rows, row], measure_all=False)
        named = sum(one.burst.link == name for one in heard)
        if named - before < _LEAST_NAMED_SHARE * len(own):
            raise SkysiftError(
                f"the row measured from {chosen.id} names only {named - before:,} of its {len(own):,} bursts, "
                "so it was not kept; record the link nearer, for longer and on its own"
            )
    if output is not None:
        _append(Path(output), row)
    return AddedLink(row, chosen, named, tuple(others))
