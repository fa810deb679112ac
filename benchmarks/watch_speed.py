"""The processor time that `skysift watch` takes, through SoapySDR and a driver that plays a simulated band.

`load` runs fixed radios on the busy band at 61.44 MS/s, with the page open. `sweep` runs one 8-bit, 20 MS/s radio over
the drone bands, with Wi-Fi and Bluetooth at 2.4 GHz. `reading` times all but the scan: the driver, the queue, the meter
and health. `latency` switches a strong link on and off, and times its first sample to the webhook.
All need an idle Linux machine, g++ and SoapySDR's headers.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import chain
from pathlib import Path
from statistics import median
from urllib.request import urlopen

import numpy as np
from scan_speed import BANDS, CENTER_HZ, RATE_HZ

from skysift import Scene, Signal
from skysift.live.addresses import address_of
from skysift.live.feeds.samples import RadioFeed
from skysift.live.radios.opening import open_radio, schedules, wanted_bands
from skysift.live.radios.reader import RadioReader
from skysift.pipeline.settings import Options
from skysift.sources.arrays import open_blocks

LOOP_S = 0.3
SWITCH_EVERY_S = 4.2  # longer than a track outlives its link, and no multiple of a chunk
SWEEP_RATE_HZ = 20e6
NEIGHBOURS = [Signal("wifi", "g", snr_db=20), Signal("bluetooth", snr_db=20)]


def install_driver(folder):
    """Build it, and let SoapySDR find no other."""
    source = Path(__file__).with_name("loop_driver.cpp")
    subprocess.run(["g++", "-shared", "-fPIC", "-O1", source, "-o", folder / "libloop.so", "-lSoapySDR"], check=True)
    os.environ["SOAPY_SDR_ROOT"] = os.environ["SOAPY_SDR_PLUGIN_PATH"] = str(folder)


def write_loop(path, signals, rate_hz, format="cs16"):
    Scene(signals, rate_hz, LOOP_S, CENTER_HZ, format).samples().tofile(path)
    return path


def fixed_radio(files, rate_hz, center_hz=CENTER_HZ):
    return f"driver=loop,width=4,{files},rate={rate_hz},center={center_hz}"


def sweeping_radio(folder):
    noise = write_loop(folder / "noise.cs8", [], SWEEP_RATE_HZ, "cs8")
    neighbours = write_loop(folder / "neighbours.cs8", NEIGHBOURS, SWEEP_RATE_HZ, "cs8")
    return f"driver=loop,width=2,usual={noise},other={neighbours},rate={SWEEP_RATE_HZ}"


def view_page(url):
    """The requests that an open page makes."""
    after_s = 0
    with suppress(OSError):
        while True:
            urlopen(f"{url}api/live").read()
            after_s = json.load(urlopen(f"{url}api/spectrum?after_s={after_s}"))["until_s"]
            time.sleep(0.3)


@contextmanager
def watching(folder, seconds, *arguments, is_viewed=True):
    command = [sys.executable, "-m", "skysift", "watch", *arguments]
    command += ["--json", "--page=0", f"--state={folder / 'state'}", f"--duration={seconds}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        url = next(found[0] for line in run.stderr if (found := re.search(r"http://\S+", line)))
        if is_viewed:
            threading.Thread(target=view_page, args=[url], daemon=True).start()
        yield run.pid, (event for event in map(json.loads, run.stdout) if event["event"] == "health")


def usage(pid):
    """Of a process and its drivers: the time, processor seconds so far for each, and megabytes in all."""
    processes = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            if pid in (int(path.parent.name), int(fields[1])):
                kilobytes = int(re.search(r"Pss:\s*(\d+)", path.with_name("smaps_rollup").read_text())[1])
                processes[int(path.parent.name)] = (
                    (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"),
                    kilobytes,
                )
    own_s, own_kilobytes = processes.pop(pid)
    drivers_s, drivers_kilobytes = np.sum([(0, 0), *processes.values()], axis=0)
    return np.array([time.monotonic(), own_s, drivers_s, (own_kilobytes + drivers_kilobytes) / 1e3])


def print_usage(first, last, rate_hz):
    elapsed_s, own_s, drivers_s, _ = last - first
    own_ns, drivers_ns = (1e9 * one / elapsed_s / rate_hz for one in (own_s, drivers_s))
    print(f"  {(own_s + drivers_s) / elapsed_s:.3f} cores: {own_ns:.2f} ns a sample, and {drivers_ns:.2f} in drivers")


def print_health(healths):
    last, shedding = {one["source"]: one for one in healths}.values(), sum(bool(one["shed"]) for one in healths)
    gap_count, gap_s = (sum(one[name] for one in last) for name in ("gap_count", "gap_s"))
    print(f"  {gap_count} gaps, {gap_s:.2f} s in all; shedding in {shedding} of {len(healths)} health events")
    print(f"  longest backlog {max(one['backlog_s'] for one in healths) * 1e3:.0f} ms")


def stand_guard(folder, seconds, sources, rate_hz, *, is_viewed):
    with watching(folder, seconds, *sources, is_viewed=is_viewed) as (pid, stream):
        healths, usages = zip(*((health, usage(pid)) for health in stream), strict=True)
    print_health(healths)
    step = len(usages) // 5
    print_usage(usages[step], usages[-1 - len(sources)], len(sources) * rate_hz)
    fifths = (median(one[-1] for one in usages[part * step :][:step]) for part in range(5))
    print(f"  MB in each fifth of the run: {', '.join(f'{one:.0f}' for one in fifths)}")


def load(folder, options):
    print(f"{options.radios} fixed radios on the busy band, cs16 at {options.rate / 1e6:g} MS/s")
    files = f"usual={write_loop(folder / 'busy.cs16', BANDS['busy'], options.rate)}"
    centers_hz = [CENTER_HZ, *(5.7e9 + options.rate * number for number in range(options.radios - 1))]
    sources = [fixed_radio(files, options.rate, center_hz) for center_hz in centers_hz]
    stand_guard(folder, options.seconds, sources, options.rate, is_viewed=True)


def sweep(folder, options):
    print("one sweeping radio, cs8 at 20 MS/s")
    stand_guard(folder, options.seconds, [sweeping_radio(folder)], SWEEP_RATE_HZ, is_viewed=False)


def reading(folder, options):
    fixed = fixed_radio(f"usual={write_loop(folder / 'noise.cs16', [], options.rate)}", options.rate)
    for name, source in (("fixed, cs16", fixed), ("sweeping, cs8", sweeping_radio(folder))):
        opened, stop = open_radio(address_of(source), {}), threading.Event()
        radio, (schedule,) = opened.radio, schedules([opened], wanted_bands({}), 0)
        feed = RadioFeed(name, RadioReader(radio, schedule, None, stop), Options("benchmark"))
        ring, usages = np.empty((8, 2 * round(0.034 * radio.sample_rate_hz)), np.int16), []
        with feed.sample_queue.filled_from(feed.reader):
            threading.Thread(target=read_all, args=[feed, ring]).start()
            for second in range(round(options.seconds) + 1):
                time.sleep(1)
                health = feed.health()
                usages += [usage(os.getpid())] if second in (0, round(options.seconds)) else []
            stop.set()
        print(f"{name} at {radio.sample_rate_hz / 1e6:g} MS/s, with {health.gap_count} gaps")
        print_usage(*usages, radio.sample_rate_hz)


def read_all(feed, ring):
    """Copy every block into a ring of chunks, as the engine does."""
    radio, blocks, turn = feed.reader.radio, feed.sample_queue.blocks(), 0
    for first in filter(None, blocks):
        joined = (block.samples for block in chain([first], iter(blocks.__next__, None)))
        with open_blocks(joined.__iter__, radio.stored_type, radio.sample_rate_hz, None, None).open() as read_into:
            while 2 * read_into(ring[(turn := turn + 1) % len(ring)]) == ring.shape[1]:
                pass


def latency(folder, options):
    arrivals_s = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            if json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("state") == "raised":
                arrivals_s.append(time.monotonic())
            self.send_response_only(204)
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    (site := folder / "site.toml").write_text(
        f'[[output]]\nurl = "http://127.0.0.1:{server.server_port}/"\nsecret = "a secret for the benchmark"\n'
    )
    without = write_loop(folder / "ambient.cs16", [one for one in BANDS["busy"] if one.link != "ocusync"], options.rate)
    with_link = write_loop(folder / "busy.cs16", BANDS["busy"], options.rate)
    files = f"usual={without},other={with_link},every={SWITCH_EVERY_S},log={folder / 'log'}"
    with watching(folder, options.seconds, fixed_radio(files, options.rate), f"--site={site}") as (_, stream):
        print_health(list(stream))
    starts_s = [float(line) for line in (folder / "log").read_text().splitlines()]
    delays_ms = sorted(1e3 * (at_s - max(one for one in starts_s if one < at_s)) for at_s in arrivals_s)
    print(f"  {len(delays_ms)} alerts for {len(starts_s)} starts")
    if delays_ms:
        print(f"  median {median(delays_ms):.0f} ms, longest {delays_ms[-1]:.0f} ms")


if __name__ == "__main__":
    runs = {one.__name__: one for one in (load, sweep, reading, latency)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=runs)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--rate", type=float, default=RATE_HZ, help="of a fixed radio")
    parser.add_argument("--radios", type=int, default=2, help="for `load`")
    options = parser.parse_args()
    print(f"simulated, {options.seconds:g} s")
    with tempfile.TemporaryDirectory() as folder:
        install_driver(Path(folder))
        runs[options.what](Path(folder), options)
