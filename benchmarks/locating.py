"""How well `locate` places a drone, and how often its stated error holds the truth. All but `dcf77` is simulated.

    python benchmarks/locating.py [--trials 40] [CASE...]

Four sensors stand on a 1.2 km square. The link is 10 MHz wide, at +3 dB at 1 km, and flies at up to 20 m/s, 20 to 120 m
up. Each trial draws its place, two echoes at each sensor, the path loss, the shadowing, the clocks, and a metre of
error in each sensor's stated place. Disciplined clocks are 5 ns apart.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import skysift
from skysift.core.earth import LocalFrame, Place
from skysift.locate.snippets import LIGHT_M_S
from skysift.locate.tdoa import bound_m
from skysift.outputs.field_files import write_field
from skysift.simulate.field import Field, FieldSensor, Sender, square
from skysift.simulate.scene import Signal
from skysift.site.site import Reference, Site

CENTER_HZ, REFERENCE_HZ, RATE_HZ = 2440e6, 2300e6, 15.36e6
MAST_M = (-1500.0, 2100.0, 90.0)
HALF_WAVE_M = LIGHT_M_S / CENTER_HZ / 2
FOUR = tuple((x * HALF_WAVE_M * 0.45, y * HALF_WAVE_M * 0.45) for x, y in ((-1, -1), (-1, 1), (1, 1), (1, -1)))
AT_3_DB = Signal("ocusync", "10mhz", snr_db=3)
LOOK_S, WIDTH_HZ = 2.2e-3, 9e6


@dataclass(frozen=True)
class Case:
    source: str = "tdoa"
    signal: Signal = AT_3_DB
    ppm: float = 0.0
    has_reference: bool = True
    out_m: tuple[float, float] | None = None
    """Its distance from the middle, if it is not drawn from the square."""
    louder_db: float = 0.0
    """The most by which its power may be higher."""
    blocked_db: tuple[float, float] | None = None
    sensors: int = 4
    drones: int = 1
    array: bool = False
    echoes: int = 2
    echo_gains: tuple[float, float] = (0.15, 0.7)
    echo_delays_s: tuple[float, float] = (40e-9, 1.2e-6)
    duration_s: float = 0.03
    rate_hz: float = RATE_HZ


AT_0_DB = Signal("ocusync", "10mhz", snr_db=0)
CASES = {
    "gps": Case(),
    "2ppm": Case(ppm=2),
    "20ppm": Case(ppm=20),
    "blocked": Case(blocked_db=(10, 30)),
    "outside": Case(out_m=(900, 1500)),
    "far-outside": Case(out_m=(1500, 3000), signal=Signal("ocusync", "10mhz", snr_db=10)),
    "three": Case(sensors=3),
    "five-echoes": Case(echoes=5),
    "loud-echoes": Case(echo_gains=(0.6, 1.3)),
    "two-drones": Case(drones=2),
    "analog": Case(signal=Signal("analog-video", snr_db=10)),
    "unknown-video": Case(
        signal=Signal("unknown-video", "single-carrier", snr_db=10), duration_s=0.15, rate_hz=30.72e6
    ),
    "controller": Case(signal=Signal("ocusync-control", snr_db=15), duration_s=0.06),
    "levels": Case("levels", ppm=2, has_reference=False),
    "levels-outside": Case("levels", ppm=2, has_reference=False, out_m=(900, 1500)),
    "levels-anywhere": Case("levels", ppm=2, has_reference=False, out_m=(0, 3000), louder_db=17),
    "bearing": Case("bearing", AT_0_DB, sensors=1, array=True, echoes=0, out_m=(1000, 1000)),
    "bearing-far-echoes": Case("bearing", AT_0_DB, sensors=1, array=True, out_m=(1000, 1000), echo_gains=(0.03, 0.15)),
    "bearing-reflector": Case(
        "bearing", AT_0_DB, sensors=1, array=True, out_m=(1000, 1000), echoes=1, echo_delays_s=(5e-9, 60e-9)
    ),
    "crossed-bearings": Case("bearings", sensors=2, array=True, echo_gains=(0.03, 0.15)),
}


def drone(case: Case, rng: np.random.Generator) -> Sender:
    turn, course, speed_m_s = rng.uniform(0, 2 * math.pi), rng.uniform(0, 2 * math.pi), rng.uniform(0, 20)
    east_m, north_m = rng.uniform(-600, 600, 2)
    if case.out_m:
        east_m, north_m = rng.uniform(*case.out_m) * np.array([math.sin(turn), math.cos(turn)])
    is_pilot = "control" in case.signal.link
    blocked_db = rng.permutation([rng.uniform(*case.blocked_db), 0, 0, 0]).tolist() if case.blocked_db else ()
    snr_db = case.signal.snr_db + (rng.uniform(0, case.louder_db) if case.louder_db else 0)
    return Sender(
        replace(case.signal, snr_db=snr_db, start_s=-rng.uniform(0, 5e-3)),
        (CENTER_HZ - 5e6, CENTER_HZ + 5e6) if is_pilot else CENTER_HZ + 1e6,
        (east_m, north_m, 1.5 if is_pilot else rng.uniform(20, 120)),
        (0, 0, 0) if is_pilot else (speed_m_s * math.sin(course), speed_m_s * math.cos(course), 0),
        blocked_db=blocked_db,
    )


def field_of(case: Case, seed: int) -> tuple[Field, Site, list[tuple[float, float]]]:
    rng = np.random.default_rng(seed)
    senders, sensors, dwells = [drone(case, rng) for _ in range(case.drones)], [], [(CENTER_HZ, case.duration_s)]
    for sensor in square()[: case.sensors] if case.sensors > 1 else [FieldSensor("mast", (0, 0, 8))]:
        offset_s = rng.uniform(-2e-3, 2e-3) if case.ppm else rng.normal(0, 5e-9)
        faults = {
            "misplaced_m": tuple(rng.normal(0, 1, 3)),
            "gain_db": rng.normal(0, 3 if case.source == "levels" else 0),
        }
        array = {"antennas": FOUR, "phases_deg": rng.normal(0, 2, 4).tolist()} if case.array else {}
        sensors.append(
            replace(sensor, clock_offset_s=offset_s, clock_ppm=rng.uniform(-1, 1) * case.ppm, **faults, **array)
        )
    echoes = {"echo_count": case.echoes, "echo_gains": case.echo_gains, "echo_delays_s": case.echo_delays_s}
    field = Field(senders, sensors, seed=seed, shadowing_db=0 if case.sensors == 1 else 3, **echoes)
    site = Site(antennas=FOUR if case.array else ())
    if case.ppm and case.has_reference:  # in another band, heard before and after
        senders.append(Sender(Signal("cellular", "fdd-10mhz-full", snr_db=20, start_s=-0.01), REFERENCE_HZ, MAST_M))
        site = replace(site, references=(Reference("mast", REFERENCE_HZ, 9e6, field.place_of(MAST_M), MAST_M[2]),))
        dwells = [(REFERENCE_HZ, 0.015), *dwells, (REFERENCE_HZ, 0.015)]
    return field, site, dwells


def cramer_rao_m(case: Case, field: Field, at_m: np.ndarray) -> float:
    """For one look in free space, with no echoes, perfect clocks and a known height."""
    sensors_m = np.array([one.position_m for one in field.sensors])
    snrs = 10 ** (case.signal.snr_db / 10) * (1000 / np.linalg.norm(sensors_m - at_m, axis=1)) ** 2
    snrs = snrs * snrs.sum() / (1 + snrs.sum())  # the signal is unknown, and must be estimated too
    errors_m = LIGHT_M_S / (2 * math.pi * WIDTH_HZ / math.sqrt(12) * np.sqrt(2 * LOOK_S * WIDTH_HZ * snrs))
    return float(bound_m(sensors_m, errors_m, at_m[None])[0])


def trial(case: Case, seed: int, folder: Path) -> tuple[int, list[tuple[float, float, float]]]:
    """The number of tracks, and each drone's miss, stated error and bound."""
    field, site, dwells = field_of(case, seed)
    result = skysift.locate(*write_field(field, folder, case.rate_hz, dwells), site=site, state_folder=folder)
    tracks, rows = [one for one in result.tracks if one.verdict], []
    for sender in field.senders[: case.drones]:
        at_m, misses = sender.at(case.duration_s), []
        for track in tracks:
            if case.source == "bearing" and track.bearing_error_deg:
                sides = [one for one in (track.bearing_deg, track.mirror_bearing_deg) if one is not None]
                off = min(abs((one - math.degrees(math.atan2(*at_m[:2])) + 180) % 360 - 180) for one in sides)
                misses.append((off, track.bearing_error_deg, math.nan))
            elif track.position_source == case.source:
                miss_m = math.dist(LocalFrame(field.origin).to_map(Place(track.latitude, track.longitude)), at_m[:2])
                is_bounded = case.source == "tdoa" and case.signal.link == "ocusync"
                misses.append(
                    (miss_m, track.position_error_m, cramer_rao_m(case, field, at_m) if is_bounded else math.nan)
                )
        rows += [min(misses)] if misses else []
    return len(tracks), rows


