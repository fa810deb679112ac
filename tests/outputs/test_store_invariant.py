"""What was stored stays, and arrives.

Within its retention, every alert is in the history, whole and with its clip, and every one of its events reaches every
output, in its order. Only damage may cost a record, only its own, and never in silence. An alert that a receiver
refuses holds up no other.
"""

import sqlite3
import tempfile
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path

import pytest
from airfield import NOON, site_of
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule
from receivers import Webhook, alert, output, set_clock, until
from support import noise

from skysift.core.clips import Clip, Excerpt
from skysift.core.events import SEVERITIES
from skysift.live.history import history
from skysift.live.station import Station

RETENTION_DAYS = 365
ALERT_IDS = st.sampled_from(["A1", "A2", "A3"])
OUTPUTS = st.sampled_from(["north", "south"])
JUNK = st.sampled_from([None, "{", b"\xff", -1])


class Receiver(Webhook):
    def __init__(self):
        super().__init__()
        self.outage, self.refusals, self.has, self.loses_an_answer = None, {}, {}, False
        self.answer = self._answer

    def _answer(self, message):
        if self.outage or message["event"] != "alert":
            return self.outage or 200
        if message["id"] in self.refusals:
            return self.refusals[message["id"]]
        if message["message_id"] in self.has:
            return 409
        self.has[message["message_id"]] = message["id"], int(message["time_s"])
        is_lost, self.loses_an_answer = self.loses_an_answer, False
        return None if is_lost else 200


class Keeping(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack, self.sensor = ExitStack(), None
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.patch = self.stack.enter_context(pytest.MonkeyPatch.context())
        for name, value in {"_FIRST_PAUSE_S": 0.002, "_LONGEST_PAUSE_S": 0.02, "_PATIENCE_S": 0.02}.items():
            self.patch.setattr(f"skysift.outputs.senders.worker.{name}", value)
        self.receivers = {name: self.stack.enter_context(Receiver()) for name in ("north", "south")}
        self.present, self.events, self.notices = set(self.receivers), [], []
        self.damaged_events, self.damaged_alerts = set(), set()
        self.day, self.clock_is_wrong = 0, False
        self.start(self.site(f"[keep]\ndays = {RETENTION_DAYS}\n"))

    def site(self, more=""):
        return site_of(self.folder, more + "".join(output(self.receivers[one].url, name=one) for one in self.present))

    def start(self, site):
        self.sensor = Station(site, state_folder=self.folder / "state", page=None, on_notice=self.notices.append)
        self.sensor.__enter__()

    def stop(self):
        sensor, self.sensor = self.sensor, None
        sensor.__exit__()
        self.assert_it_stayed()

    def events_of(self, alert_id):
        return [one for one in self.events if one.id == alert_id]

    @rule(alert_id=ALERT_IDS, severity=st.sampled_from(SEVERITIES), clears=st.booleans())
    def publish(self, alert_id, severity, clears):
        stands = any(one.state != "cleared" for one in self.events_of(alert_id)[-1:])
        state, number = "raised" if not stands else "cleared" if clears else "updated", len(self.events) + 1
        when = {"time_s": number, "time_utc": NOON + timedelta(seconds=number)}
        self.events.append(event := alert(alert_id, state, severity=severity, **when))
        self.sensor.publish(event)
        if state == "raised":
            self.sensor.publish(Clip(alert_id, 0.96e6, (Excerpt(noise(64), "ocusync", None, 1e5, 0.0, None),)))

    @rule(name=OUTPUTS, alert_id=ALERT_IDS, status=st.sampled_from([400, 403, 500, 502, None]))
    def refuse_or_relent(self, name, alert_id, status):
        refusals = dict(self.receivers[name].refusals)
        if refusals.pop(alert_id, "none") == "none":
            refusals[alert_id] = status
        self.receivers[name].refusals = refusals

    @rule(name=OUTPUTS, status=st.sampled_from([401, 503, None]), loses_an_answer=st.booleans())
    def go_down_or_up(self, name, status, loses_an_answer):
        self.receivers[name].outage, self.receivers[name].loses_an_answer = status, loses_an_answer

    @rule(name=OUTPUTS)
    def remove_or_put_back(self, name):
        self.present ^= {name}
        self.sensor.set_site(self.site())

    @rule(days_off=st.sampled_from([0, 2, 40]), wrong_days=st.sampled_from([0, 400, -400]), has_site=st.booleans())
    def restart(self, days_off, wrong_days, has_site):
        self.stop()
        self.day = min(self.day + days_off, RETENTION_DAYS - 1)
        self.clock_is_wrong = bool(wrong_days) and not self.clock_is_wrong  # for one start at a time
        set_clock(self.patch, self.day + wrong_days * self.clock_is_wrong)
        self.present = self.present if has_site else set()
        self.start(self.site() if has_site else None)

    @precondition(lambda self: self.events)
    @rule(data=st.data(), table=st.sampled_from(["outbox", "alerts", "outputs"]), junk=JUNK)
    def damage(self, data, table, junk):
        self.stop()
        event = data.draw(st.sampled_from(self.events))
        column, key, value = {
            "outbox": ("alert", "number", event.time_s),
            "alerts": ("latest", "id", event.id),
            "outputs": ("reached", "name", data.draw(OUTPUTS)),
        }[table]
        with closing(sqlite3.connect(self.folder / "state/skysift.db")) as connection, connection:
            connection.execute(f"UPDATE {table} SET {column} = ? WHERE {key} = ?", (junk, value))
        {"outbox": self.damaged_events, "alerts": self.damaged_alerts}.get(table, set()).add(value)
        self.start(self.site())

    @rule()
    def whatever_is_not_refused_arrives(self):
        for receiver in (self.receivers[name] for name in self.present if not self.receivers[name].outage):
            due = {(one.id, one.time_s) for one in self.events if one.id not in receiver.refusals}
            due = {one for one in due if one[1] not in self.damaged_events}
            until(lambda due=due, receiver=receiver: due <= set(receiver.has.copy().values()), 5)

    def assert_it_stayed(self):
        rows = {row["id"]: row for row in history(self.folder / "state")}
        for alert_id in {one.id for one in self.events} - self.damaged_alerts:
            row, events = rows[alert_id], self.events_of(alert_id)
            assert row["raised_utc"][:19] == events[0].time_utc.isoformat()[:19]
            assert (
                row["severity"]
                == max((one for one in events if one.state != "cleared"), key=lambda one: one.rank).severity
            )
            assert (row["cleared_utc"] is None) == (events[-1].state != "cleared")
            assert row["return_count"] == sum(one.state == "raised" for one in events) - 1
            assert row["clip"]

    def teardown(self):
        with self.stack:
            if self.sensor:
                try:
                    self.assert_it_arrives()
                finally:
                    self.stop()

    def assert_it_arrives(self):
        for receiver in self.receivers.values():
            receiver.outage, receiver.refusals = None, {}
        self.present = set(self.receivers)
        self.sensor.set_site(self.site())
        until(lambda: not any(worker.undelivered for worker in self.sensor.workers), 5)
        for name, receiver in self.receivers.items():
            arrived = list(receiver.has.values())
            missing = {one.time_s for one in self.events} - {number for _, number in arrived}
            assert missing <= self.damaged_events
            assert not missing or any(notice.startswith(f"Outbox of {name}") for notice in self.notices)
            assert sorted(arrived, key=lambda one: one[0]) == sorted(arrived)


TestKeeping = Keeping.TestCase
TestKeeping.settings = settings(max_examples=30, stateful_step_count=25)
