"""National forms of Remote ID, damaged elements, the fields that verdicts need, and video links' headers."""

import struct
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from decoding import AIRCRAFT, tshark, write_pcap
from hypothesis import given
from hypothesis import strategies as st

from skysift.core.identity import Identity
from skysift.messages import ble, dji, remote_id, remote_id_cn, wifi, wifi_broadcast
from skysift.messages.fields import write_element
from skysift.messages.makers import load_makers

NOON = datetime(2027, 3, 1, 12, tzinfo=UTC)
BARE_BEACON = wifi.encode(Identity(protocol="wifi-name", transport="wifi", network_name="RID"))
ASTM = bytes.fromhex("fa0bbc0d")
IN_CHINA = st.builds(
    replace,
    st.just(AIRCRAFT),
    registration=st.none() | st.just("AB123456"),
    latitude=st.floats(18, 54),
    longitude=st.floats(73.5, 135),
    altitude_m=st.floats(-400, 8000),
    height_m=st.none() | st.floats(-500, 3000),
    speed_m_s=st.none() | st.floats(0, 250),
    course_deg=st.none() | st.floats(0, 359),
)


def parsed(frame):
    return wifi.parse(frame, load_makers())


def heard(**changes):
    return parsed(wifi.encode(replace(AIRCRAFT, **changes)))


def with_elements(*values):
    return BARE_BEACON + b"".join(write_element(221, value) for value in values)


@pytest.mark.parametrize("protocol", ["remote-id-fr", "remote-id-cn"])
@given(sent=IN_CHINA)
def test_national_forms_come_back_to_their_precision(protocol, sent):
    back = parsed(wifi.encode(replace(sent, protocol=protocol)))
    assert (back.protocol, back.serial, back.registration) == (protocol, sent.serial, sent.registration)
    assert not back.malformed
    assert (back.latitude, back.longitude) == pytest.approx((sent.latitude, sent.longitude), abs=6e-6)
    for field in ("height_m", "altitude_m", "speed_m_s", "course_deg"):
        assert getattr(back, field) == pytest.approx(getattr(sent, field), abs=0.51)


@pytest.mark.parametrize("transport", ["wifi-nan", "ble-long-range"])
def test_chinas_form_travels_wherever_a_pack_does(transport):
    sent = replace(AIRCRAFT, protocol="remote-id-cn", transport=transport, climb_m_s=-2.5)
    back = parsed(wifi.encode(sent)) if transport == "wifi-nan" else ble.parse(ble.encode(sent)[0])
    assert (back.protocol, back.serial, back.climb_m_s) == ("remote-id-cn", AIRCRAFT.serial, -2.5)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("place", [(120.6, 30.5), (87.6, 43.8)])
def test_chinas_position_in_either_order_among_few_fields(order, place):
    counts = [round(degrees * 1e7) for degrees in place][::order]
    fields = remote_id_cn.read(b"\xff\x20\x09" + b"\x01\x81\x81\x00" + struct.pack("<iiB", *counts, 5))
    assert (fields["longitude"], fields["latitude"], fields["emergency"], fields["malformed"]) == (*place, True, False)


@pytest.mark.parametrize("protocol", ["remote-id", "remote-id-cn"])
def test_status_accuracy_and_time(protocol):
    stated = {"position_error_m": 1852, "altitude_error_m": 45, "emergency": True}
    back = heard(protocol=protocol, position_time_s=NOON.timestamp() - 90.5, **stated)
    assert {name: getattr(back, name) for name in stated} == stated
    assert back.position_age_s(NOON) == pytest.approx(90.5)
    back = heard(protocol=protocol)
    assert (back.position_error_m, back.position_age_s(NOON), back.emergency) == (None, None, False)


