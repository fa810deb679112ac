"""The demo's four sensors, which run in this process and say to its station what real ones would over a broker."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from skysift.core.events import AlertEvent, IdentityEvent, TrackEvent
from skysift.live.feeds.samples import RadioFeed
from skysift.live.jit_warmup import warm_up
from skysift.live.locating.radio_tap import RadioTap
from skysift.live.locating.sensor import SnippetServer
from skysift.live.radios.reader import RadioReader
from skysift.live.radios.schedule import Schedule
from skysift.locate.calibration import Calibration
from skysift.outputs.live_state import LiveState
from skysift.outputs.senders.mqtt import payload_of
from skysift.pipeline.settings import Item, Options
from skysift.pipeline.track_stage import TrackStage
from skysift.simulate.demo import CENTER_HZ, FIELD_RATE_HZ, Drill
from skysift.simulate.field import Field, FieldRadio
from skysift.site.site import Site
from skysift.sources.sample_types import working_type

_TOPIC = "skysift"


class _Sensor:
    def __init__(
        self, field: Field, index: int, site: Site, deliver: Callable[[str, bytes], None], stop: threading.Event
    ) -> None:
        name, (place, altitude_m) = field.sensors[index].name, field.stated_place(index)
        site = replace(site, sensor=place, sensor_altitude_m=altitude_m, antennas=(), references=(), permits=())
        self.send: Callable[[str, bytes], None] = lambda leaf, payload: deliver(f"{_TOPIC}/{name}/{leaf}", payload)
        self._state, self._stage, self._stop = LiveState(site, name, True, lambda _: None), TrackStage(site), stop
        self._stage.tracker.on_refresh = self._state.refresh
        radio, schedule = FieldRadio(field, index, FIELD_RATE_HZ), Schedule(CENTER_HZ, FIELD_RATE_HZ)
        self._feed = RadioFeed(
            "demo", RadioReader(radio, schedule, None, stop), Options(name, site=site, watching=True, exercise=True)
        )
        self._feed.tap = tap = RadioTap(FIELD_RATE_HZ, 1, site, Calibration(), schedule)
        self.server = SnippetServer(name, [tap], lambda: site)
        self.jobs = (
            partial(self._feed.run, self._stage, self._publish),
            self._beat,
            partial(self.server.serve, self.send, stop),
        )

    def _publish(self, item: Item) -> None:
        match item:
            case AlertEvent():
                self._state.add_alert(item)
                self.send("alert", payload_of(item, self._state, _TOPIC))
            case TrackEvent():
                self._state.add_track(item)
            case IdentityEvent():
                self._state.add_identity(item)

    def _beat(self) -> None:
        while not self._stop.wait(1):
            self._state.add_health(self._feed.health())
            heartbeat = replace(self._state.heartbeat(1), exercise=False)  # the station says so once, for all four
            self.send("heartbeat", payload_of(heartbeat, self._state, _TOPIC))
        self._feed.wake()


class DemoSensors:
    """It stands in for the connection to a broker."""

    problem = None

    def __init__(self, site: Site) -> None:
        self._site, self._stop = site, threading.Event()
        self._sensors: list[_Sensor] = []
        self._threads: list[threading.Thread] = []

    def open(self, deliver: Callable[[str, bytes], None]) -> None:
        """Start the sensors."""
        field = Drill.over(self._site).field(time.time_ns())
        warm_up(working_type(FieldRadio.stored_type))
        field.recordings(FIELD_RATE_HZ, [(CENTER_HZ, 0.01)])
        self._sensors = [_Sensor(field, index, self._site, deliver, self._stop) for index in range(len(field.sensors))]
        self._threads = [
            threading.Thread(target=job, name="skysift-demo", daemon=True) for one in self._sensors for job in one.jobs
        ]
        for thread in self._threads:
            thread.start()

    def send(self, leaf: str, payload: bytes) -> None:
        """Pass a station's message to every sensor."""
        for sensor in self._sensors:
            sensor.server.receive(leaf, payload)

    def close(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
