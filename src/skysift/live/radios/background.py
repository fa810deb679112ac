"""Notices when a receiver stops hearing the transmitters that it always heard, as when its antenna comes off."""

from collections.abc import Iterable

from skysift.core.bursts import Burst

_SHORTEST_S = 10  # a hundred Wi-Fi beacons, or three rounds of a sweep
_PAUSES = 5  # of random pauses, one in 3,000 is five times the longest of ten before it
_LOSS_DB = 15.0  # more than fading takes from a second's loudest burst; a bare connector still lets some in
_CHANNEL_HZ = 10e6  # half a Wi-Fi channel
_UP_DB, _DOWN_DB = 0.05, 0.5  # steps that settle at about the tenth percentile


class Presence:
    """Tells whether something that was there all along has gone. It is told of each second in turn."""

    def __init__(self) -> None:
        self._elapsed_s = self._absent_s = self._longest_pause_s = 0

    def add_second(self, is_heard: bool) -> None:
        """Note whether it was heard in one more second."""
        if is_heard and not self.missing_s:  # an outage does not teach it to expect outages
            self._longest_pause_s = max(self._longest_pause_s, self._absent_s)
        self._elapsed_s, self._absent_s = self._elapsed_s + 1, 0 if is_heard else self._absent_s + 1

    @property
    def missing_s(self) -> int:
        """How long it has been gone, once both that and the time before it are far longer than any pause. Or 0."""
        limit_s = max(_SHORTEST_S, _PAUSES * (self._longest_pause_s + 1))
        return self._absent_s if min(self._absent_s, self._elapsed_s - self._absent_s) >= limit_s else 0


class Background(Presence):
    """Tells whether a radio hears any neighbour at about its usual level. Drones come and go, so none counts.

    Its time is that of the samples searched, so a stall is no silence.
    """

    def __init__(self) -> None:
        super().__init__()
        self._usual_db: dict[tuple[str, int], float] = {}
        self._loudest_db: dict[tuple[str, int], float] = {}
        self._listened_s = 0.0

    def add_bursts(self, bursts: Iterable[Burst]) -> None:
        """Note the loudest ambient burst on each channel."""
        for burst in bursts:
            if burst.match and burst.match.kind == "ambient" and not burst.identities:
                channel = burst.link, round(burst.position_hz / _CHANNEL_HZ)
                self._loudest_db[channel] = max(self._loudest_db.get(channel, 0.0), burst.snr_db or 0.0)

    def add_time(self, duration_s: float) -> None:
        """Count time that was searched, and judge each second as it ends."""
        self._listened_s += duration_s
        if self._listened_s >= 1:
            self._listened_s -= 1
            usual_db, loudest_db, self._loudest_db = self._usual_db, self._loudest_db, {}
            # On a new channel, only a neighbour that could have moved there shows that the antenna works.
            strongest_db = max(usual_db.values(), default=0.0)
            is_heard = any(db > usual_db.get(channel, strongest_db) - _LOSS_DB for channel, db in loudest_db.items())
            self.add_second(is_heard)
            for channel, db in loudest_db.items() if is_heard else ():
                usual_db[channel] = usual_db.setdefault(channel, db) + (_UP_DB if db > usual_db[channel] else -_DOWN_DB)
