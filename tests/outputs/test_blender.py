"""Flight Blender and OAuth 2.0, against servers on loopback that enforce Flight Blender's published rules."""

import json
import re
import secrets
import uuid
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from urllib.parse import parse_qsl

import jsonschema
import pytest
from airfield import SENSOR, at, site_of
from hypothesis import given
from hypothesis import strategies as st
from peers import mutual_tls
from receivers import EMERGENCY, MARKUP, HttpServer, alert, fetch, health, identity, output, station, track, until

from skysift.live.test_alert import send_test_alert
from skysift.outputs.live_state import LiveState
from skysift.outputs.senders.connection import RefusedError, UnreachableError
from skysift.outputs.senders.protocols import connect

CLIENT_SECRET, NODE_ID = "hunter2 &=+%", "0b7e4c0e-7f5a-4f0e-9d51-6d2f3c1a9b77"
NOWHERE = {"latitude": None, "longitude": None, "height_m": None}
# What openutm/flight-blender asks of an observation: ObservationIn in schemas/flight_feed.py, with the limits of
# ArrayOfObservations in its OpenAPI file. The traffic sources are its server's table, but 11, which is barred here.
OBSERVATION = {
    "required": ["lat_dd", "lon_dd", "altitude_mm", "icao_address", "traffic_source", "timestamp"],
    "additionalProperties": False,  # which it would drop
    "properties": {
        "lat_dd": {"type": "number", "minimum": -90, "maximum": 90},
        "lon_dd": {"type": "number", "minimum": -180, "maximum": 180},
        "altitude_mm": {"type": "number"},
        "icao_address": {"type": "string", "maxLength": 24},
        "traffic_source": {"enum": [*range(11), *range(12, 16)]},
        "timestamp": {"type": "integer"},
        "source_type": {"enum": [0, 1]},
        "metadata": {"type": "object"},
    },
}
TRAFFIC = jsonschema.Draft4Validator(
    {"required": ["observations"], "properties": {"observations": {"type": "array", "items": OBSERVATION}}}
)


class Utm(HttpServer):
    """Flight Blender under /utm, and its authorisation server."""

    def __init__(self, tls=None):
        super().__init__(self._respond, tls)
        self.tokens, self.asked_count, self.now_s, self.refusals = {}, 0, 0, []
        self.posts, self.healths, self.paths, self.is_down, self.grant = [], [], set(), False, None

    def entry(self, **keys):
        client = {"client_id": "north", "client_secret": CLIENT_SECRET, "audience": "blender.example"}
        return output(f"blender+{self.origin}/utm/", **{"token_url": f"{self.origin}/oauth/token/"} | client | keys)

    def shown(self):
        """The latest observation of each address, by its track."""
        return {one["metadata"]["track"]: one for post in list(self.posts) for one in post}

    def _respond(self, method, path, headers, body):
        status, answer = (
            self._grant(headers, body) if path == "/oauth/token/" else self._take(method, path, headers, body)
        )
        self.refusals += [status] * (status >= 400)
        return status, answer

    def _grant(self, headers, body):
        form, self.asked_count = dict(parse_qsl(body.decode())), self.asked_count + 1
        if self.grant:
            return self.grant
        if (headers["Content-Type"], form["grant_type"]) != ("application/x-www-form-urlencoded", "client_credentials"):
            return 400, {"error": "unsupported_grant_type"}
        if (form["client_id"], form["client_secret"]) != ("north", CLIENT_SECRET):
            return 401, {"error": "invalid_client", "error_description": f"{form['client_secret']} is wrong"}
        self.tokens[token := f"TOKEN{secrets.token_urlsafe()}"] = form | {"expires_s": self.now_s + 3600}
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": 3600}

    def _take(self, method, path, headers, body):
        claims = self.tokens.get(headers.get("Authorization", "").removeprefix("Bearer "))
        if self.is_down:
            return 503, None
        if not claims or claims["expires_s"] <= self.now_s or claims.get("audience") != "blender.example":
            return 401, None
        if "flightblender.write" not in claims.get("scope", "").split():
            return 403, None
        message = json.loads(body, parse_constant=lambda _: None)
        if (method, path) == ("PUT", f"/utm/surveillance_monitoring_ops/update_sensor_health/{NODE_ID}"):
            self.healths.append(message["status"])
            return 200 if message["status"] in ("operational", "degraded", "outage") else 400, None
        session = re.fullmatch("/utm/flight_stream/set_air_traffic/([-0-9a-f]{36})", path)
        if method != "POST" or not session or not uuid.UUID(session[1]):
            return 404, None
        if headers["Content-Type"] != "application/json" or not TRAFFIC.is_valid(message):
            return 422, None
        self.paths.add(path)
        self.posts.append(message["observations"])
        return 201, {"message": "OK", "status": 201}


