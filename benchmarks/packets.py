"""A packet capture of a million frames, beside tshark and dpkt. All traffic is simulated.

Each program runs as a process of its own, and is timed in processor seconds with its start-up.

    python benchmarks/packets.py ordinary | remote-id | flood [--frames N] [--rival tshark | dpkt]
"""

import argparse
import math
import os
import random
import struct
import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import count, cycle, islice
from pathlib import Path

import dpkt

import skysift
from skysift.messages import wifi
from skysift.messages.example import example_at

FRAMES_A_SECOND = {"ordinary": 2000, "remote-id": 100, "flood": 1000}
RADIOTAP = struct.pack("<2xHIQBBHHbx", 24, 0x2F, 0, 0x10, 2, 2437, 0xA0, -60)
DPKT = """
import sys, dpkt
for _, data in dpkt.pcap.Reader(open(sys.argv[1], "rb")):
    dpkt.radiotap.Radiotap(data)
"""


def ordinary():
    """Two fifths encrypted data, as many acknowledgements, and a fifth beacons of 40 access points."""
    rng, others = random.Random(0), random.Random(1).randbytes
    points = [b"\x02" + others(5) for _ in range(40)]
    elements = b"".join(bytes([kind, size]) + others(size) for kind, size in ((1, 8), (48, 20), (45, 26), (61, 22)))
    elements += (bytes([221, 24, 0x00, 0x50, 0xF2]) + others(21)) * 3
    for index in count():
        point = rng.choice(points)
        fixed = index.to_bytes(8, "little") + b"\x64\x00\x11\x04"
        load = b"\x0b\x05" + rng.randbytes(5)  # so that no two beacons are alike
        name = b"\x00\x0c" + point.hex().encode()
        yield wifi.header(wifi.BEACON, b"\xff" * 6, point, point) + fixed + name + load + elements
        for _ in range(2):
            yield b"\x08\x41" + wifi.header(wifi.DATA, point, point, point)[2:] + rng.randbytes(rng.choice((60, 600)))
            yield b"\xd4\x00\x00\x00" + point


def remote_id():
    """Ten aircraft that circle once a minute by the demo's runway."""

    def beacon(index):
        number, turn = index % 10, 2 * math.pi * index / 6000
        place = {"latitude": 30 + 0.001 * (number + math.sin(turn)), "longitude": -40 + 0.001 * math.cos(turn)}
        names = {"serial": f"S{number}", "address": f"02:00:00:00:00:{number:02X}"}
        return wifi.encode(
            replace(example_at(0), **place, **names, course_deg=-math.degrees(turn) % 360, sequence=index // 10)
        )

    return cycle(map(beacon, range(6000)))


def flood():
    """A new serial and address in every beacon."""
    beacon, address = wifi.encode(replace(example_at(0), serial="########")), bytes.fromhex("020000000001")
    for index in count():
        yield beacon.replace(b"########", b"%08d" % index).replace(address, b"\x02" + index.to_bytes(5))


def write(path, traffic, frame_count):
    frames = {"ordinary": ordinary, "remote-id": remote_id, "flood": flood}[traffic]()
    with path.open("wb") as file:
        writer = dpkt.pcap.Writer(file, 65535, dpkt.pcap.DLT_IEEE802_11_RADIO)
        for index, frame in enumerate(islice(frames, frame_count)):
            writer.writepkt_time(RADIOTAP + wifi.with_checksum(frame), 1.8e9 + index / FRAMES_A_SECOND[traffic])


def cost(*command):
    """Processor seconds, and peak megabytes."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traffic", choices=FRAMES_A_SECOND)
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--rival", choices=("tshark", "dpkt"), default="tshark")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "air.pcap"), options.traffic, options.frames)
        rivals = {
            "tshark": ("tshark", "-n", "-r", path, "-Y", "wlan.tag.oui == 0xfa0bbc", "-T", "fields", "-e", "wlan.sa"),
            "dpkt": (sys.executable, "-c", DPKT, path),
        }
        ours_s, ours_mb = cost(sys.executable, "-m", "skysift", "scan", path, "--site", skysift.AIRPORT_SITE)
        theirs_s, theirs_mb = cost(*rivals[options.rival])
    print(f"Simulated, {options.frames:,} frames, {options.traffic}")
    print(f"  skysift {ours_s:6.1f} s {ours_mb:5.0f} MB\n  {options.rival:<7} {theirs_s:6.1f} s {theirs_mb:5.0f} MB")
    print(f"  skysift is {theirs_s / ours_s:.1f} times as fast")


if __name__ == "__main__":
    main()
