"""The traffic of wfb-ng, OpenHD and RubyFPV. What their sources leave to the user is drawn afresh for each aircraft."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from skysift.core.identity import Identity, LinkProtocol
from skysift.links.link import Transmission
from skysift.links.wifi.generate import send, send_ht
from skysift.links.wifi.ht import HtSignal
from skysift.messages import wifi_broadcast
from skysift.messages.example import example_at

_WAIT_S, _SLOT_S, _SLOTS = 34e-6, 9e-6, 16  # before each frame, at 5 GHz
_TELEMETRY_PERIOD_S = 0.1


def transmit(
    rng: np.random.Generator,
    protocol: LinkProtocol,
    *,
    mcs: Sequence[int] = (),
    rates_mbps: Sequence[int] = (),
    stbc_and_ldpc: bool | None = None,
    is_40_mhz: bool = False,
    is_ground: bool = False,
) -> Iterator[Transmission]:
    """Send each picture as a queue of equal packets, with telemetry between them; or, from the ground, short packets.

    Give the 802.11n `mcs` or the 802.11g `rates_mbps` to choose from. With no word on STBC and LDPC, each may be on.
    """
    has_stbc, has_ldpc = (rng.random() < 0.5 if stbc_and_ldpc is None else stbc_and_ldpc for _ in range(2))
    rate = int(rng.choice(mcs or rates_mbps))
    signal = HtSignal(rate, 0, is_40_mhz, False, has_stbc, has_ldpc, has_short_prefix=rng.random() < 0.3)
    antenna_gain = rng.uniform(0.5, 1.0) * np.exp(2j * np.pi * rng.random())
    sender = Identity(
        protocol=protocol,
        transport="wifi",
        role="controller" if is_ground else "drone",
        address=f"57:42:{rng.bytes(3).hex(':')}:00" if rng.random() < 0.5 else None,
        registration=str(rng.integers(1, 2**31)),
    )
    numbers = count(int(rng.integers(2**24)))

    def packet(byte_count: int, **fields: float | None) -> Transmission:
        frame = wifi_broadcast.encode(replace(sender, sequence=next(numbers), **fields), rng.bytes(byte_count))  # type: ignore[arg-type]
        return send_ht(rng, frame, signal, antenna_gain) if mcs else send(rng, frame, rate)

    period_s, duty, byte_count = 1 / rng.choice([30, 50, 60, 90]), rng.uniform(0.2, 0.8), int(rng.integers(1000, 1450))
    free_s = telemetry_s = 0.0
    for picture in count():
        free_s, left_s = max(free_s, picture * period_s), 0 if is_ground else duty * period_s * rng.uniform(0.6, 1.4)
        while True:
            if is_ground:
                sent = packet(int(rng.integers(30, 120)))
            elif free_s < telemetry_s or protocol != "rubyfpv":
                sent = packet(byte_count if rng.random() < 0.9 else int(rng.integers(30, byte_count)))
            else:
                now, telemetry_s = example_at(free_s), free_s + _TELEMETRY_PERIOD_S
                sent = packet(0, latitude=now.latitude, longitude=now.longitude, height_m=now.height_m)
            yield replace(sent, start_s=free_s)
            taken_s = sent.duration_s + _WAIT_S + _SLOT_S * int(rng.integers(_SLOTS))
            free_s, left_s = free_s + taken_s, left_s - taken_s
            if left_s <= 0:
                break
