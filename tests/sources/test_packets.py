"""Packet captures. The expected values come from the captures' manifest and from tshark."""

import io
import struct
import subprocess
from collections import Counter

import pytest
from decoding import AIRCRAFT, tshark, write_pcap
from hypothesis import given
from hypothesis import strategies as st
from support import capture, program

from skysift.core.errors import SkysiftError
from skysift.messages import ble, wifi
from skysift.sources.captures.packets import PacketCapture, is_packet_capture

BEACON = wifi.with_checksum(wifi.encode(AIRCRAFT))
ADVERT = ble.ADVERTISING_ADDRESS + ble.CRC.appended(ble.encode(AIRCRAFT)[0])
REAL = ["remote-id-beacon.pcap", "remote-id-nan.pcap", "remote-id-ble5.pcapng", "dji-beacon-generated.pcapng"]


def read(source):
    packets = PacketCapture(source)
    return packets, list(packets.broadcasts())


def identities(name):
    return [broadcast.identity for broadcast in read(capture(f"packets/{name}"))[1]]


def flipped(packet, place):
    return packet[:place] + bytes([packet[place] ^ 1]) + packet[place + 1 :]


def radiotap(flags, frame):
    """With a second word of presence bits, so that the time needs padding."""
    return struct.pack("<2xHII4xQBxH2xb", 31, 0x8000002B, 0, 0, flags, 2437, -60) + frame


def test_remote_id_beacons():
    heard = identities("remote-id-beacon.pcap")
    assert Counter((one.serial, one.operator_id) for one in heard) == {("MFG1A0123456789", "GBR-OP-123ABCD"): 21}
    assert (heard[0].latitude, heard[0].longitude, heard[0].height_m) == (45.5457468, -122.9681496, 100)


def test_remote_id_in_nan():
    heard = identities("remote-id-nan.pcap")
    assert Counter(one.transport for one in heard) == {"wifi-nan": 21, "wifi-beacon": 21}
    assert {one.operator_id for one in heard} == {"GBR-OP-123ABCD", None}
    assert next((one.latitude, one.longitude) for one in heard if one.latitude) == (45.5450519, -122.9722906)


def test_long_range_adverts_with_failed_checksums_give_no_phantom():
    packets, heard = read(capture("packets/remote-id-ble5.pcapng"))
    assert {(one.identity.serial, one.identity.address) for one in heard} == {("SSEVTFG93700070", "E0:7D:EA:EB:2F:1C")}
    assert (packets.packet_count, packets.skipped) == (274, ("30 packets with a failed checksum",))


def test_dji_beacons():
    heard = identities("dji-beacon-generated.pcapng")
    assert [one.serial for one in heard] == ["K6RE0WENAH9P8QAL"] * 10
    assert (heard[0].latitude, heard[0].longitude) == pytest.approx((12, 13), abs=1e-5)
    assert "alessa" not in repr(heard)  # the pilot's account


def test_times_channels_and_levels_are_tsharks():
    path = capture("packets/remote-id-beacon.pcap")
    rows = tshark(path, "frame.time_epoch", "radiotap.channel.freq", "radiotap.dbm_antsignal")
    for heard, row in zip(read(path)[1], rows, strict=True):
        values = heard.clock_s, heard.frequency_hz / 1e6, heard.level_dbm
        assert values == pytest.approx(tuple(map(float, row)), abs=1e-6)


def test_one_file_of_several_interfaces(tmp_path):
    paths = [capture(f"packets/{name}") for name in REAL]
    subprocess.run([program("mergecap"), "-a", "-w", tmp_path / "all", *paths], check=True)
    assert is_packet_capture(tmp_path / "all")
    assert read(tmp_path / "all")[1] == [heard for path in paths for heard in read(path)[1]]


def test_nanosecond_times(tmp_path):
    path = capture("packets/remote-id-nan.pcap")
    subprocess.run([program("editcap"), "-F", "nsecpcap", path, tmp_path / "fine.pcap"], check=True)
    subprocess.run([program("editcap"), tmp_path / "fine.pcap", tmp_path / "fine.pcapng"], check=True)
    assert read(tmp_path / "fine.pcap")[1] == read(tmp_path / "fine.pcapng")[1] == read(path)[1]


@pytest.mark.parametrize(
    ("link_type", "sound", "unsound"),
    [
        (105, [BEACON, BEACON[:-4]], []),
        (127, [radiotap(0x10, BEACON), radiotap(0, BEACON[:-4])], [radiotap(0x10, flipped(BEACON, 90))]),
        (127, [], [radiotap(0x40, BEACON[:-4])]),
        (251, [ADVERT], [flipped(ADVERT, 22)]),
        (256, [struct.pack("<Bb6xH", 0, -70, 0x0003) + ADVERT], [struct.pack("<Bb6xH", 0, -70, 0x0403) + ADVERT]),
    ],
)
def test_checksums_and_their_flags(tmp_path, link_type, sound, unsound):
    packets, heard = read(write_pcap(tmp_path / "a.pcap", link_type, sound + unsound))
    assert [one.identity.serial for one in heard] == [AIRCRAFT.serial] * len(sound)
    assert packets.skipped == ("1 packet with a failed checksum",) * len(unsound)


def test_radiotap_fields_are_aligned(tmp_path):
    (heard,) = read(write_pcap(tmp_path / "a.pcap", 127, [radiotap(0x10, BEACON)]))[1]
    assert (heard.frequency_hz, heard.level_dbm) == (2437e6, -60)


@pytest.mark.parametrize("name", ["remote-id-beacon.pcap", "remote-id-ble5.pcapng"])
def test_a_cut_off_stream_keeps_its_whole_packets(name):
    whole, heard = read(capture(f"packets/{name}"))
    cut, heard_of_cut = read(io.BytesIO(capture(f"packets/{name}").read_bytes()[:-200]))
    assert heard_of_cut == heard[:-1]
    assert cut.skipped[-1] == f"the end of the file, which is cut off after packet {whole.packet_count - 1}"


def test_the_limits_of_a_block_and_of_interfaces():
    section, interface = (
        struct.pack("<4IqI", 0x0A0D0D0A, 28, 0x1A2B3C4D, 1, -1, 28),
        struct.pack("<5I", 1, 20, 105, 0, 20),
    )
    for content, cause in ((struct.pack("<3I", 6, 1 << 25, 0), "damaged"), (interface * 5000, "4,096 interfaces")):
        with pytest.raises(SkysiftError, match=cause):
            read(io.BytesIO(section + content))


def test_what_cannot_be_used_is_refused(tmp_path):
    with pytest.raises(SkysiftError, match=r"wired\.pcap: .*link type 1; .*monitor mode"):
        read(write_pcap(tmp_path / "wired.pcap", 1, [bytes(60)]))
    for content, cause in ((b"", "empty"), (b"some text", "not a pcap"), (b"\xd4\xc3\xb2\xa1\0", "cut off")):
        with pytest.raises(SkysiftError, match=cause):
            read(io.BytesIO(content))


@pytest.mark.parametrize("name", REAL)
@given(changes=st.dictionaries(st.integers(0, 1500), st.integers(0, 255), max_size=12))
def test_a_damaged_file_is_read_or_refused(name, changes):
    content = bytearray(capture(f"packets/{name}").read_bytes()[:2500])
    for place, value in changes.items():
        content[place] = value
    try:
        packets, heard = read(io.BytesIO(content))
    except SkysiftError as error:
        assert "\n" not in str(error)
    else:
        assert len(heard) <= packets.packet_count
