"""A finished scan, as the terminal and the report tell it."""

import html
import re
from dataclasses import fields
from datetime import timedelta

import numpy as np
from airfield import NOON, RUNWAY, at, site_of
from hypothesis import given
from hypothesis import strategies as st
from receivers import PILOT, alert, identity, track

from skysift import BurstEvent, Report, SummaryEvent
from skysift.core.earth import Place
from skysift.core.pictures import Waterfall
from skysift.outputs import wording
from skysift.outputs.findings import Findings
from skysift.outputs.report.chart import RED
from skysift.outputs.report.digest import Overview, ScanDigest
from skysift.outputs.report.figures import waterfall_chart

OUTSIDE = {"severity": "medium", "proximity": "outside", "zone": None}


def when(findings):
    (only,) = findings.alerts
    return wording.alert_notes(only, findings)[0].split("; ")[1:]


def test_every_zone_that_an_alert_came_to_is_told():
    events = alert(**OUTSIDE), alert(state="updated", time_s=5), alert(state="updated", zone="apron", time_s=9)
    assert when(Findings(events)) == ["inside runway at 5.00 s", "inside apron at 9.00 s"]


def test_an_alert_that_is_raised_again_is_one_incident_with_two_tracks():
    findings = Findings([alert(), track(state="ended"), alert(state="cleared", time_s=20)])
    for event in (alert(track="T2", time_s=60, **OUTSIDE), track("T2", "ended")):
        findings.add(event)
    assert (when(findings), findings.alerts[0].zone) == (["raised again at 60.00 s"], "runway")
    assert wording.headline(findings) == "Drone found: DJI Mini 2 SERIAL1."
    findings.add(alert(state="cleared", track="T2", reason="merged", time_s=61))
    assert when(findings) == ["raised again at 60.00 s", "cleared at 61.00 s, merged"]


def test_the_headline_counts_drones_of_one_name_and_gives_a_bare_maker_its_serial():
    said = [{"model": "Mini 2"}, {"model": "Mini 2"}, {"aircraft": "DJI"}]
    events = [(alert(f"A{n}", track=f"T{n}"), track(f"T{n}", "ended", **one)) for n, one in enumerate(said)]
    findings = Findings(event for pair in events for event in pair)
    assert wording.headline(findings) == "Drone found: DJI Mini 2 (2 alerts), DJI SERIAL1."


def test_a_withdrawn_alert_is_not_told_unless_it_is_raised_again():
    withdrawn = alert(state="cleared", reason="identified")
    assert Findings([withdrawn, alert(), withdrawn]).alerts == []
    assert when(Findings([alert(), withdrawn, alert(time_s=60)])) == []


def report_of(folder, *items, **values):
    digest = ScanDigest(**values)
    counts = dict.fromkeys(("burst_count", "identity_count", "track_count", "drone_count", "alert_count"), 0)
    stamp = {"sensor_id": "local", "source": None, "time_utc": None}
    for item in (*items, SummaryEvent(**stamp, **counts, duration_s=60, bursts_by_link={}, elapsed_s=1, skipped=())):
        digest.add(item)
    (report := Report(folder / "report.html")).add(digest)
    report.write()
    return report._sections[0], html.unescape((folder / "report.html").read_text())


def test_the_plan_shows_every_aircraft_and_names_the_worst_however_late_it_comes(tmp_path):
    items = []
    for number in range(251):
        name, judged = f"T{number}", {} if number == 250 else OUTSIDE
        items += identity(name, **at(2500 - 10 * number)), alert(name, track=name, **judged), track(name, "ended")
    plan = report_of(tmp_path, *items, site=site_of(tmp_path, RUNWAY))[0]["plan"]
    aircraft = re.findall(r'stroke="(#\w+)" stroke-width="9" stroke-linecap="round"', plan.svg)
    assert (len(aircraft), aircraft[-1], plan.keys["Critical alert"]) == (251, RED, RED)
    for layout in ("wide", "narrow"):
        assert {"T250", "runway"} <= {label.text for label in plan.placed_labels(layout)}


def test_an_authorised_flight_has_its_dates_and_its_greatest_height(tmp_path):
    friend = {"verdict": "cooperative", "reason": None, "start_s": 5.0, "end_s": 50.0, "height_m": 3.0}
    heights = [identity(time_s=5 + n / 100, height_m=95.0 if n == 1234 else 3.0, **at(n / 10)) for n in range(4501)]
    events = track(time_utc=NOON + timedelta(seconds=5), **friend), *heights, track(state="ended", **friend)
    section, page = report_of(tmp_path, *events, site=site_of(tmp_path, f'time_zone = "Asia/Kolkata"\n{RUNWAY}'))
    (flight,) = section["flights"]
    assert (flight["facts"]["Greatest height"], flight["facts"]["Last height"]) == ("95 m", "3 m")
    assert list(flight["timeline"][0].values()) == [
        "5.00 s",
        "2026-05-01 12:00:05",
        "2026-05-01 17:30:05 +05:30",
        "First heard",
    ]
    assert (flight["timeline"][-1]["UTC"], flight["timeline"][-1]["What"]) == ("2026-05-01 12:00:50", "Last heard")
    assert "Greatest height: 95 m" in page


