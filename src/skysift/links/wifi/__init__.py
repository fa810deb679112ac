"""IEEE 802.11: ordinary Wi-Fi, the narrow channels of DJI's enhanced Wi-Fi, and video links that inject frames."""

from dataclasses import replace
from functools import partial

from skysift.core.identity import Identity
from skysift.links.link import Link, Waveform
from skysift.links.wifi.broadcast_search import AIRCRAFT, UNREAD, BroadcastSearch
from skysift.links.wifi.generate import data_frame, later_frame, lookalike_traffic, traffic, waveform
from skysift.links.wifi.generate_broadcast import transmit
from skysift.links.wifi.recognise import NARROW, WIFI, full_clock_tests, narrow_tests
from skysift.messages.example import example_at
from skysift.messages.makers import Makers

__all__ = ["links", "waveform"]

_TELLO = Identity(protocol="wifi-name", transport="wifi", network_name="TELLO-000000")


def _legacy(rate_mbps: int, mean_frame_s: float, clock_hz: float = 20e6) -> Waveform:
    frame = partial(data_frame, rate_mbps=rate_mbps, clock_hz=clock_hz)
    return partial(traffic, frame=frame, mean_frame_s=mean_frame_s, duty=0.35)


def _later(clock_hz: float, subcarriers: int, fft_size: int, prefix: int, mean_frame_s: float) -> Waveform:
    frame = partial(later_frame, clock_hz=clock_hz, subcarriers=subcarriers, fft_size=fft_size, prefix=prefix)
    return partial(traffic, frame=frame, mean_frame_s=mean_frame_s, duty=0.35)


_WAVEFORMS: dict[str, Waveform] = {
    "g": _legacy(24, 400e-6),
    "g-busy": _legacy(24, 100e-6),
    "n": _later(20e6, 57, 64, 8, 400e-6),
    "n-camera": lookalike_traffic,
    "n-camera-40mhz": partial(lookalike_traffic, is_40_mhz=True),
    "ac-40mhz": _later(40e6, 117, 128, 32, 400e-6),
    "ac-80mhz": _later(80e6, 245, 256, 64, 400e-6),
    "ax-160mhz": _later(160e6, 2025, 2048, 128, 1e-3),
    "ax": _later(20e6, 245, 256, 64, 1e-3),
    "b": _legacy(1, 1e-3),
    "remote-id": waveform(example_at),
    "remote-id-b": waveform(example_at, rate_mbps=1),
    "remote-id-nan": waveform(lambda time_s: replace(example_at(time_s), transport="wifi-nan")),
    "remote-id-fr": waveform(lambda time_s: replace(example_at(time_s), protocol="remote-id-fr"), rate_mbps=1),
    "remote-id-cn": waveform(lambda time_s: replace(example_at(time_s), protocol="remote-id-cn")),
    "tello": waveform(lambda time_s: _TELLO, rate_mbps=1),
}
_NARROW_WAVEFORMS = {"5mhz": _legacy(24, 800e-6, 5e6), "10mhz": _legacy(24, 800e-6, 10e6)}
_BROADCAST_WAVEFORMS: dict[str, dict[str, Waveform]] = {
    "wfb-ng": {
        "default": partial(transmit, protocol="wfb-ng", mcs=[1], stbc_and_ldpc=True),
        "openipc": partial(transmit, protocol="wfb-ng", mcs=range(1, 5)),
        "ground": partial(transmit, protocol="wfb-ng", mcs=[0, 1], is_ground=True),
    },
    "openhd": {
        "default": partial(transmit, protocol="openhd", mcs=[2], stbc_and_ldpc=False),
        "any-rate": partial(transmit, protocol="openhd", mcs=range(5)),
        "ground": partial(transmit, protocol="openhd", mcs=[0], is_ground=True),
    },
    "rubyfpv": {
        "n": partial(transmit, protocol="rubyfpv", mcs=range(1, 4)),
        "g": partial(transmit, protocol="rubyfpv", rates_mbps=[12, 18, 24]),
        "ground": partial(transmit, protocol="rubyfpv", rates_mbps=[6, 12], is_ground=True),
    },
}
_UNREAD_WAVEFORMS = {"40mhz": partial(transmit, protocol="openhd", mcs=range(4), is_40_mhz=True)}


def links(makers: Makers | None) -> list[Link]:
    """Make the links, which name drones by this table of makers or else the built-in one."""
    return [
        Link(WIFI, _WAVEFORMS, full_clock_tests(makers), BroadcastSearch),  # which also names the video links below
        Link(NARROW, _NARROW_WAVEFORMS, narrow_tests(makers), slowed_form_of=WIFI.name),
        *(Link(AIRCRAFT[name], waveforms) for name, waveforms in _BROADCAST_WAVEFORMS.items()),
        Link(UNREAD, _UNREAD_WAVEFORMS),
    ]
