"""Finding video links among ordinary Wi-Fi: wfb-ng, OpenHD and RubyFPV by their headers, and others by behaviour.

Only frames that nothing acknowledged are looked at, and of those only a few from each sender.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Array, Floats, Mask
from skysift.core.bursts import Burst, LinkType, Match
from skysift.core.identity import Identity
from skysift.links.link import Detection
from skysift.links.wifi.frames import SHORTEST_NAMING_BYTES, ordinary_frames
from skysift.links.wifi.openings import HEADER_BITS, descrambled, sender_of
from skysift.links.wifi.recognise import SPREAD, WIFI
from skysift.links.wifi.soft_bits import read_content, read_soft_bits
from skysift.links.wifi.standard import FULL_CLOCK_HZ
from skysift.measure.iq_buffer import IqBuffer
from skysift.messages import wifi_broadcast

AIRCRAFT = {
    name: LinkType(name, title, "drone", "video", family=name)
    for name, title in (("wfb-ng", "wfb-ng or OpenIPC"), ("openhd", "OpenHD"), ("rubyfpv", "RubyFPV"))
}
UNREAD = LinkType("wifi-broadcast", "Video over unacknowledged Wi-Fi", "drone", "video")
_GROUND = {name: replace(one, kind="controller", role="control") for name, one in AIRCRAFT.items()}
_WIDTH_HZ, _WIDE_HZ = 57 / 64 * FULL_CLOCK_HZ, 117 / 64 * FULL_CLOCK_HZ
_UNREAD_MATCH = Match(
    UNREAD,
    0.8,
    (
        "Long 802.11n frames of one length, sent singly, and so close together that nothing can acknowledge them",
        "wfb-ng, OpenHD and RubyFPV do that. Their headers cannot be read at 40 MHz or with two streams",
    ),
    _WIDE_HZ,
)
_CONTROLS = [kind | wifi_broadcast.OPENING[1] << 8 for kind in (wifi_broadcast.DATA, wifi_broadcast.REQUEST_TO_SEND)]
_NONE = np.zeros(0, np.bool_)
_ANSWER_WITHIN_S = 22e-6  # an acknowledgement starts after 16 µs, and anything else after 28 at the soonest
_NO_ROOM_S = 56e-6  # two pauses of 16 µs round the shortest acknowledgement take 56, and a new turn longer
_LONG_S = 200e-6  # 800 bytes at 39 Mbit/s, the highest usual rate; telemetry and control are shorter
_SAME_CHANNEL_HZ = 2e6  # channels lie 5 MHz apart
_LEVEL_STEP_DB = 6.0  # wider than a burst's level scatters, and less than an aircraft and its pilot usually differ
_ALIKE_DB = 10.0  # a deeper fade is rare across megahertz
_MOST_PROBES = 3  # groups in a chunk, until one fits; each costs about 0.1 ms
_ORDINARY_SHARE = 0.25  # of a channel's frames; where so many are plainly ordinary, the rest mostly are too
_PROBE_PERIOD_S, _PROBE_FOR_S = 0.14, 0.04  # such a channel is probed in one chunk of four, from a tuning's first
_MOST_READINGS = 8  # of a group in a chunk, which gains 9 dB
_KEPT = 0.8  # of a sum at each chunk, so that one stray broadcast soon fades from it
_MEMORY_S = 10.0  # two rounds of the slowest sweep
_NAMES_FOR_S = 1.0  # after its last header was read: seven probes of a busy channel
_CLOSE_PAUSES, _CLOSE_SHARE = 6, 0.05  # with no answer to wait for, a fifth of the pauses in a queue are close


class _Key(NamedTuple):
    """What frames have in common that are likely to be one sender's."""

    channel_mhz: int
    is_ht: bool
    rate: int
    is_long: bool
    level: int


@dataclass
class _Group:
    key: _Key
    frames: Array
    total: Floats | None = None
    """The sum of the descrambled headers that fit a link's."""
    identity: Identity | None = None
    """Their sender, if they are enough to show it."""
    telemetry: Identity | None = None
    is_unreadable: bool = False