def test_a_measured_position_and_a_bearing_are_drawn_at_any_scale(tmp_path):
    measured = {"position_source": "tdoa", "position_error_m": 4000.0, "latitude": 50.0, "longitude": 9.0}
    nameless = dict.fromkeys((*PILOT, "serial", "aircraft", "height_m"))
    aside = {"latitude": None, "longitude": None, "bearing_deg": 40.0, "mirror_bearing_deg": 140.0, "sensor_id": "west"}
    tracks = track(state="ended", **nameless | measured), track("T2", "ended", **nameless | aside)
    section, page = report_of(tmp_path, *tracks, sensors={"west": Place(47.0, 2.0), "north": Place(53.0, 8.0)})
    labels = {label.text for label in section["plan"].placed_labels("wide")}
    assert labels == {"T1", "T2 040° or 140°", "sensor west", "sensor north"}
    assert "± 4,000 m, measured by time differences" in page


def test_a_located_band_does_not_read_as_free_of_drones(tmp_path):
    nameless = dict.fromkeys((*PILOT, "serial", "aircraft", "verdict", "reason"))
    band = {"link": "unknown", "kind": "unknown", "frequency_hz": 77_500.0, "position_source": "tdoa"}
    section, page = report_of(tmp_path, track(state="ended", **nameless | band), sensors={"west": Place(47.0, 2.0)})
    assert '<h1 class="neutral">Drones were not looked for.</h1>' in page
    assert (section["flights"][0]["heading"], wording.where(section["tracks"][0])) == (
        "T1, Unidentified signal",
        "0.0775",
    )
    assert list(section["plan"].y.ticks(3).values()) == ["0", "200", "400"]
    assert section["plan"].y.title == "Kilometres north"


def test_zones_are_listed_with_the_one_that_set_the_severity_first():
    assert wording.inside(["town", "runway", "apron"], "runway") == "inside runway, town and apron"
    assert wording.inside(["town"], "runway") == "inside town"


def test_the_waterfall_tells_friend_from_intruder_and_the_report_says_why_a_burst_is_unknown(tmp_path):
    def burst(track_id, offset_hz, **values):
        values = {
            "link": "ocusync",
            "kind": "drone",
            "start_s": 0.01,
            "duration_s": 0.002,
            "bandwidth_hz": 9e6,
        } | values
        return BurstEvent(
            **{one.name: None for one in fields(BurstEvent)} | values | {"track": track_id, "offset_hz": offset_hz}
        )

    tracks = {"T1": track(), "T2": track("T2", verdict="cooperative")}
    rows = Waterfall(0.0, 1e-4, np.ones((400, 256), np.float32))
    chart = waterfall_chart(rows, [burst("T2", 15e6), burst("T1", -15e6)], 60e6, 2.44e9, tracks)
    labels = chart.placed_labels("narrow")
    assert ([one.text for one in labels], len({one.colour for one in labels})) == (
        ["T1 ocusync", "T2 ocusync (friend)"],
        2,
    )
    strangers = [burst(None, 0, link="unknown", kind="unknown", why_unknown="zigbee: no preamble")] * 3
    assert report_of(tmp_path, *strangers)[0]["why_unknown"] == [{"Bursts": "3", "Why": "zigbee: no preamble"}]


@given(st.lists(st.integers(1, 3000), min_size=1, max_size=8))
def test_the_overview_is_the_mean_of_its_rows_however_they_come(lengths):
    power = np.random.default_rng(0).random((sum(lengths), 4), np.float32)
    overview = Overview(Waterfall(0.0, 1.0, power))
    for end, length in zip(np.cumsum(lengths), lengths, strict=True):
        overview.add(Waterfall(float(end - length), 1.0, power[end - length : end]))
    size = round((whole := overview.waterfall()).row_s)
    assert np.allclose(whole.power, [power[start : start + size].mean(axis=0) for start in range(0, len(power), size)])


def test_a_guess_reads_as_a_guess_and_an_id_comes_before_it():
    guessed = {"aircraft": "mavic-3", "aircraft_source": "model", "aircraft_probability": 0.87, "mode_source": "model"}
    nameless = track(serial=None, operator_id=None, **guessed)
    assert wording.title(nameless) == wording.names(nameless)["Aircraft"] == "possibly mavic-3 (a model's guess, 87%)"
    assert wording.whereabouts(nameless)["Mode"] == "possibly flying (a model's guess)"
    assert wording.title(track(**guessed)) == "SERIAL1"
