"""`skysift info`."""

from collections.abc import Iterator

import typer

import skysift
from skysift.cli import display, flags
from skysift.core.units import count_of, format_seconds

_NOTABLE_CLIPPING = 0.001


def _rows(found: "skysift.FileInfo") -> Iterator[tuple[str, str]]:
    def sourced(key: str, text: object) -> str:
        return f"{text}, from {found.origins[key]}" if key in found.origins else "unknown"

    counts = [
        count_of(count, noun)
        for count, noun in ((found.sample_count, "sample"), (found.packet_count, "packet"))
        if count is not None
    ]
    counts += [] if found.duration_s is None else [format_seconds(found.duration_s)]
    counts += [count_of(found.capture_count, "capture")] if found.capture_count and found.capture_count > 1 else []
    yield "Kind", found.kind or "unknown"
    if found.packet_count is None:
        yield "Type", sourced("format", found.format)
        yield "Rate", sourced("sample_rate_hz", f"{(found.sample_rate_hz or 0) / 1e6:.10g} MS/s")
        yield "Centre", sourced("center_hz", f"{(found.center_hz or 0) / 1e6:.10g} MHz")
    yield "Start", sourced("start_time", found.start_time and found.start_time.isoformat().replace("+00:00", "Z"))
    if found.channels and found.channels > 1:
        yield "Channels", sourced("channels", found.channels)
    yield "Length", ", ".join(counts) or "unknown"
    if found.measured_samples:
        some = "" if found.measured_samples == found.sample_count else f", over {found.measured_samples:,} samples"
        yield (
            "Level",
            f"{found.level_dbfs:z} dBFS, peak {found.peak_dbfs:z} dBFS{some}"
            if found.level_dbfs is not None
            else "none",
        )
        clipped = found.clipped_share or 0
        yield "Clipping", f"{clipped:.1%} of values" if clipped >= _NOTABLE_CLIPPING else "under 0.1% of values"
        yield (
            "DC",
            "none" if found.dc_dbfs is None else f"{found.dc_dbfs} dBFS (I {found.dc_i:+.2g}, Q {found.dc_q:+.2g})",
        )
    yield from (("Note", note) for note in found.notes)
    yield from (("Skipped", skipped) for skipped in found.skipped)
    yield "Scan", f"refused: {found.refusal}" if found.refusal else "ready"


def info(
    paths: flags.Paths,
    rate: flags.Rate = None,
    center: flags.Center = None,
    format: flags.Format = None,
    channel: flags.Channel = None,
    channels: flags.Channels = None,
    variable: flags.Variable = None,
    as_is: flags.AsIs = False,
    start_time: flags.StartTime = None,
    as_json: flags.Json = False,
) -> None:
    """Show what files hold, where each value came from, and their level, clipping and DC."""
    failures = 0
    for path in skysift.find_recordings(*paths):
        try:
            found = skysift.info(
                path,
                sample_rate_hz=rate,
                center_hz=center,
                format=format,
                channel=channel,
                channels=channels,
                variable=variable,
                as_is=as_is,
                start_time=start_time,
            )
        except skysift.SkysiftError as error:
            display.print_error(str(error))
            failures += 1
            continue
        lines = [found.to_json()] if as_json else [found.path, *(f"  {name:<9}{text}" for name, text in _rows(found))]
        print("\n".join(map(display.printable, lines)))
    raise typer.Exit(2 if failures else 0)