def accuracy(name: str, trials: int, first_seed: int, folder: Path) -> None:
    case, began_s = CASES[name], time.process_time()
    results = [trial(case, first_seed + seed, folder) for seed in range(trials)]
    misses, errors, bounds = np.array([row for _, rows in results for row in rows]).reshape(-1, 3).T
    unit, right = "deg" if case.source == "bearing" else "m", sum(count == case.drones for count, _ in results)
    print(f"{name:<19} right count {right}/{trials}  placed {len(misses)}/{trials * case.drones}", end="  ")
    if len(misses):
        print(
            f"miss: median {np.median(misses):.1f}, 90% {np.quantile(misses, 0.9):.1f}, worst {misses.max():.1f} {unit}"
            f"  stated: median {np.median(errors):.1f}, holds {np.mean(misses <= errors):.0%}"
            f"  bound {np.median(bounds):.2f}",
            end="  ",
        )
    print(f"({(time.process_time() - began_s) / trials:.1f} s a trial)", flush=True)


def command(*arguments: object) -> tuple[list[dict], float, float]:
    import resource

    def processor_s() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    line, began_s, used_s = (
        [sys.executable, "-m", "skysift", "locate", "--json", *map(str, arguments)],
        time.perf_counter(),
        processor_s(),
    )
    events = [json.loads(text) for text in subprocess.run(line, capture_output=True, check=True).stdout.splitlines()]
    return events, time.perf_counter() - began_s, processor_s() - used_s