def test_a_location_laid_out_by_hand():
    location = struct.pack("<5Bii3H2BH2x", 0x12, 0x30, 0, 0, 0, 10**7, 10**7, 2100, 0, 0, 0x4B, 0x20, 35_995)
    fields = remote_id.read(b"\0" + location)
    assert (fields["emergency"], fields["position_error_m"], fields["position_time_s"]) == (True, 3, 3599.5)
    assert (fields["altitude_datum"], fields["altitude_error_m"]) == ("pressure", 45)


@pytest.mark.parametrize("protocol", ["remote-id", "remote-id-cn", "remote-id-fr"])
def test_a_take_off_point_is_no_pilot(protocol):
    back = heard(protocol=protocol, operator_latitude=None, operator_longitude=None)
    assert (back.operator_latitude, back.home_latitude, back.home_longitude) == (None, 30, -40)


@pytest.mark.parametrize(("code", "name"), [(0, None), (1, "aeroplane"), (4, "hybrid-lift"), (15, "other")])
def test_the_aircrafts_type(code, name):
    assert remote_id.read(bytes([0, 0x02, 0x10 | code]) + b"S".ljust(23, b"\0")).get("aircraft_type") == name


def test_djis_position_without_its_valid_bit_is_marked():
    record = bytearray(dji.encode(AIRCRAFT))
    assert not dji.parse(bytes(record), "ocusync").position_invalid
    record[4] &= ~0x40
    assert dji.parse(bytes(record), "ocusync").position_invalid


def test_one_beacon_with_frances_element_and_europes_is_one_identity():
    french = wifi.encode(replace(AIRCRAFT, protocol="remote-id-fr", registration="ABC000", network_name="RID"))
    back = parsed(french + write_element(221, ASTM + remote_id.encode(AIRCRAFT)))
    assert (back.protocol, back.serial, back.registration) == ("remote-id", AIRCRAFT.serial, "ABC000")
    assert (back.altitude_datum, back.operator_latitude, back.home_latitude) == ("wgs84", 30, 30)


def test_an_element_three_bytes_short_loses_only_its_time():
    sent = replace(AIRCRAFT, operator_id=None, operator_latitude=None, home_latitude=None, home_longitude=None)
    value = ASTM + remote_id.encode(replace(sent, operator_longitude=None, position_time_s=1.0))
    back = parsed(with_elements(value[:-3]) + value[-3:])
    assert (back.malformed, back.serial, back.latitude, back.position_time_s) == (True, sent.serial, 30.001, None)


@pytest.mark.parametrize("protocol", ["remote-id", "remote-id-cn", "remote-id-fr"])
@given(data=st.data())
def test_a_cut_off_element_gives_an_identity_and_no_wrong_value(protocol, data):
    frame = wifi.encode(replace(AIRCRAFT, protocol=protocol))
    whole, content_at = parsed(frame), frame.index(b"\xdd", 60) + 6
    back = parsed(frame[: data.draw(st.integers(content_at, len(frame) - 1))])
    assert back.address == AIRCRAFT.address
    assert back.malformed or protocol == "remote-id-fr"  # which may be cut between two fields
    for field in ("serial", "latitude", "longitude", "height_m", "operator_id", "operator_latitude"):
        assert getattr(back, field) in (None, getattr(whole, field))


@given(mark=st.sampled_from([ASTM, ASTM + b"\0\xff", bytes.fromhex("6a5c3501")]), content=st.binary(max_size=200))
def test_any_content_gives_a_sane_identity(mark, content):
    if back := parsed(with_elements(mark + content)):
        assert abs(back.latitude or 0) <= 90
        assert abs(back.longitude or 0) <= 180
    else:
        assert content[3] == 0  # an empty pack


@pytest.mark.parametrize(
    ("element", "channel_hz"), [(b"\x03\x01\x0b", 2462e6), (b"\x3d\x02\x95\0", 5745e6), (b"", None)]
)
def test_a_beacons_own_channel(element, channel_hz):
    assert parsed(wifi.encode(AIRCRAFT) + element).channel_hz == channel_hz


