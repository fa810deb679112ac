"""Tells values that no receiver can have made, which is how samples of one type look when read as another.

Each test needs a sign that neither gain, clipping nor a coarse converter can give. In doubt, the samples pass.
"""

from typing import Any

import numpy as np

from skysift.core.arrays import Array
from skysift.core.errors import SkysiftError
from skysift.sources.sample_types import FORMATS, format_name

JUDGED_VALUES = 1 << 15
_FEWEST = 128  # cases that a test needs, so that chance cannot pass it


def _share(cases: Array) -> float:
    return np.count_nonzero(cases) / max(1, cases.size)


def _bunching(values: Array, period: int) -> float:
    """1 if the values are all one, modulo the period; 0 if they are spread evenly round it."""
    angles = values.astype(np.float32) * np.float32(2 * np.pi / period)
    return float(np.hypot(np.cos(angles).mean(), np.sin(angles).mean()))


def _are_not_floats(values: Array) -> bool:
    """An integer's top bits land in the exponent, so small ones become tiny, and small negative ones huge or NaN."""
    if values.itemsize < 4:
        return False
    size = np.abs(values[values != 0])
    wild = np.isfinite(size) & ((size > 1e15) | (size < 1e-30))
    return len(size) > _FEWEST and (
        (_share(wild) > 0.05 and _share(~(size < 1e15)) > 0.02) or (_share(size < 1e-20) > 0.999)
    )


def _are_narrower_floats(values: Array) -> bool:
    """Three bits of mantissa land in the exponent, so the sizes spread eight times as far as they should."""
    if values.itemsize != 8 or not _are_floats(values, 4):
        return False
    sizes = np.log2(np.abs(values[np.isfinite(values) & (values != 0)]))
    return len(sizes) > _FEWEST and bool(np.median(np.abs(np.diff(sizes))) > 3 or np.median(sizes) < -40)


