"""Cursor-on-Target, against a TAK server's sockets and certificates on loopback."""

import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest
from airfield import at, site_of
from peers import cot_events, first, mutual_tls
from receivers import (
    EMERGENCY,
    MARKUP,
    PILOT,
    Engine,
    alert,
    identity,
    output,
    station,
    track,
    until,
)
from support import program

from skysift.live.test_alert import send_test_alert

AN_HOUR_AGO = datetime.now(UTC) - timedelta(hours=1)


def test_cot_follows_an_aircraft_and_survives_a_dropped_connection(tmp_path):
    tls = mutual_tls(tmp_path)

    def is_drone(event):
        return event.get("uid") == "skysift-T1"

    with Engine(tls[0]) as server:
        entry = output(f"cot+tls://{server.address}", heartbeat_s=0.1, personal=True, **tls[1])
        with station(tmp_path, entry) as sensor:
            events = cot_events(connection := server.accept())
            assert next(events).get("type") == "a-f-G-E-S"
            sensor.publish(alert(aircraft=MARKUP, time_utc=AN_HOUR_AGO, altitude_m=220.0, altitude_datum="wgs84"))
            drone = first(events, lambda one: datetime.fromisoformat(one.get("time")) == AN_HOUR_AGO)
            pilot = next(events)
            assert (drone.get("type"), drone.find("point").get("hae")) == ("a-s-A-M-H-Q", "220.0")
            assert drone.find("detail/contact").get("callsign") == MARKUP.replace("\x1b", "")
            assert float(pilot.find("point").get("lat")) == PILOT["operator_latitude"]
            assert pilot.find("detail/link").get("uid") == drone.get("uid")

            sensor.publish(track())
            sensor.publish(identity(**at(500), speed_m_s=12.0, course_deg=90.0))
            moved = first(events, lambda one: one.find("detail/track") is not None)
            assert float(moved.find("point").get("lon")) == pytest.approx(at(500)["longitude"])
            assert moved.find("point").get("hae") == "9999999.0000000"

            connection.close()
            sensor.publish(alert(state="cleared"))
            cleared = first(cot_events(server.accept()), is_drone)
            assert cleared.get("stale") == cleared.get("time")


def test_an_alert_stays_undelivered_to_a_server_that_refuses_our_certificate(tmp_path):
    tls = mutual_tls(tmp_path)
    with (
        Engine(tls[0]) as server,
        station(tmp_path, output(f"cot+tls://{server.address}", ca_file="ca.pem")) as sensor,
    ):
        sensor.publish(alert())
        with pytest.raises(ssl.SSLError):
            server.accept()
        until(lambda: sensor.workers[0].failures)
        assert sensor.workers[0].undelivered == 1
        server.__exit__()


