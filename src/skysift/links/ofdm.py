"""The one recogniser of OFDM links. Each mode of each link is a row of numbers, an `OfdmMode`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from skysift.core.bands import DRONE_BANDS_HZ, inside
from skysift.core.bursts import Box, LinkType, Match
from skysift.core.modulation import Numerology
from skysift.links.link import Detection, Gate, Link, Rejection, Result, Stage, Test, Waveform
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.symbols import Symbols, read_enough

NO_CYCLIC_PREFIX = Rejection("no cyclic prefix at its symbol time")
_OUTSIDE_THE_BANDS = Rejection("not known to lie in a drone band")
_AT_THE_EDGE = Rejection("cut by the receiver's edge")
_WRONG_WIDTH = Rejection("not its width")
_QUICK_SYMBOLS = 6  # show a cyclic prefix from about 0 dB at 9 MHz
_USUAL_SYMBOLS = 17  # show one from about -4 dB, and take in three references that come every seventh symbol
_WIDTH_SHARES = (0.8, 1.15)  # of a mode's width: a fade may narrow a box, and its skirts widen it
_HALF_WIDTH_TO_EDGE = {False: 0.52, True: 0.45}  # of a box's width; a continuous box takes in the filter's slopes
_OVER_WIDE = 1.25  # times the band with the cyclic prefix: the rest of such a box is another signal
_BURSTS_FOR_INFERENCE = 3  # a sure cyclic prefix comes by chance less than once an hour, in the harshest air


@dataclass(frozen=True, eq=False)
class OfdmMode:
    """A numerology and its channel widths, with what tells it from other systems that share them."""

    type: LinkType
    numerology: Numerology
    widths_hz: tuple[float, ...]
    gates: Sequence[Gate]
    signature: Callable[[IqBuffer, Symbols], Match | Rejection] | None = None
    """A test for something in the waveform that only this link has. It is given symbols with a cyclic prefix."""
    by_band: str | None = None
    """If the numerology in a drone band is enough to name it, the evidence to give."""
    look_alike: Callable[[Symbols], Rejection | None] | None = None
    """A test for another system that may be in the band too."""
    is_sought_below_noise: bool = False


def _detection(match: Match, symbols: Symbols) -> Detection:
    occupied = symbols.occupied_box()
    box = occupied if symbols.box.bandwidth_hz > _OVER_WIDE * occupied.bandwidth_hz else None
    match = replace(match, evidence=(str(symbols.numerology), *match.evidence), numerology=symbols.numerology)
    return Detection(replace(match, channel_position_hz=None) if box else match, box, symbols=symbols)


def _by_signature(mode: OfdmMode, iq: IqBuffer, box: Box) -> Result:
    assert mode.signature
    if not (symbols := read_enough(iq, box, mode.numerology, _USUAL_SYMBOLS)).has_cyclic_prefix:
        return NO_CYCLIC_PREFIX
    found = mode.signature(iq, symbols)
    return found if isinstance(found, Rejection) else _detection(found, symbols)


def _confirm(mode: OfdmMode, iq: IqBuffer, box: Box, proven: Detection) -> Result:
    counts = _QUICK_SYMBOLS, _USUAL_SYMBOLS
    is_there = any(read_enough(iq, box, mode.numerology, count).has_cyclic_prefix for count in counts)
    return Detection(proven.match) if is_there else NO_CYCLIC_PREFIX


def _by_band(mode: OfdmMode, iq: IqBuffer, box: Box) -> Result:
    assert mode.by_band
    if not (symbols := read_enough(iq, box, mode.numerology, _USUAL_SYMBOLS)).has_sure_cyclic_prefix:
        return NO_CYCLIC_PREFIX
    if not inside(DRONE_BANDS_HZ, box.frequency_hz, box.bandwidth_hz):
        return _OUTSIDE_THE_BANDS
    # What reaches the receiver's edge may have wrapped round from the far end of its band, and be a cell's.
    if abs(box.offset_hz) + _HALF_WIDTH_TO_EDGE[box.continuous] * box.bandwidth_hz > iq.sample_rate_hz / 2:
        return _AT_THE_EDGE
    if mode.look_alike and (rejection := mode.look_alike(symbols)):
        return rejection
    for width_hz in mode.widths_hz:
        if _WIDTH_SHARES[0] < box.bandwidth_hz / width_hz < _WIDTH_SHARES[1]:
            match = Match(mode.type, 0.7, (mode.by_band,), width_hz, None, _BURSTS_FOR_INFERENCE, is_conclusive=False)
            return _detection(match, symbols)
    return _WRONG_WIDTH


def _tests(mode: OfdmMode) -> Iterator[Test]:
    if mode.signature:
        yield Test(mode.gates, partial(_by_signature, mode), partial(_confirm, mode))
    if mode.by_band:
        yield Test(mode.gates, partial(_by_band, mode), stage=Stage.INFERENCE)


def ofdm_link(modes: Sequence[OfdmMode], waveforms: Mapping[str, Waveform]) -> Link:
    """Make a link from its rows."""
    tests = [test for mode in modes for test in _tests(mode)]
    return Link(modes[0].type, waveforms, tests, weak_modes=[mode for mode in modes if mode.is_sought_below_noise])
