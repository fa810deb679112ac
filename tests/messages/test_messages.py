"""The parsers, their encoders, and the table of makers."""

import struct
from dataclasses import replace

import pytest
from decoding import AIRCRAFT, tshark, write_pcap
from hypothesis import given
from hypothesis import strategies as st

from skysift.core.errors import SkysiftError
from skysift.core.identity import Identity
from skysift.messages import ble, dji, remote_id, wifi
from skysift.messages.makers import load_makers

NAMES = st.text("ABCDEFGH0123456789", min_size=1, max_size=16)
FLIGHTS = st.builds(
    replace,
    st.just(AIRCRAFT),
    serial=NAMES,
    sequence=st.integers(0, 255),
    latitude=st.floats(-90, -1e-3) | st.floats(1e-3, 90),
    longitude=st.floats(-180, 180),
    height_m=st.none() | st.floats(-500, 3000),
    speed_m_s=st.floats(1, 250),
    climb_m_s=st.none() | st.floats(-60, 60),
    course_deg=st.floats(1, 358),
    airborne=st.booleans(),
)
CARRIERS = {
    "beacon": (wifi.encode, lambda data: wifi.parse(data, load_makers())),
    "nan": (lambda one: wifi.encode(replace(one, transport="wifi-nan")), lambda data: wifi.parse(data, load_makers())),
    "dji beacon": (
        lambda one: wifi.encode(replace(one, protocol="dji-droneid")),
        lambda data: wifi.parse(data, load_makers()),
    ),
    "long range": (lambda one: ble.encode(replace(one, transport="ble-long-range"))[0], ble.parse),
    "ocusync": (dji.encode, lambda data: dji.parse(data, "ocusync")),
}


def named(address, name):
    beacon = wifi.encode(Identity(protocol="wifi-name", transport="wifi", address=address, network_name=name))
    return lambda makers=None: wifi.parse(beacon, makers or load_makers())


@pytest.mark.parametrize("carrier", CARRIERS)
@given(sent=FLIGHTS)
def test_what_is_encoded_is_parsed_to_the_formats_precision(carrier, sent):
    encode, parse = CARRIERS[carrier]
    heard = parse(encode(sent))
    assert (heard.serial, heard.sequence, heard.airborne) == (sent.serial, sent.sequence, sent.airborne)
    for field in ("latitude", "longitude", "operator_latitude", "operator_longitude"):
        assert getattr(heard, field) == pytest.approx(getattr(sent, field), abs=4e-6)
    for field in ("height_m", "altitude_m", "speed_m_s", "climb_m_s", "course_deg"):
        assert getattr(heard, field) == pytest.approx(getattr(sent, field), abs=0.51)


@pytest.mark.parametrize("carrier", CARRIERS)
@given(data=st.data())
def test_damaged_bytes_give_nothing_or_a_sane_identity(carrier, data):
    encode, parse = CARRIERS[carrier]
    message = bytearray(encode(AIRCRAFT))
    places = st.integers(0, len(message) - 1)
    for place, value in data.draw(st.dictionaries(places, st.integers(0, 255), max_size=30)).items():
        message[place] = value
    if heard := parse(bytes(message[: data.draw(st.none() | places)])):
        assert abs(heard.latitude or 0) <= 90
        assert abs(heard.longitude or 0) <= 180
        assert all((text or "").isprintable() for text in (heard.serial, heard.network_name, heard.operator_id))


def test_legacy_adverts_say_one_thing_each_under_one_address():
    heard = [ble.parse(advert) for advert in ble.encode(AIRCRAFT)]
    assert {(one.address, one.transport) for one in heard} == {(AIRCRAFT.address, "ble-legacy")}
    assert [(one.serial, one.height_m, one.operator_latitude, one.operator_id) for one in heard] == [
        (AIRCRAFT.serial, None, None, None),
        (None, 50, None, None),
        (None, None, 30, None),
        (None, None, None, AIRCRAFT.operator_id),
    ]


def test_unknown_values_are_none():
    location = bytes([0x12, 0x03, 181, 255, 126]) + bytes(16) + b"\xff\xff\0\0"
    assert Identity(transport="ble-legacy", **remote_id.read(b"\0" + location)) == Identity(
        protocol="remote-id", transport="ble-legacy", sequence=0, emergency=False
    )


@pytest.mark.parametrize(
    ("id_type", "name", "registration"),
    [(2, b"N.123AB", "N.123AB"), (3, bytes(range(16)), "00010203-0405-0607-0809-0a0b0c0d0e0f")],
)
def test_an_id_that_is_no_serial_number_is_not_given_as_one(id_type, name, registration):
    heard = Identity(transport="ble-legacy", **remote_id.read(bytes([0, 0x02, id_type << 4]) + name.ljust(23, b"\0")))
    assert (heard.serial, heard.registration) == (None, registration)


@pytest.mark.parametrize("opening", [b"\x10INFP", b"\x11INFP", b"\x13CRYP"])
def test_an_encrypted_record_gives_its_tag_and_nothing_else(opening):
    heard = dji.parse(opening + b"\xde\xad\xbe\xef" + b"A" * 120, "ocusync")
    assert heard == Identity(protocol="dji-droneid", transport="ocusync", maker="DJI", encrypted=True, tag="deadbeef")


