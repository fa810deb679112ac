"""E-mail, SMS and chat through Apprise, against an SMTP server and HTTP servers on loopback."""

import email
import email.policy
import json
import logging
import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller
from airfield import SENSOR, site_of
from hypothesis import given
from hypothesis import strategies as st
from receivers import EMERGENCY, HttpServer, alert, fetch, free_port, health, station, until

from skysift import SkysiftError
from skysift.live.test_alert import send_test_alert
from skysift.outputs.live_state import LiveState
from skysift.outputs.senders.notifications import inert
from skysift.outputs.senders.protocols import connect

HOSTILE = "<a href=//evil.example>x</a> [y](http://evil.example) @everyone <!channel> *b* :fire: \r\nBcc: a@b.example"


def entry(url, **keys):
    return "[[output]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in {"apprise": url, **keys}.items())


class Chat(HttpServer):
    """A service that takes Apprise's plain JSON, with its key in the path."""

    def __init__(self):
        super().__init__(self._respond)
        self.url, self.status, self.messages = f"json://user:hunter2@{self.address}/hunter2", 200, []

    def _respond(self, _method, path, _headers, body):
        status = self.status
        self.messages += [json.loads(body)] * (status == 200)
        return status, {"error": path}

    def alert_ids(self):
        return [re.search(r"Alert ([\w-]+)", one["message"])[1] for one in self.messages]


@pytest.fixture
def chat():
    with Chat() as server:
        yield server


class Mailboxes:
    def __init__(self):
        self.mails, self.unknown = [], set()

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        envelope.rcpt_tos.append(address)
        return "550 No such user" if address in self.unknown else "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        self.mails.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return "250 OK"


@pytest.fixture
def smtp():
    mailboxes = Mailboxes()
    (server := Controller(mailboxes, "127.0.0.1", free_port())).start()
    mailboxes.url = f"mailto://127.0.0.1:{server.port}?smtp=127.0.0.1&from=sensor@site.example&to=duty@site.example"
    yield mailboxes
    server.stop()


def publish_all(sensor, *events):
    for event in events:
        sensor.publish(event)
    until(lambda: not any(worker.undelivered for worker in sensor.workers))


def connected(folder, text):
    site = site_of(folder, text)
    live_state = LiveState(site, "north", False, print)
    return connect(site.outputs[0], live_state), live_state


def test_each_incident_gets_one_message_when_it_is_first_severe_enough(tmp_path, chat):
    with (
        Chat() as chief,
        station(tmp_path, entry(chat.url), entry(chief.url, name="a", min_severity="critical")) as sensor,
    ):
        story = ("raised", "low"), ("updated", "medium"), ("updated", "critical"), ("cleared", "critical")
        publish_all(sensor, *(alert("A1", state, severity=severity) for state, severity in story * 2))
        publish_all(sensor, alert("A2", severity="low"), alert("A2", "cleared"), alert("A3", mark="snooze"))
        assert [one["title"] for one in chat.messages + chief.messages] == [
            "MEDIUM drone alert",
            "CRITICAL drone alert",
        ]
        publish_all(sensor, alert("A3", "updated"))
        assert (chat.alert_ids(), sensor.workers[0].delivered) == (["A1", "A3"], 2)


def test_a_restart_repeats_no_message_and_loses_none(tmp_path, chat):
    with station(tmp_path, entry(chat.url)) as sensor:
        publish_all(sensor, alert("told"), alert("mild", severity="low"), alert("snoozed", mark="snooze"))
        chat.status = 503
        sensor.publish(alert("waiting", time_utc=datetime.now(UTC) - timedelta(hours=1)))
        until(lambda: "answered HTTP 503" in sensor.live_state.standing()[1][-1])
    chat.status = 200
    with station(tmp_path, entry(chat.url)) as sensor:
        publish_all(sensor, *(alert(name, "updated") for name in ("told", "waiting", "mild", "snoozed")))
    assert sorted(chat.alert_ids()) == ["mild", "snoozed", "told", "waiting"]
    assert ["delayed" in one["title"] for one in chat.messages] == [name == "waiting" for name in chat.alert_ids()]


@pytest.mark.parametrize("personal", [False, True])
def test_a_message_is_short_and_personal_only_if_asked(tmp_path, chat, personal):
    at = datetime(2026, 7, 1, 12, tzinfo=UTC)
    with station(tmp_path, entry(chat.url, personal=personal), site=f'time_zone = "Europe/Berlin"\n{SENSOR}') as sensor:
        publish_all(sensor, alert(time_utc=at, home_latitude=52.98765, home_longitude=7.1))
    (message,) = (one["message"] for one in chat.messages)
    assert message.startswith("DJI Mini 2: not authorised, inside runway. Alert A1 at 01 Jul 14:00:00 CEST")
    assert len(message) < 300
    assert [text in message for text in ("Pilot 51.0123", "Take-off point 52.98765")] == [personal] * 2
    assert personal or "PRIVATE" not in message


