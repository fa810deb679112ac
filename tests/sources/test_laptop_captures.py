"""PPI, Bluetooth HCI and btsnoop captures, checked against tshark; and video links in a Wi-Fi card's capture."""

import io
import struct
from dataclasses import replace

import dpkt
import pytest
from decoding import AIRCRAFT, tshark, write_pcap
from hypothesis import given
from hypothesis import strategies as st
from support import case

from skysift.core.errors import SkysiftError
from skysift.core.identity import Identity
from skysift.messages import ble, remote_id, wifi, wifi_broadcast
from skysift.messages.makers import load_makers
from skysift.sources.captures.link_types import FrameReader
from skysift.sources.captures.packets import PacketCapture, is_packet_capture

BEACON = wifi.with_checksum(wifi.encode(AIRCRAFT))
SENDER = bytes.fromhex("0100000000c6")
LEGACY_DATA = ble.encode(AIRCRAFT)[0][8:]
PACK = ble.REMOTE_ID_MARK + remote_id.encode(AIRCRAFT)
PACK_DATA = bytes([len(PACK)]) + PACK


def read(source):
    packets = PacketCapture(source)
    return packets, list(packets.broadcasts())


def event(subevent, *reports):
    content = bytes([subevent, len(reports)]) + b"".join(reports)
    return bytes([0x3E, len(content)]) + content


def legacy_report(data, level_dbm=-60, sender=SENDER):
    return b"\x03\x01" + sender + bytes([len(data)]) + data + struct.pack("b", level_dbm)


def extended_report(kind, data, level_dbm=-70, sender=SENDER):
    return struct.pack("<HB6s3Bbb9xB", kind, 1, sender, 3, 3, 0, 127, level_dbm, len(data)) + data


EVENTS = [
    event(2, legacy_report(b"\x02\x01\x06", sender=bytes(6)), legacy_report(LEGACY_DATA)),
    event(13, extended_report(0x10, LEGACY_DATA, -65)),
    bytes.fromhex("0e04010c2000"),  # a command is complete
    event(13, extended_report(0, PACK_DATA)),
]
EXPECTED = [("ble-legacy", -60), ("ble-legacy", -65), ("ble-long-range", -70)]


def btsnoop(form, flags, packets):
    first_us = 0x00DCDDB30F2F8000 + 1_700_000_000 * 10**6
    records = (
        struct.pack(">4Iq", len(one), len(one), flags, 0, first_us + n * 10**6) + one for n, one in enumerate(packets)
    )
    return b"btsnoop\0" + struct.pack(">II", 1, form) + b"".join(records)


def check_against_tshark(path):
    packets, heard = read(path)
    assert [(one.identity.transport, one.level_dbm) for one in heard] == EXPECTED
    assert {one.identity.serial for one in heard} == {AIRCRAFT.serial}
    assert (packets.packet_count, packets.skipped) == (len(EVENTS), ())
    rows = [row for row in tshark(path, "frame.time_epoch", "bthci_evt.bd_addr", "bthci_evt.rssi") if row[1]]
    theirs = [(float(time_s), addresses[-17:].upper(), float(levels[-3:])) for time_s, addresses, levels in rows]
    assert [(one.clock_s, one.identity.address, one.level_dbm) for one in heard] == theirs


@pytest.mark.parametrize(("link_type", "before"), [(187, b"\4"), (201, b"\0\0\0\1\4"), (254, b"\0\0\0\3")])
def test_hci_captures(tmp_path, link_type, before):
    check_against_tshark(write_pcap(tmp_path / "a.pcap", link_type, [before + one for one in EVENTS]))


@pytest.mark.parametrize(("form", "before"), [(1001, b""), (1002, b"\4"), (2001, b"")])
def test_btsnoop_logs(tmp_path, form, before):
    (path := tmp_path / "a.log").write_bytes(btsnoop(form, 3, [before + one for one in EVENTS]))
    assert is_packet_capture(path)
    check_against_tshark(path)


def test_what_the_host_sends_is_no_broadcast():
    assert read(io.BytesIO(btsnoop(1001, 2, EVENTS)))[1] == read(io.BytesIO(btsnoop(2001, 2, EVENTS)))[1] == []


def test_an_unknown_kind_of_btsnoop_is_refused():
    with pytest.raises(SkysiftError, match="kind of btsnoop"):
        read(io.BytesIO(btsnoop(1003, 3, EVENTS)))


