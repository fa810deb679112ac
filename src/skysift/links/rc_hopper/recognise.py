"""The rhythm of all the packets that are like a few of known modulation in each chunk."""

import math
from dataclasses import replace

from skysift.core.bands import DRONE_BANDS_HZ, inside
from skysift.core.bursts import Burst, Match
from skysift.core.units import format_seconds
from skysift.emitters.rhythm import commonest_gap_s
from skysift.links import bluetooth, lightbridge_control
from skysift.links.hopping import (
    MOST_ANCHORS,
    History,
    Proof,
    Rhythm,
    Run,
    could_be_packets,
    is_on_subframes,
    pick_anchors,
    prove,
)
from skysift.links.lora import Chirps
from skysift.links.rc_hopper.envelopes import BOX_BLUR_HZ, STEADY
from skysift.links.rc_hopper.families import MODES, Mode

NAME = "rc-hopper"
_HOBBY_BANDS_HZ = ((430e6, 440e6), (860e6, 870e6), (902e6, 928e6), *DRONE_BANDS_HZ)
_LENGTH_RATIO = 1.3
_BURSTS_HELD_BACK = 24  # more than it takes to prove a controller
_REMEMBERED_S = 3.0
_UNLISTED_PERIODS_S = (0.9e-3, 25e-3)
_UNLISTED_FEWEST_PACKETS = 10
_UNLISTED_CHANNELS = 6
_UNLISTED_DUTY = (0.05, 0.95)  # under it lie mice and keyboards


def _only_resembles_bluetooth(burst: Burst) -> bool:
    """Spektrum's chips have the rate and deviation of Bluetooth LE."""
    return burst.match is not None and burst.match.link == bluetooth.NAME and burst.match.confidence < 0.9


def _held_back(match: Match) -> Match:
    """So that packets which may yet prove to be a controller's make no ambient track first."""
    return replace(match, confidence=0.6, bursts_needed=_BURSTS_HELD_BACK)


def _length_error(mode: Mode, packet: Burst) -> float:
    return abs(math.log(packet.duration_s / mode.packet_s))


def _fits(mode: Mode, anchor: Burst) -> bool:
    if isinstance(mode.modulation, Chirps) or isinstance(anchor.clue, Chirps):
        return mode.modulation == anchor.clue
    width_hz = mode.modulation.bandwidth_hz
    fits_width = 0.4 * width_hz < anchor.bandwidth_hz < 1.3 * width_hz + BOX_BLUR_HZ
    return fits_width and _length_error(mode, anchor) < math.log(_LENGTH_RATIO)


def _chirped_lengths_s(burst: Burst) -> list[float]:
    return [mode.packet_s for mode in MODES.values() if mode.modulation == burst.clue]


def _sure_length_s(anchor: Burst) -> float:
    """Its packet's, if only one mode has its chirps."""
    lengths_s = _chirped_lengths_s(anchor)
    return lengths_s[0] if len(lengths_s) == 1 else 0.0


def _listed(run: Run) -> tuple[Proof, Mode] | None:
    modes = sorted(
        (one for one in MODES.values() if _fits(one, run.anchor)), key=lambda one: _length_error(one, run.anchor)
    )
    proofs = [(proof, mode) for mode in modes if (proof := prove(run, mode.rhythm))]
    return min(proofs, key=lambda pair: pair[0].chance, default=None)


def _may_be_unlisted(anchor: Burst, period_s: float) -> bool:
    return (
        _UNLISTED_PERIODS_S[0] < period_s < _UNLISTED_PERIODS_S[1]
        and _UNLISTED_DUTY[0] < anchor.duration_s / period_s < _UNLISTED_DUTY[1]
        and not math.isclose(period_s, lightbridge_control.RHYTHM.period_s, rel_tol=2e-3)
        and (isinstance(anchor.clue, Chirps) or not is_on_subframes(anchor, period_s))
    )


