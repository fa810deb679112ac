"""Which emitter, if any, is a transmitter that the site file declares by its band."""

from collections.abc import Iterable
from dataclasses import replace

from skysift.airspace.nuisances import LEVEL_TOLERANCE_DB
from skysift.airspace.track import Assessment, Subject
from skysift.emitters.emitter import Emitter
from skysift.site.site import Reference, Site

_IN_BAND = 2 / 3  # of its width: a strong signal's skirts spill over, and a link of twice the width has only half
_SETTLED_S = 1.0  # a signal that is there from the start has its name by then


def _lies_in(reference: Reference, subject: Subject) -> bool:
    if not isinstance(subject, Emitter) or subject.recent[-1].frequency_hz is None or subject.drowns:
        return False
    (low_hz, high_hz), half_hz = subject.extent_hz, reference.bandwidth_hz / 2
    shared_hz = min(high_hz, reference.frequency_hz + half_hz) - max(low_hz, reference.frequency_hz - half_hz)
    return shared_hz >= _IN_BAND * (high_hz - low_hz)


def _is_reference(reference: Reference, emitter: Emitter, subjects: Iterable[Subject]) -> bool:
    """A reference is one transmitter, which is always there. What joins it later, and differs from it, is another."""
    earlier = (one for one in subjects if one.start_s + _SETTLED_S < emitter.start_s and _lies_in(reference, one))
    wide = (one for one in earlier if isinstance(one, Emitter) and 2 * one.bandwidth_hz > reference.bandwidth_hz)
    first = max((one for one in wide if not one.scattered), key=lambda one: one.airtime_s, default=None)
    return first is None or (
        2 * emitter.bandwidth_hz > first.bandwidth_hz
        and abs((emitter.snr_db or 0) - (first.snr_db or 0)) <= LEVEL_TOLERANCE_DB
    )


def with_declared(assessment: Assessment, emitter: Emitter, site: Site, subjects: Iterable[Subject]) -> Assessment:
    """A reference is ambient, whatever it is recognised as. A band under `[[fixed]]` excuses no named drone link."""
    for reference in site.references:
        if _lies_in(reference, emitter) and _is_reference(reference, emitter, subjects):
            return Assessment("ambient", notes=(f"It is the reference transmitter {reference.name}",))
    for fixed in site.fixed_emitters if emitter.recent[-1].frequency_hz is not None else ():
        if fixed.covers(*emitter.extent_hz):
            if assessment.kind in ("drone", "controller") and (emitter.drowns or not emitter.type.may_be_fixed):
                note = f"It shares the band of the fixed emitter {fixed.name}, which excuses no drone link"
                return replace(assessment, notes=(*assessment.notes, note))
            return Assessment("ambient", notes=(f"It lies in the band of the fixed emitter {fixed.name}",))
    return assessment