@given(cut=st.integers(1, len(PACK_DATA) - 1))
def test_an_advert_in_pieces_is_joined_past_anothers(cut):
    other = extended_report(0x20, b"\x05\xff", sender=bytes(6))
    reports = extended_report(0x20, PACK_DATA[:cut]), other, extended_report(0, PACK_DATA[cut:])
    (heard,) = read(io.BytesIO(btsnoop(1001, 3, [event(13, one) for one in reports])))[1]
    assert (heard.identity.operator_id, heard.identity.malformed) == (AIRCRAFT.operator_id, False)


def ppi(flags, frame, first_field_bytes=4):
    fields = struct.pack("<HH4x", 30_000, first_field_bytes) + struct.pack(
        "<HHQ4H2xbb", 2, 20, 0, flags, 2, 2412, 0xA0, -55, -95
    )
    return struct.pack("<BBHI", 0, 1, 8 + len(fields), 105) + fields + frame


def test_ppi(tmp_path):
    frames = [ppi(1, BEACON), ppi(0, BEACON[:-4]), ppi(1, BEACON[:-1] + b"?"), ppi(5, BEACON)]
    packets, heard = read(path := write_pcap(tmp_path / "a.pcap", 192, frames))
    rows = tshark(path, "ppi.80211-common.chan.freq", "ppi.80211-common.dbm.antsignal", "wlan.ta")[:2]
    assert [[f"{one.frequency_hz / 1e6:.0f}", f"{one.level_dbm:.0f}", one.identity.address] for one in heard] == rows
    assert packets.skipped == ("2 packets with a failed checksum",)


def test_ppi_fields_are_padded(tmp_path):
    assert read(write_pcap(tmp_path / "a.pcap", 192, [ppi(1, BEACON, first_field_bytes=3)]))[1][0].level_dbm == -55


def test_ppi_round_another_link_type_is_refused_by_that_type(tmp_path):
    with pytest.raises(SkysiftError, match="link type 1;"):
        read(write_pcap(tmp_path / "a.pcap", 192, [struct.pack("<2xHI", 8, 1) + bytes(60)]))


def test_a_beacons_own_channel_wins_over_the_cards(tmp_path):
    frame = wifi.encode(replace(AIRCRAFT, channel_hz=2417e6))
    assert read(write_pcap(tmp_path / "a.pcap", 192, [ppi(0, frame)]))[1][0].frequency_hz == 2417e6


@given(
    link_type=st.sampled_from([127, 187, 192, 201, 254]),
    changes=st.dictionaries(st.integers(0, 40), st.integers(0, 255)),
)
def test_a_damaged_header_is_read_or_counted(link_type, changes):
    packet = bytearray(
        ppi(0, BEACON) if link_type in (127, 192) else b"\0\0\0\3\4"[link_type == 187 and 4 :] + EVENTS[3]
    )
    for place, value in changes.items():
        packet[place] = value
    writer = dpkt.pcap.Writer(stream := io.BytesIO(), linktype=link_type)
    writer.writepkt(bytes(packet), 1)
    try:
        packets, heard = read(io.BytesIO(stream.getvalue()))
    except SkysiftError as error:
        assert "link type" in str(error)
    else:
        assert not (heard and packets.skipped)


def test_unfinished_adverts_do_not_pile_up():
    reader = FrameReader(load_makers())
    for number in range(1000):
        reader.read(187, 0, b"\4" + event(13, extended_report(0x20, PACK_DATA[:9], sender=number.to_bytes(6))), True)
    endings = (b"\4" + event(13, extended_report(0, PACK_DATA[9:], sender=number.to_bytes(6))) for number in (0, 999))
    assert [bool(reader.read(187, 0, ending, True)) for ending in endings] == [False, True]


def test_a_cut_off_btsnoop_log_keeps_its_whole_packets():
    packets, heard = read(io.BytesIO(case("identities/btsnoop_hci.log").read_bytes()[:-5]))
    assert [one.identity.serial for one in heard] == ["EXAMPLE6"] * 4
    assert "cut off after packet 4" in packets.skipped[0]


@pytest.mark.parametrize("protocol", ["wfb-ng", "openhd", "rubyfpv"])
def test_a_video_links_frames_give_a_few_identities_a_second(protocol):
    writer = dpkt.pcap.Writer(stream := io.BytesIO(), linktype=192)
    for index in range(2000):
        sent = Identity(
            protocol=protocol, transport="wifi", role="drone" if index % 10 else "controller", sequence=index
        )
        writer.writepkt(ppi(0, wifi_broadcast.encode(sent, bytes(50))), 1.7e9 + index / 1000)
    packets, heard = read(io.BytesIO(stream.getvalue()))
    assert sorted(one.identity.role for one in heard) == ["controller"] * 8 + ["drone"] * 8
    assert {(one.link, one.identity.channel_hz) for one in heard} == {(protocol, 2412e6)}
    assert packets.drone_packet_count == 2000