def test_the_first_version_of_djis_record_has_home_but_no_pilot():
    head = struct.pack("<BBHH16sii5h", 0x10, 1, 3, 0x0FF7, b"OLD", 174533, 349066, 0, 0, 0, 0, 0)
    heard = dji.parse(head + struct.pack("<3hiiB", 1, 2, 3, 523599, 698132, 21), "wifi-beacon")
    assert (heard.model, heard.operator_latitude) == ("Spark", None)
    assert (heard.longitude, heard.latitude, heard.home_longitude, heard.home_latitude) == pytest.approx(
        (1, 2, 3, 4), abs=1e-5
    )


@pytest.mark.parametrize(
    ("address", "name", "expected"),
    [
        ("60:60:1F:01:02:03", "Phantom3_0A1B2C", ("DJI", "Phantom 3 Standard", "drone")),
        ("34:D2:62:01:02:03", "TELLO-ED4310", ("DJI", "Tello", "drone")),
        ("60:60:1F:01:02:03", "Spark-RC-1a2b3c", ("DJI", "Spark", "controller")),
        ("90:03:B7:01:02:03", "ardrone2_012345", ("Parrot", "AR.Drone 2.0", "drone")),
        ("A0:14:3D:01:02:03", None, ("Parrot", None, "drone")),
        ("08:EA:40:01:02:03", "YD_UFO_123", ("Attop", "UFO", "drone")),
        ("08:EA:40:01:02:03", "Doorbell", None),
        ("60:60:1F:01:02:03", "OsmoPocket3-1A2B", None),
        ("00:11:22:33:44:55", "SPARK-7XK2PQ", None),
        ("00:11:22:33:44:55", "Tello family", None),
    ],
)
def test_addresses_and_names(address, name, expected):
    heard = named(address, name)()
    assert (heard and (heard.maker, heard.model, heard.role)) == expected


def test_a_phone_that_asks_for_a_drones_network_is_no_drone():
    probe = wifi.header(0x40, b"\xff" * 6, bytes.fromhex("60601f010203"), b"\xff" * 6) + b"\0\x0cTELLO-ED4310"
    assert wifi.parse(probe, load_makers()) is None


def test_a_users_entries_come_first(tmp_path):
    path = tmp_path / "makers.toml"
    entries = '[[device]]\nmaker = "Acme"\nnames = " acme-* "\n[[device]]\nmaker = "DJI"\nrole = "other"\n'
    path.write_text(entries + 'addresses = ["60-60-1f-01-02-03"]\n', encoding="utf-8-sig", newline="\r\n")
    makers = load_makers(path)
    assert named("00:11:22:33:44:55", "ACME-1")(makers).maker == "Acme"
    assert named("60:60:1F:01:02:03", "Camera")(makers) is None
    assert named("60:60:1F:01:02:04", "Camera")(makers).maker == "DJI"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[device]", "not valid TOML"),
        ("version = 2", "only version = 1"),
        ('[device]\nmaker = "A"', r"\[\[device\]\]"),
        ('[[device]]\nmaker = "A"', "device 1: it would fit every network"),
        ('[[device]]\nmaker = "A"\nname = ["x"]', "device 1: 'name' is not a key"),
        ('[[device]]\nmaker = "A"\naddresses = ["60:60"]', "device 1: '60:60' is not the start of an address"),
        ('[[device]]\nmaker = "A"\nnames = [1]', "device 1: names must be"),
        ('[[device]]\nmaker = "A"\nnames = ["x"]\nrole = "bird"', "'bird' is not a role"),
        ('[[device]]\nnames = ["x"]', "give maker"),
        ('[[device]]\nmaker = ""\nnames = ["x"]', "give maker"),
        pytest.param("#" * (2 << 20), "limit of 1 MB", id="large"),
    ],
)
def test_a_bad_table_names_the_entry(tmp_path, text, cause):
    (tmp_path / "makers.toml").write_text(text)
    with pytest.raises(SkysiftError, match=rf"makers\.toml: .*{cause}"):
        load_makers(tmp_path / "makers.toml")


def test_tshark_reads_our_wifi_frames(tmp_path):
    ends_in_checksum = bytes.fromhex("000009000200000010")
    frames = [
        ends_in_checksum + wifi.with_checksum(CARRIERS[name][0](AIRCRAFT)) for name in ("beacon", "dji beacon", "nan")
    ]
    names = "wlan.fcs.status", "wlan.ta", "_ws.malformed", "wlan.tag.oui", "nan.service_id"
    assert tshark(write_pcap(tmp_path / "wifi.pcap", 127, frames), *names) == [
        ["1", AIRCRAFT.address, "", str(0xFA0BBC), ""],
        ["1", AIRCRAFT.address, "", str(0x263712), ""],
        ["1", AIRCRAFT.address, "", str(0x506F9A), "88:69:19:9d:92:09"],
    ]


def test_tshark_reads_our_adverts(tmp_path):
    adverts = [ble.encode(AIRCRAFT)[0], CARRIERS["long range"][0](AIRCRAFT)]
    packets = [ble.ADVERTISING_ADDRESS + ble.CRC.appended(advert) for advert in adverts]
    path = write_pcap(tmp_path / "ble.pcap", 251, [*packets, packets[0][:-1] + b"\0"])
    names = "btle.advertising_address", "btcommon.eir_ad.entry.uuid_16", "_ws.malformed", "btle.crc.incorrect"
    sound = [AIRCRAFT.address, "0xfffa", "", ""]
    *rows, damaged = tshark(path, *names)
    assert rows == [sound, sound]
    assert damaged[-1]
