"""What was proven and what failed on each channel. It is keyed by absolute frequency, so it outlasts a retune."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from skysift.core.arrays import Ints
from skysift.core.bands import Band
from skysift.core.box_array import BoxArray
from skysift.core.bursts import Box
from skysift.links.link import Detection, Test

ChannelKey: TypeAlias = int
"""Stands for a place in the spectrum and a shape of box, and so roughly for one transmitter."""

PROOF_LASTS_S = 10.0  # two rounds of the slowest sweep
FAILURE_LASTS_S = 0.5  # after which a channel is as good as new
_PLACE_HZ = 5e6  # Wi-Fi's raster, and half of the narrowest video channel
_HOPPING_HZ = 2.5e6  # narrower boxes mostly hop, so only their shape tells their senders apart
_SHAPE_STEPS = 2  # to an octave, of width and of duration
_SHAPE_CODES = 128  # more steps than either can span
_SAME_EDGES, _SAME_LEVEL_DB = 0.94, 3.0  # two bins of a 9 MHz channel; and a fade's change in a quarter of a second
_LEAST_OVERLAP = 0.8  # of a box's width, with a proven burst


class ProvenChannel(NamedTuple):
    """A conclusive detection, with its box, and the test that made it."""

    test: Test
    detection: Detection

    @property
    def box(self) -> Box:
        assert self.detection.box
        return self.detection.box

    def holds(self, box: Box) -> bool:
        """Whether a box lies on it. A hopping link's may lie anywhere."""
        return self.detection.match.channel_hz is None or self.box.shared_hz(box) > _LEAST_OVERLAP * box.bandwidth_hz

    def is_repeated_by(self, box: Box) -> bool:
        """Whether a box has a proven video burst's very edges and level, so that it needs no test at all."""
        proven = self.box
        return (
            self.detection.match.channel_hz is not None
            and not (box.crossed or box.continuous or proven.snr_db is None or box.snr_db is None)
            and proven.shared_hz(box) > _SAME_EDGES * max(proven.bandwidth_hz, box.bandwidth_hz)
            and abs((box.snr_db or 0) - (proven.snr_db or 0)) < _SAME_LEVEL_DB
        )


def channel_keys(boxes: BoxArray) -> Ints:
    """Give each box its `ChannelKey`."""
    rows = boxes.rows
    places = np.rint(((boxes.center_hz or 0) + rows["offset_hz"]) / _PLACE_HZ) * (rows["bandwidth_hz"] > _HOPPING_HZ)
    widths, durations = (np.rint(_SHAPE_STEPS * np.log2(rows[name])) for name in ("bandwidth_hz", "duration_s"))
    keys: Ints = ((places * _SHAPE_CODES + widths) * _SHAPE_CODES + durations).astype(np.int64)
    return keys


@dataclass(frozen=True)
class ChannelCache:
    """It never changes, so that each chunk can be given the state of a fixed earlier one, whatever the threads do."""

    proven: Sequence[ProvenChannel] = ()
    failed_s: Mapping[ChannelKey, float] = field(default_factory=dict)
    """When each channel that lately gave no detection was last tried."""

    def last_failed_s(self, key: ChannelKey, now_s: float) -> float:
        """Say when a channel last failed, or minus infinity if that was not lately."""
        failed_s = self.failed_s.get(key, -math.inf)
        return failed_s if now_s - failed_s < FAILURE_LASTS_S else -math.inf

    def without_proofs(self, band: Band) -> "ChannelCache":
        """Forget what was proven in a band, so that it has to be proven again."""
        return ChannelCache(
            [one for one in self.proven if not band[0] <= one.box.position_hz <= band[1]], self.failed_s
        )

    def after(
        self, proven: Sequence[ProvenChannel], tried: Iterable[tuple[ChannelKey, bool]], now_s: float
    ) -> "ChannelCache":
        """Add a chunk's new proofs, and whether each channel that it tried gave a detection."""
        kept = [
            old
            for old in self.proven
            if now_s - old.box.start_s < PROOF_LASTS_S
            and not any(new.test is old.test and new.holds(old.box) for new in proven)
        ]
        failed_s = {key: at_s for key, at_s in self.failed_s.items() if now_s - at_s < FAILURE_LASTS_S}
        for key, was_named in tried:
            if was_named:
                failed_s.pop(key, None)
            else:
                failed_s[key] = now_s
        return ChannelCache([*proven, *kept], failed_s)
