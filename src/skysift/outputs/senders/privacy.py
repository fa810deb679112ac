"""Takes out what points to a person, for outputs that did not ask for it."""

import hashlib
import re
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

from skysift.core.events import POSITION_FIELDS, SubjectEvent, TrackEvent
from skysift.outputs.records import Heartbeat
from skysift.site.site import plain_id

_PERSONAL = (
    "operator_id",
    "operator_latitude",
    "operator_longitude",
    "home_latitude",
    "home_longitude",
    "registration",
)
# A sentence that gives a network's name gives its address too.
_ADDRESS = re.compile(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}", re.IGNORECASE)
_Subject = TypeVar("_Subject", bound=SubjectEvent)


def impersonal(subject: _Subject) -> _Subject:
    """A track or alert without its personal data. A controller is where its pilot is, so it loses its position."""
    blanks: dict[str, Any] = dict.fromkeys(_PERSONAL + (POSITION_FIELDS if subject.kind == "controller" else ()))
    if isinstance(subject, TrackEvent):
        blanks["evidence"] = tuple(sentence for sentence in subject.evidence if not _ADDRESS.search(sentence))
    return replace(subject, **blanks)


@lru_cache(1024)
def registration_digest(registration: str, topic: str) -> str:
    """A digest that tells a few aircraft apart, and names none: one in 65,536 of all registrations shares it."""
    text = plain_id("registration", registration)
    return hashlib.scrypt(text.encode(), salt=f"skysift {topic}".encode(), n=1 << 11, r=8, p=1, dklen=2).hex()


def impersonal_heartbeat(heartbeat: Heartbeat) -> Heartbeat:
    """A heartbeat without its personal data."""
    alerts, tracks = tuple(map(impersonal, heartbeat.alerts)), tuple(map(impersonal, heartbeat.tracks))
    return replace(heartbeat, alerts=alerts, tracks=tracks)
