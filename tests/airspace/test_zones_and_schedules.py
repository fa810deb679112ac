"""Zones' severities, recurring allowances, references, and entries that can never hold. All traffic is made up."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from airfield import FRIEND, NOON, RUNWAY, at, burst, droneid, every, intent, site_of, video, watch
from hypothesis import given
from hypothesis import strategies as st

import skysift
from skysift.airspace.zones import locate
from skysift.core.earth import Fix, Place
from skysift.core.events import SEVERITIES, AlertEvent
from skysift.site.review import hopeless_permits
from skysift.site.site import Site, Zone
from skysift.site.volumes import Outline, Volume

WIDE = '[[zone]]\nname = "wide"\nradius_m = 5000\nseverity = "medium"\n'
BERLIN = 'time_zone = "Europe/Berlin"\n' + FRIEND
MAST = '[[reference]]\nname = "mast"\nfrequency_hz = "2.46G"\nbandwidth_hz = "10M"\nlatitude = 51\nlongitude = 7.1\n'


def test_a_flight_from_a_garden_to_the_runway_rises_zone_by_zone(tmp_path):
    flight = [droneid(t, "X", **at(6500 - 20 * t), height_m=30) for t in range(0, 300, 2)]
    alerts = [one for one in watch(flight, site_of(tmp_path, RUNWAY + WIDE)).events if isinstance(one, AlertEvent)]
    assert [(one.severity, one.proximity, one.zone, one.zones) for one in alerts] == [
        ("low", "outside", None, ()),
        ("low", "approaching", "wide", ()),
        ("medium", "inside", "wide", ("wide",)),
        ("high", "approaching", "runway", ("wide",)),
        ("critical", "inside", "runway", ("runway", "wide")),
    ]


@pytest.mark.parametrize(("severity", "unknown"), [("info", "low"), ("low", "low"), ("high", "medium")])
def test_an_unknown_position_is_no_worse_than_the_worst_zone(tmp_path, severity, unknown):
    site = site_of(tmp_path, RUNWAY + f'severity = "{severity}"')
    seen = watch([droneid(0, "X", **at(0)), *video(0, 1, link="analog-video")], site)
    assert {one.proximity: one.severity for one in seen.alerts} == {"inside": severity, "unknown": unknown}


zones = st.builds(
    lambda name, east_m, radius_m, severity: Zone(
        str(name), (Volume(Outline.circle(Place(**at(east_m)), radius_m)),), True, severity
    ),
    st.uuids(),
    st.floats(-2000, 2000),
    st.floats(50, 3000),
    st.sampled_from(SEVERITIES[1:]),
)


@given(st.lists(zones, min_size=2, max_size=4), st.floats(-4000, 4000), st.floats(0, 30), st.floats(0, 500))
def test_neither_another_zone_nor_a_larger_error_lowers_a_severity(zones, east_m, speed_m_s, error_m):
    fix = Fix(Place(**at(east_m)), speed_m_s=speed_m_s, course_deg=90)

    def rank(zones, fix):
        return SEVERITIES.index(locate(Site(zones=tuple(zones)), fix).severity)

    assert rank(zones, fix) == max(rank([zone], fix) for zone in zones)
    assert rank(zones, fix._replace(error_m=error_m)) >= rank(zones, fix)


@pytest.mark.parametrize(
    ("entry", "local", "holds"),
    [
        ('days = "mon-fri"', "2026-05-01 23:59", True),
        ('days = "mon-fri"', "2026-05-02 00:00", False),
        ('days = "Sat - Mon"', "2026-05-04 08:00", True),
        ('days = ["sunday", "tue"]', "2026-05-04 08:00", False),
        ('hours = "9:00-17:00"', "2026-01-05 09:00", True),
        ('hours = "9:00-17:00"', "2026-07-06 09:00", True),
        ('hours = "9:00-17:00"', "2026-07-06 17:00", False),
        ('hours = ["06:00-07:00", "20:00-24:00"]', "2026-07-06 23:59", True),
        ('days = "fri"\nhours = "22:00-06:00"', "2026-05-02 05:59", True),
        ('days = "fri"\nhours = "22:00-06:00"', "2026-05-01 05:59", False),
        ('days = "sun"\nhours = "22:00-06:00"', "2026-05-04 01:00", True),
        ('hours = "9:00-17:00"\nend = 2026-05-01T00:00:00Z', "2026-05-04 10:00", False),
    ],
)
def test_an_allowance_recurs_by_the_local_clock(tmp_path, entry, local, holds):
    start = datetime.fromisoformat(local).replace(tzinfo=ZoneInfo("Europe/Berlin")).astimezone(UTC)
    seen = watch([droneid(0)], site_of(tmp_path, BERLIN + entry), start_utc=start)
    assert [alert.reason for alert in seen.alerts] == ([] if holds else ["out of time"])


@pytest.mark.parametrize(("saturday", "hour_count"), [("2026-03-28", 7), ("2026-05-02", 8), ("2026-10-24", 9)])
def test_a_night_in_which_the_clocks_change_is_one_unbroken_span(tmp_path, saturday, hour_count):
    (permit,) = site_of(tmp_path, BERLIN + 'days = "sat"\nhours = "22:00-06:00"').permits
    noon = datetime.fromisoformat(f"{saturday}T12:00Z")
    active = [minute for minute in range(1440) if permit.is_active(noon + timedelta(minutes=minute))]
    assert active == list(range(active[0], active[0] + 60 * hour_count))
    assert not permit.is_active(None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FRIEND + 'days = "mon"', "days and hours are local; add time_zone"),
        ('time_zone = "CEST"', "'CEST' is no time zone"),
        ('time_zone = "Europe"', "is no time zone"),
        (BERLIN + 'days = "weekends"', "days: 'weekends' is no weekday"),
        (BERLIN + "days = []", "is no weekday"),
        (BERLIN + 'hours = "9-17"', "is no span of hours"),
        (BERLIN + 'hours = "09:00-09:00"', "is empty"),
        (RUNWAY + 'severity = "dire"', "severity: it should be 'info', 'low'"),
        (RUNWAY + 'severity = "low"\nrestricted = false', "only a restricted zone has a severity"),
        ("[sensor]\nlatitude = 51", "longitude: it is missing"),
        ("[sensor]\nantennas = [[0, 0], [0, 0]]", "two are at one place"),
        ("[sensor]\nantennas = [[0, 0], [51.4, 700]]", "antennas 2 2"),
        (MAST.replace('"10M"', "10"), "with their units"),
        ('[[fixed]]\nname = "a"\nfrequency_hz = "5.8G"\nbandwidth_hz = "9M"\nlink = "ocusync"', "both link and snr_db"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(skysift.SkysiftError, match=re.escape(message)):
        site_of(tmp_path, text)


def test_an_array_and_a_long_wave_reference_load(tmp_path):
    site = site_of(
        tmp_path, "[sensor]\nantennas = [[0, 0], [0.06, 0]]\n" + MAST.replace("2.46G", "77.5k").replace("10M", "4k")
    )
    assert (site.sensor, site.antennas, site.references[0].place) == (None, ((0, 0), (0.06, 0)), (51, 7.1))


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ('[[allow]]\ntag = "A1B2C3D4"', "a tag changes"),
        ('[[allow]]\naddress = "60:60:1F"', "six pairs"),
        ('[[allow]]\nserial = "1581F5FHD234500A1234567"', "no broadcast can carry"),
        (FRIEND + "end = 2026-05-01T11:00:00Z", "ended at 2026-05-01 11:00 UTC"),
        (FRIEND + 'intent = "contingent.json"', "contingent"),
        (FRIEND + 'intent = "a.json"\nstart = 2026-05-01T13:00:00Z', "its intent has ended, or lies outside"),
        (BERLIN + 'days = "mon"\nend = 2026-05-03T12:00:00Z', "do not come round"),
        (
            RUNWAY + "latitude = 51.1\nlongitude = 7\n" + FRIEND + 'zone = "runway"\nintent = "a.json"',
            "wholly outside",
        ),
        (BERLIN + 'days = "sun"\nend = 2026-05-03T12:00:00Z', None),
        (RUNWAY + FRIEND + 'zone = "runway"\nintent = "a.json"', None),
    ],
)
def test_an_entry_that_can_never_hold_is_found(tmp_path, entry, words):
    found = hopeless_permits(site_of(tmp_path, entry, a=intent(), contingent=intent("Contingent")), NOON)
    assert [words in one for one in found] == [True] * bool(words)


@pytest.mark.parametrize("link", ["ocusync", "analog-video", "ocusync-control", "unknown"])
def test_a_reference_is_never_a_drone(tmp_path, link):
    bursts = [burst(link, t, offset_hz=20e6, duration_s=0.01) for t in every(0.05, 0, 2)]
    seen = watch(bursts, site_of(tmp_path, MAST))
    assert (seen.story(), seen.tracks, "mast" in seen.events[-1].evidence[-1]) == ([], [], True)


@pytest.mark.parametrize(
    ("reference", "drone"),
    [
        ("ocusync", video(3, 5, level=lambda _: 35)),
        ("analog-video", video(3, 5, level=lambda _: 30)),
        ("analog-video", [burst("ocusync", t, offset_hz=20e6, bandwidth_hz=18e6) for t in every(0.05, 0, 2)]),
        ("ocusync", video(0, 2, offset_hz=30e6)),
        ("ocusync", [burst("dji-droneid", 3, offset_hz=20e6, snr_db=30)]),
        ("ocusync", [droneid(3, "X")]),
    ],
)
def test_a_reference_hides_no_other_transmitter(tmp_path, reference, drone):
    assert len(watch(video(0, 5, link=reference) + drone, site_of(tmp_path, MAST)).alerts) == 1
