"""The radio links that skysift knows: one module or table row each, and one line here."""

from skysift.links import (
    analog_video,
    artosyn,
    autel,
    bluetooth,
    cellular,
    droneid,
    lightbridge,
    lightbridge_control,
    lora,
    ocusync,
    ocusync_control,
    oven,
    radar,
    rc_hopper,
    sensors,
    sik,
    unknown_video,
    wifi,
    zigbee,
)
from skysift.links.link import Link
from skysift.messages.makers import Makers


def registry(makers: Makers | None = None) -> dict[str, Link]:
    """List every link by name, in the order in which their tests run. `makers` is the user's own table."""
    links = (
        *wifi.links(makers),  # the commonest traffic comes first, and spares the others its bursts
        droneid.LINK,
        ocusync_control.LINK,
        ocusync.LINK,
        lightbridge.LINK,
        autel.LINK,
        artosyn.LINK,
        analog_video.LINK,
        lightbridge_control.LINK,
        rc_hopper.LINK,
        sik.LINK,
        bluetooth.LINK,
        zigbee.LINK,
        lora.LINK,
        cellular.LINK,
        unknown_video.LINK,
        cellular.NR_LINK,
        oven.LINK,
        radar.LINK,
        sensors.LINK,
    )
    return {link.name: link for link in links}


LINKS = registry()