def _unlisted(run: Run) -> Proof | None:
    """The period is a common gap between neighbours or next neighbours, or a half or third of one."""
    anchor, times_s = run.anchor, run.times_s
    if len(times_s) < _UNLISTED_FEWEST_PACKETS or (
        anchor.frequency_hz and not inside(_HOBBY_BANDS_HZ, anchor.frequency_hz)
    ):
        return None
    tries = round((times_s[-1] - times_s[0]) / run.slack_s * math.log(_UNLISTED_PERIODS_S[1] / _UNLISTED_PERIODS_S[0]))
    for apart, parts in ((1, (1, 2, 3)), (2, (1,))):
        if gap_s := commonest_gap_s(times_s[apart:] - times_s[:-apart], run.slack_s):
            for period_s in (gap_s / part for part in parts):
                spread = 0.5 * run.slack_s / gap_s
                rhythm = Rhythm(period_s, spread, fewest_channels=_UNLISTED_CHANNELS, drawn_from=2 * tries)
                proof = prove(run, rhythm) if _may_be_unlisted(anchor, period_s) else None
                if proof and _may_be_unlisted(anchor, proof.period_s):
                    return proof
    return None


def _match(anchor: Burst, proof: Proof, mode: Mode | None) -> Match:
    rhythm = f"Its packets hop, on a period of {format_seconds(proof.period_s)} that chance cannot explain"
    if mode is None:
        doubt = "It fits no known family, and could be another device that hops"
        return Match(
            NAME, "controller", 0.7, (doubt, str(anchor.clue or STEADY), rhythm), channel_hz=None, bursts_needed=4
        )
    family = f"Its packets and period are those of {mode.family} {mode.detail}"
    return Match(
        NAME, "controller", 0.9, (family, str(anchor.clue or STEADY), rhythm), channel_hz=None, variant=mode.family
    )


class HopperFollower:
    """Proves each link afresh in every chunk, so that stray packets cannot keep one alive."""

    def __init__(self) -> None:
        self._history = History()
        self._known: dict[Mode, tuple[Match, float]] = {}
        """Each listed mode's match, and when it was last proven."""

    def __call__(self, bursts: list[Burst]) -> list[Burst]:
        chirped = [burst for burst in bursts if isinstance(burst.clue, Chirps)]
        self._hold_back_lora(chirped)
        chirped = [burst for burst in chirped if not burst.continuous]
        packets = could_be_packets(burst for burst in bursts if not burst.match or _only_resembles_bluetooth(burst))
        for packet in packets:
            if packet.match and _length_error(MODES["spektrum-dsmx"], packet) < 0.03:
                packet.match = _held_back(packet.match)
        fresh = chirped + packets
        self._history.add(fresh)
        anchors = pick_anchors([packet for packet in packets if packet.match])
        anchors += [packet for packet in packets if packet.clue is STEADY] + chirped[-3:]
        tried = (self._history.run_of(anchor, _sure_length_s(anchor)) for anchor in anchors[-MOST_ANCHORS:])
        runs = {run.anchor: run for run in tried if run}.values()
        for run in runs:
            if run.anchor.link != NAME and (found := _listed(run)):
                proof, mode = found
                self._known[mode] = (match := _match(run.anchor, proof, mode)), run.anchor.start_s
                self._history.name(proof, match, fresh, bursts)
        for run in runs:
            if run.anchor.link != NAME and (unlisted := _unlisted(run)):
                match = self._partner(run.anchor, unlisted) or _match(run.anchor, unlisted, None)
                self._history.name(unlisted, match, fresh, bursts)
        return []

    def _recent(self, burst: Burst) -> list[tuple[Mode, Match]]:
        return [(mode, match) for mode, (match, at_s) in self._known.items() if burst.start_s - at_s < _REMEMBERED_S]

    def _partner(self, anchor: Burst, proof: Proof) -> Match | None:
        """A known link whose period this keeps to: these are its replies, or pieces of its packets."""
        for mode, match in self._recent(anchor):
            if abs(math.remainder(proof.period_s, mode.rhythm.period_s)) < mode.rhythm.spread * proof.period_s:
                return match
        return None

    def _hold_back_lora(self, chirped: list[Burst]) -> None:
        """Chirps like a controller's are its own if it has been proven, and are held back until then."""
        for burst in chirped:
            assert burst.match
            longest_s = max(_chirped_lengths_s(burst), default=0)
            if longest_s and (burst.continuous or burst.duration_s < 1.05 * longest_s):
                proven = (match for mode, match in self._recent(burst) if _fits(mode, burst))
                burst.match = next(proven, _held_back(burst.match))
