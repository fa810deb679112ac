"""Simulated fields of several sensors, and what `locate` makes of them."""

import math
from dataclasses import replace

import skysift
from skysift.core.earth import LocalFrame, Place
from skysift.links import droneid
from skysift.messages.example import example_at
from skysift.outputs.field_files import write_field
from skysift.simulate.field import Field, Sender, square
from skysift.simulate.scene import Signal

CENTER_HZ, RATE_HZ, DWELL_S = 2440e6, 15.36e6, 0.03
ORIGIN, DRONE_M, MAST_M = Place(30.0, -40.0), (230.0, -140.0, 60.0), (-1500.0, 2100.0, 90.0)
VIDEO = Sender(Signal("ocusync", "10mhz", snr_db=3), CENTER_HZ + 1e6, DRONE_M, (12.0, -9.0, 0.0))
MAST = Sender(Signal("cellular", "fdd-10mhz-full", snr_db=20, start_s=-0.01), 2300e6, MAST_M)
ROUND_THE_MAST = [(2300e6, 0.015), (CENTER_HZ, DWELL_S), (2300e6, 0.015)]
FRIEND = '[[allow]]\nserial = "FRIEND"\n'


def place_keys(position_m):
    place = LocalFrame(ORIGIN).from_map(*position_m[:2])
    return f"latitude = {place.latitude}\nlongitude = {place.longitude}\n"


REFERENCE = f'[[reference]]\nname = "mast"\nfrequency_hz = 2300e6\nbandwidth_hz = 9e6\n{place_keys(MAST_M)}'
REFERENCE += f"altitude_m = {MAST_M[2]}\n"


def sensors(**values):
    """The square's four, given each one's value of some of their fields."""
    return [replace(one, **{name: its[at] for name, its in values.items()}) for at, one in enumerate(square())]


def free_clocks(ppm=2.0):
    return sensors(clock_offset_s=(1e-3, -1e-3, 0.4e-3, -0.7e-3), clock_ppm=(ppm, -ppm, ppm / 3, -ppm / 2))


def broadcaster(position_m, says_m=None, serial="FRIEND", period_s=0.006):
    """An aircraft that sends DroneID, far more often than a real one so that a short recording holds enough."""
    path = position_m if callable(position_m) else lambda _: position_m

    def identity_at(time_s):
        east_m, north_m, up_m = says_m or path(time_s)
        place = LocalFrame(ORIGIN).from_map(east_m, north_m)._asdict()
        return replace(example_at(0), serial=serial, **place, height_m=up_m, altitude_m=None, speed_m_s=0.0)

    signal = Signal("dji-droneid", droneid.waveform(identity_at, period_s=period_s), snr_db=18, start_s=0.001)
    return Sender(signal, CENTER_HZ, path)


def recorded(folder, senders=(VIDEO,), receivers=None, dwells=((CENTER_HZ, DWELL_S),), rate_hz=RATE_HZ, **options):
    return write_field(Field(senders, receivers or square(), ORIGIN, **options), folder, rate_hz, dwells)


def located(paths, site="", **options):
    folder = paths[0].parent
    (folder / "site.toml").write_text(site)
    return skysift.locate(*paths, **{"site": folder / "site.toml", "state_folder": folder} | options)


def the_drone(result):
    (track,) = (one for one in result.tracks if one.verdict)
    return track


def miss_m(track, position_m=DRONE_M):
    return math.dist(LocalFrame(ORIGIN).to_map(Place(track.latitude, track.longitude)), position_m[:2])


def hints(result):
    return ". ".join(result.summary.hints)
