"""Leakage from a cell just outside a drone band, which has the symbol times of a drone's link."""

from dataclasses import replace

from skysift.links.link import Detection, Rejection, Result
from skysift.measure.cell_timing import is_copy_of_cell
from skysift.measure.iq_buffer import IqBuffer

_BURSTS_BESIDE_A_CELL = 3
_IN_STEP = Rejection("in step with a cell outside the band")


def unless_leaked(iq: IqBuffer, result: Result) -> Result:
    """Reject what is in step with a cell. A drone is so a tenth of the time, so a proof still counts if it recurs."""
    if not (isinstance(result, Detection) and result.symbols and is_copy_of_cell(iq, result.symbols)):
        return result
    if not result.match.is_conclusive:
        return _IN_STEP
    doubted = replace(result.match, confidence=0.85, bursts_needed=_BURSTS_BESIDE_A_CELL, is_conclusive=False)
    return result._replace(match=doubted)