def _are_floats(values: Array, width: int) -> bool:
    """The top 16 bits of every float hold a modest exponent, and the 16 below them do not."""
    content = values.view(np.uint8)
    words = content[: len(content) // width * width].view("<u2").reshape(-1, width // 2)
    is_nonzero = words[:, -1] & 0x7FFF != 0
    top, below = words[:, -1][is_nonzero], words[:, -2][is_nonzero]
    modest_top, modest_below = (_share((one & 0x7FFF) - 0x2700 < 0x2880) for one in (top, below))  # 2e-15 to 4e9
    if len(top) < _FEWEST or modest_top < 0.97 or modest_below > 0.6:
        return False
    return 0.02 < _share(top >> 15) < 0.98 or _bunching(below[1:] - below[:-1], 1 << 16) < 0.5  # or it may be DC


def _have_other_sign(centred: Array, half: int) -> bool:
    """Zero lands on the limits, so that values crowd towards both and leap between them. Clipped ones lie on them."""
    lowest, highest = centred.min(), centred.max()
    if max(-lowest, highest) < 0.98 * half:
        return False
    as_read = centred.astype(np.float64)
    other, is_free = as_read - np.copysign(half, as_read), (centred > lowest) & (centred < highest)
    if np.count_nonzero(is_free) > _FEWEST and np.sum(as_read[is_free] ** 2) > 30 * np.sum(other[is_free] ** 2):
        return len(np.unique(centred)) > 4 or half == 128
    both = is_free[2:] & is_free[:-2]
    leaps, steps = (np.sum((one[2:] - one[:-2])[both] ** 2) for one in (as_read, other))
    return bool(np.count_nonzero(both) > max(_FEWEST, len(both) / 2) and leaps > 4 * steps)


def _pile_up_at(values: Array, lower: int) -> bool:
    """On that value and the next, in the midst of a wide spread: two limits, brought together by a wrong reading."""
    counts = [int(np.count_nonzero(values == lower + step)) for step in (-1, 0, 1, 2)]
    return min(counts[1:3]) > max(_FEWEST, 6 * max(counts[0], counts[3])) and len(np.unique(values)) > 200


def _clip_at_zero(centred: Array, half: int) -> bool:
    """In a silence I and Q would both be near zero at once."""
    i, q = centred[::2], centred[1::2]
    return all(
        _pile_up_at(one, -1) and _share(np.abs(other[(one == 0) | (one == -1)]) > half // 8) > 0.25
        for one, other in ((i, q), (q, i))
    )


def _are_halves(signed: Array) -> bool:
    """The low half of a wider integer lands in I and the high half in Q, which is then its sign, or far smoother."""
    low, high, period = signed[::2], signed[1::2], 1 << 8 * signed.itemsize
    rises, falls = high[low > 1], high[low < -1]
    if min(len(rises), len(falls)) > _FEWEST // 4 and min(_share(rises == 0), _share(falls == -1)) > 0.6:
        return True
    if len(low) < 8 * _FEWEST:
        return False
    low_steps, high_steps = low[1:] - low[:-1], high[1:] - high[:-1]
    fills_its_range = min(-int(low.min()), low.max()) > 0.47 * period
    if fills_its_range and 0 < high_steps.std() < min(1.5, low_steps.std() / 12):
        return True
    smoothness = _bunching(high_steps, period)
    evenness_tests = ((low_steps, period), (low, period), (low, period // 2))
    return smoothness > 0.16 and all(4 * _bunching(*test) < smoothness for test in evenness_tests)


def _are_byte_pairs(words: Array) -> bool:
    """I lands in the low byte and Q in the high. In a true step of several hundred, the low byte would be anything."""
    steps = (words[2:] - words[:-2]).astype(np.int32)
    low = steps.astype(np.int8)
    high = (steps - low) >> 8
    chosen = (np.abs(high) >= 2) & (np.abs(high) <= 40) & (np.minimum(words[2:], words[:-2]) > words.min())
    chosen &= np.maximum(words[2:], words[:-2]) < words.max()
    near = chosen & (low > -64) & (low < 64)
    low, high = low[near], high[near] + 40
    if len(low) < max(_FEWEST, 0.7 * np.count_nonzero(chosen)) or not 0.1 < _share(high % 2) < 0.9:
        return False
    if np.std(low) > 2 * np.std(high):  # I and Q would swing alike
        return False
    # A coarse converter's steps, scaled up, have one low byte for each high one.
    means = np.bincount(high, low) / np.maximum(np.bincount(high), 1)
    return bool(np.std(low - means[high]) > max(0.6, 0.15 * np.std(high)) and len(np.unique(steps[near])) > 12)


def wrong_type(values: Array) -> str | None:
    """What the values are instead, if they cannot be of their type."""
    values = values[: len(values) & ~1]
    if len(values) < _FEWEST:
        return None
    with np.errstate(all="ignore"):
        if values.dtype.kind == "f":
            if _are_narrower_floats(values):
                return "narrower floats"
            return "integers, or floats of another width" if _are_not_floats(values) else None
        if _are_floats(values, 4) or _are_floats(values, 8):
            return "floats"
        width, half = values.itemsize, 1 << 8 * values.itemsize - 1
        signed = values.astype(f"i{width}")
        if width == 2 and (_are_byte_pairs(signed) or _pile_up_at(signed[np.abs(signed >> 8) > 2] & 0xFF, 127)):
            return "8-bit integers"
        if width <= 2 and _are_halves(signed):
            return "wider integers"
        centred = values.astype(np.int64) - half * (values.dtype.kind == "u") if width <= 4 else None
        if centred is not None and (_have_other_sign(centred, half) or _clip_at_zero(centred, half)):
            return "signed integers" if values.dtype.kind == "u" else "unsigned integers"
    return None


def likely_format(content: bytes) -> str | None:
    """The one common type that the bytes can be, if there is only one."""
    values = {name: np.frombuffer(content, stored, len(content) // stored.itemsize) for name, stored in FORMATS.items()}
    possible = [name for name in FORMATS if not wrong_type(values[name])]
    return possible[0] if len(possible) == 1 else None


def _are_one_stream(i: Array, q: Array) -> bool:
    """In one real stream, Q follows I just as the next I follows Q. In IQ, Q does not follow I at all."""
    if len(i) < 4000:
        return False
    misses = (q[:-1] - (i[:-1] + i[1:]) / 2, i[1:] - (q[:-1] + q[1:]) / 2)
    if 8 * max(float(np.mean(miss**2)) for miss in misses) < np.var(q - i):  # each lies midway between its neighbours
        return True
    i, q = i - i.mean(), q - q.mean()
    if not (power := np.sqrt(np.sum(i * i) * np.sum(q * q))):
        return False
    near, far = (
        (np.sum(i[: len(i) - lag] * q[lag:]) / power, np.sum(q[: -lag - 1] * i[lag + 1 :]) / power) for lag in (0, 1)
    )
    is_even = max(abs(near[0] - near[1]), abs(far[0] - far[1])) < 0.02
    return bool(is_even and abs(near[0] - far[0]) > 0.1 and abs(near[0]) > 0.3)


def _why_real(values: Array) -> str | None:
    zero = 1 << 8 * values.itemsize - 1 if values.dtype.kind == "u" else 0
    with np.errstate(all="ignore"):
        i, q = (values[part::2].astype(np.float64) - zero for part in (0, 1))
    if not (is_sound := (np.abs(i) < 1e15) & (np.abs(q) < 1e15)).all():
        i, q = i[is_sound], q[is_sound]
    # Too little gain can leave I or Q on one or two levels.
    if len(i) < _FEWEST or (values.dtype.kind != "f" and max(i.std(), q.std()) < 2):
        return None
    if not (i.any() and q.any()):
        return f"{'Q' if i.any() else 'I'} is zero throughout" if len(np.unique(i + q)) > 8 else None
    if np.array_equal(i, q):
        return "I and Q are the same" if len(np.unique(i)) > 8 else None
    return "I and Q are one stream of real values" if _are_one_stream(i, q) else None


def _judge(values: Array, *, is_typed: bool) -> None:
    if not is_typed and (instead := wrong_type(values)):
        likely = likely_format(values.tobytes()) or "|".join(FORMATS)
        raise SkysiftError(
            f"its values cannot be {format_name(values.dtype)}, and look like {instead}; give --format {likely}"
        )
    if why := _why_real(values):
        raise SkysiftError(f"{why}, so it is real-valued or audio; record IQ, correct --format, or add --as-is")


class SampleValidator:
    """Judges the first samples that are not all alike as they pass, so that nothing is read twice."""

    def __init__(self, *, is_typed: bool) -> None:
        self._is_typed, self._is_done = is_typed, False
        self._first: Array | None = None
        self._taken: Array | None = None

    def add(self, values: Array, *, is_last: bool) -> None:
        if self._is_done:
            return
        if self._taken is not None:
            self._taken = np.concatenate([self._taken, values[: JUDGED_VALUES - len(self._taken)]], dtype=values.dtype)
        elif len(values):
            self._first = values[:2].copy() if self._first is None else self._first
            if (start := self._first_change(values, self._first)) is not None:
                self._taken = values[start : start + JUDGED_VALUES].copy()
        if self._taken is not None and (is_last or len(self._taken) == JUDGED_VALUES):
            self._is_done = True
            _judge(self._taken, is_typed=self._is_typed)
        elif is_last:
            raise SkysiftError(self._why_lifeless())

    @staticmethod
    def _first_change(values: Array, first: Array) -> int | None:
        for start in range(0, len(values), JUDGED_VALUES):
            piece = values[start : start + JUDGED_VALUES]
            with np.errstate(invalid="ignore"):
                changed = np.isfinite(piece)
                changed[::2] &= piece[::2] != first[0]
                changed[1::2] &= piece[1::2] != first[1]
            if changed.any():
                return start + int(changed.argmax()) // 8 * 8  # on a whole sample of any wider type
        return None

    def _why_lifeless(self) -> str:
        first: Any = self._first
        if first is None:
            return "it holds no samples"
        if not np.isfinite(first).all():
            return "its values are all NaN, or otherwise not finite; record it again, or correct --format"
        alike = "the same" if first.any() else "zero"
        return f"its samples are all {alike}, without even noise; check the radio and its gain, and record it again"
