"""Green means that every sensor is listening: sensors that die and return at random, on a fake clock."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from receivers import alert, health, track

from skysift.core.events import SEVERITIES, AlertEvent, HealthEvent
from skysift.live.network.network import SensorNetwork
from skysift.outputs.live_state import LiveState
from skysift.outputs.senders.mqtt import payload_of
from skysift.outputs.senders.privacy import impersonal, impersonal_heartbeat
from skysift.outputs.web import views
from skysift.site.site import Site

AIRCRAFT = {"by serial": {"serial": "X"}, "by registration": {"serial": None, "registration": "G-WXYZ"}}
NOTICED_S = 9  # the most that it may take to miss a sensor
SENSORS, VERDICTS = st.integers(0, 2), st.sampled_from(["critical", "medium", None, False])
WAITS_S = st.sampled_from([1, NOTICED_S + 1, 70])


def situation_after(earlier, name):
    """What a restart gets back from the store."""
    live_state = LiveState(Site(), name, False, print)
    live_state.recall([*earlier.past_incidents(), *earlier.open_incidents()] if earlier else [], (), {})
    return live_state


class Sensor:
    """Its messages are made as a real one's are. Alerts wait while it is cut off."""

    def __init__(self, name, number):
        self.name, self.number, self.live_state = name, number, situation_after(None, name)
        self.is_up = self.is_connected = self.has_radio = True
        self.now_s = self.reported_s = self.began_s = 0
        self.clock_error_s, self.heard, self.owed, self.last_sent = 0, {}, [], []
        self._event_numbers = count()

    @property
    def reports(self):
        return self.is_up and self.is_connected

    def _said(self, aircraft):
        time_utc = datetime(2026, 5, 1, tzinfo=UTC) + timedelta(seconds=self.now_s + self.clock_error_s)
        return {"sensor_id": self.name, "time_utc": time_utc, "aircraft": aircraft, **AIRCRAFT.get(aircraft, {})}

    def _track(self, aircraft, state):
        verdict = {} if self.heard.get(aircraft) else {"verdict": "cooperative", "reason": None}
        self.live_state.add_track(track(f"T{self.number} {aircraft}", state, **self._said(aircraft), **verdict))

    def judge(self, aircraft, severity):
        """None is a friend, and False is gone."""
        alert_id = f"A{self.number} {aircraft}"
        stands = any(one.latest.id == alert_id for one in self.live_state.open_incidents())
        self.heard[aircraft] = severity
        self._track(aircraft, "ended" if severity is False else "updated")
        if severity is False:
            del self.heard[aircraft]
        if severity or stands:
            state = "cleared" if not severity else "updated" if stands else "raised"
            told = {"track": f"T{self.number} {aircraft}", "time_s": next(self._event_numbers)}
            self.owed.append(alert(alert_id, state, severity=severity or "low", **told, **self._said(aircraft)))
            self.live_state.add_alert(self.owed[-1])

    def messages(self, now_s):
        self.now_s = now_s
        if self.reports:
            for aircraft in self.heard if self.has_radio else ():
                self._track(aircraft, "updated")
            self.live_state.add_health(health("ok" if self.has_radio else "stalled", sensor_id=self.name))
            heartbeat = replace(self.live_state.heartbeat(1), time_utc=self._said(None)["time_utc"])
            events, self.last_sent = [*map(impersonal, self.owed)], self.owed or self.last_sent
            self.owed, self.reported_s = [], now_s
            for event in (*events, impersonal_heartbeat(heartbeat)):
                yield f"skysift/{self.name}/{event.event}", payload_of(event, self.live_state, "skysift")