def test_a_message_marks_a_guess_an_emergency_and_a_bearing(tmp_path, chat):
    guess = {"aircraft": "mavic-3", "aircraft_source": "model", "aircraft_probability": 0.87, "serial": None}
    nowhere = {"latitude": None, "longitude": None, "bearing_deg": 75.0, "bearing_error_deg": 4.0, "operator_id": None}
    connected(tmp_path, entry(chat.url))[0].send_alert(alert(**guess, **nowhere, **EMERGENCY))
    (one,) = chat.messages
    assert one["title"] == "CRITICAL drone alert, EMERGENCY"
    assert "possibly mavic-3 (a model's guess, 87%)" in one["message"]
    assert "bearing 075 deg +- 4 deg" in one["message"]


def test_an_sms_is_cut_between_sentences(tmp_path, chat, monkeypatch):
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", 160)
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.title_maxlen", 0)
    connected(tmp_path, entry(chat.url))[0].send_alert(alert("A1-snkn1r19"))
    (text,) = (one["message"] for one in chat.messages)
    assert (len(text) <= 160, text.startswith("CRITICAL drone alert")) == (True, True)
    assert re.search(r"Position 51\.\d{5}, 7\.\d{5}\.", text), text


@pytest.mark.parametrize("format", ["text", "html", "markdown"])
def test_text_from_the_air_is_only_text_in_mail_and_chat(tmp_path, chat, smtp, format):
    for url in (f"{chat.url}?format={format}", f"{smtp.url}&format={format.replace('markdown', 'html')}"):
        connected(tmp_path, entry(url))[0].send_alert(alert(aircraft=HOSTILE))
    ((recipients, mail),) = smtp.mails
    assert (recipients, mail["Subject"], mail["Bcc"]) == (["duty@site.example"], "CRITICAL drone alert", None)
    for text in (chat.messages[0]["message"], mail.get_body().get_content()):
        assert "everyone" in text
        assert not re.search(r"[<>@*\[\]]|evil\\?\.example|//|:fire", text), text


@given(st.text() | st.text("a1 .:/@_*<m/s"))
def test_no_text_can_make_markup_a_link_or_a_mention(text):
    plain = inert(text).replace("m/s", "")
    assert not re.search(r"[<>&@#*_`~|\[\]\\/\n]|[.:][^\d ]|[^\W\d][.:]\d|\.\d+\.\d", plain), plain


def test_one_wrong_address_does_not_repeat_the_message_to_the_others(tmp_path, smtp):
    smtp.unknown.add("gone@site.example")
    with station(tmp_path, entry(f"{smtp.url},gone@site.example,tower@site.example")) as sensor:
        sensor.publish(alert())
        until(lambda: sensor.workers[0].failures > 2)
        assert "only some of its recipients" in sensor.live_state.standing()[1][-1]
        smtp.unknown.clear()
        publish_all(sensor)
    assert sorted(to[0].split("@")[0] for to, _ in smtp.mails) == ["duty", "gone", "tower"]


def test_a_lasting_fault_is_told_once(tmp_path, chat, monkeypatch):
    now_s = 0
    monkeypatch.setattr("skysift.outputs.senders.notifications.time", SimpleNamespace(monotonic=lambda: now_s))
    notifier, live_state = connected(tmp_path, entry(chat.url))
    told_s, faults = [], (range(100, 150), range(200, 1000), range(1100, 1300), range(1400, 9000))
    for now_s in range(0, 9000, 10):
        live_state.add_health(health("lost" if any(now_s in fault for fault in faults) else "ok"))
        notifier.send_heartbeat(live_state.heartbeat(10))
        told_s += [now_s] * (len(chat.messages) - len(told_s))
    assert told_s == [260, 3860]
    assert re.match("Sensor north may miss a drone.*radio: It is lost", chat.messages[0]["message"])


def test_check_sends_one_message_whatever_the_least_severity(tmp_path, chat, monkeypatch):
    monkeypatch.setenv("CHAT", chat.url)
    site = site_of(tmp_path, '[[output]]\napprise_env = "CHAT"\nmin_severity = "critical"\n')
    assert send_test_alert(site) == {"apprise": None}
    (one,) = chat.messages
    assert (one["title"].startswith("EXERCISE"), "There is no drone" in one["message"]) == (True, True)


def test_no_part_of_the_url_reaches_a_log_a_notice_the_page_or_the_metrics(tmp_path, chat, caplog):
    caplog.set_level(logging.DEBUG - 1)
    chat.status, notices = 401, []
    dead = f"mailto://user:hunter2@127.0.0.1:{free_port()}?smtp=127.0.0.1&from=a@site.example&to=hunter2@site.example"
    with station(tmp_path, entry(chat.url), entry(dead, name="mail"), page="0", on_notice=notices.append) as sensor:
        sensor.publish(alert())
        until(lambda: all(worker.failures for worker in sensor.workers))
        shown = b"".join(fetch(sensor.page_url + path)[1] for path in ("health", "metrics", "api/live"))
    assert b"JSON answered HTTP 401" in shown
    assert b"E-Mail could not be reached" in shown
    assert "hunter2" not in f"{shown} {notices} {caplog.text} {sensor.live_state.site}"


@pytest.mark.parametrize(
    ("url", "why"),
    [("nonesuch://hunter2", "Apprise cannot use its URL"), ("json://127.0.0.1/hunter2, json://127.0.0.1", "several")],
)
def test_a_url_that_cannot_work_stops_a_station_and_is_not_quoted(tmp_path, url, why):
    with pytest.raises(SkysiftError, match=why) as refusal, station(tmp_path, entry(url)):
        pass
    assert "hunter2" not in str(refusal.value)
