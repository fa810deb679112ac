"""Follows one live radio, for its array's bearings and for a station's snippets."""

import threading
from collections import deque
from collections.abc import Iterable, Sequence

from skysift.core.bands import Band
from skysift.core.bursts import Burst
from skysift.core.earth import Place
from skysift.core.events import Clock, Event
from skysift.live.locating.messages import MOST_MOMENTS, MOST_SPANS, MOST_TRACKS
from skysift.live.locating.rounds import Holding, reference_cut
from skysift.live.radios.reader import Block
from skysift.live.radios.schedule import Schedule, Visit
from skysift.locate.calibration import Calibration
from skysift.locate.snippets import Cut
from skysift.outputs.sigmf_writer import unix_ns
from skysift.pipeline.locating.array import ArrayMeter
from skysift.pipeline.locating.moments import Moment, thinned
from skysift.pipeline.locating.sample_history import Piece, SampleHistory
from skysift.pipeline.locating.tap import ENGINE_LAG_S, Tap
from skysift.pipeline.track_stage import TrackStage
from skysift.site.site import Site

_ANSWERS_WITHIN_S = 0.5  # samples are offered only if they will still be held so much later
_IDLE_HOLD_S, _BUSY_HOLD_S = 0.8, 1.7  # the second is for a broadcast that comes every 0.64 s
_MOST_WAITING = 4096
_REFERENCE_LOOKS, _REFERENCE_TRIES = 2, 6  # between two reports


class RadioTap:
    """It holds no samples unless the radio is an array, or `hold` has been called."""

    def __init__(
        self,
        rate_hz: float,
        channel_count: int,
        site: Site,
        calibration: Calibration,
        schedule: Schedule | None = None,
        reach: Sequence[Band] = (),
        channel: int = 0,
    ) -> None:
        self.history, self._rate_hz, self._schedule, self._reach = SampleHistory(ENGINE_LAG_S), rate_hz, schedule, reach
        self.channel = channel
        """The one that is scanned."""
        self.meter = ArrayMeter(self.history, site.antennas, site.sensor, calibration) if channel_count > 1 else None
        self._tap, self._lock = Tap(self.history, rate_hz, self.meter), threading.Lock()
        self._tap.on_moments = self._add_moments
        self._moments: deque[tuple[str, Moment]] = deque(maxlen=_MOST_WAITING)
        self._references: dict[str, deque[Cut]] = {}
        self._is_wanted, self._run, self._skew_ns, self._zero_ns = False, 0, 0, 0
        self._offered_ns = 0

    @property
    def has_moments(self) -> bool:
        return bool(self._moments)

    def hold(self, *, is_wanted: bool, is_busy: bool) -> None:
        """Say whether a station is there, and whether it has anything to locate."""
        self._is_wanted = is_wanted
        self.history.hold_s = (_BUSY_HOLD_S if is_busy else _IDLE_HOLD_S) if is_wanted else ENGINE_LAG_S

    def visit(self, cuts: Sequence[Cut]) -> None:
        """Have a sweep listen to these, whose times are by the system's clock."""
        if self._schedule:
            cuts = [
                one
                for one in cuts
                if any(
                    low < one.frequency_hz < high for low, high in (self._schedule.bands if one.role else self._reach)
                )
            ]
            bands = ((one.frequency_hz - one.bandwidth_hz / 2, one.frequency_hz + one.bandwidth_hz / 2) for one in cuts)
            times_s = (((one.start_ns - self._zero_ns) * 1e-9, (one.end_ns - self._zero_ns) * 1e-9) for one in cuts)
            self._schedule.visits = sorted(Visit(*when, band) for when, band in zip(times_s, bands, strict=True))

    def add_block(self, block: Block) -> None:
        """Take a radio's block."""
        self._zero_ns = unix_ns(block.zero_utc)
        self._skew_ns = block.time_ns - self._zero_ns - round(block.time_s * 1e9) if block.clock == "free" else 0
        samples = block.samples[None] if block.channels is None else block.channels
        self.add_piece(Piece(samples, self._rate_hz, block.center_hz or 0.0, block.time_ns, block.time_s, block.run))

    def add_piece(self, piece: Piece) -> None:
        """Take samples, as the engine does."""
        self._run = piece.run
        if self._is_wanted or self.meter:
            self.history.add(piece)
        else:
            self.history.clear()

    def add_bursts(self, bursts: list[Burst], track_stage: TrackStage, clock: Clock) -> Iterable[Event]:
        """Take a chunk's bursts. Any bearing is reported by the tracker's next update."""
        if not self.history.is_empty:
            with track_stage.lock:
                self._tap.add_bursts(bursts, track_stage, clock)
        return ()

    def _add_moments(self, moments: dict[str, list[Moment]]) -> None:
        with self._lock:
            self._moments.extend((track_id, one) for track_id, its in moments.items() for one in its)

    def holding(self, sensor: str, site: Site, place: Place) -> Holding:
        """Say what it can give snippets of. Call it from one thread, a few times a second."""
        spans, moments = self.history.spans(), dict[str, list[Moment]]()
        oldest_ns = spans[0].start_ns + round(_ANSWERS_WITHIN_S * 1e9) if spans else 2**62
        if spans and not self.history.is_full:
            oldest_ns = spans[0].start_ns
        spans = [one._replace(start_ns=max(one.start_ns, oldest_ns)) for one in spans if one.end_ns > oldest_ns]
        with self._lock:
            self._moments = deque((one for one in self._moments if one[1].cut.start_ns > oldest_ns), _MOST_WAITING)
            for track_id, moment in self._moments:
                moments.setdefault(track_id, []).append(moment)
        end_ns = spans[-1].end_ns if spans else 0
        self._references = {
            one.name: self._references.get(one.name) or deque(maxlen=MOST_MOMENTS)
            for one in site.references[:MOST_TRACKS]
        }
        for one in site.references[:MOST_TRACKS]:
            since_ns = max(oldest_ns, self._offered_ns if self._offered_ns < end_ns else 0)
            self._references[one.name] += self.history.loudest(
                reference_cut(one), since_ns, end_ns, _REFERENCE_LOOKS, _REFERENCE_TRIES, self.channel
            )
        self._offered_ns = end_ns
        return Holding(
            sensor=sensor,
            place=place,
            altitude_m=site.sensor_altitude_m,
            skew_s=self._skew_ns * 1e-9,
            run=self._run,
            watched_hz=tuple(self._schedule.bands) if self._schedule else (),
            spans=tuple(spans[-MOST_SPANS:]),
            moments={track_id: thinned(its, MOST_MOMENTS) for track_id, its in list(moments.items())[:MOST_TRACKS]},
            references={
                name: [cut for cut in its if cut.start_ns > oldest_ns] for name, its in self._references.items()
            },
        )
