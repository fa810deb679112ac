"""The radio links that skysift knows: one module each, and one line here."""

from collections.abc import Iterable
from operator import attrgetter

from skysift.core.bursts import Burst
from skysift.emitters.mending import mend
from skysift.links import (
    analog_video,
    bluetooth,
    cellular,
    droneid,
    lightbridge,
    lightbridge_control,
    lora,
    ocusync,
    ocusync_control,
    oven,
    rc_hopper,
    wifi,
    zigbee,
)
from skysift.links.link import Recogniser
from skysift.links.neighbours import split_neighbours
from skysift.measure.air import Air

LINKS = {
    link.name: link
    for link in (
        # Wi-Fi is the commonest traffic, so it comes first and spares the others its bursts.
        wifi.LINK,
        wifi.NARROW_LINK,
        droneid.LINK,
        ocusync_control.LINK,
        ocusync.LINK,
        lightbridge.LINK,
        analog_video.LINK,
        lightbridge_control.LINK,
        rc_hopper.LINK,
        cellular.LINK,
        bluetooth.LINK,
        zigbee.LINK,
        lora.LINK,
        oven.LINK,
    )
}


def _offer(air: Air, bursts: list[Burst], recognisers: Iterable[Recogniser | None]) -> list[Burst]:
    unnamed = [burst for burst in bursts if burst.match is None]
    count = len(unnamed)
    for recognise in recognisers:
        if recognise and unnamed:
            recognise(air, unnamed)
            unnamed = [burst for burst in unnamed if burst.match is None]
    return mend(bursts, air.sample_rate_hz) if len(unnamed) < count else bursts


def name_bursts(air: Air, bursts: list[Burst]) -> list[Burst]:
    """The bursts, less those that were pieces of others, with `match` set on all that a link recognises."""
    cellular.name_known(air, bursts)
    ocusync.name_known(air, bursts)
    bursts = split_neighbours(air, _offer(air, bursts, (link.recognise for link in LINKS.values())))
    # Backwards, so that a cell takes its many fragments before a drone link is guessed or Wi-Fi is sought in them.
    bursts = _offer(air, bursts, (link.look_again for link in reversed(LINKS.values())))
    return sorted(bursts, key=attrgetter("start_s"))
