"""Cyclic redundancy checks of any width from 8 bits up."""

from dataclasses import dataclass
from functools import cached_property


def reverse_bits(value: int, width: int) -> int:
    """Reverse the order of a value's lowest `width` bits."""
    return int(f"{value:0{width}b}"[::-1], 2)


@dataclass(frozen=True)
class Crc:
    """The parameters of a cyclic redundancy check."""

    width: int
    polynomial: int
    """Without its highest term, and with the highest power that is left in the top bit."""
    start: int = 0
    lsb_first: bool = False
    """Bytes enter by their lowest bit, so that the register, `start` and the result are mirrored."""

    @cached_property
    def _table(self) -> list[int]:
        table = []
        for byte in range(256):
            register = byte << (self.width - 8)
            for _ in range(8):
                register = register << 1 ^ (self.polynomial | 1 << self.width) * (register >> (self.width - 1))
            table.append(register)
        if self.lsb_first:
            return [reverse_bits(table[reverse_bits(byte, 8)], self.width) for byte in range(256)]
        return table

    def of(self, data: bytes) -> int:
        register, table, top = self.start, self._table, self.width - 8
        if self.lsb_first:
            for byte in data:
                register = register >> 8 ^ table[register & 0xFF ^ byte]
        else:
            below_top = (1 << top) - 1
            for byte in data:
                register = (register & below_top) << 8 ^ table[register >> top ^ byte]
        return register

    def appended(self, data: bytes) -> bytes:
        return data + self.of(data).to_bytes(self.width // 8, "little" if self.lsb_first else "big")

    def holds(self, data: bytes) -> bool:
        """Whether `data` ends in the check of what comes before."""
        return len(data) > self.width // 8 and self.of(data) == 0
