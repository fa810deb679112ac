"""What people did at a station: acknowledgements, notes, marks and their undoing."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias, get_args

from skysift.airspace.marks import Mark
from skysift.core.errors import SkysiftError

Outcome: TypeAlias = Literal[
    "drone confirmed", "reported to police", "authorised flight", "nothing found", "false alarm", "drill"
]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
ActKind: TypeAlias = Literal[
    "acknowledge", "note", "keep", "release", "fixed", "ours", "snooze", "dismiss", "undo", "lapse"
]
LASTING: tuple[ActKind, ...] = ("fixed", "ours", "snooze", "dismiss")
"""The acts that stay in force until they are undone or lapse."""
LONGEST_NAME, LONGEST_NOTE = 100, 4000
_VERBS: dict[ActKind, str] = {
    "acknowledge": "Acknowledged",
    "note": "Note",
    "keep": "Kept from erasure",
    "release": "Released for erasure",
    "fixed": "Marked as fixed",
    "ours": "Marked as ours",
    "snooze": "Snoozed",
    "dismiss": "Not fixed",
    "undo": "Undone",
    "lapse": "Ended",
}


@dataclass(frozen=True, kw_only=True)
class Act:
    """One line of the log. It is never changed: a later act corrects or ends it."""

    id: str
    time_utc: datetime
    kind: ActKind
    by: str = ""
    """The name that the person typed. Nothing checks it."""
    note: str = ""
    outcome: Outcome | None = None
    alert: str | None = None
    """The id of the incident that it belongs to."""
    subject: str = ""
    """What it was done to, in words."""
    ends: str | None = None
    """The id of the lasting act that this one ends."""
    mark: Mark | None = None
    proposal: str | None = None
    """The key of the proposal that it dismisses."""

    @property
    def verb(self) -> str:
        """What was done."""
        return _VERBS[self.kind]

    @property
    def words(self) -> str:
        """Who did what, in a line."""
        did = self.verb + (f" by {self.by}" if self.by else "")
        details = self.subject, self.outcome and f"Outcome: {self.outcome}", self.note and f"“{self.note}”"
        return ". ".join(filter(None, (did, *details)))


def typed_text(text: str, what: str, longest: int) -> str:
    """Check what a person typed, and drop the control characters but for line breaks."""
    if len(text) > longest:
        raise SkysiftError(f"the {what} has {len(text):,} characters; shorten it to {longest:,}")
    # Spaces other than the plain one, and the joiners that some scripts need, do not count as printable.
    lines = (" ".join(line.split()) for line in text.splitlines())
    return "\n".join(
        "".join(char for char in line if char.isprintable() or char in "\u200c\u200d") for line in lines
    ).strip()
