"""SiK's modulation, packets and turns, as ArduPilot/SiK sets them (Firmware/radio: radio_443x.c, tdm.c, main.c)."""

from typing import NamedTuple

from skysift.core.bursts import LinkType
from skysift.dsp.fsk import Fsk

SIK = LinkType("sik", "SiK telemetry radio", "controller", "control", lost_after_s=10.0)
"""A 2.4 MHz receiver hears one turn in six, so that seconds of silence are usual."""
TICK_S = 16e-6
PREAMBLE_BITS, SYNC_WORD = 64, b"\x2d\xd4"
EMPTY_PACKET_BYTES = 17
"""The preamble, sync word, network's ID, length, trailer and checksum."""
AIR_RATES = (250, 192, 128, 96, 64, 48, 32, 24, 19, 16)
"""In kbit/s, fastest first, since a preamble also has the lines of half its rate. Three slower ones are left out."""
_MOST_BYTES = 250
_DEVIATION_STEP_HZ, _MOST_STEPS = 625, 254
_LATENCY_BYTES, _LATENCY_TICKS = 13, 13  # the firmware's allowance for an empty packet
_GOLAY_BYTES, _GOLAY_LATENCY_BYTES = 118, 4
_TICKS_A_MILLISECOND = 62  # as the firmware rounds it
_PACKETS_A_WINDOW = 3


class Settings(NamedTuple):
    """What decides a link's timing. The defaults are the firmware's."""

    air_rate: int = 64
    has_golay: bool = False
    """It corrects errors, at twice the air time."""
    rounds_up: bool = True
    """Early firmware allowed one tick less for each byte."""
    longest_window_ms: int = 131

    @property
    def fsk(self) -> Fsk:
        bit_rate_hz = 1e3 * self.air_rate
        return Fsk(bit_rate_hz, min(round(bit_rate_hz / _DEVIATION_STEP_HZ), _MOST_STEPS) * _DEVIATION_STEP_HZ)

    @property
    def most_bytes(self) -> int:
        """The data that one packet can hold."""
        return _GOLAY_BYTES if self.has_golay else _MOST_BYTES

    @property
    def _byte_ticks(self) -> int:
        return (8 + 8000 // self.air_rate) // 16 + self.rounds_up

    def allowed_s(self, byte_count: int) -> float:
        """Give the time that the firmware allows for a packet with so much data."""
        data_bytes = 2 * (byte_count + _GOLAY_LATENCY_BYTES) if self.has_golay else byte_count
        return ((_LATENCY_BYTES + data_bytes) * self._byte_ticks + _LATENCY_TICKS) * TICK_S

    def bit_count(self, byte_count: int) -> int:
        """Give the length of a packet with so much data."""
        return 8 * (EMPTY_PACKET_BYTES + (2 * (byte_count + _GOLAY_LATENCY_BYTES) if self.has_golay else byte_count))

    @property
    def window_s(self) -> float:
        """The time in which one end may send."""
        longest_s = self.longest_window_ms * _TICKS_A_MILLISECOND * TICK_S
        return min(_PACKETS_A_WINDOW * self.allowed_s(self.most_bytes), longest_s)

    @property
    def turn_s(self) -> float:
        """A window and the silence after it."""
        return self.window_s + 2 * self.allowed_s(0)

    def shortfall_s(self, byte_count: int) -> float:
        """Say how much a turn is cut short if its owner's last packet held so much data.

        Each packet says how much of the turn will be left, and the other end sets its clock by that. The figure
        rests on the time that is allowed for the packet, which is more than it takes.
        """
        return (self.allowed_s(byte_count) - self.allowed_s(0)) - (
            self.bit_count(byte_count) - self.bit_count(0)
        ) / self.fsk.bit_rate_hz
