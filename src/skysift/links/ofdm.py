"""The one recogniser of OFDM links. Each mode of each link is a row of numbers, an `OfdmMode`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from math import inf

import numpy as np

from skysift.core.bands import inside
from skysift.core.box_array import Origin
from skysift.core.bursts import Box, LinkType, Match
from skysift.core.modulation import Numerology
from skysift.core.units import format_hz
from skysift.dsp.ofdm import modulate, random_qam
from skysift.links.link import Detection, Gate, Link, Rejection, Result, Stage, Test, Transmission, Waveform
from skysift.links.places import VEHICLE_BAND_HZ, could_be_a_cell, could_be_part_of_a_cell, misplaced, true_extent
from skysift.measure.iq_buffer import IqBuffer
from skysift.measure.symbols import Symbols, read_enough

NO_CYCLIC_PREFIX = Rejection("no cyclic prefix at its symbol time")
_WRONG_WIDTH = Rejection("not its width")
_A_CELLS_PLACE = Rejection("it lies where a cell may")
_QUICK_SYMBOLS = 6  # show a cyclic prefix from about 0 dB at 9 MHz
_USUAL_SYMBOLS = 17  # show one from about -4 dB, and take in three references that come every seventh symbol
_WIDTH_SHARES = (0.8, 1.15)  # of a mode's width: a fade may narrow a box, and its skirts widen it
_NARROWEST_CREST = 0.4  # of a mode's width: what a deep fade leaves in a box
_BLUR_HZ = 0.5e6  # two bins of the spectrogram
_OVER_WIDE = 1.25  # times the band with the cyclic prefix: the rest of such a box is another signal
_BURSTS_FOR_INFERENCE = 3  # a sure cyclic prefix comes by chance less than once an hour, in the harshest air
_VOTES_OF_A_SIGN = 8  # pilots are often missed, but never imagined
_BURSTS_OF_A_FRAME, _MISSED_SHARE = 12, 0.7  # Wi-Fi on the same channel hides so many


@dataclass(frozen=True, eq=False)
class OfdmMode:
    """A numerology and its channel widths, with what tells it from other systems that share them."""

    type: LinkType
    title: str
    """The variant, as the evidence names it."""
    numerology: Numerology
    widths_hz: tuple[float, ...]
    """Occupied, from the narrowest up."""
    burst_s: tuple[float, float] = (0.3e-3, inf)
    hops: bool = False
    signature: Callable[[IqBuffer, Symbols], Match | Rejection] | None = None
    """A test for something in the waveform that only this link has. It is given symbols with a cyclic prefix."""
    is_told_by_band: bool = True
    """Its numerology and width are enough in a drone band."""
    is_unique: bool = False
    """No other system has its numerology, so it needs no band."""
    sign: Callable[[Symbols], Rejection | None] | None = None
    """A further test that it must pass to be told by its band."""
    has_ragged_load: bool = False
    """It fills only some of its subcarriers, so that its bursts break into many boxes."""
    frame: tuple[Gate, float] | None = None
    """Bursts that it sends once in every so many seconds. They tell it from a cell even on a cell's channel."""
    faded_form_of: "OfdmMode | None" = None
    """A wider mode with a `frame`, which looks like this one in a fade but does not hop."""
    more_gates: Sequence[Gate] = ()
    is_sought_below_noise: bool = False

    @property
    def gates(self) -> list[Gate]:
        widths_hz = _NARROWEST_CREST * self.widths_hz[0], _WIDTH_SHARES[1] * self.widths_hz[-1] + _BLUR_HZ
        return [Gate(widths_hz, self.burst_s, also=None if self.hops else Origin.SIDE), *self.more_gates]


def _detection(match: Match, symbols: Symbols) -> Detection:
    occupied, _ = symbols.fitted(symbols.box)
    box = occupied if symbols.box.bandwidth_hz > _OVER_WIDE * occupied.bandwidth_hz + _BLUR_HZ else None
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


def _in_frames(mode: OfdmMode, match: Match) -> Match:
    """Make a match count only if its bursts come frame after frame."""
    assert mode.frame
    return replace(
        match,
        type=mode.type,
        confidence=0.68,
        channel_hz=match.channel_hz or mode.widths_hz[0],
        bursts_needed=_BURSTS_OF_A_FRAME,
        within_s=_BURSTS_OF_A_FRAME * mode.frame[1] / (1 - _MISSED_SHARE),
        hops=mode.hops,
    )


