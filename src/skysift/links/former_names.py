"""The names by which trained models know links, where those differ from a scan's, and the names that name nothing."""

from typing import NamedTuple

from skysift.core.bursts import Match
from skysift.core.modulation import SPACING_30_KHZ
from skysift.links import LINKS, autel, cellular, ocusync, ocusync_control, unknown_video


class FormerName(NamedTuple):
    """What a link's bursts were called when models of some format were trained."""

    link: str
    former: str
    last_format: float
    spacing_hz: float | None = None
    """With `least_width_hz`, of the only bursts that it applies to."""
    least_width_hz: float = 0.0


FORMER_NAMES = (
    # A stranger gets this name only once it has lasted, and a short recording never shows it.
    FormerName(unknown_video.LINK.name, "unknown", float("inf")),
    FormerName(ocusync.LINK.name, "unknown", 1, SPACING_30_KHZ.spacing_hz),
    FormerName(ocusync.LINK.name, "unknown", 1, least_width_hz=25e6),  # between the 20 and 40 MHz modes
    FormerName(ocusync_control.LINK.name, "unknown", 1, SPACING_30_KHZ.spacing_hz),
    FormerName(ocusync_control.LINK.name, "unknown", 1, least_width_hz=1.8e6),  # between the 1.4 and 3 MHz modes
    FormerName(autel.LINK.name, cellular.LINK.name, 1),
)
"""A link that a model does not list is read as `unknown`, and needs no row unless it had another name."""


def is_nameless(match: Match | None) -> bool:
    """Tell whether a burst has no name, or only that of a stranger or of a hopper of no known family."""
    if match is None or match.type is unknown_video.LINK.type:
        return True
    return match.link in LINKS and LINKS[match.link].takes_unlisted_hoppers and match.variant is None
