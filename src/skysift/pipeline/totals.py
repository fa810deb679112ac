"""One summary of the scans of a file's channels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from skysift.core.events import SummaryEvent

_COUNTS = ("sample_count", "burst_count", "identity_count", "track_count", "drone_count", "alert_count", "elapsed_s")


def total_of(summaries: Sequence[SummaryEvent]) -> SummaryEvent:
    """Add up the summaries of several scans."""
    first, *others = summaries
    if not others:
        return first
    sums: dict[str, Any] = {name: sum(getattr(one, name) for one in summaries) for name in _COUNTS}
    return replace(
        first,
        **sums,
        center_hz=first.center_hz if all(one.center_hz == first.center_hz for one in others) else None,
        bursts_by_link=dict(sum((Counter(one.bursts_by_link) for one in summaries), Counter[str]()).most_common()),
        samples_per_s=sums["sample_count"] / sums["elapsed_s"],
        skipped=tuple(dict.fromkeys(line for one in summaries for line in one.skipped)),
        hints=tuple(dict.fromkeys(line for one in summaries for line in one.hints)),
    )