def _by_band(mode: OfdmMode, iq: IqBuffer, box: Box) -> Result:
    if not (mode.is_unique and box.center_hz is None) and (rejection := misplaced(box, iq.sample_rate_hz)):
        return rejection
    if not (symbols := read_enough(iq, box, mode.numerology, _USUAL_SYMBOLS)).has_sure_cyclic_prefix:
        return NO_CYCLIC_PREFIX
    if mode.sign and (rejection := mode.sign(symbols)):
        return rejection
    extent, edge_error_hz = true_extent(iq, box, mode.numerology)
    is_control = mode.type.kind == "controller"  # which is told from video by its width alone
    is_cut = any(extent.is_cut(side, iq.sample_rate_hz) for side in (-1, 1))
    width_hz = next((one for one in mode.widths_hz if extent.bandwidth_hz < _WIDTH_SHARES[1] * one + _BLUR_HZ), None)
    is_too_narrow = (
        extent.bandwidth_hz < (_NARROWEST_CREST if is_cut or is_control else _WIDTH_SHARES[0]) * mode.widths_hz[0]
    )
    if width_hz is None or is_too_narrow or (is_cut and is_control):
        return _WRONG_WIDTH
    width = f"{'at least ' if is_cut else ''}{format_hz(extent.bandwidth_hz)} wide"
    evidence = (
        str(mode.numerology),
        f"That, {width}{'' if box.center_hz is None else ' in a drone band'}, fits {mode.title}",
    )
    match = Match(
        mode.type,
        0.9 if mode.is_unique else 0.7,
        evidence,
        None if is_control else width_hz,
        extent.position_hz if mode.has_ragged_load else None,
        _BURSTS_FOR_INFERENCE,
        is_conclusive=False,
        fills_channel=mode.has_ragged_load,
        hops=mode.hops,
        needs_a_frame=could_be_part_of_a_cell(mode.numerology, extent),
        votes=_VOTES_OF_A_SIGN if mode.has_ragged_load else 1,
        numerology=mode.numerology,
    )
    if is_control and not inside([VEHICLE_BAND_HZ], box.frequency_hz):  # what stays on one channel is faded video
        video = mode.faded_form_of
        faded = _in_frames(video, replace(match, evidence=(evidence[0], f"It fits {video.title}"))) if video else None
        match = replace(match, fewest_places=_BURSTS_FOR_INFERENCE, if_it_stays=faded)
    elif mode.frame and mode.frame[0].admits(box):  # and what does not may be the uplink, or a cell
        match = _in_frames(mode, match)
    elif could_be_a_cell(mode.numerology, extent, iq.sample_rate_hz, edge_error_hz):
        return _A_CELLS_PLACE
    return Detection(match, extent, symbols=symbols)


def _tests(mode: OfdmMode) -> Iterator[Test]:
    if mode.signature:
        yield Test(mode.gates, partial(_by_signature, mode), partial(_confirm, mode))
    if mode.is_told_by_band:
        yield Test(mode.gates, partial(_by_band, mode), stage=Stage.INFERENCE)


def ofdm_link(modes: Sequence[OfdmMode], waveforms: Mapping[str, Waveform], tests: Sequence[Test] = ()) -> Link:
    """Make a link from its rows, and any tests of its own."""
    tests = [*tests, *(test for mode in modes for test in _tests(mode))]
    return Link(modes[0].type, waveforms, tests, weak_modes=[mode for mode in modes if mode.is_sought_below_noise])


def random_symbols(
    rng: np.random.Generator, numerology: Numerology, width_hz: float, duration_s: float
) -> Transmission:
    """Make one burst of random data, with any constellation."""
    subcarrier_count = 2 * round((width_hz / numerology.spacing_hz - 1) / 2) + 1
    fft_size = 1 << int(1.1 * subcarrier_count).bit_length()
    rate_hz, symbol_count = fft_size * numerology.spacing_hz, max(1, round(duration_s / numerology.symbol_s))
    prefixes = np.diff(np.rint(np.arange(symbol_count + 1) * numerology.symbol_s * rate_hz)).astype(int) - fft_size
    data = random_qam(rng, (symbol_count, subcarrier_count), int(rng.choice([4, 16, 64])))
    return Transmission(0.0, modulate(data, fft_size, prefixes.tolist()), rate_hz, width_hz)


def transmit_plain(
    rng: np.random.Generator, numerology: Numerology, width_hz: float, burst_s: float, period_s: float = 0.0
) -> Iterator[Transmission]:
    """Send bursts of random symbols at a steady period, or with no pause."""
    for index in count():
        sent = random_symbols(rng, numerology, width_hz, burst_s)
        yield replace(sent, start_s=index * max(period_s, sent.duration_s))
