"""How soon, how often and at what cost a merging watch locates a simulated drone. It needs Mosquitto.

    python benchmarks/locating_live.py [--rate 15.36M] [--link ocusync:10mhz] [--sweep] [--seconds 30]

Four sensor processes on a 1.2 km square simulate their samples and scan them in real time, so the machine must keep up
with all four; the last line says whether it did. The drone is at +3 dB at 1 km, and circles at 15 m/s.
"""

import argparse
import math
import multiprocessing
import socket
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

import skysift
from skysift.core.earth import LocalFrame, Place
from skysift.core.units import parse_hz
from skysift.live.jit_warmup import warm_up
from skysift.simulate.field import Field, FieldRadio, Sender, square
from skysift.simulate.scenes import parse_signal

CENTER_HZ, REFERENCE_HZ, MAST_M = 2440e6, 2300e6, (-1500.0, 2100.0, 90.0)
ARRIVES_S, RADIUS_M, SPEED_M_S = 5.0, 350.0, 15.0


def position_m(time_s: float) -> tuple[float, float, float]:
    turn = SPEED_M_S * time_s / RADIUS_M
    return RADIUS_M * math.sin(turn), RADIUS_M * math.cos(turn), 60.0


def field_of(arguments: argparse.Namespace, zero_ns: int, arrives_s: float = ARRIVES_S) -> Field:
    signal, rng = replace(parse_signal(arguments.link), snr_db=3, start_s=arrives_s), np.random.default_rng(1)
    senders, sensors = [Sender(signal, CENTER_HZ, position_m, repeats=True)], square()
    if arguments.sweep:
        mast = replace(parse_signal("cellular:fdd-10mhz-full"), snr_db=25)
        senders.append(Sender(mast, REFERENCE_HZ, MAST_M, repeats=True))
        sensors = [
            replace(one, clock_offset_s=rng.uniform(-1e-3, 1e-3), clock_ppm=rng.uniform(-2, 2)) for one in sensors
        ]
    return Field(senders, sensors, zero_ns=zero_ns, seed=1)


def keys_of(place: Place, altitude_m: float) -> str:
    return f"latitude = {place.latitude}\nlongitude = {place.longitude}\naltitude_m = {altitude_m}\n"


def reference_of(arguments: argparse.Namespace, field: Field) -> str:
    width_hz = min(9e6, 0.7 * arguments.rate)
    entry = f'[[reference]]\nname = "mast"\nfrequency_hz = {REFERENCE_HZ}\nbandwidth_hz = {width_hz}\n'
    return entry + keys_of(field.place_of(MAST_M), MAST_M[2]) if arguments.sweep else ""


def warm_up_for(arguments: argparse.Namespace) -> None:
    """Compile and load the kernels, which takes longer than the drone's arrival."""
    warm_up(np.dtype(np.int16))
    field_of(arguments, 10**18, 0.0).recordings(arguments.rate, [(CENTER_HZ, 0.01)])


def sensor(arguments: argparse.Namespace, index: int, url: str, folder: Path, ready, zero_ns) -> None:
    warm_up_for(arguments)
    ready.wait()
    ready.wait()
    field = field_of(arguments, zero_ns.value)
    name, text = field.sensors[index].name, f'[[output]]\nurl = "{url}"\n' + reference_of(arguments, field)
    (site := folder / f"{name}.toml").write_text(f"[sensor]\n{keys_of(*field.stated_place(index))}{text}")
    band = CENTER_HZ - 2 * arguments.rate, CENTER_HZ + 2 * arguments.rate
    tuning = {"bands": [band]} if arguments.sweep else {"center_hz": CENTER_HZ}
    options = {"site": site, "sensor_id": name, "state_folder": folder / name, "page": False}
    for _ in skysift.watch(FieldRadio(field, index, arguments.rate), **tuning, **options):
        pass


def count_traffic(port: int, stack: ExitStack) -> dict[str, list[tuple[float, int]]]:
    sent, client = defaultdict(list), Client(CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe("#")
    client.on_message = lambda _client, _data, one: sent[one.topic.split("/")[1]].append(
        (time.time(), len(one.payload) + len(one.topic))
    )
    client.connect_async("127.0.0.1", port)
    client.loop_start()
    stack.callback(client.loop_stop)
    return sent


def measure(arguments: argparse.Namespace, folder: Path, stack: ExitStack) -> None:
    warm_up_for(arguments)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "broker.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    broker = stack.enter_context(
        subprocess.Popen(["mosquitto", "-c", folder / "broker.conf"], stderr=subprocess.DEVNULL)
    )
    stack.callback(broker.terminate)
    context, url = multiprocessing.get_context("spawn"), f"mqtt://127.0.0.1:{port}"
    ready, zero_ns = context.Barrier(5), context.Value("q")
    for index in range(4):
        (process := context.Process(target=sensor, args=(arguments, index, url, folder, ready, zero_ns))).start()
        stack.callback(process.kill)
    sent = count_traffic(port, stack)
    ready.wait()
    field = field_of(arguments, time.time_ns())
    zero_ns.value, zero_s = field.zero_ns, field.zero_ns * 1e-9
    ready.wait()

    (site := folder / "site.toml").write_text(reference_of(arguments, field))
    alerts, fixes, states, shares, warnings = {}, {}, [], [0.0], set()
    options = {"site": site, "state_folder": folder, "page": False, "duration_s": ARRIVES_S + arguments.seconds}
    for event in skysift.watch(url, **options):
        if event.event == "alert":
            alerts.setdefault(event.id, time.time())
        elif event.event == "track" and event.position_source == "tdoa":
            true_m = position_m(event.position_time_utc.timestamp() - zero_s)[:2]
            miss_m = math.dist(LocalFrame(field.origin).to_map(Place(event.latitude, event.longitude)), true_m)
            fixes.setdefault(event.position_time_utc, (time.time(), miss_m, event.position_error_m))
        elif event.event == "health" and alerts and event.sensor_id == "locating":
            warnings.update(event.warnings)
        elif event.event == "health" and alerts and event.sensor_id != "broker":
            states.append(event.state == "ok")
            shares.append(event.locating_share or 0.0)

    print(f"{len(alerts)} alert, {len(fixes)} fixes", *warnings, sep="\n  ")
    if len(fixes) > 1:
        times_s, misses_m, errors_m = np.array(list(fixes.values())).T
        print(f"first fix {times_s[0] - min(alerts.values()):.1f} s after the alert")
        print(f"then {(len(fixes) - 1) / np.ptp(times_s):.2f} a second, at most {np.diff(times_s).max():.1f} s apart")
        print(f"miss: median {np.median(misses_m):.1f} m; stated {np.median(errors_m):.1f} m,", end=" ")
        print(f"holds {np.mean(misses_m <= errors_m):.0%}")
    busiest = (np.array(sent[one.name]).T for one in field.sensors)
    rates = [[8e-6 * sizes[(at_s <= times) & (times < at_s + 1)].sum() for at_s in times] for times, sizes in busiest]
    print(f"a sensor sends {max(map(np.median, rates)):.2f} Mbit/s, and {max(map(max, rates)):.2f} in its worst second")
    print(f"common dwells take at most {max(shares):.0%} of a sweep")
    print(f"the sensors kept up {np.mean(states):.0%} of the time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rate", type=parse_hz, default="15.36M")
    parser.add_argument("--link", default="ocusync:10mhz")
    parser.add_argument("--sweep", action="store_true", help="the radios sweep, on free clocks that a reference times")
    parser.add_argument("--seconds", type=float, default=30)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        measure(parser.parse_args(), Path(folder), stack)


if __name__ == "__main__":
    main()
