"""From files to verdicts, through the API and the command line."""

import json
import re
from dataclasses import fields, replace

import dpkt
import pytest
from airfield import FRIEND, NOON, RUNWAY, at, site_of
from support import ROOT, capture, run_cli

import skysift
from skysift.cli.display import print_for_people
from skysift.core.identity import Identity
from skysift.messages import wifi

MAVIC = '[[allow]]\nserial = "1WNBH3900201N1"\n'


def beacon(serial="FRIEND", address="02:00:00:00:00:01", **said):
    return Identity(protocol="remote-id", transport="wifi-beacon", serial=serial, address=address, **said)


def write_pcap(folder, timed_identities, zero_s=None):
    with (folder / "air.pcap").open("wb") as file:
        writer = dpkt.pcap.Writer(file, linktype=dpkt.pcap.DLT_IEEE802_11)
        for time_s, identity in timed_identities:
            writer.writepkt(wifi.encode(identity), (NOON.timestamp() if zero_s is None else zero_s) + time_s)
    return folder / "air.pcap"


def scan_mavic(site, **options):
    return skysift.scan(capture("drone/mavic-air-2.cf32"), sample_rate_hz="50M", site=site, **options)


def test_the_real_mavic_is_cooperative_when_its_serial_is_allowed(tmp_path):
    result = scan_mavic(site_of(tmp_path, MAVIC))
    (drone,) = result.drones
    assert (drone.link, drone.verdict, drone.aircraft) == ("dji-droneid", "cooperative", "DJI Mavic Air 2")
    assert {(one.serial, one.track) for one in result.identities} == {("1WNBH3900201N1", drone.id)}
    assert [(alert.kind, alert.severity) for alert in result.alerts] == [("controller", "info")]


def test_the_real_mavic_alerts_when_another_serial_is_allowed(tmp_path):
    site_of(tmp_path, FRIEND)
    done = run_cli(
        "scan", capture("drone/mavic-air-2.cf32"), "--rate", "50M", "--site", tmp_path / "site.toml", "--json"
    )
    events = map(json.loads, done.stdout.splitlines())
    (alert,) = (event for event in events if event["event"] == "alert" and event["kind"] == "drone")
    assert (alert["state"], alert["reason"], alert["serial"]) == ("raised", "not authorised", "1WNBH3900201N1")
    assert (alert["latitude"], alert["longitude"]) == pytest.approx((51.44633, 7.26722), abs=1e-4)


@pytest.mark.parametrize(
    ("start_time", "reason"),
    [(None, "out of time"), ("2026-05-01 14:30+02:00", None), (NOON.replace(day=2), "out of time")],
)
def test_a_recording_is_judged_at_its_start_time(tmp_path, start_time, reason):
    site = site_of(tmp_path, MAVIC + "start = 2026-05-01T12:00:00Z\nend = 2026-05-01T13:00:00Z")
    assert scan_mavic(site, start_time=start_time).drones[0].reason == reason


@pytest.mark.parametrize(
    ("name", "link", "entry"),
    [
        ("remote-id-beacon.pcap", "wifi", 'serial = "MFG1A0123456789"'),
        ("remote-id-nan.pcap", "wifi", 'operator_id = "GBR-OP-123ABCD"'),
        ("remote-id-ble5.pcapng", "bluetooth", 'serial = "SSEVTFG93700070"'),
        ("dji-beacon-generated.pcapng", "wifi", 'serial = "K6RE0WENAH9P8QAL"'),
    ],
)
def test_each_packet_capture_is_one_aircraft(tmp_path, name, link, entry):
    path = capture(f"packets/{name}")
    assert [(alert.link, alert.reason) for alert in skysift.scan(path).alerts] == [(link, "not authorised")]
    allowed = skysift.scan(path, site=site_of(tmp_path, f"[[allow]]\n{entry}"))
    assert [(track.link, track.verdict) for track in allowed.tracks] == [(link, "cooperative")]
    assert (allowed.alerts, allowed.summary.alert_count) == ([], 0)


def test_a_silence_in_a_capture_ends_a_track_when_it_would_have(tmp_path):
    result = skysift.scan(write_pcap(tmp_path, [(0, beacon()), (3600, beacon())]))
    alerts = [(one.id, one.state, one.time_s) for one in result.events if isinstance(one, skysift.AlertEvent)]
    assert alerts == [("A1", "raised", 0), ("A1", "cleared", 16), ("A2", "raised", 3600)]


def test_captures_joined_out_of_order_keep_their_own_times(tmp_path):
    path = write_pcap(tmp_path, [(600, beacon(**at(0))), (0, beacon(**at(3000)))])
    result = skysift.scan(path, site=site_of(tmp_path, FRIEND + "start = 2026-05-01T12:05:00Z"))
    assert [one.time_utc.minute for one in result.identities] == [10, 0]
    assert [track.reason for track in result.tracks] == [None, "out of time"]


