"""Reading a video link's header from frames that are each too weak, by adding up their soft bits.

Every frame is scrambled from a start of its own. But the link's frames all open alike, which shows that start, and
scrambling can be undone on soft bits because the codes are linear.
"""

from dataclasses import replace

import numpy as np

from skysift.core.arrays import Floats
from skysift.core.identity import Identity
from skysift.dsp import convolutional
from skysift.dsp.bits import Bits, bits_of, bytes_of
from skysift.links.wifi.coding import GENERATORS, SCRAMBLER, SERVICE_BITS, TAIL_BITS, TRELLIS
from skysift.messages import wifi_broadcast
from skysift.messages.wifi_broadcast import HEADER_BYTES, OPENING

HEADER_BITS = SERVICE_BITS + 8 * HEADER_BYTES
_BROADCAST_FROM_BIT = SERVICE_BITS + 8 * 5 + TAIL_BITS  # from here only the broadcast address counts
# In standard deviations. Noise's best of 127 starts is 2.6, and 16-QAM at 5 dB gives 6 and 3.5.
_OPENING_SIGMAS, _BROADCAST_SIGMAS = 4.0, 2.0
_SUREST_NATS = 8.0  # of one soft bit, since another signal may have struck a frame after its training
_MARGIN_NATS = 14.0  # a bit that names the sender or its role is wrong once in a million readings
_EXPECTED_NATS = 4.0  # added for the bits of the opening, so that one on a faded subcarrier does not spoil the header
_ALIKE_BITS = 40  # of two addresses' 48; any two agree so well once in 600,000
_DIRECTION, _RECEIVER = 8, 32
"""Where the two bits start that say "to an access point", and the first byte of the receiver's address."""
_SECOND, _THIRD = slice(80, 128), slice(128, 176)


def _signs(bits: Bits, is_coded: bool) -> Floats:
    return 1 - 2 * (convolutional.encode(bits, GENERATORS) if is_coded else bits).astype(np.float32)


_STARTS = [np.resize(np.roll(SCRAMBLER, -start), HEADER_BITS) for start in range(len(SCRAMBLER))]
_SCRAMBLINGS = {coded: np.stack([_signs(one, coded) for one in _STARTS]) for coded in (False, True)}
_OPENINGS = {coded: _signs(np.pad(bits_of(OPENING), (SERVICE_BITS, 0)), coded) for coded in (False, True)}
_TAPS = convolutional.encode(np.eye(1, TAIL_BITS + 1, dtype=np.uint8)[0], GENERATORS).astype(np.float32)


def descrambled(ratios: Floats) -> Floats | None:
    """Descramble the soft bits of a frame's first `HEADER_BITS`, coded or not, if it may open as a link's frames do."""
    is_coded = len(ratios) > HEADER_BITS
    ratios, opening = ratios.clip(-_SUREST_NATS, _SUREST_NATS), _OPENINGS[is_coded]
    start = int((_SCRAMBLINGS[is_coded][:, : len(opening)] @ (ratios[: len(opening)] * opening)).argmax())
    ratios *= _SCRAMBLINGS[is_coded][start]
    fits = ratios[: len(opening)] * opening
    for part, sigmas in ((fits, _OPENING_SIGMAS), (fits[_BROADCAST_FROM_BIT * (1 + is_coded) :], _BROADCAST_SIGMAS)):
        if not part.sum() > sigmas * (part @ part) ** 0.5:
            return None
    return ratios


def _parsed(bits: Bits, *flips: int) -> Identity | None:
    bits = bits.copy()
    bits[list(flips)] ^= 1
    return wifi_broadcast.parse(bytes_of(bits))


def sender_of(total: Floats, *, is_video: bool) -> Identity | None:
    """Read the sum of some frames' `descrambled` soft bits, if that leaves no doubt of the link and the role.

    An address that is in doubt is left out. Frames that are as long as video's are taken for an aircraft's unless they
    plainly say otherwise.
    """
    if len(total) > HEADER_BITS:
        bits = convolutional.viterbi(total, TRELLIS)
        margins = np.correlate(total * _signs(bits, True), _TAPS, "full")[len(_TAPS) - 1 :: 2]
        bits, margins = bits[SERVICE_BITS:], margins[SERVICE_BITS:]
    else:
        expected = total[: len(_OPENINGS[False])] + _EXPECTED_NATS * _OPENINGS[False]
        bits, total = (
            (np.append(expected, total[len(expected) :]) < 0).view(np.uint8)[SERVICE_BITS:],
            total[SERVICE_BITS:],
        )
        # Most links say the same in their second and third addresses.
        if not _parsed(bits) and np.count_nonzero(bits[_SECOND] == bits[_THIRD]) >= _ALIKE_BITS:
            bits[_SECOND] = bits[_THIRD] = total[_SECOND] + total[_THIRD] < 0
        margins = total * _signs(bits, False)
    if (sender := _parsed(bits)) is None:
        return None
    doubled = margins[_SECOND] + margins[_THIRD]
    # OpenHD has no mark of its own, and two bits tell its ends apart.
    if sender.protocol == "openhd" and min(margins[_DIRECTION:][:2].sum(), doubled[:2].sum()) < _MARGIN_NATS:
        return None
    doubts = [(_SECOND.start + n, _THIRD.start + n) for n in np.flatnonzero(doubled < _MARGIN_NATS).tolist()]
    if not (is_video and sender.role == "drone"):
        doubts += [(n, n) for n in range(_RECEIVER, _RECEIVER + 8) if margins[n] < _MARGIN_NATS]
    rivals = {_parsed(bits, *flips) for flips in doubts} - {None, sender}
    if any(one and (one.protocol, one.role) != (sender.protocol, sender.role) for one in rivals):
        return None
    return replace(sender, address=None) if rivals else sender
