"""The last seconds' narrow packets, kept in an array, and the run of those that are like a given one."""

from typing import NamedTuple

import numpy as np

from skysift.classify.hop_timing import edge_slack_s
from skysift.core.arrays import Array, Doubles, Ints
from skysift.core.bursts import Burst
from skysift.core.modulation import Chirps
from skysift.detect.fragments import PAUSE_S
from skysift.dsp.jit import kernel

START, END, POSITION, WIDTH, SLACK, CHIRPS = range(6)
"""The columns of an array of packets. CHIRPS is a number for their width and spreading factor, or 0."""
MEMORY_S = 2.0
"""How long a packet is kept. It holds 90 periods of the slowest FSK."""
_CHIRPS_MEMORY_S = 6.4  # two rounds of the slowest chirps' channels, of which a narrow receiver hears three
_MEMORY_PACKETS, _MOST_ALIKE = 600, 64  # these bound the work
_FEWEST_ALIKE = 4  # fewer cannot beat chance
_SAME_LENGTH = 0.04  # tuned: test_a_controller_is_found_among_bluetooth_and_zigbee
_WIDTH_RATIOS = (0.45, 2.2)  # a weak packet's box holds only the top of its spectrum
_LONGEST_FSK_FADE_S = 50e-6  # three rows of the spectrogram
_SAME_CHANNEL_HZ, _SAME_CHANNEL_SHARE = 150e3, 0.3  # how far apart two packets' boxes may lie, or of their widths
_OPEN_PACKETS = 2  # a transmitter with two radios has so many on the air


class Run(NamedTuple):
    """The recent packets that are like one of them, the anchor, in order."""

    anchor: Burst
    packets: Array
    """Of `Burst` objects."""
    rows: Doubles
    times_s: Doubles
    """From the anchor's start."""
    slack_s: float

    def select(self, which: Array | slice) -> "Run":
        """Keep some of its packets."""
        return Run(self.anchor, self.packets[which], self.rows[which], self.times_s[which], self.slack_s)


def row_of(packet: Burst) -> tuple[float, ...]:
    """Give a packet's row of the array."""
    chirps = sum(packet.modulation) if isinstance(packet.modulation, Chirps) else 0.0
    return packet.start_s, packet.end_s, packet.position_hz, packet.bandwidth_hz, edge_slack_s(packet), chirps


@kernel
def share_a_channel(one: Doubles, other: Doubles) -> bool:
    """Whether two rows' packets lie on one channel."""
    reach_hz = max(_SAME_CHANNEL_HZ, _SAME_CHANNEL_SHARE * (one[WIDTH] + other[WIDTH]))
    return bool(abs(one[POSITION] - other[POSITION]) < reach_hz)


@kernel
def _is_like(anchor: Doubles, other: Doubles) -> bool:
    if anchor[CHIRPS] or other[CHIRPS]:
        return bool(anchor[CHIRPS] == other[CHIRPS])  # a long packet may come in pieces, and its chirps say enough
    length_s = anchor[END] - anchor[START]
    return bool(
        other[START] > anchor[START] - MEMORY_S
        and abs(other[END] - other[START] - length_s) < 2 * anchor[SLACK] + _SAME_LENGTH * length_s
        and _WIDTH_RATIOS[0] < other[WIDTH] / anchor[WIDTH] < _WIDTH_RATIOS[1]
    )


@kernel
def _carries_on(piece: Doubles, first: Doubles, last: Doubles, packet_s: float) -> bool:
    """Whether a piece is more of a packet that a fade, or the end of a chunk, cut up."""
    pause_s = PAUSE_S if piece[CHIRPS] else _LONGEST_FSK_FADE_S
    fits_in = piece[END] < first[START] + packet_s + PAUSE_S and share_a_channel(first, piece)
    return bool(fits_in or (piece[START] < last[END] + pause_s and share_a_channel(last, piece)))


@kernel
def _timed_packets(rows: Doubles, anchor: int, packet_s: float) -> tuple[Ints, Doubles, int]:
    """Give the first piece of each packet that is like the anchor, its time, and the anchor's own first piece."""
    firsts, lasts, ends_s = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64), np.empty(len(rows))
    count, own = 0, -1
    for index in range(len(rows)):
        if not _is_like(rows[anchor], rows[index]):
            continue
        whole = count
        for earlier in range(max(0, count - _OPEN_PACKETS), count):
            if _carries_on(rows[index], rows[firsts[earlier]], rows[lasts[earlier]], packet_s):
                whole = earlier
        if whole == count:
            firsts[whole], ends_s[whole], count = index, rows[index, END], count + 1
        lasts[whole], ends_s[whole] = index, max(ends_s[whole], rows[index, END])
        own = whole if index == anchor else own
    pieces, times_s, timed = np.empty(2 * _MOST_ALIKE, np.int64), np.empty(2 * _MOST_ALIKE), 0
    if count >= _FEWEST_ALIKE and own >= count - _MOST_ALIKE:
        for whole in range(max(0, count - _MOST_ALIKE), count):
            start_s = rows[firsts[whole], START]
            if packet_s and ends_s[whole] - packet_s < start_s - PAUSE_S:
                pieces[timed], times_s[timed], timed = firsts[whole], ends_s[whole] - packet_s, timed + 1
            pieces[timed], times_s[timed], timed = firsts[whole], start_s, timed + 1
    return pieces[:timed], times_s[:timed], firsts[own]


class RecentPackets:
    """The packets of the last seconds, in order of their start."""

    def __init__(self) -> None:
        self._packets: Array = np.empty(0, object)
        self._rows: Doubles = np.empty((0, CHIRPS + 1))
        self._fresh: dict[Burst, int] = {}
        """Where each of the latest chunk's packets is."""

    def add(self, packets: list[Burst]) -> None:
        """Take a chunk's packets, of which there must be some, and forget the oldest."""
        rows = np.concatenate([self._rows, list(map(row_of, packets))])
        order = rows[:, START].argsort(kind="stable")[-_MEMORY_PACKETS:]
        order = order[rows[order, START].searchsorted(rows[order[-1], START] - _CHIRPS_MEMORY_S) :]
        places = np.flatnonzero(order >= len(self._rows))
        self._packets = np.concatenate([self._packets, np.fromiter(packets, object, len(packets))])[order]
        self._rows, self._fresh = rows[order], dict(zip(self._packets[places].tolist(), places.tolist(), strict=True))

    def run_of(self, anchor: Burst, packet_s: float = 0.0) -> Run | None:
        """Give the run of one of the latest packets. Given their length, one cut short is also timed by its end."""
        if (index := self._fresh.get(anchor)) is None:
            return None
        pieces, times_s, own = _timed_packets(self._rows, index, packet_s)
        if not len(pieces):
            return None
        if packet_s:
            order = times_s.argsort(kind="stable")
            pieces, times_s = pieces[order], times_s[order]
        first, slack_s = self._packets[own], self._rows.item(index, SLACK)
        return Run(first, self._packets[pieces], self._rows[pieces], times_s - first.start_s, slack_s)
