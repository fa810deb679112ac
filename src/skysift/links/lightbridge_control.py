"""The Lightbridge controller's uplink: one hop in each pause of the video. Waveform: awto-au/awto-dji."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from skysift.core.bursts import LinkType
from skysift.dsp.ofdm import modulate, random_qam
from skysift.links.hopper import HopMode, HopTiming
from skysift.links.lightbridge import NUMEROLOGY
from skysift.links.link import Gate, Link, Transmission

_TYPE = LinkType("lightbridge-control", "DJI Lightbridge controller", "controller", "control", "lightbridge", "DJI")
# The tone and what follows it may be one box or two, and the tone narrows a weak burst's box.
# The bursts are 1.2 MHz wide and 2.2 ms long (PiMo131/AerixRF).
_SHAPE = Gate((0.6e6, 2.4e6), (0.8e-3, 3.5e-3))
_MODE = HopMode(_TYPE, "DJI Lightbridge", "controllers", _SHAPE, 2.2e-3, HopTiming(14e-3, spread=2e-4), channels=39)
_SUBCARRIERS = 129
_FFT_SIZE = 256
_SYMBOLS = 12
_TONE_S = 1e-3
_AFTER_VIDEO_S = 10.8e-3


def transmit(rng: np.random.Generator) -> Iterator[Transmission]:
    """What follows the tone is not known; OFDM at the video's spacing stands in. It fits the video's pauses."""
    rate_hz, order = _FFT_SIZE * NUMEROLOGY.spacing_hz, rng.permutation(_MODE.channels)
    tone = np.ones(round(_TONE_S * rate_hz), np.complex64)
    for cycle in count():
        body = modulate(random_qam(rng, (_SYMBOLS, _SUBCARRIERS)), _FFT_SIZE, [_FFT_SIZE // 8] * _SYMBOLS)
        start_s, hop = (
            _AFTER_VIDEO_S + cycle * _MODE.timing.period_s,
            order[cycle % _MODE.channels] / (_MODE.channels - 1),
        )
        yield Transmission(start_s, np.concatenate([tone, body]), rate_hz, _SUBCARRIERS * NUMEROLOGY.spacing_hz, hop)


LINK = Link(_TYPE, {"2.4ghz": transmit}, hop_modes=[_MODE])
