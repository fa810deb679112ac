"""Nuisances, "ours" and snoozes, on one sensor and on a merged picture. All traffic is made up."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from airfield import RUNWAY, Watch, assert_well_formed, at, burst, droneid, every, packet, site_of, video, watch
from pydantic import TypeAdapter

from skysift import Scene, Signal, SkysiftError, scan
from skysift.airspace.marks import Mark, Marks, Survey, clearing_of, make_mark, possible_marks
from skysift.core.events import AlertEvent, TrackEvent
from skysift.outputs.records import from_json

CAMERA = '[[fixed]]\nname = "gate"\nfrequency_hz = "2.46G"\nbandwidth_hz = "9M"\nlink = "analog-video"\nsnr_db = 20\n'


def camera(start_s, stop_s, level=lambda _: 20.0, **more):
    return video(start_s, stop_s, level=level, link="analog-video", **more)


def changes(seen):
    alerts = (one for one in seen.events if isinstance(one, AlertEvent))
    return [(one.id, one.reason if one.state == "cleared" else one.state, one.mark) for one in alerts]


@pytest.fixture(params=["site file", "mark"])
def silenced(request, tmp_path):
    """A watch that has heard the camera for 5 s, and knows it."""
    if request.param == "site file":
        return Watch.marked(site_of(tmp_path, CAMERA)).process(camera(0, 5))
    seen = Watch.marked().process(camera(0, 3)).mark("fixed").process(camera(3.05, 5))
    assert changes(seen) == [("A1", "raised", None), ("A1", "marked as fixed", "fixed")]
    seen.events.clear()
    return seen


def test_a_nuisance_stays_silent_through_noise_pauses_and_restarts(silenced):
    rng = np.random.default_rng(0)
    silenced.process(camera(5.1, 60, lambda _: 22 + 2 * rng.standard_normal()) + camera(63.5, 70))
    assert (silenced.story(), silenced.restarted().process(camera(0, 5)).story()) == ([], [])


@pytest.mark.parametrize(
    ("bursts", "words"),
    [
        (camera(5.1, 20, lambda t: 20 if t < 10 else 35), "louder"),
        (camera(5.1, 40, lambda t: min(28, 20 + t / 3)), "moving|louder"),
        (camera(5.1, 40, lambda t: 20 + 4 * np.sin(t / 3)), "moving"),
        (camera(20, 30, lambda _: 10), "weaker"),
        (camera(5.1, 20) + video(10, 20), ""),
        (camera(5.1, 20) + camera(10, 20, offset_hz=35e6), ""),
    ],
)
def test_anything_new_louder_or_moving_still_alerts(silenced, bursts, words):
    (alert,) = silenced.process(bursts).alerts
    assert alert.severity == "high"
    assert any(word in (alert.detail or "") for word in words.split("|"))


def test_a_nuisance_that_settles_is_silent_again_and_one_incident(silenced):
    silenced.process(camera(5.1, 165, lambda t: 20 + 4 * np.sin(t / 3) * (t < 30 or t > 135)))
    assert [one[1] for one in changes(silenced)] == ["raised", "marked as fixed", "raised"]
    assert len({one[0] for one in changes(silenced)}) == 1


@pytest.mark.parametrize("link", ["analog-video", "ocusync"])
def test_a_camera_in_samples_is_silenced_and_a_drone_on_its_channel_is_not(tmp_path, link):
    def scanned(*more, seed, site=None):
        scene = Scene([Signal(link, offset_hz=3e6, snr_db=12), *more], 20e6, 0.6, 5800e6, seed=seed)
        return scan(scene.recording(), site=site)

    track = scanned(seed=0).tracks[0]
    entry = f"frequency_hz = {track.frequency_hz}\nbandwidth_hz = {track.span_hz}\nsnr_db = {track.snr_db}"
    site = site_of(tmp_path, f'[[fixed]]\nname = "gate"\nlink = "{link}"\n{entry}')
    events = scanned(Signal(link, offset_hz=3e6, snr_db=32, start_s=0.3013), seed=0, site=site).events
    assert [one.time_s for one in events if isinstance(one, AlertEvent)] == pytest.approx([0.3], abs=0.05)


@pytest.mark.parametrize("kind", ["fixed", "ours", "snooze"])
def test_a_mark_can_be_stored_and_undone(kind):
    seen = Watch.marked().process(camera(0, 3)).mark(kind)
    seen.marks.current = (from_json(Mark, TypeAdapter(Mark).dump_json(seen.marks.current[0])),)
    seen.process(camera(3.05, 4)).marks.current = ()
    seen.process(camera(4.05, 5)).finish()
    marked, undone = ("updated", "updated") if kind == "snooze" else (f"marked as {kind}", "raised")
    assert changes(seen) == [("A1", "raised", None), ("A1", marked, kind), ("A1", undone, None)]
    assert seen.tracker.alert_count == 1
    assert_well_formed(seen.events)


def test_ours_lasts_one_flight_with_its_dropouts_and_covers_no_other_aircraft():
    seen = Watch.marked().process([droneid(t, "X") for t in range(3)]).mark("ours")
    seen.process([*(droneid(t, "X") for t in (4, 100, 101, 600)), droneid(101.3, "Y")])
    raised = [(one.serial, round(one.time_s)) for one in seen.events if getattr(one, "state", "") == "raised"]
    assert (raised, seen.marks.spent()) == ([("X", 0), ("Y", 101), ("X", 600)], {"ours T1": "The flight ended"})


@pytest.mark.parametrize("trouble", [{"address": "A", "emergency": True}, {"address": "B"}])
def test_ours_covers_neither_an_emergency_nor_a_clone(trouble):
    seen = Watch.marked().process([packet(t, serial="X", address="A") for t in range(3)]).mark("ours")
    seen.process([packet(4, serial="X", **trouble), packet(5, serial="X", address="A")])
    assert [one[1] for one in changes(seen)] == ["raised", "marked as ours", "raised"]


def test_a_snooze_keeps_the_severity_and_ends_with_its_time():
    seen = Watch.marked().process([droneid(t, "X") for t in range(3)]).mark("snooze")
    seen.process([droneid(t, "X") for t in range(4, 920, 5)])
    alerts = [(one.mark, one.severity, round(one.time_s, -2)) for one in seen.events if isinstance(one, AlertEvent)]
    assert alerts == [(None, "high", 0), ("snooze", "high", 0), (None, "high", 900)]


def test_worse_news_ends_a_snooze_for_good(tmp_path):
    easts = [1050] * 6 + [990] * 2 + [1050] * 8
    flight = [droneid(t, "X", **at(east), speed_m_s=0.0, course_deg=0.0) for t, east in enumerate(easts)]
    seen = Watch.marked(site_of(tmp_path, RUNWAY)).process(flight[:3]).mark("snooze").process(flight[3:])
    alerts = [(one.mark, one.severity) for one in seen.events if isinstance(one, AlertEvent)]
    assert alerts == [(None, "high"), ("snooze", "high"), (None, "critical"), (None, "high")]
    assert seen.marks.spent() == {"snooze T1": "The alert got worse"}


@pytest.mark.parametrize(
    ("bursts", "kinds"),
    [
        (camera(0, 2), ("fixed", "ours", "snooze")),
        ([droneid(t, "X") for t in range(3)], ("ours", "snooze")),
        ([burst("dji-droneid", t) for t in range(3)], ("snooze",)),
        ([packet(t, serial=f"F{t}") for t in every(0.001, 0, 1.2)], ("snooze",)),
        ([burst("wifi", t) for t in range(3)], ()),
    ],
)
def test_only_what_is_one_transmitter_can_be_silenced(bursts, kinds):
    (track,) = Watch.marked().process(bursts).latest.values()
    assert possible_marks(track) == kinds
    for kind in {"fixed", "ours", "snooze"} - set(kinds):
        with pytest.raises(SkysiftError, match="cannot be"):
            make_mark(kind, track, None, id="1")


def reported(bursts):
    """A track and its alert, as another sensor gives them."""
    events = watch(bursts).events
    track, alert = (next(one for one in events if isinstance(one, kind)) for kind in (TrackEvent, AlertEvent))
    return track, alert


class Merged:
    def __init__(self):
        self.now_utc = datetime.now(UTC)
        self.marks = Marks(lambda: self.now_utc)

    def hear(self, track, alert, step_s=1, **changes):
        self.now_utc += timedelta(seconds=step_s)
        return self.marks.applied(
            replace(track, end_s=self.now_utc.timestamp(), **changes), alert, Watch().tracker.site
        )


def test_marks_work_on_a_merged_picture_by_the_marking_sensors_level():
    (track, alert), merged = reported(camera(0, 1)), Merged()
    for kind, verdict in (("snooze", "non-cooperative"), ("ours", "cooperative"), ("fixed", None)):
        merged.marks.current = (make_mark(kind, track, alert, id=kind),)
        after, its = merged.hear(track, alert, sensor_id="west", snr_db=40, levels_db={"west": 40, "test": 21})
        assert (after.mark, after.verdict, its and its.mark) == (kind, verdict, kind if kind == "snooze" else None)
    assert (after.kind, clearing_of(after)) == ("ambient", "marked as fixed")
    assert merged.hear(track, alert, exercise=True, id="other")[1] == alert
    louder = [merged.hear(track, alert, levels_db={"test": 30})[1] for _ in range(4)]
    assert "louder" in louder[-1].detail


@pytest.mark.parametrize(
    ("is_on", "level", "is_proposed"),
    [
        (lambda hour: True, lambda hour: 20 + np.sin(hour), True),
        (lambda hour: hour % 24 < 10, lambda hour: 20, True),
        (lambda hour: hour % 6 < 0.5, lambda hour: 20, False),
        (lambda hour: True, lambda hour: 20 + 8 * np.sin(hour), False),
    ],
)
def test_what_looks_fixed_is_proposed_after_a_day_and_a_restart(is_on, level, is_proposed):
    (track, alert), merged = reported(camera(0, 1)), Merged()
    for hour in np.arange(0, 24.5, 1 / 12):
        if hour == 12:
            stored, merged.marks = TypeAdapter(Survey).dump_json(merged.marks.survey), Marks(lambda: merged.now_utc)
            merged.marks.survey = TypeAdapter(Survey).validate_json(stored)
        assert hour > 23.7 or not merged.marks.proposals()
        merged.now_utc += timedelta(minutes=5)
        if is_on(hour):
            assert merged.hear(track, alert, 0, snr_db=level(hour), id=f"T{hour}")[1]
    proposals = merged.marks.proposals()
    assert [(one.link, one.frequency_hz) for one in proposals] == [("analog-video", 2.46e9)] * is_proposed
    merged.marks.current = tuple(one.mark(id="1", name="gate") for one in proposals)
    assert (merged.marks.proposals(), merged.hear(track, alert)[1] is None) == ([], is_proposed)