@pytest.mark.parametrize(
    ("name", "is_toy"),
    [("FLOW_09B183", True), ("Drone-0a1b2c", True), ("WIFI-UFO-600849", True)]
    + [(name, False) for name in ("FLOW_Guest", "Drone_Club", "WTECH-Office", "WIFI_1A2B3C", "Flow-WiFi")],
)
def test_toys_names(name, is_toy):
    assert bool(heard(protocol="wifi-name", network_name=name)) == is_toy


def link_frame(opening, second, third=None, body=b""):
    return bytes.fromhex(opening + second + (third or second) + "0000") + body


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (link_frame("08010000ffffffffffff", "57427505d600"), ("wfb-ng", "drone", "57:42:75:05:D6:00")),
        (link_frame("b4010000ffffffffffff", "574201020310"), ("wfb-ng", "drone", "57:42:01:02:03:00")),
        (link_frame("08010000ffffffffffff", "574201020390"), ("wfb-ng", "controller", "57:42:01:02:03:00")),
        (link_frame("08010000ffffffffffff", "01341200000a", "01000000000a"), ("openhd", "drone", None)),
        (link_frame("08010000ffffffffffff", "023412000004", "020000000004"), ("openhd", "controller", None)),
        (link_frame("08010000ffffffffffff", "131234567890"), ("rubyfpv", "drone", None)),
        (link_frame("08010000efffffffffff", "131234567890"), ("rubyfpv", "controller", None)),
        (link_frame("08020000ffffffffffff", "020000000001", "020000000101"), None),  # an access point's broadcast
        (link_frame("08010000ffffffffffff", "020000000001"), None),
        (link_frame("08012c00020000000101", "020000000001", "ffffffffffff"), None),  # a station's
        (link_frame("08010000ffffffffffff", "57427505d600", "57427505d700"), None),
    ],
)
def test_video_links_and_their_two_ends(frame, expected):
    back = parsed(frame)
    assert (back and (back.protocol, back.role, back.address)) == expected


def test_rubys_telemetry_is_read_only_in_the_layout_that_is_known():
    def packet(kind, content, flags=0):
        return struct.pack("<IBBIHHHII", 0, flags, kind, 0, 0, 24 + len(content), 0, 4711, 1) + content

    flight = bytearray(84)
    struct.pack_into("<I", flight, 18, 105_000)
    struct.pack_into("<B4xii", flight, 55, 3, 480_000_000, 20_000_000)
    for body, expected in (
        (packet(30, bytes(50)) + packet(31, flight), ("4711", 48, 2, 50)),
        (packet(31, flight + bytes(4)), ("4711", None, None, None)),
        (packet(31, flight, flags=0x40), (None, None, None, None)),
    ):
        back = parsed(link_frame("08010000ffffffffffff", "131234567890", body=body))
        assert (back.registration, back.latitude, back.longitude, back.height_m) == expected


def test_tshark_reads_our_national_beacons_and_link_frames(tmp_path):
    beacons = [
        wifi.encode(replace(AIRCRAFT, protocol=one, channel_hz=2437e6)) for one in ("remote-id-fr", "remote-id-cn")
    ]
    link = wifi_broadcast.encode(Identity(protocol="wfb-ng", transport="wifi"), bytes(40))
    names = "wlan.tag.oui", "wlan.ds.current_channel", "wlan.fc.ds", "wlan.ra", "wlan.ta"
    assert tshark(write_pcap(tmp_path / "wifi.pcap", 105, [*beacons, link]), *names) == [
        [str(0x6A5C35), "6", "0x00", "ff:ff:ff:ff:ff:ff", AIRCRAFT.address],
        [str(0xFA0BBC), "6", "0x00", "ff:ff:ff:ff:ff:ff", AIRCRAFT.address],
        ["", "", "0x01", "ff:ff:ff:ff:ff:ff", "57:42:75:05:d6:00"],
    ]