@pytest.fixture
def utm(monkeypatch):
    """Its clock is the sensor's too, and moves only when a test moves it."""
    with Utm() as server:
        clock = SimpleNamespace(monotonic=lambda: server.now_s)
        monkeypatch.setattr("skysift.outputs.senders.http_client.time", clock)
        yield server


def connected(folder, entry, sensor=SENSOR):
    site = site_of(folder, sensor + entry)
    return connect(site.outputs[0], LiveState(site, "local", False, print))


def test_blender_follows_aircraft_and_the_sensors_health_over_tls(tmp_path):
    context, files = mutual_tls(tmp_path)
    with Utm(context) as utm:
        with station(tmp_path, utm.entry(heartbeat_s=0.1, node_id=NODE_ID, **files)) as sensor:
            sensor.publish(health())
            sensor.publish(raised := alert(serial=MARKUP, altitude_m=220.5, altitude_datum="wgs84", home_latitude=52.9))
            first = until(lambda: utm.shown().get("T1"))
            sensor.publish(track())
            sensor.publish(track("friend", verdict="cooperative", reason=None))
            sensor.publish(alert("A2", track="pilot", kind="controller"))
            sensor.publish(identity(**at(500)))
            until(lambda: utm.shown()["T1"]["lon_dd"] == at(500)["longitude"] and "friend" in utm.shown())
            until(lambda: utm.healths[-1:] == ["operational"])
            sensor.publish(health("lost"))
            until(lambda: utm.healths[-1] == "outage")
            sensor.publish(health())
            until(lambda: utm.healths[-1] == "operational")
        assert (utm.healths[-1], utm.refusals, utm.asked_count) == ("outage", [], 1)
    assert (first["lat_dd"], first["altitude_mm"], first["traffic_source"]) == (raised.latitude, 220_500, 13)
    assert (first["timestamp"], first["metadata"]["alert"]["severity"]) == (
        int(raised.time_utc.timestamp()),
        "critical",
    )
    assert utm.shown().keys() == {"T1", "friend"}
    assert first["icao_address"] == utm.shown()["T1"]["icao_address"] != utm.shown()["friend"]["icao_address"]
    assert not re.search(r"PRIVATE|51\.0123|52\.9\b", json.dumps(utm.posts))


def test_a_drone_with_no_position_is_at_its_sensor_and_says_so(tmp_path, utm):
    blender = connected(tmp_path, utm.entry())
    blender.send_alert(alert(**NOWHERE, bearing_deg=75.0, exercise=True))
    (one,) = utm.shown().values()
    assert (one["lat_dd"], one["lon_dd"], one["traffic_source"]) == (51, 7, 15)
    assert one["icao_address"].startswith("EXERCISE-NO-FIX-")
    names = ("position_known", "position_error_m", "altitude_basis", "bearing_deg")
    assert [one["metadata"][name] for name in names] == [False, 5000, "unknown", 75]


def test_a_drone_that_claims_to_be_far_away_is_shown_at_its_sensor_too(tmp_path, utm):
    connected(tmp_path, utm.entry()).send_alert(alert(latitude=30.0, range_m=2.3e6, bearing_deg=180.0))
    assert [(one["lat_dd"], one["icao_address"][:3]) for one in utm.posts[0]] == [(30, "UAS"), (51, "NO-")]


def test_a_drone_that_cannot_be_placed_at_all_is_left_out_but_not_in_silence(tmp_path, utm):
    notices = []
    with station(tmp_path, utm.entry(heartbeat_s=0.1), site="", on_notice=notices.append) as sensor:
        sensor.publish(alert(**NOWHERE))
        until(lambda: notices and utm.posts)
    assert notices == ["Aircraft left out of blender: 1 drone with no position; place the sensor in [sensor]"]
    assert not utm.shown()


def test_blender_gets_how_it_was_placed_and_named(tmp_path, utm):
    told = {"position_source": "tdoa", "position_error_m": 85.0, "aircraft_type": "aeroplane", **EMERGENCY}
    told |= {"aircraft": "mavic-3", "aircraft_source": "model", "aircraft_probability": 0.87}
    blender = connected(tmp_path, utm.entry(), "[sensor]\nlatitude = 51\nlongitude = 7\nground_altitude_m = 185\n")
    blender.send_alert(alert(**told, serial=None, operator_id=None))
    blender.send_alert(alert(state="cleared"))
    ((one,),) = utm.posts
    assert (one["traffic_source"], one["source_type"], one["altitude_mm"]) == (15, 1, 225_000)
    assert told.items() <= one["metadata"].items()
    assert "a model's guess" in one["metadata"]["title"]


