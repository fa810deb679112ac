"""Episodes of simulated drone-free air at 20 MS/s, streamed and never stored.

Rendering every sample afresh would take ten times as long as the scan. So each ten-second episode mixes a few
quarter-second clips, one of them new, each at its own level and with a new timing and carrier error every turn.
"""

from functools import cache, lru_cache

import numba
import numpy as np
import scipy.signal
from real_traffic import FOLDER, real_waveform

import skysift
from skysift import Scene, Signal
from skysift.links import LINKS
from skysift.links.places import SHARED_CENTRES_HZ

RATE_HZ, EPISODE_S, CLIP_SAMPLES = 20e6, 10, 5_000_000
CENTERS_HZ = (2400e6, 2412e6, 2437e6, 2462e6, 2474e6)
CENTERS_5_GHZ_HZ = ((5157e6, 5243e6), (5652e6, 5938e6))
LTE_HZ, RADAR_HZ = 2390e6, (5635e6, 5650e6)
VEHICLES_HZ = np.arange(5860e6, 5921e6, 10e6)
PAIRS_HZ = np.array([5190, 5230, 5670, 5710, 5755, 5795, 5835, 5875]) * 1e6  # 40 MHz channels
_CLIP_SNR_DB = 70  # so that a clip's own noise is nothing
_BLOCK = 1000
_RECENT_CLIPS = 12


def ambient_signals():
    """Ordinary traffic and cells, with real recordings where they are present."""
    signals = [
        (link, variant)
        for link in ("wifi", "bluetooth", "zigbee", "lora", "microwave-oven")
        for variant in LINKS[link].waveforms
        if not any(word in variant for word in ("remote-id", "tello"))
    ]
    cells = ["tdd-20mhz-full", "fdd-10mhz", "uplink-10mhz"]
    if FOLDER.exists():
        names = ("wifi-n-26mbps.cs16", "wifi-n-6.5mbps.cs16", "wifi-a-6mbps.cs16", "ble.cf32", "zigbee.cf32")
        signals += [("wifi", name) for name in names]
        cells.append("lte-tdd-2360mhz.cs8")
    return signals, cells


def render(link, variant, offset_hz, rng):
    """A clip at 0 dB over noise of unit power."""
    waveform = variant if variant in LINKS[link].waveforms else real_waveform(variant, rng.uniform(0.004, 0.03))
    signal = Signal(link, waveform, offset_hz, _CLIP_SNR_DB)
    scene = Scene([signal], RATE_HZ, CLIP_SAMPLES / RATE_HZ, seed=int(rng.integers(2**31)), speed_m_s=rng.uniform(0, 3))
    clip = scene.samples() * np.float32(scene.full_scale / 10 ** (_CLIP_SNR_DB / 20))
    if link != "wifi" or rng.random() < 0.75:
        return clip, f"{link}:{variant}"
    # An overdriven amplifier, by Rapp's model.
    return clip / (1 + np.abs(clip / np.float32(rng.uniform(0.6, 1.5))) ** 4) ** 0.25, f"distorted {link}:{variant}"


def lookalike(center_hz, rng):
    """Something that is like a drone's video, at a frequency near this one where it is allowed."""

    def nearest(channels_hz):
        return min(channels_hz, key=lambda channel_hz: abs(channel_hz - center_hz))

    if center_hz < 5e9:
        return "cellular", rng.choice(ambient_signals()[1]), LTE_HZ
    choices = [
        ("cellular", "laa-20mhz", nearest(SHARED_CENTRES_HZ)),
        ("nr-unlicensed", "20mhz", nearest(SHARED_CENTRES_HZ)),
        ("nr-unlicensed", "40mhz", nearest(PAIRS_HZ)),
        *[("cellular", "c-v2x", nearest(VEHICLES_HZ)), ("wifi-narrow", "10mhz", nearest(VEHICLES_HZ))] * 2,
        *[("weather-radar", next(iter(LINKS["weather-radar"].waveforms)), rng.uniform(*RADAR_HZ))] * 3,
    ]
    in_reach = [one for one in choices if abs(one[2] - center_hz) < 0.7 * RATE_HZ]
    return in_reach[rng.integers(len(in_reach))] if in_reach else ("wifi", "n", center_hz)


@lru_cache(maxsize=_RECENT_CLIPS + 1)
def nth_clip(seed, index):
    rng, signals = np.random.default_rng([seed, 1, index]), ambient_signals()[0]
    return render(*signals[rng.integers(len(signals))], rng.uniform(-9e6, 9e6), rng)


