"""Looks at the USB bus and at a driver's words, to name what keeps a radio from opening."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skysift.sources.radios.profiles import Profile

_USB_DEVICES, _USB_NODES = Path("/sys/bus/usb/devices"), Path("/dev/bus/usb")
_USB_3_MBPS = 5000
_NO_MODULE = re.compile(r"make\(\) no match|SoapySDR is not installed")
_NO_IMAGE = re.compile(r"find path for image|images_downloader|bitstream file not found|Insufficient initialization")
_NO_PERMISSION = re.compile(r"insufficient permissions|permission denied|access denied|ERROR_ACCESS", re.IGNORECASE)
_PERMISSION_ADVICE = "install systemd/60-skysift.rules as docs/sensor.md shows, and join the group plugdev"
_MOST_QUOTED = 200  # characters of a driver's output


class _UsbDevice(NamedTuple):
    node: Path
    speed_mbps: float


def _plugged_in(profile: Profile) -> Iterator[_UsbDevice]:
    for folder in _USB_DEVICES.glob("*"):
        with suppress(OSError, ValueError):  # an interface has none of these files
            vendor, product, bus, number, speed = (
                (folder / name).read_text().strip() for name in ("idVendor", "idProduct", "busnum", "devnum", "speed")
            )
            if f"{vendor}:{product}" in profile.usb_ids:
                yield _UsbDevice(_USB_NODES / f"{int(bus):03}" / f"{int(number):03}", float(speed))


def lacks_usb_3(profile: Profile) -> bool:
    """Tell whether a radio that needs USB 3 is plugged in, and no such radio has it."""
    speeds_mbps = [device.speed_mbps for device in _plugged_in(profile)]
    return profile.needs_usb_3 and bool(speeds_mbps) and max(speeds_mbps) < _USB_3_MBPS


def why_not_opened(driver: str, profile: Profile, error: str, printed: str, *, is_local: bool) -> str:
    """Give the cause and the cure, from the driver's error and all that it printed."""
    words, devices = f"{error}\n{printed}", list(_plugged_in(profile)) if is_local else []
    if _NO_MODULE.search(error):
        failure = re.search(r"loadModule\(.*\)\s+(.*)", printed)
        also = f" (one did not load: {failure[1][:_MOST_QUOTED]})" if failure else ""
        return f"SoapySDR's {driver} module is not installed{also}; {profile.module_advice}"
    forbidden = [device.node for device in devices if not os.access(device.node, os.R_OK | os.W_OK)]
    if forbidden or _NO_PERMISSION.search(words):
        return f"this user has no permission to open {forbidden[0] if forbidden else 'it'}; {_PERMISSION_ADVICE}"
    if _NO_IMAGE.search(words):
        return f"its firmware or FPGA image is missing; {profile.image_advice}"
    if devices:
        return f"it is plugged in but cannot be opened ({error}); stop any other program that uses it"
    if is_local and profile.usb_ids and _USB_DEVICES.exists():
        return f"no {profile.name} is plugged into USB ({error}); check its cable and its port"
    return f"it cannot be opened ({error}); check that it is plugged in and free"
