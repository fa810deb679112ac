"""Every alert event in one numbered row, along which each output moves at its own pace."""

import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice

from skysift.outputs.records import Incident
from skysift.outputs.store.database import MOST_UNSAVED, Letter, is_damage
from skysift.outputs.store.keeper import Keeper

AT_ONCE = 100


def _unless_damaged(read: Callable[[], list[Letter]]) -> list[Letter]:
    """Letters that are lost must not hold up the new ones."""
    try:
        return read()
    except sqlite3.Error as error:
        if not is_damage(error):
            raise
        return []


class Outbox:
    """The latest letters are in memory too, so an output that keeps up never waits for the disk, or needs it."""

    def __init__(self, keeper: Keeper) -> None:
        self.keeper = keeper
        self.last_number = self.inherited_number = keeper.last_number
        self._lock = threading.Lock()
        self._recent: deque[Letter] = deque(maxlen=MOST_UNSAVED)

    def add(self, incident: Incident) -> None:
        with self._lock:
            letter = Letter(self.last_number + 1, incident.latest)
            self.keeper.add_incident(incident, letter)
            self._recent.append(letter)
            self.last_number = letter.number

    def after(self, number: int) -> tuple[list[Letter], int]:
        """The next letters, and the number that an output has reached once it has had them."""
        with self._lock:
            owed, last_number = self.last_number - number, self.last_number
            start = max(0, len(self._recent) - owed)
            letters, are_next = list(islice(self._recent, start, start + AT_ONCE)), owed <= len(self._recent)
        if not are_next:
            letters = _unless_damaged(lambda: self.keeper.database.letters_after(number, AT_ONCE)) or letters
        return letters, letters[-1].number if letters else last_number

    def find(self, numbers: Iterable[int]) -> dict[int, Letter]:
        """Those that are still to be had."""
        with self._lock:
            first = self.last_number + 1 - len(self._recent)
            found = {number: self._recent[number - first] if number >= first else None for number in numbers}
        older = [number for number, letter in found.items() if not letter]
        stored = _unless_damaged(lambda: self.keeper.database.letters(older)) if older else []
        return {letter.number: letter for letter in (*filter(None, found.values()), *stored)}
