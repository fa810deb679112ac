"""Finding the packets that have one of SiK's modulations, and naming them once their turns prove a link."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from skysift.core.bursts import Burst, Match
from skysift.core.units import format_seconds
from skysift.links.hopper import fsk_widths_hz
from skysift.links.link import Detection, Gate
from skysift.links.sik.standard import AIR_RATES, SIK, Settings
from skysift.links.sik.turns import SAME_CHANNEL_HZ, Turn, longest_turn_s, prove
from skysift.measure.envelope import identify_fsk
from skysift.measure.iq_buffer import IqBuffer

_HIGHEST_HZ = 1e9  # its chips stop at 960 MHz
_SHORTEST_SHARE = 0.7  # of an empty packet: a weak box loses its ends
_MOST_FAILURES = 6  # in one chunk, which bounds the work in a crowd
_CUT_S = 0.1e-3  # a packet so near the start of a tuning began before it
_MEMORY_S, _MOST_TURNS = 24.0, 32  # four rounds of the most channels; and a bound on the work
_NAMED_FOR_S = 1.0  # after a proof, which covers a turn whose first packet was missed
_RATES = {Settings(air_rate).fsk: air_rate for air_rate in AIR_RATES}
_GATES = {
    fsk: Gate((0, fsk_widths_hz(fsk)[1]), (_SHORTEST_SHARE * Settings().bit_count(0) / fsk.bit_rate_hz, float("inf")))
    for fsk in _RATES
}


class _Packet(NamedTuple):
    burst: Burst
    air_rate: int
    carrier_hz: float


class TurnDetector:
    """Keeps the last seconds' turns, for each air rate."""

    def __init__(self) -> None:
        self._turns: dict[int, deque[Turn]] = defaultdict(lambda: deque(maxlen=_MOST_TURNS))
        """The latest first."""
        self._proven: dict[int, tuple[Detection, float]] = {}

    def observe(self, iq: IqBuffer, bursts: Sequence[Burst]) -> list[_Packet]:
        """Measure the unnamed narrow packets, the longest first. Others on the same channel are taken to be alike."""
        if (iq.center_hz or 0) > _HIGHEST_HZ:
            return []
        packets, failures = list[_Packet](), 0
        unnamed = (one for one in bursts if not one.match and one.start_s > iq.origin_s + _CUT_S)
        for burst in sorted(unnamed, key=attrgetter("duration_s"), reverse=True):
            if not (candidates := [fsk for fsk, gate in _GATES.items() if gate.admits(burst)]):
                continue
            if alike := [one for one in packets if abs(one.burst.position_hz - burst.position_hz) < SAME_CHANNEL_HZ]:
                packets.append(alike[0]._replace(burst=burst))
            elif failures < _MOST_FAILURES and (found := identify_fsk(iq, burst, candidates)):
                packets.append(_Packet(burst, _RATES[found[0]], found[1]))
            else:
                failures += 1
        return sorted(packets, key=attrgetter("burst.start_s"))

    def conclude(self, observed: list[_Packet]) -> Iterator[tuple[Burst, Detection]]:
        """Prove the link afresh at each new turn, so that stray packets cannot keep it alive."""
        for burst, air_rate, carrier_hz in observed:
            turns, earliest_s = self._turns[air_rate], burst.start_s - longest_turn_s(air_rate)
            if not any(
                one.start_s > earliest_s and abs(one.carrier_hz - carrier_hz) < SAME_CHANNEL_HZ for one in turns
            ):
                turns.appendleft(Turn(burst.start_s, carrier_hz))
                if turn_s := prove([one for one in turns if 0 <= burst.start_s - one.start_s < _MEMORY_S], air_rate):
                    self._proven[air_rate] = _detection(air_rate, turn_s), burst.start_s
            if (proven := self._proven.get(air_rate)) and burst.start_s - proven[1] < _NAMED_FOR_S:
                yield burst, proven[0]


def _detection(air_rate: int, turn_s: float) -> Detection:
    evidence = (
        f"It changes channel every {format_seconds(turn_s)}, as the two ends of a SiK link do when they take turns",
        str(Settings(air_rate).fsk),
        "Such radios carry an autopilot's telemetry, and the vehicle could be a rover or a boat",
    )
    return Detection(Match(SIK, 0.9, evidence, channel_hz=None))
