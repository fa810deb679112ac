"""The soft bits of a frame's data, in 802.11a, g or n, as log-likelihood ratios that several frames can add up.

Only a few frames in each chunk come here, so it is done with arrays and needs no kernel of its own.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from skysift.core.arrays import Array, Complex, Floats
from skysift.dsp.bits import bytes_of
from skysift.dsp.convolutional import viterbi
from skysift.dsp.ofdm import demodulate
from skysift.links.wifi import ht
from skysift.links.wifi.coding import (
    LEGACY_SCHEMES,
    PILOT_SIGNS,
    PILOTS,
    POLARITY,
    SERVICE_BITS,
    TAIL_BITS,
    TRELLIS,
    Scheme,
)
from skysift.links.wifi.frames import EARLY, frame_samples
from skysift.links.wifi.ht import MIDDLE, HtSignal
from skysift.links.wifi.ofdm import descramble
from skysift.links.wifi.standard import FFT_SIZE, LONG_SUBCARRIERS, PREFIX, SYMBOL
from skysift.measure.iq_buffer import IqBuffer
from skysift.messages import wifi

_SUBCARRIERS = np.arange(-MIDDLE, MIDDLE + 1)
_LEGACY_LONG = np.pad(LONG_SUBCARRIERS, MIDDLE - len(LONG_SUBCARRIERS) // 2)
_AFTER_SIGNAL = 2 * FFT_SIZE + SYMBOL
_HEADER_STARTS = np.array([0, FFT_SIZE, _AFTER_SIGNAL + PREFIX, _AFTER_SIGNAL + SYMBOL + PREFIX])
_HT_TRAINING = _AFTER_SIGNAL + 3 * SYMBOL  # after HT-SIG and the second short training
_DELAY_SPAN = 22  # samples: echoes of half a microsecond either way, which takes in a second antenna's 400 ns
_SMOOTHING_NOISE = 1e-3  # so that smoothing itself errs by less than 64-QAM can bear
_PILOT_WINDOW = np.ones(5, np.float32)  # symbols; the carrier's error turns each by under 0.1 rad at 5 dB
_DRIFT_FROM_SYMBOLS = 16  # crystals 40 ppm apart have by then turned the outer subcarriers by 0.15 rad
_LIKELIHOOD_SCALE = 2.0  # 4 with a channel that is known; its estimate's noise and the phase's take up to half


class SoftBits(NamedTuple):
    """What was read of a frame."""

    signal: HtSignal | None
    """None for 802.11a and g, or if 802.11n's header is unsound."""
    ratios: Floats | None
    """Positive for 0, and still scrambled: the convolutional coder's output, or with LDPC the bits themselves."""


@cache
def _smoother(is_ht: bool) -> Complex:
    """Make the matrix that takes the training's subcarriers to the channel, knowing that no echo is far off."""
    long, apart = ht.LONG if is_ht else _LEGACY_LONG, (_SUBCARRIERS[:, None] - _SUBCARRIERS) / FFT_SIZE
    alike = np.sinc(_DELAY_SPAN * apart) * np.exp(2j * np.pi * EARLY * apart)
    heard = long[:, None] * alike * long + _SMOOTHING_NOISE * np.eye(len(long))
    smoother: Complex = np.linalg.solve(heard, long[:, None] * alike).astype(np.complex64)
    return smoother


def _channels(training: Complex, *, is_ht: bool) -> Complex:
    """Give each space-time stream's channel, from the long training symbols."""
    count = len(training)
    signs = ht.TRAINING_SIGNS[:count, :count] if is_ht else np.ones((1, count), np.float32)
    channels: Complex = (signs / count).astype(np.complex64) @ training @ _smoother(is_ht)
    return channels


