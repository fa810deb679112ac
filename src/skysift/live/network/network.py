"""All the sensors on one broker: their messages in, and one picture and each one's health out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from math import inf
from urllib.parse import unquote

from skysift.airspace.marks import Marks
from skysift.core.events import AlertEvent, Clock, Condition, Event, HealthEvent
from skysift.live.locating.rounds import Holding
from skysift.live.locating.station import StationLocator
from skysift.live.network.merging import Merger
from skysift.live.network.reports import RemoteStates, parse
from skysift.outputs.live_state import put_newest
from skysift.outputs.records import Heartbeat, RemoteHealth
from skysift.site.site import Site

_MOST_SENSORS, _LONGEST_NAME = 100, 100
_FIRST_ANSWERS_S = 5.0
_INHERITED_FOR_S = 30.0
_REFUSAL_REMEMBERED_S = 60.0


def sender_and_leaf(topic: str) -> tuple[str, str]:
    """Read the last two levels of a topic."""
    *_, name, leaf = map(unquote, ("//" + topic).split("/"))
    return name, leaf


class SensorNetwork:
    """Turns sensors' messages into merged events. It has no clock or socket of its own. Call `report` once a second."""

    def __init__(
        self,
        open_alerts: Iterable[AlertEvent],
        site: Callable[[], Site],
        now_s: float,
        marks: Marks | None = None,
        locator: StationLocator | None = None,
    ) -> None:
        self._merger, self._site, self._began_s, self._locator = Merger(open_alerts, marks), site, now_s, locator
        self._sensors: list[RemoteStates] = []
        self._replaced_s: dict[str | None, float] = {}
        """When each run first gave its place to another."""
        self._refused_s = -inf
        self._locating: tuple[str, tuple[str, ...]] | None = None

    def add_message(self, topic: str, payload: bytes | bytearray, now_s: float) -> list[Event]:
        """Take a message. An alert cannot wait for the next report, so its events come at once."""
        name, leaf = sender_and_leaf(topic)
        if not payload or not (namesakes := self._named(name) or self._add(name, now_s)):
            return []
        try:
            if leaf == "alert":
                alert, keys = parse(AlertEvent, payload)
                sensor = next((one for one in namesakes if one.run_id == keys.run_id), namesakes[0])
                return self._merged(now_s, sensor.add_alert(alert, keys, now_s))
            if leaf == "heartbeat":
                heartbeat, keys = parse(Heartbeat, payload)
                for sensor in self._running(namesakes, keys.run_id, now_s):
                    sensor.add_heartbeat(heartbeat, keys, now_s)
            elif leaf == "availability" and len(namesakes) == 1:  # or else it does not say whose it is
                namesakes[0].is_expected = True
                namesakes[0].is_offline |= payload != b"online"  # until its next heartbeat
        except ValueError:
            namesakes[0].note_unreadable(leaf, now_s)
        return []

    def _named(self, name: str) -> list[RemoteStates]:
        return [sensor for sensor in self._sensors if sensor.name == name]

    def _add(self, name: str, now_s: float) -> list[RemoteStates]:
        """The new sensor, or none if it is refused."""
        if len(self._sensors) >= _MOST_SENSORS or not (name.isprintable() and 0 < len(name) <= _LONGEST_NAME):
            self._refused_s = now_s
            return []
        number = len(self._named(name)) + 1
        self._sensors.append(RemoteStates(name, now_s, f"{name} ({number})" if number > 1 else name))
        return self._sensors[-1:]

    def _running(self, namesakes: list[RemoteStates], run_id: str | None, now_s: float) -> list[RemoteStates]:
        """A new run is taken for a restart. If the run that it replaced is heard again, there are two sensors."""
        if known := [one for one in namesakes if one.run_id == run_id]:
            return known
        sensor = min(namesakes, key=lambda one: one.heard_s)
        if sensor.heard_s >= self._replaced_s.get(run_id, inf):
            return self._add(sensor.name, now_s)
        put_newest(self._replaced_s, sensor.run_id, self._replaced_s.get(sensor.run_id, now_s), 10 * _MOST_SENSORS)
        return [sensor]

    def _merged(self, now_s: float, clearing: AlertEvent | None = None) -> list[Event]:
        tracks = [track for sensor in self._sensors for track in sensor.tracks(now_s)]
        alerts = [alert for sensor in self._sensors for alert in sensor.alerts(now_s)]
        events = list(
            self._merger.update(tracks, alerts, [clearing] if clearing else [], site=self._site(), now_s=now_s)
        )
        if self._locator:
            self._locator.subjects = self._merger.subjects
        return [*events]

    def add_fixes(self, now_s: float) -> list[Event]:
        """Take what has been located. Call it several times a second."""
        results = list(self._locator.results()) if self._locator else []
        for key, located in results:
            self._merger.add_located(key, located)
        return self._merged(now_s) if results else []

    def report(self, broker_problem: str | None, now_s: float) -> Iterator[Event]:
        """Give the tracks and alerts that have changed, and the health of the broker and of each sensor."""
        if now_s - self._began_s > _INHERITED_FOR_S:
            self._merger.stop_waiting()
        healths, starting, working = [], [], {}
        for sensor in self._sensors:
            sensor.age(now_s)
            if health := sensor.health(now_s):
                clash = f"Another sensor has the id {sensor.name}; give each its own --sensor-id"
                healths.append(replace(health, warnings=(*health.warnings, *[clash] * (sensor.label != sensor.name))))
                if sensor.place and health.state != "lost" and sensor.label == sensor.name:
                    working[sensor.name] = Holding(
                        sensor=sensor.name, place=sensor.place, watched_hz=() if health.is_fault else health.watched_hz
                    )
            elif sensor.is_expected and not sensor.merges_others:
                starting.append(sensor.label)
        yield from self._merged(now_s)
        has_sensors = any(sensor.is_expected and not sensor.merges_others for sensor in self._sensors)
        if healths or now_s - self._began_s >= _FIRST_ANSWERS_S:
            state, detail = self._broker_condition(broker_problem, has_sensors, starting, now_s)
            stamp = Clock("broker", "broker", datetime.now(UTC)).stamp(0)
            yield HealthEvent(**stamp, time_s=now_s - self._began_s, state=state, detail=detail)
        yield from healths
        if self._locator:
            self._locator.sensors = working
            self._locating = self._locator.condition or (self._locating and ("It needs two sensors with a place", ()))
        if self._locating:
            stamp, (detail, warnings) = Clock("locating", "locating", datetime.now(UTC)).stamp(0), self._locating
            yield RemoteHealth(**stamp, time_s=now_s - self._began_s, state="ok", detail=detail, warnings=warnings)

    def _broker_condition(
        self, problem: str | None, has_sensors: bool, starting: list[str], now_s: float
    ) -> tuple[Condition, str]:
        if problem:
            return "lost", problem
        if now_s - self._refused_s < _REFUSAL_REMEMBERED_S:
            return (
                "saturated",
                f"A sensor is left out: the limits are {_MOST_SENSORS}, with ids of {_LONGEST_NAME} characters",
            )
        if not has_sensors:
            return "silent", "No sensor has reported"
        return ("starting", f"Waiting for {', '.join(starting)}") if starting else ("ok", "Connected")