@cache
def noise_pools(seed):
    """White, rolled off, and rolled off with a tilt and spurs."""
    rng = np.random.default_rng(seed)
    white = rng.standard_normal(8 * CLIP_SAMPLES, np.float32).view(np.complex64) / np.float32(2)
    rolled = scipy.signal.sosfilt(scipy.signal.butter(5, 0.8, output="sos"), white) + 0.1 * white[::-1]
    spurs = sum(0.1 * np.exp(2j * np.pi * place * np.arange(len(white))) for place in (-0.31, 0.07, 0.0714))
    return [pool.astype(np.complex64) for pool in (white, rolled, rolled + 0.4j * np.roll(rolled, 1) + spurs)]


@numba.njit(fastmath=True, nogil=True)
def add_clip(out, clip, first, gain, turn):
    """`first` is a whole number of blocks. Within one the carrier error's turn is a table."""
    table = np.exp(1j * turn * np.arange(_BLOCK)).astype(np.complex64)
    for start in range(0, len(out), _BLOCK):
        phasor = np.complex64(gain * np.exp(1j * turn * start))
        source, target = clip[(first + start) % len(clip) :], out[start:]
        for n in range(_BLOCK):
            target[n] += source[n] * table[n] * phasor


@numba.njit(fastmath=True, nogil=True)
def digitise(values, gain, image, dc, out):
    for n in range(len(out)):
        out[n, 0] = min(max(np.rint((values[2 * n] * (1 + image) + dc) * gain), -128), 127)
        out[n, 1] = min(max(np.rint(values[2 * n + 1] * (1 - image) * gain), -128), 127)


def digitised(layers, pool, rng):
    """8-bit blocks with an IQ image and a DC spike, a gain that sometimes steps, and clipping when it is high."""
    loudest = np.sqrt(1 + sum(gain**2 * np.vdot(clip, clip).real / len(clip) for clip, gain in layers))
    gain, image, dc = max(2, rng.uniform(10, 50) / loudest), 10 ** rng.uniform(-2.2, -1.3), rng.uniform(0, 2)
    block, out = np.empty(CLIP_SAMPLES, np.complex64), np.empty((CLIP_SAMPLES, 2), np.int8)
    for _ in range(round(EPISODE_S * RATE_HZ / CLIP_SAMPLES)):
        # The sum of two far-apart blocks of noise is new noise.
        one, other = rng.integers(len(pool) - CLIP_SAMPLES, size=2)
        block[:] = pool[one : one + CLIP_SAMPLES]
        block += pool[other : other + CLIP_SAMPLES]
        for clip, level in layers:
            first = _BLOCK * rng.integers(CLIP_SAMPLES // _BLOCK)
            add_clip(block, clip, first, level, 2 * np.pi * rng.uniform(-2e4, 2e4) / RATE_HZ)
        step = rng.choice([1, 0.5, 2], p=[0.9, 0.05, 0.05])
        digitise(block.view(np.float32), *np.float32([gain * step, image, dc]), out)
        yield out


def episode(seed, index):
    """Its blocks, its centre, and what is on the air. Any one can be made alone."""
    rng = np.random.default_rng([seed, 2, index])
    earlier = index - 1 - rng.permutation(min(index, _RECENT_CLIPS - 1))[: rng.integers(4)]
    chosen = [nth_clip(seed, int(number)) for number in (index, *earlier)]
    center_hz = float(rng.choice(CENTERS_HZ))
    if is_5_ghz := rng.random() < 0.45:
        center_hz = round(rng.uniform(*CENTERS_5_GHZ_HZ[int(rng.random() < 0.7)]), -5)
    if center_hz == CENTERS_HZ[0] or (is_5_ghz and rng.random() < 0.7):
        link, variant, frequency_hz = lookalike(center_hz, rng)
        chosen.append(render(link, variant, frequency_hz - center_hz, rng))
    snrs_db = rng.uniform(-12, 35, len(chosen))
    layers = [(clip, 10 ** (snr_db / 20)) for (clip, _), snr_db in zip(chosen, snrs_db, strict=True)]
    on_air = ", ".join(f"{name} at {snr:.0f} dB" for (_, name), snr in zip(chosen, snrs_db, strict=True))
    return digitised(layers, noise_pools(seed)[rng.integers(3)], rng), center_hz, on_air


def scan_episode(seed, index):
    blocks, center_hz, on_air = episode(seed, index)
    result = skysift.scan(blocks, sample_rate_hz=RATE_HZ, center_hz=center_hz)
    evidence = {event.id: event.evidence for event in result.events if isinstance(event, skysift.TrackEvent)}
    raised = [event for event in result.events if isinstance(event, skysift.AlertEvent) and event.state == "raised"]
    alerts = [
        f"episode {index}: {one.link} at {center_hz / 1e6:g} MHz in {on_air}: {evidence[one.track]}" for one in raised
    ]
    return alerts, result.summary.bursts_by_link