def _without_phase_errors(symbols: Complex, expected_pilots: Complex, *, may_drift: bool) -> Complex:
    products = symbols[:, PILOTS + MIDDLE] * expected_pilots.conj()
    common = np.convolve(products.sum(axis=1), _PILOT_WINDOW)[len(_PILOT_WINDOW) // 2 :][: len(symbols), None]
    phasors = common.conj() / (np.abs(common) + np.float32(1e-30))
    if may_drift:
        times = np.arange(len(symbols), dtype=np.float32)[:, None]
        weights = np.abs(products) * times * PILOTS
        drift = (weights * np.angle(products * phasors)).sum() / (weights * times * PILOTS + 1e-30).sum()
        phasors = phasors * np.exp(-1j * drift * times * _SUBCARRIERS).astype(np.complex64)
    return symbols * phasors


def _soft(scheme: Scheme, symbols: Complex, channels: Complex, pilots: Floats) -> Floats:
    """Equalise, with a row of `channels` and of `pilots` for each space-time stream, and give each symbol's bits."""
    expected = (pilots * channels[:, None, PILOTS + MIDDLE]).sum(axis=0)
    symbols = _without_phase_errors(symbols, expected, may_drift=len(symbols) >= _DRIFT_FROM_SYMBOLS)
    symbols, channels = (one.take(scheme.subcarriers + MIDDLE, axis=1) for one in (symbols, channels))
    points = symbols * channels[0].conj()
    if len(channels) > 1:  # Alamouti's code
        points[::2] += channels[1] * symbols[1::2].conj()
        points[1::2] -= channels[1] * symbols[::2].conj()
    return scheme.soft_bits(points, (np.abs(channels) ** 2).sum(axis=0))


def _ht_signal(symbols: Complex, channel: Complex) -> HtSignal | None:
    scheme = LEGACY_SCHEMES[0]
    turned = symbols * np.complex64(-1j)  # its data lies a quarter turn from its pilots
    soft = _soft(scheme, turned, channel, np.complex64(-1j) * POLARITY[None, 1:3, None] * PILOT_SIGNS)
    return HtSignal.read(viterbi(scheme.uncoded_order(soft), TRELLIS))


def read_soft_bits(iq: IqBuffer, frame: Array, bit_count: int | None = None) -> SoftBits:
    """Read the first bits of one of `ordinary_frames`, or all. There are none of aggregates, 40 MHz or two streams."""

    def symbols_at(first: int, starts: Array) -> Complex:
        return demodulate(
            frame_samples(iq, frame, int(starts[-1]) + FFT_SIZE, skip=first), starts, FFT_SIZE, len(ht.LONG), 0.0
        )

    header = symbols_at(0, _HEADER_STARTS)
    channels = _channels(header[:2], is_ht=False)
    noise_share = np.sum(np.abs(header[0] - header[1]) ** 2) / np.sum(np.abs(header[0] + header[1]) ** 2)
    signal = _ht_signal(header[2:], channels) if frame["is_ht"] else None
    scheme = signal.scheme if signal else None if frame["is_ht"] else LEGACY_SCHEMES[frame["rate"]]
    if scheme is None or (signal and signal.is_aggregate):
        return SoftBits(signal, None)
    all_bits = SERVICE_BITS + 8 * (signal.length if signal else int(frame["length"])) + TAIL_BITS
    bit_count, is_plain = bit_count or all_bits, bool(signal and signal.has_ldpc)
    if bit_count > all_bits:
        return SoftBits(signal, None)
    count = -(-bit_count // (len(scheme.places) if is_plain else scheme.symbol_bits))
    if signal:
        count += -count % (streams := signal.streams)
        data_starts = streams * SYMBOL + signal.prefix + np.arange(count) * (FFT_SIZE + signal.prefix)
        symbols = symbols_at(_HT_TRAINING, np.append(PREFIX + SYMBOL * np.arange(streams), data_starts))
        channels = _channels(symbols[:streams], is_ht=True)
        symbols, pilots = symbols[streams:], ht.pilots(streams, count)
    else:
        symbols = symbols_at(0, np.append(_HEADER_STARTS[:2], _HEADER_STARTS[2] + SYMBOL * np.arange(count)))
        channels, symbols = _channels(symbols[:2], is_ht=False), symbols[2:]
        pilots = POLARITY.take(1 + np.arange(count), mode="wrap")[None, :, None] * PILOT_SIGNS
    noise = 2 * noise_share * np.mean(np.abs(channels) ** 2) * len(channels) + 1e-30
    soft = _soft(scheme, symbols, channels, pilots) * np.float32(_LIKELIHOOD_SCALE / noise)
    return SoftBits(signal, soft.ravel()[:bit_count] if is_plain else scheme.uncoded_order(soft)[: 2 * bit_count])


def read_content(iq: IqBuffer, frame: Array) -> bytes | None:
    """Read a whole frame, and give it without its checksum if that holds. LDPC is not decoded."""
    signal, ratios = read_soft_bits(iq, frame)
    if ratios is None or (signal and signal.has_ldpc):
        return None
    descramble(bits := viterbi(ratios, TRELLIS))
    return wifi.checked(bytes_of(bits[SERVICE_BITS:]))