def test_whatever_is_broadcast_fits_the_schema_and_cannot_choose_its_address(tmp_path, utm):
    blender, level = connected(tmp_path, utm.entry()), st.none() | st.floats(-1e5, 1e5)

    @given(st.text(), st.floats(), st.floats(), level, level, st.sampled_from([None, "wgs84", "pressure"]))
    def check(text, latitude, longitude, altitude_m, height_m, datum):
        place = {"latitude": latitude, "longitude": longitude, "altitude_m": altitude_m, "height_m": height_m}
        blender.send_alert(alert(serial=text, aircraft=text, altitude_datum=datum, **place))

    check()
    assert len({one["icao_address"][-8:] for (one,) in utm.posts}) == 1


def test_an_alert_waits_out_an_outage_and_keeps_its_time_and_its_token(tmp_path, utm):
    utm.is_down, earlier = True, datetime.now(UTC) - timedelta(hours=1)
    with station(tmp_path, utm.entry()) as sensor:
        sensor.publish(alert(time_utc=earlier))
        sensor.publish(alert(state="cleared"))
        until(lambda: sensor.workers[0].failures > 1)
        utm.is_down = False
        until(lambda: not sensor.workers[0].undelivered)
    assert (utm.shown()["T1"]["timestamp"], utm.asked_count) == (int(earlier.timestamp()), 1)


def test_a_token_is_renewed_before_it_expires_and_when_it_is_revoked(tmp_path, utm):
    blender = connected(tmp_path, utm.entry())
    for utm.now_s in range(0, 4 * 3600, 600):
        blender.send_alert(alert())
    assert (utm.asked_count, utm.refusals) == (8, [])
    utm.tokens.clear()
    blender.send_alert(alert())
    assert (utm.asked_count, utm.refusals, len(utm.posts)) == (9, [401], 25)


def test_a_token_serves_to_its_end_while_its_server_is_down(tmp_path, utm):
    blender = connected(tmp_path, utm.entry())
    for utm.now_s in (0, 2000, 2001, 3599):
        blender.send_alert(alert())
        utm.grant = 503, None
    assert utm.asked_count == 3
    utm.now_s = 3600
    with pytest.raises(UnreachableError, match="no token from token_url: it answered HTTP 503"):
        blender.send_alert(alert())


def test_a_token_that_is_never_accepted_is_not_asked_for_again_and_again(tmp_path, utm):
    blender = connected(tmp_path, utm.entry(audience="elsewhere"))
    for utm.now_s in range(0, 60, 2):
        with pytest.raises(RefusedError, match="HTTP 401"):
            blender.send_alert(alert())
    assert utm.asked_count == 2


def test_any_answer_of_the_token_server_is_used_or_refused(tmp_path, utm):
    value = st.none() | st.floats() | st.integers() | st.text() | st.lists(st.integers(), max_size=1)
    entry = utm.entry()

    @given(value | st.dictionaries(st.sampled_from(["access_token", "expires_in", "error"]), value), st.booleans())
    def check(answer, is_refusal):
        utm.grant = 400 if is_refusal else 200, answer
        with pytest.raises((UnreachableError, RefusedError), match=r"HTTP 40[01]$|no access_token$"):
            connected(tmp_path, entry).send_alert(alert())

    check()


def test_check_tries_the_credentials_and_puts_no_aircraft_on_the_display(tmp_path, utm):
    utm.tokens["fixed"] = {"expires_s": 1, "audience": "blender.example", "scope": "flightblender.write"}
    whole_url = f"blender+{utm.origin}/utm/flight_stream/set_air_traffic/{NODE_ID}"
    entries = utm.entry(), utm.entry(name="secret", client_secret="hunter3"), utm.entry(name="scope", scope="read")
    results = send_test_alert(site_of(tmp_path, SENSOR + "".join(entries) + output(whole_url, name="b", token="fixed")))
    assert results == {
        "blender": None,
        "secret": "no token from token_url: it answered HTTP 401, invalid_client",
        "scope": "it answered HTTP 403",
        "b": None,
    }
    assert (utm.posts, len(utm.paths), any(NODE_ID in path for path in utm.paths)) == ([[], []], 2, True)


def test_no_secret_reaches_a_notice_the_page_or_the_metrics(tmp_path, utm):
    notices = []
    entries = utm.entry(client_secret="hunter3"), utm.entry(name="sensor", node_id=uuid.uuid4())
    with station(tmp_path, *entries, page="0", on_notice=notices.append) as sensor:
        until(lambda: all(worker.failures for worker in sensor.workers))
        shown = b"".join(fetch(sensor.page_url + path)[1] for path in ("health", "metrics", "api/live"))
        assert b"invalid_client" in shown
        assert b"node_id may not be one of its sensors" in shown
        assert not re.search("hunter|TOKEN", f"{shown} {notices} {sensor.live_state.site}")
