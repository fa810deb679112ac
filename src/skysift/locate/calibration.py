"""What authorised flights have measured of the sensors: cable delays, gains, and the phases of an array's channels."""

import hashlib
import json
import math
import threading
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Literal, TypeAlias, get_args

import numpy as np

from skysift.core.arrays import Doubles
from skysift.core.documents import parse_document
from skysift.core.earth import Place
from skysift.core.errors import SkysiftError

FORMAT = 1
Quantity: TypeAlias = Literal["cable_m", "gain_db", "phase_rad"]

_LONGEST_FLIGHT_S = 3600.0  # no battery lasts longer
_AGES_IN_S = 30 * 86400.0  # the age at which a result counts as half as good
_SAME_BAND = {"cable_m": math.inf, "gain_db": 0.1, "phase_rad": 0.04}  # as a share of the frequency
_SPOT_DEG = 3e-4  # about 30 m: looks from nearer together share their echoes
_MOST_SPOTS, _MOST_RESULTS = 200, 60


def sensor_key(place: Place | None) -> str:
    """Name a sensor by its place, to a metre, so that one which is moved starts afresh."""
    return f"{place.latitude:.5f},{place.longitude:.5f}" if place else "unplaced"


def channel_keys(place: Place | None, antennas: Collection[tuple[float, float]]) -> list[str]:
    """Name each channel of an array, by the sensor's place and the antenna's."""
    return [f"{sensor_key(place)} {at} {east_m:.3f},{north_m:.3f}" for at, (east_m, north_m) in enumerate(antennas)]


def flight_key(identity: str) -> str:
    """Name an aircraft without spelling out its identity."""
    return hashlib.sha256(identity.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Result:
    """One quantity, as one flight measured it. Only the differences between its values mean anything."""

    quantity: Quantity
    aircraft: str
    unix_s: float
    frequency_hz: float
    values: dict[str, float]
    error: float

    def is_of(self, aircraft: str | None, unix_s: float) -> bool:
        """Tell whether that aircraft supplied it, in the flight that it is on at that time."""
        return aircraft == self.aircraft and abs(unix_s - self.unix_s) < _LONGEST_FLIGHT_S

    def is_for(self, quantity: Quantity, frequency_hz: float) -> bool:
        """Tell whether it gives that quantity in that band."""
        return (
            quantity == self.quantity and abs(frequency_hz - self.frequency_hz) <= _SAME_BAND[quantity] * frequency_hz
        )


class Calibration:
    """Any thread may use it."""

    def __init__(self, results: Collection[Result] = ()) -> None:
        self.revision = 0
        self._lock = threading.Lock()
        self._flights: list[tuple[Result, dict[tuple[int, int], Mapping[str, float]]]] = [(one, {}) for one in results]
        """Each result, with the looks of this run that it rests on, by the spot that they were sent from."""

    def find(
        self, quantity: Quantity, keys: Collection[str], frequency_hz: float, unix_s: float, but_not: str | None
    ) -> Result | None:
        """Find the best result that covers those sensors or channels, and is not from the flight of `but_not`."""
        with self._lock:
            results = [one for one, _ in self._flights if one.is_for(quantity, frequency_hz)]
        usable = (one for one in results if one.values.keys() >= set(keys) and not one.is_of(but_not, unix_s))
        return min(usable, key=lambda one: one.error * (1 + abs(unix_s - one.unix_s) / _AGES_IN_S), default=None)

    def learn(self, look: Result, spot: Place) -> None:
        """Take what one look gives, and where the aircraft was."""
        with self._lock:
            own = [
                (one, spots)
                for one, spots in self._flights
                if spots and one.is_of(look.aircraft, look.unix_s) and one.is_for(look.quantity, look.frequency_hz)
                if one.values.keys() == look.values.keys()
            ]
            spots = own[0][1] if own else {}
            if len(spots) < _MOST_SPOTS:
                spots[round(spot.latitude / _SPOT_DEG), round(spot.longitude / _SPOT_DEG)] = look.values
            rows = np.array([[values[key] for key in look.values] for values in spots.values()])
            values, scatter = _phases(rows) if look.quantity == "phase_rad" else _medians(rows)
            error = max(look.error, scatter) / math.sqrt(len(rows))
            result = replace(look, values=dict(zip(look.values, values, strict=True)), error=error)
            others = [one for one in self._flights if one[1] is not spots and one[0] != result]
            self._flights, self.revision = [*others, (result, spots)][-_MOST_RESULTS:], self.revision + 1

    def withdraw(self, aircraft: str, unix_s: float) -> None:
        """Forget what a flight supplied, since it has proved not to be where it said."""
        with self._lock:
            kept = [one for one in self._flights if not one[0].is_of(aircraft, unix_s)]
            self._flights, self.revision = kept, self.revision + (len(kept) < len(self._flights))

    def to_json(self) -> bytes:
        """Give the content of its file."""
        with self._lock:
            return json.dumps(
                {"format": FORMAT, "results": [asdict(one) for one, _ in self._flights]}, indent=1
            ).encode()

    @classmethod
    def from_json(cls, content: bytes) -> "Calibration":
        """Read its file. Raises `SkysiftError`."""
        match parse_document(content, "JSON"):
            case {"format": int(version)} if version > FORMAT:
                raise SkysiftError(f"it is of format {version}, from a later skysift; upgrade, or move it away")
            case {"format": 1, "results": list(entries)} if all(map(_is_result, entries)):
                return cls([Result(**entry) for entry in entries[-_MOST_RESULTS:]])
        raise SkysiftError("it is not a calibration; move it away, and the next authorised flight makes a new one")


def _is_result(entry: object) -> bool:
    match entry:
        case {"quantity": str(quantity), "aircraft": str(), "values": dict(values), **rest}:
            is_whole = quantity in get_args(Quantity) and rest.keys() == {"unix_s", "frequency_hz", "error"} and values
            return bool(is_whole) and all(
                isinstance(one, int | float) and abs(one) < 1e12 for one in (*values.values(), *rest.values())
            )
    return False


def _medians(rows: Doubles) -> tuple[list[float], float]:
    rows = rows - rows.mean(axis=1, keepdims=True)
    middle = np.median(rows, axis=0)
    return middle.tolist(), 1.5 * float(np.median(np.abs(rows - middle)))


def _phases(rows: Doubles) -> tuple[list[float], float]:
    turns = np.exp(1j * (rows - rows[:, :1]))
    middle = np.angle(turns.mean(axis=0))
    return middle.tolist(), float(np.angle(turns * np.exp(-1j * middle)).std())


def believed(result: Result, keys: Collection[str], usual: float) -> tuple[list[float], float]:
    """Give a result's values and their error, less the part that may be its own noise about the `usual` spread."""
    values = np.array([result.values[key] for key in keys])
    spread = max(usual, float(values.std()))
    share = spread**2 / (spread**2 + result.error**2)
    return (share * (values - values.mean())).tolist(), math.sqrt(share) * result.error
