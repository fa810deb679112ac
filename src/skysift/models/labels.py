"""Labels: `aircraft`, `aircraft/mode`, or a name for what is no aircraft."""

from skysift.links import LINKS


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


BACKGROUND = "background"
UNKNOWN = "unknown"
_BACKGROUND_NAMES = {BACKGROUND, "backgrounds", "ambient", "noise", "none", "nodrone"}
_AMBIENT_LINKS = {_plain(name) for name, link in LINKS.items() if link.type.kind not in ("drone", "controller")}


def tidy_label(text: str) -> str:
    """Cut a label to `aircraft/mode`. Background has one spelling, and its subfolders are places, not classes."""
    name, *rest = (part.strip() for part in text.split("/"))
    if _plain(name) in _BACKGROUND_NAMES:
        return BACKGROUND
    return UNKNOWN if _plain(name) == UNKNOWN else "/".join([name, *filter(None, rest[:1])])


def aircraft_of(label: str) -> str | None:
    """Give a label's aircraft. None for background, ambient links and `unknown`."""
    name = label.partition("/")[0]
    return None if _plain(name) in {UNKNOWN, BACKGROUND, *_AMBIENT_LINKS} else name


def mode_of(label: str) -> str | None:
    """Give a label's flight mode, if it has one."""
    return (label.partition("/")[2] or None) if aircraft_of(label) else None