class SeveralSensors(RuleBasedStateMachine):
    @initialize(
        names=st.sampled_from([("north", "south", "east"), ("local", "local", "east"), ("local",) * 3]),
        verdicts=st.tuples(VERDICTS, VERDICTS, VERDICTS),
    )
    def start(self, names, verdicts):
        self.sensors = [Sensor(name, number) for number, name in enumerate(names)]
        self.now_s = 0
        self.live_state = None
        self.start_merging()
        self.began_s -= 31  # it has inherited nothing to wait for
        for number, severity in enumerate(verdicts):
            self.hears(number, "by serial", severity)

    def start_merging(self):
        self.live_state = situation_after(self.live_state, "tower")
        standing = [one.latest for one in self.live_state.open_incidents()]
        self.network, self.began_s = SensorNetwork(standing, Site, self.now_s), self.now_s
        self.most_at_once, self.were_live = Counter(), [set()] * 3
        self.waits(4)

    def publish(self, events, news):
        live_state = self.live_state
        for event in events:
            if isinstance(event, HealthEvent):
                live_state.add_health(event)
            elif not isinstance(event, AlertEvent):
                live_state.add_track(event)
            else:
                incident = live_state.add_alert(event)
                if event.state == "raised":
                    assert event.aircraft in news, "an alert was revived"
                    assert not incident.acknowledged_utc

    @rule(duration_s=WAITS_S)
    def waits(self, duration_s=1):
        for _ in range(duration_s):
            self.now_s += 1
            live = [one for one in self.sensors if one.reports]
            self.were_live = [*self.were_live[1:], set(live)]
            self.most_at_once |= Counter(one.name for one in set.intersection(*self.were_live))
            news = {name for one in live for name, severity in one.heard.items() if severity}
            news |= {event.aircraft for one in live for event in one.owed if event not in one.last_sent}
            for sensor in self.sensors:
                for topic, payload in sensor.messages(self.now_s):
                    self.publish(self.network.add_message(topic, payload, self.now_s + sensor.number / 10), news)
            self.publish(self.network.report(None, self.now_s + 0.5), news)

    @rule(number=SENSORS, aircraft=st.sampled_from(sorted(AIRCRAFT)), severity=VERDICTS)
    def hears(self, number, aircraft, severity):
        if (sensor := self.sensors[number]).is_up and sensor.has_radio:
            sensor.judge(aircraft, severity)
            self.waits()

    @rule(number=SENSORS, leaves_a_will=st.booleans(), then_s=WAITS_S)
    def dies_or_returns(self, number, leaves_a_will, then_s):
        sensor = self.sensors[number]
        if sensor.is_connected and (leaves_a_will or not sensor.is_up):
            availability = b"offline" if sensor.is_up else b"online"
            self.network.add_message(f"skysift/{sensor.name}/availability", availability, self.now_s + 0.6)
        sensor.is_up, sensor.heard, sensor.began_s = not sensor.is_up, {}, self.now_s
        sensor.live_state = situation_after(sensor.live_state, sensor.name)
        self.waits(then_s)

    @rule(number=SENSORS, part=st.sampled_from(["is_connected", "has_radio"]))
    def fails_or_recovers(self, number, part):
        setattr(self.sensors[number], part, not getattr(self.sensors[number], part))
        self.sensors[number].began_s = self.now_s
        self.waits()

    @rule(number=SENSORS, error=st.sampled_from([None, "line 3"]))
    def has_its_site_edited(self, number, error):
        self.sensors[number].live_state.site_error = error
        self.waits()

    @rule(number=SENSORS, error_s=st.sampled_from([-45 * 86400, -3, 0, 3600]))
    def has_its_clock_set(self, number, error_s):
        self.sensors[number].clock_error_s = error_s

    @rule(number=SENSORS)
    def sends_again(self, number):
        if (sensor := self.sensors[number]).reports and sensor.reported_s > self.began_s + 4:
            sensor.owed = sensor.last_sent + sensor.owed
            self.waits()

    @rule()
    def is_acknowledged(self):
        for incident in (*self.live_state.open_incidents(), *self.live_state.past_incidents()):
            self.live_state.amend(incident.latest.id, acknowledged_utc=datetime.now(UTC))

    @rule()
    def merging_station_restarts(self):
        for sensor in self.sensors:
            sensor.last_sent = []
        self.start_merging()

    @invariant()
    def the_banner_is_green_only_while_every_sensor_listens(self):
        """Until two sensors with one id have run at once for three heartbeats, they may be one that restarts."""
        mood, (state, _) = views.banner(self.live_state, self.live_state.tracks())["mood"], self.live_state.standing()
        live = [one for one in self.sensors if one.reports]
        lately = Counter(one.name for one in self.sensors if self.now_s - one.reported_s <= NOTICED_S)
        if self.most_at_once - lately:
            is_settled = all(self.now_s - one.began_s > NOTICED_S for one in self.sensors)
            assert state == "fault" or (state == "degraded" and not is_settled)
        if any(one.live_state.site_error or not one.has_radio for one in live):
            assert mood != "calm"
        if len(live) == 3 and all(one.has_radio and self.now_s - one.began_s > NOTICED_S for one in live):
            is_sound = len(lately) == 3 and not any(one.live_state.site_error for one in live)
            assert state == ("ok" if is_sound else "degraded")

    @invariant()
    def each_aircraft_has_one_alert_and_the_working_sensors_worst_verdict(self):
        working = [one for one in self.sensors if one.reports and one.has_radio]
        is_settled = self.now_s - self.began_s > 31 and all(
            one in working or self.now_s - one.reported_s > NOTICED_S for one in self.sensors
        )
        for aircraft in AIRCRAFT:
            ranks = [one.latest.rank for one in self.live_state.open_incidents() if one.latest.aircraft == aircraft]
            verdicts = [one.heard[aircraft] for one in working if aircraft in one.heard]
            worst = max((SEVERITIES.index(one) for one in verdicts if one), default=-1)
            assert max(ranks, default=-1) >= worst
            if is_settled:
                assert len(ranks) <= 1
                assert not verdicts or max(ranks, default=-1) == worst


TestSeveralSensors = SeveralSensors.TestCase
TestSeveralSensors.settings = settings(max_examples=60, stateful_step_count=20)