class _Observed(NamedTuple):
    bursts: Sequence[Burst]
    frames: Array
    is_ordinary: Mask
    groups: list[_Group]
    center_hz: float | None
    now_s: float


@dataclass
class _Sender:
    identity: Identity
    match: Match
    read_s: float
    snr_db: float
    reported_s: float = -math.inf


@dataclass
class _Sum:
    total: Floats
    added_s: float = 0.0
    sender: _Sender | None = None


def _grouped(frames: Array, center_hz: float, *, is_due: bool) -> tuple[dict[_Key, list[int]], Mask]:
    """Group the frames to probe, and mark those that are no link's: acknowledged, or read as something else."""
    is_sound, controls = frames["is_sound"], frames["control"]
    is_links = is_sound & ((controls == _CONTROLS[0]) | (controls == _CONTROLS[1]))
    is_ordinary: Mask = (is_sound ^ is_links) | ((frames["length"] < SHORTEST_NAMING_BYTES) & ~frames["is_ht"])
    pauses_s, apart_hz = frames["start_s"][1:] - frames["end_s"][:-1], np.diff(frames["offset_hz"])
    is_ordinary[:-1] |= (np.abs(pauses_s) < _ANSWER_WITHIN_S) & (np.abs(apart_hz) < _SAME_CHANNEL_HZ)
    groups: dict[_Key, list[int]] = defaultdict(list)
    is_busy: dict[int, bool] = {}
    indices = np.flatnonzero(~is_ordinary)
    for index, frame in zip(indices.tolist(), frames[indices].tolist(), strict=True):
        start_s, end_s, _, usual_hz, snr_db, _, rate, *_, is_ht, _ = frame
        channel_mhz = round((center_hz + usual_hz) / 1e6)
        if channel_mhz not in is_busy:
            alike = is_ordinary[np.abs(frames["usual_hz"] - usual_hz) < _SAME_CHANNEL_HZ]
            is_busy[channel_mhz] = not is_due and float(alike.mean()) > _ORDINARY_SHARE
        if not is_busy[channel_mhz] or is_links[index]:
            level = 0 if math.isnan(snr_db) else round(snr_db / _LEVEL_STEP_DB)
            groups[_Key(channel_mhz, is_ht, rate, end_s - start_s > _LONG_S, level)].append(index)
    # A network's own frames fail now and then, which is no reason to read them again.
    fewest = _ORDINARY_SHARE * np.count_nonzero(is_sound & is_ordinary) / max(len(is_busy), 1)
    worthwhile = {key: its for key, its in groups.items() if key.is_ht or len(its) > fewest or is_links[its].any()}
    return worthwhile, is_ordinary


def _lacks_its_address(identity: Identity) -> bool:
    return identity.protocol == "wfb-ng" and identity.address is None