def speed(folder: Path) -> None:
    for name in ("gps", "2ppm", "20ppm"):
        field, site, dwells = field_of(replace(CASES[name], duration_s=0.06 if name == "gps" else 0.03), 0)
        paths, text = write_field(field, folder, 30.72e6, dwells), ""
        for one in site.references:
            values = {
                "name": one.name,
                "frequency_hz": one.frequency_hz,
                "bandwidth_hz": 9e6,
                "altitude_m": one.altitude_m,
            }
            text = "[[reference]]\n" + "".join(
                f"{key} = {value!r}\n" for key, value in (values | one.place._asdict()).items()
            )
        (folder / "site.toml").write_text(text)
        runs = [command(*paths, "--site", folder / "site.toml", "--state", folder)[1:] for _ in range(3)]
        wall_s, processor_s = np.min(runs, axis=0)
        print(
            f"speed, {name}: four 60 ms recordings at 30.72 MS/s take {wall_s:.2f} s ({processor_s:.2f} s of processor)"
        )


def dcf77(folder: Path) -> None:
    events = command("--band", "75.5k-79.5k", *sorted(folder.glob("*.sigmf-meta")))[0]
    track = [one for one in events if one["event"] == "track"][-1]
    miss_m = Place(50.0152, 9.0112).distance_m(Place(track["latitude"], track["longitude"]))
    print(f"dcf77 (real): miss {miss_m / 1e3:.1f} km, stated {track['position_error_m'] / 1e3:.1f} km")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"speed, {', '.join(CASES)}")
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1000, help="the first; the constants were tuned on seeds under 200")
    parser.add_argument("--dcf77", type=Path, metavar="FOLDER", help="the real recordings of DCF77")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.cases or [*CASES, "speed"]:
            if name == "speed":
                speed(Path(folder))
            else:
                accuracy(name, arguments.trials, arguments.seed, Path(folder))
    if arguments.dcf77:
        dcf77(arguments.dcf77)


if __name__ == "__main__":
    main()
