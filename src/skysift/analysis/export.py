"""Exporting a scan's bursts as SigMF, with its labels, to make a data set for deep learning."""

import os
import shutil
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Unpack, cast

import numpy as np

from skysift.analysis.bursts import cut_bursts
from skysift.analysis.samples import open_for_several_passes
from skysift.api import LinkOptions, ScanOptions, ScanResult, scan_samples, settings_of
from skysift.core.bursts import UNKNOWN
from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.events import BurstEvent, Event
from skysift.core.units import count_of, parse_hz, parse_seconds
from skysift.links import LINKS
from skysift.outputs.sigmf import MOST_ANNOTATIONS, SCAN_GENERATOR, check_overwrites_only, scan_comment
from skysift.outputs.sigmf_writer import Annotation, Capture, Metadata, pair_paths, writing_pair
from skysift.sources.opening import Source
from skysift.sources.options import check_option_names

RECORDER = "skysift export-bursts"
_DESCRIPTION = (
    "Bursts end to end, each moved to 0 Hz and filtered to its own band. "
    "The labels are machine-made, by skysift's scan: no person has checked them, and some may be wrong"
)


@dataclass(frozen=True)
class Exported:
    """What `export_bursts` wrote."""

    path: Path | None
    """Of the metadata. None if there were no such bursts, so that nothing was written."""
    counts: dict[str, int]
    """Of bursts, by label."""
    narrowed: int = 0
    """How many were wider than the output rate, and lost their edges."""


def _annotation(burst: BurstEvent, first_sample: int, sample_count: int, rate_hz: float) -> Annotation:
    middle_hz, half_hz = burst.frequency_hz or 0.0, min(burst.bandwidth_hz, rate_hz) / 2
    fields = ("kind", "confidence", "track", "start_s", "offset_hz", "snr_db", "continuous")
    values = burst.to_dict()
    extra = {"label_source": "machine", **{name: values[name] for name in fields}}
    edges_hz = round(middle_hz - half_hz), round(middle_hz + half_hz)
    comment = scan_comment(burst.link, burst.bandwidth_hz, burst.snr_db)
    return Annotation(first_sample, sample_count, burst.link, edges_hz, comment, SCAN_GENERATOR, extra)


def export_bursts(
    source: Source,
    output: str | os.PathLike[str],
    *,
    only: Collection[str] = (),
    output_rate_hz: float | str | None = None,
    margin_s: float | str = 0.0,
    **options: Unpack[LinkOptions],
) -> Exported:
    """Scan a recording, and write its named bursts to `output`.sigmf-data and -meta, one capture and label each.

    `only` lists the links to keep, and may hold `unknown`. Only an earlier export of that source is overwritten.

    >>> import skysift
    >>> scene = skysift.Scene([skysift.Signal("ocusync")], 20e6, 0.02)
    >>> exported = skysift.export_bursts(scene.recording(), "bursts", output_rate_hz="15.36M")
    >>> exported.path.name, list(exported.counts)
    ('bursts.sigmf-meta', ['ocusync'])
    """
    check_option_names(options, LinkOptions.__annotations__)
    settings = replace(settings_of(cast(ScanOptions, options)), bursts=True)
    only = [only] if isinstance(only, str) else only
    if strange := set(only) - set(names := [*LINKS, *(settings.links or ()), UNKNOWN.name]):
        raise SkysiftError(f"{min(strange)[:40]!r} is not a link; use one of {', '.join(names)}")
    name = Path(source).name if isinstance(source, str | os.PathLike) else None
    meta_path, _ = pair_paths(Path(output))
    check_overwrites_only(meta_path, {"core:recorder": RECORDER, "skysift:source": name})
    recording = open_for_several_passes(source, options)
    rate_hz = recording.sample_rate_hz if output_rate_hz is None else parse_hz(output_rate_hz)
    list(cut_bursts(recording, [], rate_hz, margin_s))  # refuses a wrong rate or margin before the long scan

    events = (item for item in scan_samples(recording, settings) if isinstance(item, Event))
    bursts = [one for one in ScanResult(tuple(events)).bursts if (one.link in only if only else one.link in names[:-1])]
    if len(bursts) > MOST_ANNOTATIONS:
        cure = "choose links with --only, or split the recording"
        raise SkysiftError(f"it has {count_of(len(bursts), 'burst')}, and the limit is {MOST_ANNOTATIONS:,}; {cure}")
    if not bursts:
        return Exported(None, {})
    with blamed_on(meta_path.parent):
        needed_bytes = 8 * rate_hz * sum(one.duration_s + 2 * parse_seconds(margin_s) for one in bursts)
        if needed_bytes > shutil.disk_usage(meta_path.parent).free:
            raise SkysiftError(f"it has no room for {needed_bytes / 1e9:,.1f} GB; use --only, or a lower --output-rate")

    extra = {"label_source": "machine", "source": name, "version": metadata.version("skysift")}
    described = Metadata(np.dtype("<f4"), rate_hz, RECORDER, _DESCRIPTION, extra=extra)
    with writing_pair(meta_path, described) as writer:
        for cut in cut_bursts(recording, bursts, rate_hz, margin_s):
            assert cut.burst
            described.captures.append(replace(Capture.of(cut.segments[0]), first_sample=writer.sample_count))
            described.annotations.append(_annotation(cut.burst, writer.sample_count, len(cut), rate_hz))
            writer.write(cut.iq)
    narrowed = sum(one.bandwidth_hz > rate_hz for one in bursts)
    return Exported(meta_path, dict(Counter(one.link for one in bursts).most_common()), narrowed)