def test_a_sniffer_with_no_clock_shows_no_jumps_and_takes_a_start_time(tmp_path):
    path = write_pcap(tmp_path, [(t, beacon(**at(20 * t))) for t in (0, 9)], zero_s=0)
    site = site_of(tmp_path, FRIEND + "start = 2026-05-01T11:00:00Z")
    assert [skysift.scan(path, site=site, start_time=time).tracks[0].reason for time in (None, NOON)] == [
        "out of time",
        None,
    ]


@pytest.mark.parametrize("zero_s", [0, 300])
def test_a_sniffer_with_no_clock_still_times_its_packets(tmp_path, zero_s):
    path = write_pcap(tmp_path, [(t, beacon()) for t in (0, 4, 9)], zero_s=zero_s)
    result = skysift.scan(path)
    assert [(one.time_s, one.time_utc) for one in result.identities] == [(0, None), (4, None), (9, None)]
    assert result.summary.duration_s == 9
    assert skysift.scan(path, start_time=NOON).identities[-1].time_utc == NOON.replace(second=9)


def test_a_clock_that_is_set_during_a_capture_adds_no_decades(tmp_path):
    result = skysift.scan(write_pcap(tmp_path, [(t, beacon()) for t in (5, 6, NOON.timestamp())], zero_s=0))
    assert [one.time_utc for one in result.identities] == [None, None, NOON]
    assert result.summary.duration_s < 60


def test_a_flood_in_a_capture_raises_one_alert(tmp_path):
    result = skysift.scan(write_pcap(tmp_path, [(n / 500, beacon(f"F{n}")) for n in range(1500)]))
    assert [one.reason for one in result.events if isinstance(one, skysift.AlertEvent)] == ["flood of identities"]
    assert {one.track for one in result.identities} == {"T1"}


def test_a_users_makers_table(tmp_path):
    path = write_pcap(tmp_path, [(0, replace(beacon(None), protocol="wifi-name", network_name="Acme-7"))])
    (tmp_path / "makers.toml").write_text('[[device]]\nmaker = "Acme"\nmodel = "Gnat"\nnames = ["Acme-*"]')
    assert not skysift.scan(path).tracks
    assert [alert.aircraft for alert in skysift.scan(path, makers=tmp_path / "makers.toml").alerts] == ["Acme Gnat"]


def test_a_bad_site_file_stops_everything_with_one_line(tmp_path):
    (tmp_path / "site.toml").write_text("[[allow]]\nserail = 'A'")
    done = run_cli("scan", "a.pcap", "b.pcap", "--site", "site.toml", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "skysift: site.toml: [[allow]] 1: serail: no such key; did you mean serial?\n"


def test_broadcast_text_stays_text_and_the_worst_alert_comes_first(tmp_path, capsys, monkeypatch):
    hostile = beacon("<script>[red]$\\x$", "02:00:00:00:00:02", network_name="\x1b[2J", **at(10))
    path = write_pcap(tmp_path, [(0, beacon("FAR", **at(5000))), (1, hostile)])
    site = site_of(tmp_path, RUNWAY.replace("runway", "<i>$^$ 跑道"))
    monkeypatch.setenv("COLUMNS", "80")
    print_for_people(skysift.iter_events(path, site=site, report=tmp_path / "out.html"))
    shown, page = capsys.readouterr().out, (tmp_path / "out.html").read_text()
    assert re.findall(r"^(\w+) Alert", shown, re.MULTILINE) == ["CRITICAL", "LOW"]
    assert "<script>[red]" in shown and "\x1b" not in shown
    assert "&lt;script&gt;" in page and "<script" not in page and "<i>" not in page
    assert "<h2>Plan</h2>" in page


def test_the_demo_shows_an_intruder_in_a_zone_beside_a_friend(capsys, monkeypatch):
    result = skysift.scan(skysift.AIRPORT.recording(), site=skysift.AIRPORT_SITE)
    worst = result.alerts[0]
    assert (worst.severity, worst.serial, worst.zone) == ("critical", "SIMULATED0000001", "Runway 09/27")
    assert [track.serial for track in result.tracks if track.verdict == "cooperative"] == ["SIMULATED0000002"]
    monkeypatch.setenv("COLUMNS", "80")
    print_for_people(result.events)
    shown = capsys.readouterr().out
    assert "…" not in shown
    assert re.search(r"ocusync-control +controller +non-cooperative +[\d.]+ to [\d.]+ ", shown)


def test_the_manual_describes_every_field():
    manual = (ROOT / "docs" / "events.md").read_text()
    kinds = (skysift.BurstEvent, skysift.IdentityEvent, skysift.TrackEvent, skysift.AlertEvent, skysift.SummaryEvent)
    assert not [field.name for kind in kinds for field in fields(kind) if f"`{field.name}`" not in manual]