def _read(iq: IqBuffer, group: _Group) -> bool:
    """Read a group's frames until its sender is plain. Return False if they are ordinary."""
    fit_count = 0
    for count, frame in enumerate(group.frames[:: -(-len(group.frames) // _MOST_READINGS)], 1):
        signal, ratios = read_soft_bits(iq, frame, HEADER_BITS)
        if signal and signal.scheme is None and not signal.is_aggregate:
            group.is_unreadable = True
            return True
        header = None if ratios is None else descrambled(ratios)
        if header is not None and (group.total is None or len(header) == len(group.total)):
            fit_count, group.total = fit_count + 1, header if group.total is None else group.total + header
            group.identity = sender_of(group.total, is_video=group.key.is_long)
            if group.identity and not _lacks_its_address(group.identity):
                group.telemetry = _telemetry(iq, group) if group.identity.protocol == "rubyfpv" else None
                break
        elif not fit_count and (count > 1 or signal):  # a sound 802.11n header shows that it was heard clearly
            break
    return fit_count > 0


def _telemetry(iq: IqBuffer, group: _Group) -> Identity | None:
    """RubyFPV's short frames say where it is, in the clear."""
    frames = () if group.key.is_long else group.frames[:_MOST_READINGS]
    heard = (wifi_broadcast.parse(read_content(iq, frame) or b"") for frame in frames)
    return next((one for one in heard if one and one.latitude is not None), None)


def _holds(burst: Burst, frames: Array) -> bool:
    middles_s, apart_hz = (frames["start_s"] + frames["end_s"]) / 2, np.abs(frames["offset_hz"] - burst.offset_hz)
    return bool(((burst.start_s < middles_s) & (middles_s < burst.end_s) & (apart_hz < FULL_CLOCK_HZ / 2)).any())


class BroadcastSearch:
    """The `SequenceDetector` of all these links. It renames bursts that have been named as Wi-Fi."""

    def __init__(self) -> None:
        self._sums: dict[tuple[_Key, int], _Sum] = {}
        self._senders: list[_Sender] = []
        self._unread: deque[tuple[float, float, int, int]] = deque(maxlen=256)
        """The time, position, close pauses and frames of each lately heard group whose headers cannot be read."""

    def observe(self, iq: IqBuffer, bursts: Sequence[Burst]) -> _Observed:
        """Read the headers of a few of the chunk's frames."""
        frames, fitting = ordinary_frames(iq), list[_Group]()
        is_due = (iq.span_s[1] - iq.origin_s) % _PROBE_PERIOD_S < _PROBE_FOR_S
        grouped, is_ordinary = _grouped(frames, iq.center_hz or 0, is_due=is_due) if len(frames) else ({}, _NONE)
        groups = sorted(grouped.items(), key=lambda one: -len(one[1]))
        # The busiest comes first, and the others take turns from chunk to chunk.
        turn = 1 + round(iq.span_s[1] * 1e3) % max(len(groups) - 1, 1)
        for count, (key, members) in enumerate([*groups[:1], *groups[turn:], *groups[1:turn]]):
            if count < _MOST_PROBES or any(one.key.channel_mhz == key.channel_mhz for one in fitting):
                if _read(iq, group := _Group(key, frames[members])):
                    fitting.append(group)
                elif len(members) > 1:  # one frame alone may have been struck by another
                    is_ordinary[members] = True
        return _Observed(bursts, frames, is_ordinary, fitting, iq.center_hz, iq.span_s[1])

    def conclude(self, observed: _Observed) -> Iterator[tuple[Burst, Detection]]:
        """Name the bursts of each link that is known by now. A few a second also get its identity."""
        now_s = observed.now_s
        self._sums = {key: one for key, one in self._sums.items() if now_s - one.added_s < _MEMORY_S}
        self._senders = [one for one in self._senders if now_s - one.read_s < _MEMORY_S]
        owned = [(group, sender) for group in observed.groups if (sender := self._sender(group, observed))]
        unread = [one for one in observed.groups if one.is_unreadable and one.key.is_long]
        unread = [one for one in unread if self._behaves(one, observed)]
        active = [one for one in self._senders if now_s - one.read_s < _NAMES_FOR_S]
        for burst in observed.bursts if active or unread else ():
            if burst.type is not WIFI or burst.identities or burst.match is SPREAD:
                continue
            group, sender = next((pair for pair in owned if _holds(burst, pair[0].frames)), (None, None))
            if sender and group:
                yield burst, Detection(sender.match, identities=_news(sender, group, now_s))
            elif _holds(burst, observed.frames[observed.is_ordinary]):
                continue
            elif sender := _likeliest(burst, active):
                yield burst, Detection(sender.match, identities=_news(sender, None, now_s))
            elif any(abs(one.key.channel_mhz * 1e6 - burst.position_hz) < _WIDE_HZ * 0.75 for one in unread):
                yield burst, Detection(_UNREAD_MATCH)

    def _sender(self, group: _Group, observed: _Observed) -> _Sender | None:
        """Add a group's headers to those like them, and say whose they are."""
        if group.total is None:
            return None
        key = group.key._replace(level=0) if group.key.is_long else group.key  # only an aircraft sends long frames
        summed = self._sums.setdefault((key, len(group.total)), _Sum(np.zeros_like(group.total)))
        has_waited = summed.total.any()
        summed.total, summed.added_s = _KEPT * summed.total + group.total, observed.now_s
        identity = (sender_of(summed.total, is_video=key.is_long) if has_waited else None) or group.identity
        if identity and (has_waited or not _lacks_its_address(identity)):  # the next frames may settle the address
            summed.total[:] = 0
            summed.sender = self._known(identity, group, observed.center_hz)
            summed.sender.read_s, summed.sender.snr_db = observed.now_s, float(group.frames["snr_db"].mean())
        return summed.sender if summed.sender and observed.now_s - summed.sender.read_s < _NAMES_FOR_S else None

    def _known(self, identity: Identity, group: _Group, center_hz: float | None) -> _Sender:
        position_hz = group.key.channel_mhz * 1e6
        for one in self._senders:
            is_there = abs((one.match.channel_position_hz or 0) - position_hz) < _SAME_CHANNEL_HZ
            is_alike = (one.identity.protocol, one.identity.role) == (identity.protocol, identity.role)
            # One that was first reported with no address keeps none, and so keeps its track.
            if is_there and is_alike and len({one.identity.address, identity.address} - {None}) < 2:
                return one
        link = (AIRCRAFT if identity.role == "drone" else _GROUND)[identity.protocol]
        end = "an aircraft" if identity.role == "drone" else "a ground station"
        evidence = (f"802.11 frames to the broadcast address, with the header that {end} sends in {link.title}",)
        identity = replace(identity, channel_hz=None if center_hz is None else position_hz)
        self._senders.append(_Sender(identity, Match(link, 0.99, evidence, _WIDTH_HZ, position_hz), 0.0, 0.0))
        return self._senders[-1]

    def _behaves(self, group: _Group, observed: _Observed) -> bool:
        """Whether frames like these have lately followed one another with no room for an acknowledgement."""
        frames = group.frames[["start_s", "end_s", "length"]].tolist()
        usual_length, count = Counter(length for *_, length in frames).most_common(1)[0]
        close_count = sum(
            one[2] == later[2] == usual_length and 0 < later[0] - one[1] < _NO_ROOM_S for one, later in pairwise(frames)
        )
        position_hz = group.key.channel_mhz * 1e6
        self._unread.append((observed.now_s, position_hz, close_count * (2 * count > len(frames)), len(frames)))
        recent = [
            counts
            for time_s, at_hz, *counts in self._unread
            if observed.now_s - time_s < _NAMES_FOR_S and abs(at_hz - position_hz) < FULL_CLOCK_HZ + _SAME_CHANNEL_HZ
        ]
        close_count, frame_count = map(sum, zip(*recent, strict=True))
        return close_count >= max(_CLOSE_PAUSES, _CLOSE_SHARE * frame_count)


def _likeliest(burst: Burst, senders: list[_Sender]) -> _Sender | None:
    """Choose by channel and level, for a burst whose frames were not read."""
    gaps_db = [
        (abs((burst.snr_db or 0) - one.snr_db), index)
        for index, one in enumerate(senders)
        if abs((one.match.channel_position_hz or 0) - burst.position_hz) < FULL_CLOCK_HZ / 2
    ]
    return senders[min(gaps_db)[1]] if gaps_db and not min(gaps_db)[0] > _ALIKE_DB else None


def _news(sender: _Sender, group: _Group | None, now_s: float) -> tuple[Identity, ...]:
    """Give a group's position once, and else the sender's identity if it was just read and is due."""
    if group and group.telemetry:
        identity, group.telemetry = replace(group.telemetry, channel_hz=sender.identity.channel_hz), None
    elif sender.read_s == now_s and now_s - sender.reported_s >= wifi_broadcast.REPORT_EVERY_S:
        identity = sender.identity
    else:
        return ()
    sender.reported_s = now_s
    return (identity,)
