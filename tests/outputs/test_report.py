"""A finished scan, as the terminal and the report tell it."""

from airfield import RUNWAY, at, site_of
from receivers import alert, identity, track

from skysift.outputs import wording
from skysift.outputs.findings import Findings
from skysift.outputs.report.digest import ScanDigest
from skysift.outputs.report.plan import plan_figure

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
    assert wording.headline(findings) == "Drone found: DJI Mini 2."
    findings.add(alert(state="cleared", track="T2", reason="merged", time_s=61))
    assert when(findings) == ["raised again at 60.00 s", "cleared at 61.00 s, merged"]


def test_a_withdrawn_alert_is_not_told_unless_it_is_raised_again():
    withdrawn = alert(state="cleared", reason="identified")
    assert Findings([withdrawn, alert(), withdrawn]).alerts == []
    assert when(Findings([alert(), withdrawn, alert(time_s=60)])) == []


def test_the_plan_shows_every_aircraft_and_names_the_worst_however_late_it_comes(tmp_path):
    sketch = ScanDigest()
    for number in range(251):
        name, judged = f"T{number}", {} if number == 250 else OUTSIDE
        for item in (identity(name, **at(2500 - 10 * number)), alert(name, track=name, **judged), track(name, "ended")):
            sketch.add(item)
    (axes,) = plan_figure(site_of(tmp_path, RUNWAY), sketch.flights, sketch.findings).axes
    aircraft = [line for line in axes.lines if line.get_label().endswith("alert")]
    assert (sum(len(line.get_xdata()) for line in aircraft), aircraft[-1].get_label()) == (251, "Critical alert")
    assert {"T250", "runway"} <= {text.get_text() for text in axes.texts}
