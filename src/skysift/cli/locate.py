"""`skysift locate`."""

from pathlib import Path
from typing import Annotated

import typer

import skysift
from skysift.cli import display, flags
from skysift.core.events import HealthEvent


def locate(
    paths: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="One SigMF recording from each sensor, or a folder of them.")
    ],
    site: flags.Site = None,
    band: Annotated[
        str | None, typer.Option(metavar="LOW-HIGH", help="Locate whatever is in this band, such as 75.5k-79.5k.")
    ] = None,
    makers: flags.Makers = None,
    links: flags.Links = None,
    model: flags.Model = None,
    as_is: flags.AsIs = False,
    state: flags.State = None,
    as_json: flags.Json = False,
    report: flags.Report = None,
) -> None:
    """Find where drones are, from several sensors' recordings of the same moment, or from one array's."""
    from skysift.outputs import wording

    with display.saying_if_it_compiles():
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
            print(f"{track.id}: {'  '.join(facts) or 'Position unknown'}")
        for hint in result.summary.hints:
            print(display.printable(hint))
    else:
        display.print_for_people(result.events)
    for health in (one for one in result.events if isinstance(one, HealthEvent) and one.detail.startswith("Locating")):
        print(display.printable(health.detail))
    if report:
        print(f"Report: {display.printable(str(report))}")
