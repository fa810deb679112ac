"""`skysift locate`."""

from pathlib import Path
from typing import Annotated

import typer

import skysift
from skysift.cli import display
from skysift.cli.scan import AsIs, Json, Links
from skysift.core.events import HealthEvent


def locate(
    paths: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="One SigMF recording from each sensor, or a folder of them.")
    ],
    site: Annotated[
        Path | None, typer.Option(metavar="FILE", help="References, antennas, zones and who may fly, in TOML.")
    ] = None,
    band: Annotated[
        str | None, typer.Option(metavar="LOW-HIGH", help="Locate whatever is in this band, such as 75.5k-79.5k.")
    ] = None,
    makers: Annotated[Path | None, typer.Option(metavar="FILE", help="More drone makers' addresses and names.")] = None,
    links: Links = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="A model made by `skysift train`.")] = None,
    as_is: AsIs = False,
    state: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Where the calibration is kept.")] = None,
    as_json: Json = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report.")] = None,
) -> None:
    """Find where drones are, from several sensors' recordings of the same moment, or from one array's."""
    from skysift.dsp.jit import on_first_compilation
    from skysift.outputs import wording

    with on_first_compilation(display.print_compiling):
        result = skysift.locate(
            *skysift.find_recordings(*paths),
            site=site,
            band=band,
            makers=makers,
            links=links,
            model=model,
            as_is=as_is,
            state_folder=state,
            report=report,
        )
    if as_json:
        display.print_json(result.events)
        return
    if band:
        print(display.printable(f"{result.summary.source}: {wording.extent(result.summary)}"))
        for track in result.tracks:
            facts = (f"{name} {value}" for name, value in wording.whereabouts(track).items())
            print(f"{track.id}: {', '.join(facts) or 'Position unknown'}")
        for hint in result.summary.hints:
            print(display.printable(hint))
    else:
        display.print_for_people(result.events)
    for health in (one for one in result.events if isinstance(one, HealthEvent) and one.detail.startswith("Locating")):
        print(display.printable(health.detail))
    if report:
        print(f"Report: {display.printable(str(report))}")
