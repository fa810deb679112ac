"""An emitter in plain words."""

from statistics import median

from skysift.core.units import count_of, format_hz, format_seconds
from skysift.emitters.emitter import Emitter


def describe(emitter: Emitter) -> tuple[str, ...]:
    """Give the sentences of a track's evidence: its waveform, its timing, and why it has no name."""
    largest = max(emitter.recent, key=lambda burst: burst.area)
    why = [f"Why it has no name: {largest.why_unknown}"] if largest.why_unknown and not emitter.match else []
    return (*_waveform(emitter), _timing(emitter), *why)


def _waveform(emitter: Emitter) -> tuple[str, ...]:
    if emitter.match:
        return emitter.match.evidence
    if timing := emitter.timing:
        return (
            f"OFDM of no known link: subcarriers {format_hz(timing.subcarrier_spacing_hz)} apart, "
            f"useful symbol {format_seconds(timing.useful_symbol_s)}, "
            f"cyclic prefix {format_seconds(timing.cyclic_prefix_s)}",
        )
    return ("Bursts of no known link, perhaps from several devices" if emitter.scattered else "No known link",)


def _timing(emitter: Emitter) -> str:
    width = f"{format_hz(emitter.bandwidth_hz)} wide"
    if all(burst.continuous for burst in emitter.recent):
        return f"On all the time, {width}"
    duration = format_seconds(median(burst.duration_s for burst in emitter.recent))
    words = [f"{count_of(emitter.burst_count, 'burst')} of about {duration}", width]
    if period_s := emitter.period_s:
        words.append(f"one every {format_seconds(period_s)}")
    low_hz, high_hz = emitter.extent_hz
    if high_hz - low_hz > 1.5 * emitter.bandwidth_hz:
        words.append(f"across {format_hz(high_hz - low_hz)}")
    if emitter.channel_changes:
        words.append(f"after {count_of(emitter.channel_changes, 'change')} of channel")
    return ", ".join(words)
