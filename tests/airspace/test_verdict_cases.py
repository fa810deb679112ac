"""Packet captures with clones, floods and bad clocks, from the file to the alerts. All packets are made up."""

import pytest
from airfield import NOON, assert_well_formed, at, scan_packets
from hypothesis import given
from hypothesis import strategies as st
from support import case

import skysift
from skysift.core.identity import Identity
from skysift.messages import wifi


def scan(name, site="site"):
    result = skysift.scan(case(name), site=case(f"verdicts/{site}.toml"))
    assert_well_formed(result.events)
    assert result.summary.alert_count == len(result.alerts)
    return result


def alert_events(result):
    return [one for one in result.events if isinstance(one, skysift.AlertEvent)]


@pytest.mark.parametrize(
    ("name", "site", "serial", "reason", "severity", "height_m"),
    [
        ("clone-near.pcap", "near", "FRIEND1", "suspect identity", "critical", 150),
        ("clone-high.pcap", "site", "FRIEND1", "suspect identity", "medium", 300),
        ("clone-nopos.pcap", "site", "FRIEND1", "suspect identity", "medium", 20),
        ("alt.pcap", "site", "FRIEND1", "out of its volume", "low", 20),
        ("two-unset-FRIEND1.pcapng", "serial", "FRIEND1", "suspect identity", "critical", 20),
        ("two-3s-BAD.pcapng", "serial", "BAD", "not authorised", "critical", 20),
        ("back.pcap", "site", "BAD", "not authorised", "critical", 20),
    ],
)
def test_one_alert_is_raised_at_once_and_stands(name, site, serial, reason, severity, height_m):
    result = scan(f"verdicts/{name}", site)
    (alert,) = alert_events(result)
    assert (alert.serial, alert.reason, alert.severity, alert.height_m) == (serial, reason, severity, height_m)
    assert alert.time_s <= 1
    assert [track.serial for track in result.tracks].count(serial) == 1
    assert result.summary.duration_s == pytest.approx(59, abs=1)


def test_a_flood_ends_when_its_forgeries_do():
    result = scan("verdicts/flood-over.pcap")
    assert [(one.serial, one.state, round(one.time_s)) for one in alert_events(result)] == [
        (None, "raised", 0),
        ("REAL", "raised", 12),
        (None, "cleared", 17),
    ]
    assert [track.end_s < 3 for track in result.tracks if track.reason == "flood of identities"] == [True]


def test_every_real_drone_in_a_slow_flood_is_named():
    result = scan("verdicts/flood-slow.pcap")
    critical = [alert.serial for alert in result.alerts if alert.severity == "critical" and alert.serial]
    assert critical == [f"REAL{number}" for number in range(1, 7)]
    assert [one for one in alert_events(result) if not one.serial][-1].severity == "high"


def test_an_aircraft_that_is_heard_every_20_s_is_one_incident():
    result = scan("identities/every-20-s.pcap")
    assert [(one.id, one.state) for one in alert_events(result)] == [
        ("A1", "raised"),
        ("A1", "cleared"),
        ("A1", "raised"),
    ]
    assert result.summary.drone_count == 1


def scan_pcapng(packets):
    """Each is an interface, a timestamp, a serial and how far east it is."""

    def frame(serial, east_m):
        return wifi.encode(Identity(protocol="remote-id", transport="wifi-beacon", serial=serial, **at(east_m)))

    return scan_packets((105, 105), [(interface, clock_s, frame(*said)) for interface, clock_s, *said in packets])


ZERO_S = NOON.timestamp()
ERRORS_S = st.sampled_from([0, 1, -3, 3, -12, 12, -100, 100, -3600, 3600, 100 - ZERO_S])


@given(errors_s=st.tuples(ERRORS_S, ERRORS_S), interface_count=st.integers(1, 2), serials=st.sampled_from(["AA", "AB"]))
def test_two_sniffers_clocks_may_disagree_by_anything(errors_s, interface_count, serials):
    times_s = [(index % 2, index / 2) for index in range(80)]
    result = scan_pcapng([(n % interface_count, ZERO_S + errors_s[n] + t, serials[n], 30 * t) for n, t in times_s])
    assert [(one.state, one.detail) for one in alert_events(result)] == [("raised", None)] * len(set(serials))
    assert [track.evidence[0][0].isdigit() for track in result.tracks] == [True] * len(set(serials))
    assert result.summary.duration_s == pytest.approx(40, abs=2)


@given(before_s=ERRORS_S, after_s=ERRORS_S, step_s=st.integers(1, 39), is_glitch=st.booleans())
def test_a_clock_that_steps_leaves_one_incident_and_no_doubt(before_s, after_s, step_s, is_glitch):
    """A step forward, or a long one back, cannot be told from a silence between two flights."""
    is_after = [t == step_s if is_glitch else t >= step_s for t in range(45)]
    packets = [(0, ZERO_S + t + (after_s if is_after[t] else before_s), "A", 30 * t) for t in range(45)]
    result = scan_pcapng(packets)
    last = alert_events(result)[-1]
    assert (last.state, last.detail, result.tracks[-1].evidence[0][0].isdigit()) == ("raised", None, True)
    if is_glitch or -300 < after_s - before_s < 14 or before_s < -1e9:
        assert len(alert_events(result)) == 1
    if is_glitch or not 300 < after_s - before_s < 1e9:
        assert len(result.alerts) == 1


def test_a_second_sniffer_that_is_long_silent_keeps_its_time():
    result = scan_pcapng([(0, ZERO_S, "A", 0), (1, ZERO_S + 100, "B", 0), (0, ZERO_S + 101, "C", 0)])
    assert [one.time_s for one in result.identities] == [0, 100, 101]


def test_sniffers_that_hand_over_in_batches_do_not_stretch_time():
    packets = [(n, ZERO_S + first + t, "AB"[n], 0) for first in range(0, 60, 5) for n in (0, 1) for t in range(5)]
    result = scan_pcapng(packets)
    assert (len(alert_events(result)), result.summary.duration_s < 65) == (2, True)


def test_after_a_step_back_the_packets_keep_their_own_dates():
    result = scan("verdicts/back.pcap")
    assert [one.time_utc.second for one in result.identities] == [*range(30), *range(25, 55)]
