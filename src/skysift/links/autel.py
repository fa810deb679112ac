"""Autel SkyLink, which its module's manual calls TD-LTE based. Source: holdTheDoorHoid/rotorscope, on an EVO Nano.

That it has LTE's pilots is inferred from one autocorrelation peak. Without them it is named as OcuSync.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count, islice

import numpy as np

from skysift.core.bursts import LinkType
from skysift.core.modulation import SPACING_15_KHZ
from skysift.links.cellular.generate import downlink_subframes
from skysift.links.cellular.recognise import has_downlink_pilots
from skysift.links.link import Rejection, Transmission
from skysift.links.ofdm import OfdmMode, ofdm_link
from skysift.measure.symbols import Symbols

_TYPE = LinkType("autel-skylink", "Autel SkyLink video", "drone", "video")
_TITLE = "Autel SkyLink, since it has LTE's pilots where no cell may be; Herelink may look the same"
_HOP_S, _CHANNELS, _FRAME_S = 40e-3, 10, 5e-3
_BURST_S = (0.5e-3, 2.4e-3)


def _with_pilots(symbols: Symbols) -> Rejection | None:
    return None if has_downlink_pilots(symbols) else Rejection("no pilots of LTE's")


def transmit(rng: np.random.Generator, blocks: int, hops: bool) -> Iterator[Transmission]:
    """No source gives its pilots' level or its frame, so the level is random and the frame is TD-LTE's."""
    subframes, order = downlink_subframes(rng, blocks, 1.0, rng.uniform(3, 6)), rng.permutation(_CHANNELS)
    for frame in count():
        sent = list(islice(subframes, round(_FRAME_S * 1e3)))
        symbol_count = round(rng.uniform(*_BURST_S) / SPACING_15_KHZ.symbol_s)
        length = round(symbol_count * SPACING_15_KHZ.symbol_s * sent[0].sample_rate_hz)
        hop = order[int(frame * _FRAME_S / _HOP_S) % _CHANNELS] / (_CHANNELS - 1) if hops else None
        yield replace(sent[0], samples=np.concatenate([one.samples for one in sent])[:length], hop=hop)


LINK = ofdm_link(
    [
        OfdmMode(
            _TYPE, _TITLE, SPACING_15_KHZ, (4.54e6, 9.0e6, 18.05e6), hops=True, sign=_with_pilots, has_ragged_load=True
        )
    ],
    {
        "10mhz": partial(transmit, blocks=50, hops=True),
        "5mhz": partial(transmit, blocks=25, hops=True),
        "20mhz": partial(transmit, blocks=100, hops=False),
    },
)
