"""A chunk's boxes while they are being named. They stay in arrays until the last test has run."""

from collections.abc import Callable, Sequence
from itertools import repeat

import numpy as np

from skysift.core.arrays import Mask
from skysift.core.box_array import BOX_FIELDS, BoxArray, Origin, row_of
from skysift.core.bursts import Box, Burst, Match
from skysift.core.identity import Identity
from skysift.detect.fragments import DROPPED, LABEL_FIELDS, UNNAMED, guess_wholes, merge_fragments
from skysift.links.link import Detection, Result

_DOUBTFUL = int(Origin.DOUBTFUL)  # looking a member up costs more than the comparison


class Naming:
    """Applies detections: a name, a better box, identities, and the other boxes that it accounts for."""

    def __init__(self, boxes: BoxArray, sample_rate_hz: float) -> None:
        self.boxes = BoxArray(boxes.rows.copy(), boxes.center_hz)
        self.detections: dict[int, Detection] = {}
        self._sample_rate_hz = sample_rate_hz
        self._labels = np.zeros(len(boxes), LABEL_FIELDS)
        self._link_numbers: dict[str, int] = {}
        self._parts: dict[int, list[int]] = {}
        """The fitted boxes that each guess was made from."""
        self._decoded: list[tuple[Box, tuple[Identity, ...]]] = []
        self._has_news = False

    def unnamed(self) -> Mask:
        unnamed: Mask = self._labels["link"] == UNNAMED
        return unnamed

    def is_unnamed(self, index: int) -> bool:
        """Whether a box still needs a name. A guess does not once a box that it was made from has one."""
        is_open: bool = self._labels.item(index)[0] == UNNAMED
        return is_open and not any(part in self.detections for part in self._parts.get(index, ()))

    def is_doubtful(self, index: int) -> bool:
        return bool(self.boxes.rows.item(index)[-1] == _DOUBTFUL)

    def add_guesses(self) -> None:
        """Add the boxes that unnamed ones may really be: chains of fragments, and the sides of over-wide boxes."""
        indices = np.flatnonzero(self.unnamed() & (self.boxes.rows["origin"] == Origin.FITTED))
        guesses, parts = guess_wholes(self.boxes.select(indices), self._sample_rate_hz)
        if parts:
            self._parts = {index: indices[its].tolist() for index, its in enumerate(parts, len(self.boxes))}
            self.boxes += guesses
            self._labels = np.append(self._labels, np.zeros(len(parts), LABEL_FIELDS))

    def name(self, index: int, detection: Detection) -> None:
        if detection.box:
            self.boxes.rows[index] = row_of(detection.box, self.boxes.rows["origin"][index])
        if detection.identities:
            detection = self._without_repeats(self.boxes[index], detection)
        self.detections[index], self._has_news = detection, True
        self._labels[index] = self._label(detection)
        if index in self._parts:
            self._labels["link"][self._parts[index]] = DROPPED
        if detection.match.fills_channel and not self.is_doubtful(index):
            self.fill_channel(detection.match)

    def name_all(self, indices: list[int], results: Sequence[Result]) -> None:
        """Apply a survey's results. Most share a few plain detections, which are applied together."""
        alike: dict[int, list[int]] = {}
        for index, result in zip(indices, results, strict=True):
            if isinstance(result, Detection):
                self.detections[index] = result
                alike.setdefault(id(result), []).append(index)
        for first, *others in alike.values():
            self.name(first, self.detections[first])
            if others:
                self._labels[others] = self._labels[first]

    def fill_channel(self, match: Match) -> None:
        """Give a match to every unnamed box that lies mostly inside its channel."""
        assert match.channel_hz and match.channel_position_hz is not None
        rows, offset_hz = self.boxes.rows, match.channel_position_hz - (self.boxes.center_hz or 0)
        apart_hz = np.abs(
            (rows["offset_hz"] - offset_hz + self._sample_rate_hz / 2) % self._sample_rate_hz - self._sample_rate_hz / 2
        )
        shared_hz = np.minimum((rows["bandwidth_hz"] + match.channel_hz) / 2 - apart_hz, match.channel_hz)
        inside = (2 * shared_hz > rows["bandwidth_hz"]) & self.unnamed() & (rows["origin"] <= Origin.DOUBTFUL)
        over_wide = inside & (rows["bandwidth_hz"] > match.channel_hz)  # the rest is skirts, or the next channel
        rows["offset_hz"][over_wide], rows["bandwidth_hz"][over_wide] = offset_hz, match.channel_hz
        if match.channel_snr_db is not None:
            rows["snr_db"][inside] = match.channel_snr_db
        self._labels[inside] = self._label(detection := Detection(match))
        self.detections |= dict.fromkeys(np.flatnonzero(inside).tolist(), detection)

    def merge_fragments(self) -> None:
        """Drop the boxes that are fragments of a named burst, which grows to hold them."""
        if self._has_news:
            merge_fragments(self.boxes.rows, self._labels, self._sample_rate_hz)
        self._has_news = False

    def bursts(self, why_unknown: Callable[[int], str]) -> tuple[list[Burst], list[Burst]]:
        """Make the bursts, in order of their start, and the doubtful ones. Guesses that got no name are left out."""
        kept = np.flatnonzero(self._labels["link"] != DROPPED)
        rows = self.boxes.rows.take(kept[order := self.boxes.rows["start_s"][kept].argsort(kind="stable")])
        rows["offset_hz"] *= rows["bandwidth_hz"] < self._sample_rate_hz  # what fills the band has no other centre
        starts_s, durations_s, offsets_hz, widths_hz, snrs_db, crossed, continuous, origins = (
            rows[name].tolist() for name in BOX_FIELDS.names or ()
        )
        snrs_db, centers_hz = [one if one == one else None for one in snrs_db], repeat(self.boxes.center_hz)
        made = map(Burst, starts_s, durations_s, offsets_hz, widths_hz, centers_hz, snrs_db, crossed, continuous)
        detections, sure, doubtful = self.detections, list[Burst](), list[Burst]()
        for index, burst, origin in zip(kept[order].tolist(), made, origins, strict=True):
            if found := detections.get(index):
                burst.match, _, burst.identities, burst.undecoded, burst.modulation, _ = found
            elif index in self._parts:
                continue
            else:
                burst.why_unknown = why_unknown(index)
            (doubtful if origin == _DOUBTFUL else sure).append(burst)
        return sure, doubtful

    def _label(self, detection: Detection) -> tuple[int, float, float, bool, bool]:
        match = detection.match
        number = self._link_numbers.setdefault(match.link, UNNAMED + 1 + len(self._link_numbers))
        symbol_s = match.numerology.symbol_s if match.numerology else 0.0
        return number, match.channel_hz or 0.0, symbol_s, match.kind == "drone", bool(detection.identities)

    def _without_repeats(self, box: Box, detection: Detection) -> Detection:
        """A frame that lies in two boxes counts for the first."""
        at_once = (known for other, known in self._decoded if other.start_s < box.end_s and box.start_s < other.end_s)
        repeats = {identity for known in at_once for identity in known}
        self._decoded.append((box, detection.identities))
        return detection._replace(identities=tuple(one for one in detection.identities if one not in repeats))
