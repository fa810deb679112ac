"""`skysift simulate` and `skysift demo`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import skysift
from skysift.cli import display, flags
from skysift.cli.scan import scan_and_show
from skysift.core.units import format_seconds, parse_hz, parse_seconds


@display.outliving_its_reader()
def demo(
    report: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the report.")] = Path(
        "skysift-demo.html"
    ),
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Simulate an airport scene, scan it, and write the report."""
    recording = replace(skysift.AIRPORT, seed=seed).recording()
    scan_and_show(recording, as_json, site=skysift.AIRPORT_SITE, report=report, sensor_id="demo")
    if not as_json:
        print(f"Report: {display.printable(str(report))}")


def _list_links(context: typer.Context, wanted: bool) -> None:
    if wanted:
        from skysift.links import LINKS

        own = skysift.load_links(path) if (path := context.params.get("links")) else {}
        for link in (LINKS | own).values():
            print(f"{link.name:<16} {', '.join(link.waveforms)}")
        raise typer.Exit


def simulate(
    name: Annotated[Path, typer.Argument(metavar="NAME", help="Writes NAME.sigmf-data and NAME.sigmf-meta.")],
    signals: Annotated[
        list[str] | None,
        typer.Option(
            "--signal",
            "-s",
            metavar="LINK",
            help="Such as ocusync:20mhz,offset=5M,snr=10,start=20ms,stop=1s, or noise. Repeat for more. "
            "Without it, the demo's airport scene.",
        ),
    ] = None,
    rate: flags.Rate = "61.44M",
    center: flags.Center = None,
    duration: Annotated[str, typer.Option(metavar="TIME", help="Such as 250ms or 2s.")] = "100ms",
    format: flags.Format = "cs16",
    delay_spread: Annotated[str, typer.Option(metavar="TIME", help="Of the multipath; 0 for none.")] = "0.1us",
    locate: Annotated[
        bool, typer.Option("--locate", help="Make NAME a folder of four sensors' recordings. An SNR is that at 1 km.")
    ] = False,
    links: flags.Links = None,
    seed: flags.Seed = 0,
    _: Annotated[bool, typer.Option("--list", callback=_list_links, help="List the links and variants.")] = False,
) -> None:
    """Write a scene as SigMF, with its truth as annotations."""
    from skysift.simulate.scenes import parse_signal

    airport, own = skysift.AIRPORT, skysift.load_links(links) if links else None
    scene = skysift.Scene(
        [replace(parse_signal(one), links=own) for one in signals if one != "noise"] if signals else airport.signals,
        sample_rate_hz=parse_hz(str(rate)),
        duration_s=parse_seconds(duration),
        center_hz=parse_hz(center) if center else None if signals else airport.center_hz,
        format=str(format),
        seed=seed,
        delay_spread_s=parse_seconds(delay_spread),
    )
    with display.saying_if_it_compiles():
        path, truths = (name, _write_field(scene, name)) if locate else (skysift.write_scene(scene, name), [])
    print(f"Wrote {display.printable(str(path))}: {format_seconds(scene.duration_s)}", *truths, sep="\n")


def _write_field(scene: "skysift.Scene", folder: Path) -> list[str]:
    """Give a line on where each transmitter is."""
    from skysift.outputs.field_files import write_field
    from skysift.outputs.wording import coordinates
    from skysift.simulate.field import field_of

    write_field(field := field_of(scene), folder, scene.sample_rate_hz, [(scene.center_hz or 0, scene.duration_s)])
    return [f"{one.signal.link} is at {coordinates(field.place_of(one.at(0)))}" for one in field.senders]
