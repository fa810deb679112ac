"""Labels: `aircraft`, `aircraft/mode`, or a name for what is no aircraft."""

from skysift.links import LINKS

BACKGROUND = "background"
UNKNOWN = "unknown"
_BACKGROUND_NAMES = {BACKGROUND, "backgrounds", "ambient", "noise", "none", "nodrone"}
_AMBIENT_LINKS = {name for name, link in LINKS.items() if link.type.kind == "ambient"}


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


def tidy_label(text: str) -> str:
    """At most `aircraft/mode`, with one spelling for background, whose subfolders are places and not classes."""
    name, *rest = (part.strip() for part in text.split("/"))
    if _plain(name) in _BACKGROUND_NAMES:
        return BACKGROUND
    return UNKNOWN if _plain(name) == UNKNOWN else "/".join([name, *filter(None, rest[:1])])


def aircraft_of(label: str) -> str | None:
    """None for background, ambient links and `unknown`."""
    name = label.partition("/")[0]
    return None if _plain(name) in {UNKNOWN, BACKGROUND, *_AMBIENT_LINKS} else name


def mode_of(label: str) -> str | None:
    return (label.partition("/")[2] or None) if aircraft_of(label) else None
