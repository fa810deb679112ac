"""The arguments and options that several commands share, each declared once."""

from pathlib import Path
from typing import Annotated

import typer

# What to read.
Paths = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="Recordings of IQ samples, packet captures, or folders of them.")
]
Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA", help="A folder per label, annotated SigMF, or DroneRF, DroneDetect, RFUAV or DroneRFa."
    ),
]

# How to read it.
Rate = Annotated[str | None, typer.Option(metavar="HZ", help="Sample rate, such as 61.44M.")]
Center = Annotated[
    str | None, typer.Option("--center", "--centre", metavar="HZ", help="Centre frequency, such as 2.44G.")
]
Format = Annotated[str | None, typer.Option(metavar="TYPE", help="Sample type, such as cf32, cs16, cs8 or cu8.")]
Channel = Annotated[int | None, typer.Option(metavar="N", help="Which of a file's channels to read, from 0.")]
Channels = Annotated[int | None, typer.Option(metavar="N", help="How many channels a bare file interleaves.")]
Variable = Annotated[str | None, typer.Option(metavar="NAME", help="The array to read in a MAT or .npz file.")]
AsIs = Annotated[bool, typer.Option("--as-is", help="Read samples that look like another type, or like audio.")]
StartTime = Annotated[
    str | None, typer.Option(metavar="TIME", help="When a recording began, such as 2026-05-01T09:30:00Z.")
]

# What the user knows.
Site = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The site file: zones, who may fly, the sensor and its outputs.")
]
Makers = Annotated[
    Path | None, typer.Option(metavar="FILE", help="More drone makers' Wi-Fi addresses and names, in TOML.")
]
# It is eager so that `simulate --list` sees it, wherever it stands.
Links = Annotated[Path | None, typer.Option(metavar="FILE", help="Your own links, in TOML.", is_eager=True)]
Model = Annotated[Path | None, typer.Option(metavar="FILE", help="A model made by `skysift train`.")]
SensorId = Annotated[str, typer.Option(metavar="NAME", help="This sensor's name in events.")]
State = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="Where a sensor keeps its history, clips and calibration.")
]

# What to give back.
Json = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
Bursts = Annotated[bool, typer.Option("--bursts", help="Measure and report every burst, which is slower.")]
Annotate = Annotated[bool, typer.Option("--annotate", help="Write a recording's bursts as SigMF annotations.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report.")]

# How to do the work.
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same result.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on a Dask cluster, such as tcp://host:8786.")
]
WorkerCount = Annotated[
    int | None, typer.Option("--workers", metavar="N", help="Local processes; one a core if not given.")
]
Cache = Annotated[Path | None, typer.Option(metavar="FOLDER", help="Where to keep work, so that a run can resume.")]