def test_cot_over_udp_puts_a_signal_with_no_position_at_the_sensor(tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(10)
        entry = output(f"cot+udp://127.0.0.1:{receiver.getsockname()[1]}")
        with station(tmp_path, entry, exercise=True, send=True) as sensor:
            sensor.publish(alert(latitude=None, longitude=None, exercise=True))
            datagrams = iter(lambda: ElementTree.fromstring(receiver.recv(1 << 16)), None)
            drone = first(datagrams, lambda one: one.get("uid") == "skysift-T1")
    assert [float(drone.find("point").get(name)) for name in ("lat", "lon", "ce")] == [51, 7, 5000]
    assert drone.get("opex").startswith("e-")
    assert drone.find("detail/contact").get("callsign") == "EXERCISE DJI Mini 2 (position unknown)"
    assert "PRIVATE" not in drone.findtext("detail/remarks")


def markers_of(tmp_path, *events, **keys):
    """The markers that those alert events make, by uid."""
    with Engine() as server:
        with station(tmp_path, output(f"cot+tcp://{server.address}", heartbeat_s=3600, **keys)) as sensor:
            connection = server.accept()
            for event in events:
                sensor.publish(event)
            until(lambda: not sensor.workers[0].undelivered)
        return {one.get("uid").removeprefix("skysift-"): one for one in cot_events(connection)}


def test_cot_says_what_it_is_and_how_well_its_place_is_known(tmp_path):
    nowhere = {"latitude": None, "longitude": None, "bearing_deg": 75.0, "bearing_error_deg": 4.0}
    cases = {
        "plane": {"aircraft_type": "aeroplane", "position_source": "broadcast", "position_error_m": 10.0},
        "balloon": {"aircraft_type": "free-balloon"},
        "liar": {"aircraft_type": "ground-obstacle"},
        "located": {"position_source": "tdoa", "position_error_m": 85.0},
        "bearing": nowhere,
        "mirrored": nowhere | {"mirror_bearing_deg": 285.0},
        "guess": {"aircraft": "mavic-3", "aircraft_source": "model", "aircraft_probability": 0.87, "serial": None},
        "far": {"latitude": 30.0, "range_m": 2.3e6, "bearing_deg": 180.0},
        "falling": EMERGENCY,
    }
    markers = markers_of(tmp_path, *(alert(name, track=name, **values) for name, values in cases.items()))
    types = [markers[name].get("type") for name in ("plane", "balloon", "liar", "located")]
    assert types == ["a-s-A-M-F-Q", "a-s-A-C-L", "a-s-A", "a-s-A-M-H-Q"]
    errors = [(markers[name].get("how"), float(markers[name][0].get("ce"))) for name in ("plane", "located")]
    assert errors == [("m-g", 10), ("m-f", 85)]
    callsigns = {name: marker.find("detail/contact").get("callsign") for name, marker in markers.items()}
    assert markers["bearing"].find("detail/sensor").attrib == {"azimuth": "75", "fov": "8", "range": "5000"}
    assert markers["mirrored"].find("detail/sensor") is None
    assert "075° or 285°" in callsigns["mirrored"]
    assert callsigns["guess"] == "possibly mavic-3 (a model's guess, 87%)"
    assert [float(markers[name][0].get("lat")) for name in ("far", "far-heard")] == [30, 51]
    assert callsigns["far-heard"] == "DJI Mini 2 (position unknown)"
    assert callsigns["falling"] == "EMERGENCY DJI Mini 2"


@pytest.mark.parametrize("personal", [False, True])
def test_cot_shows_a_take_off_point_as_no_pilot_and_only_if_asked(tmp_path, personal):
    event = alert(operator_latitude=None, operator_longitude=None, home_latitude=51.01234, home_longitude=7.05432)
    markers = markers_of(tmp_path, event, personal=personal)
    text = b"".join(map(ElementTree.tostring, markers.values()))
    assert (b"51.0123" in text, b"Take-off point of DJI Mini 2" in text, b"ilot" in text) == (personal, personal, False)


@pytest.fixture(scope="module")
def tak_files(tmp_path_factory):
    """Certificates of the form that TAK Server's scripts make: RC2 and 3DES, and no key identifiers."""
    folder = tmp_path_factory.mktemp("tak")
    usage = "basicConstraints=critical,CA:FALSE\nkeyUsage=critical,digitalSignature\nextendedKeyUsage=critical,"
    authority = "basicConstraints=critical,CA:TRUE\nkeyUsage=critical,cRLSign,keyCertSign"

    def openssl(words):
        subprocess.run([program("openssl"), *words.split()], cwd=folder, check=True, capture_output=True)

    for name, issuer, extensions in (
        ("root", None, authority),
        ("stranger", None, authority),
        ("middle", "root", authority),
        ("takserver", "middle", f"{usage}clientAuth,serverAuth\nsubjectAltName=DNS:takserver"),
        ("other", "middle", f"{usage}serverAuth\nsubjectAltName=DNS:other.example"),
        ("sensor", "middle", f"{usage}clientAuth"),
    ):
        (folder / "extensions").write_text(f"subjectKeyIdentifier=none\nauthorityKeyIdentifier=none\n{extensions}")
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        openssl(f"req -new {key} -subj /CN={name} -out request")
        signer = f"-CA {issuer}.pem -CAkey {issuer}.key" if issuer else f"-signkey {name}.key"
        openssl(f"x509 -req -in request {signer} -days 2 -extfile extensions -out {name}.pem")
        with (folder / f"{name}.pem").open("a") as file:
            file.write((folder / f"{issuer}.pem").read_text() if issuer else "")
    export = "pkcs12 -export -passout pass:"
    openssl(f"{export}atakatak -legacy -in sensor.pem -inkey sensor.key -out sensor.p12")
    openssl(f"{export}hunter2 -in sensor.pem -inkey sensor.key -out own-password.p12")
    for name in ("root", "middle", "stranger"):
        openssl(f"{export}atakatak -legacy -nokeys -in {name}.pem -out truststore-{name}.p12")
    (folder / "cut.p12").write_bytes((folder / "sensor.p12").read_bytes()[:300])
    return folder


def try_tak(folder, server_certificate, **keys):
    """The test alert's result, and the markers that a server which demands a client's certificate got."""
    context, got = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(folder / f"{server_certificate}.pem", folder / f"{server_certificate}.key")
    context.load_verify_locations(folder / "root.pem")
    context.verify_mode = ssl.CERT_REQUIRED

    def serve():
        for _ in ("the host's name", "takserver"):
            with suppress(OSError):
                got.extend(cot_events(server.accept()))

    with Engine(context) as server:
        threading.Thread(target=serve, daemon=True).start()
        result = send_test_alert(site_of(folder, output(f"cot+tls://{server.address}", **keys)))["cot"]
        until(lambda: result or len(got) == 2)
    return result, got


@pytest.mark.parametrize(
    ("server", "keys"),
    [
        ("takserver", {"cert_file": "sensor.p12"}),
        ("takserver", {"cert_file": "sensor.p12", "ca_file": "truststore-root.p12", "secret": "atakatak"}),
        ("takserver", {"cert_file": "own-password.p12", "ca_file": "truststore-middle.p12", "secret": "hunter2"}),
        ("other", {"cert_file": "sensor.p12", "ca_file": "root.pem", "server_name": "other.example"}),
    ],
)
def test_a_stock_tak_server_takes_its_own_p12_files(tak_files, server, keys):
    result, (raised, cleared) = try_tak(tak_files, server, **keys)
    assert (result, raised.get("stale") > raised.get("time"), cleared.get("stale")) == (None, True, cleared.get("time"))


@pytest.mark.parametrize(
    ("server", "keys", "why"),
    [
        ("other", {}, "not for 127.0.0.1 or takserver; give the name in it as server_name"),
        ("takserver", {"server_name": "tak.example"}, "not for tak.example"),
        ("takserver", {"ca_file": "truststore-stranger.p12"}, "certificate verify failed"),
        ("takserver", {"cert_file": "sensor.pem", "key_file": "sensor.key"}, "certificate verify failed"),
        ("takserver", {"cert_file": "own-password.p12", "secret": "hunter3"}, "own-password.p12: its password is"),
        ("takserver", {"cert_file": "cut.p12"}, "not PKCS #12"),
        ("takserver", {"cert_file": "truststore-root.p12"}, "a trust store goes in ca_file"),
        ("takserver", {"cert_file": "missing.p12"}, "No such file"),
    ],
)
def test_tak_is_still_verified_and_a_wrong_file_is_named(tak_files, server, keys, why):
    result, got = try_tak(tak_files, server, **{"cert_file": "sensor.p12"} | keys)
    assert (why in result, "hunter" in result, got) == (True, False, []), result
