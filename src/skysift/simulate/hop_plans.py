"""Putting a hopping link on its true channels. Otherwise a scene spreads its hops over the receiver's band."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from skysift.core.bands import Band, touches
from skysift.core.errors import SkysiftError
from skysift.links.link import Transmission, Waveform

_HOPPED_SHARE = 0.9  # of the receiver's band, over which a scene spreads hops


def on_its_channels(waveform: Waveform, plan_hz: Band, center_hz: float, sample_rate_hz: float) -> Waveform:
    """Give what one tuning hears of a link whose lowest and highest channels are `plan_hz`."""
    if not touches([plan_hz], center_hz, sample_rate_hz):
        raise SkysiftError("the receiver is tuned to none of the link's channels")

    def heard(rng: np.random.Generator) -> Iterator[Transmission]:
        for sent in waveform(rng):
            assert sent.hop is not None
            offset_hz = plan_hz[0] + sent.hop * (plan_hz[1] - plan_hz[0]) - center_hz
            if abs(offset_hz) < (sample_rate_hz + sent.bandwidth_hz) / 2:
                yield replace(sent, hop=0.5 + offset_hz / (_HOPPED_SHARE * sample_rate_hz - sent.bandwidth_hz))

    return heard
