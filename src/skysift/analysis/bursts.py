"""Cutting bursts out of a recording, and measuring them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from skysift.analysis.samples import Samples, open_samples, read_spans, samples_of, segments_from
from skysift.core.bursts import Box, Features
from skysift.core.clips import kept_width_hz
from skysift.core.errors import SkysiftError
from skysift.core.events import BurstEvent
from skysift.core.units import parse_hz, parse_seconds
from skysift.dsp.tuner import lowpass, ring_of, tune
from skysift.measure.cepstrum import cepstrum_and_autocorrelation
from skysift.measure.features import measure
from skysift.measure.iq_buffer import IqBuffer
from skysift.outputs.notebook import burst_of
from skysift.sources.opening import Source
from skysift.sources.options import FileOptions, check_option_names
from skysift.sources.recording import HIGHEST_RATE_HZ, LOWEST_RATE_HZ, Recording

if TYPE_CHECKING:
    import pandas as pd

_SPAN = 32  # output samples in the filter, whose slopes then take a tenth of the output rate
_LONGEST_MARGIN_S = 1.0  # more is a mistaken unit
_FEWEST_SAMPLES = 64  # a spectrum of fewer has too few bins to show a band


def cut_bursts(
    recording: Recording, bursts: Iterable[BurstEvent], rate_hz: float | str | None, margin_s: float | str
) -> Iterator[Samples]:
    """Do the work of `iter_burst_iq`, on a recording that is open."""
    input_hz, margin_s = recording.sample_rate_hz, parse_seconds(margin_s)
    rate_hz = input_hz if rate_hz is None else parse_hz(rate_hz)
    if not LOWEST_RATE_HZ <= rate_hz <= HIGHEST_RATE_HZ or not 0 <= margin_s <= _LONGEST_MARGIN_S:
        raise SkysiftError("bursts need a rate of 0.5 to 250 MS/s, and a margin of 0 to 1 s")
    ordered, step = sorted(bursts, key=attrgetter("start_s")), input_hz / rate_hz
    reach = math.ceil(_SPAN * max(step, 1))
    starts = [max(0, round((one.start_s - margin_s) * input_hz)) for one in ordered]
    ends = [round((one.start_s + one.duration_s + margin_s) * input_hz) for one in ordered]
    spans = [(max(0, start - reach), end + reach) for start, end in zip(starts, ends, strict=True)]
    for burst, start, end, (first, _), around in zip(
        ordered, starts, ends, spans, read_spans(recording, spans), strict=True
    ):
        if (count := min(end, first + len(around)) - start) <= 0:
            raise SkysiftError("the burst lies after the recording's end; give the recording that was scanned")
        taps = lowpass(input_hz, rate_hz, kept_width_hz(burst.bandwidth_hz), span=_SPAN)
        iq = np.empty(math.ceil(count / step), np.complex64)
        ring = ring_of(np.ascontiguousarray(around).view(np.float32))
        tune(ring, (0, len(around)), 0j, float(start - first), step, burst.offset_hz / input_hz, taps, iq)
        segment = replace(segments_from(recording, start, start)[0], center_hz=burst.frequency_hz)
        yield samples_of(iq, rate_hz, (segment,), burst)


def iter_burst_iq(
    source: Source,
    bursts: "Iterable[BurstEvent | pd.Series[Any]] | pd.DataFrame",
    *,
    output_rate_hz: float | str | None = None,
    margin_s: float | str = 0.0,
    **options: Unpack[FileOptions],
) -> Iterator[Samples]:
    """Cut out many bursts as `burst_iq` does, in one pass over the recording. They come in order of their start.

    `bursts` is a list of a scan's bursts, or any of the rows of its `to_pandas("bursts")`.

    >>> import skysift
    >>> samples = skysift.read_samples(skysift.Scene([skysift.Signal("lightbridge")], 20e6, 0.03).recording())
    >>> cuts = skysift.iter_burst_iq(samples, skysift.scan(samples, bursts=True).bursts)
    >>> {cut.burst.link for cut in cuts}
    {'lightbridge'}
    """
    import pandas as pd

    check_option_names(options, FileOptions.__annotations__)
    rows = bursts.itertuples() if isinstance(bursts, pd.DataFrame) else bursts
    return cut_bursts(open_samples(source, options), map(burst_of, rows), output_rate_hz, margin_s)


def burst_iq(
    source: Source,
    burst: "BurstEvent | pd.Series[Any]",
    *,
    output_rate_hz: float | str | None = None,
    margin_s: float | str = 0.0,
    **options: Unpack[FileOptions],
) -> Samples:
    """Cut a burst out of the recording that was scanned: moved to 0 Hz, filtered to its band, and at its true level.

    `output_rate_hz` is the recording's own by default; a wider burst loses its edges. `margin_s` is added at both ends.

    >>> import skysift
    >>> samples = skysift.read_samples(skysift.Scene([skysift.Signal("ocusync")], 20e6, 0.02).recording())
    >>> burst = skysift.scan(samples, bursts=True).bursts[0]
    >>> skysift.burst_iq(samples, burst, output_rate_hz="15.36M")
    <Samples of ocusync: ... ms at 15.36 MS/s>
    """
    (cut,) = iter_burst_iq(source, [burst], output_rate_hz=output_rate_hz, margin_s=margin_s, **options)
    return cut


def _box(samples: Samples) -> Box:
    if not isinstance(samples, Samples):
        raise TypeError("give what burst_iq returns, or wrap an array like read_samples(iq, sample_rate_hz=20e6)")
    if len(samples) < _FEWEST_SAMPLES:
        raise SkysiftError(f"a measurement needs {_FEWEST_SAMPLES} samples or more; cut the burst with a margin")
    width_hz, snr_db = (samples.burst.bandwidth_hz, samples.burst.snr_db) if samples.burst else (math.inf, None)
    return Box(0.0, samples.duration_s, 0.0, min(width_hz, samples.sample_rate_hz), samples.center_hz, snr_db)


def cepstrum(samples: Samples) -> "pd.Series[float]":
    """Give the size of the real cepstrum, by lag in seconds. OFDM makes a peak at its useful symbol time.

    The lags reach a third of the samples' length. The first few microseconds hold the channel's echoes, and pilots
    that repeat can make a higher peak. `burst_features` tells which peak is the symbol time.

    >>> import skysift
    >>> samples = skysift.read_samples(skysift.Scene([skysift.Signal("artosyn")], 20e6, 0.02).recording())
    >>> cut = skysift.burst_iq(samples, skysift.scan(samples, bursts=True).bursts[0])
    >>> print(f"{1e6 * skysift.cepstrum(cut).loc[10e-6:].idxmax():.0f} us")
    91 us
    """
    import pandas as pd

    occupied = _box(samples).bandwidth_hz / samples.sample_rate_hz
    sizes, _ = cepstrum_and_autocorrelation(np.ascontiguousarray(samples.iq), occupied)
    return pd.Series(sizes, pd.Index(np.arange(len(sizes)) / samples.sample_rate_hz, name="lag_s"), name="cepstrum")


def burst_features(samples: Samples) -> Features:
    """Measure a burst without knowing its link: its bandwidth, cumulant, spectral kurtosis and OFDM symbol times.

    >>> import skysift
    >>> samples = skysift.read_samples(skysift.Scene([skysift.Signal("ocusync")], 20e6, 0.02).recording())
    >>> cut = skysift.burst_iq(samples, skysift.scan(samples, bursts=True).bursts[0])
    >>> round(skysift.burst_features(cut).timing.subcarrier_spacing_hz, -2)
    15000.0
    """
    box = _box(samples)
    return measure(IqBuffer.of(samples.iq, samples.sample_rate_hz), box)
