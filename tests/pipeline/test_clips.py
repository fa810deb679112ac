"""A clip scans as the alert that it was kept for, holds its clearest moments, and leaves bystanders out."""

import json
import tarfile
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
import sigmf
from airfield import NOON
from hypothesis import given, settings
from hypothesis import strategies as st
from support import capture, manifest, noise

import skysift
from skysift import Scene, Signal
from skysift.core.clips import MOST_CLIP_SAMPLES, Clip, Excerpt
from skysift.core.events import Event
from skysift.links import LINKS
from skysift.outputs.store.clips import Clips
from skysift.pipeline.scanner import Scanner
from skysift.pipeline.settings import Options

QUOTA_BYTES = 1e9
# A link with a long table of variants is sampled.
WAVEFORMS = [
    (link.name, variant)
    for link in LINKS.values()
    for variant in list(link.waveforms)[:: 1 + len(link.waveforms) // 11]
]


def width_hz(link, variant):
    return next(Signal(link, variant).waveform()(np.random.default_rng(0))).bandwidth_hz


def watch(folder, signals, rate_hz, duration_s, center_hz=2440e6):
    """The alerts of a scene, whose clips are kept in the folder."""
    return replay(folder, Scene(signals, rate_hz, duration_s, center_hz, format="cs16", seed=1).recording())


def replay(folder, recording):
    items = list(Scanner(recording, Options("test", watching=True)).run())
    for clip in {one.moment: one for one in items if isinstance(one, Clip)}.values():
        Clips(folder).add(clip, QUOTA_BYTES)
    return skysift.ScanResult(tuple(one for one in items if isinstance(one, Event))).alerts


def told(alert):
    return alert.link, alert.kind, alert.aircraft, alert.serial, alert.tag, alert.severity


def assert_clips_scan_as(alerts, folder):
    assert len(list(folder.glob("clips/*"))) == len(alerts)
    for alert in alerts:
        (again,) = skysift.scan(Clips(folder).find(alert.id)).alerts
        assert told(again) == told(alert)
        assert again.frequency_hz == pytest.approx(alert.frequency_hz, abs=3e6)


def captures(path):
    with tarfile.open(path) as archive:
        return json.load(archive.extractfile(archive.getmembers()[0]))["captures"]


@pytest.mark.parametrize(("link", "variant"), WAVEFORMS)
def test_for_every_link_a_clip_scans_as_its_alert_and_ambient_traffic_has_none(tmp_path, link, variant):
    width = width_hz(link, variant)
    extent = (6e6, 0.4) if width < 2.5e6 else (max(20e6, 1.4 * width), 0.04)
    assert_clips_scan_as(watch(tmp_path, [Signal(link, variant, 1e6, snr_db=20, start_s=1e-3)], *extent), tmp_path)


@pytest.mark.parametrize("name", ["analog-fpv.cf32", "fimi-x8.wav", "mavic-air-2.cf32", "mavic-air.wav"])
def test_so_does_that_of_a_real_drone(tmp_path, name):
    rate_hz = manifest(f"drone/{name}")["sample_rate_hz"]
    alerts = replay(tmp_path, skysift.open_recording(capture(f"drone/{name}"), sample_rate_hz=rate_hz))
    assert alerts
    assert_clips_scan_as(alerts, tmp_path)


@pytest.mark.parametrize("link", ["ocusync", "lightbridge"])
def test_so_does_that_of_video_under_the_noise(tmp_path, link):
    alerts = watch(tmp_path, [Signal(link, offset_hz=2e6, snr_db=-10)], 20e6, 0.3)
    assert [alert.link for alert in alerts] == [link]
    assert_clips_scan_as(alerts, tmp_path)


@pytest.mark.parametrize(
    ("drone", "crowd"),
    [
        (Signal("ocusync", offset_hz=3e6), [Signal("wifi", "g", snr_db=25), Signal("zigbee", None, 4e6, 25)]),
        (Signal("rc-hopper", snr_db=20), [Signal("bluetooth", snr_db=25), Signal("zigbee", None, 4e6, 25)]),
        (Signal("bluetooth", "remote-id", snr_db=25), [Signal("wifi", "g"), Signal("bluetooth", "le", snr_db=25)]),
    ],
)
def test_bystanders_are_left_out(tmp_path, drone, crowd):
    (alert,) = watch(tmp_path, [drone, *crowd], 20e6, 0.3)
    again = skysift.scan(Clips(tmp_path).find(alert.id), bursts=True)
    named = [one for one in again.bursts if one.link != "unknown"]
    assert ({one.link for one in named}, list(map(told, again.alerts))) == ({drone.link}, [told(alert)])
    assert not again.identities or len(again.identities) == len(named)


def test_a_hopper_needs_no_centre(tmp_path):
    alerts = watch(tmp_path, [Signal("rc-hopper", snr_db=20)], 6e6, 0.4, center_hz=None)
    assert [alert.frequency_hz for alert in alerts] == [None]
    assert_clips_scan_as(alerts, tmp_path)


def test_the_clearest_moment_is_kept_beside_the_first(tmp_path):
    passes = [(0.0, 6), (0.15, 24), (0.3, 12)]
    signals = [Signal("ocusync", snr_db=snr_db, start_s=at_s, stop_s=at_s + 0.14) for at_s, snr_db in passes]
    (alert,) = watch(tmp_path, signals, 15.36e6, 0.45)
    levels = [one["skysift:snr_db"] for one in captures(Clips(tmp_path).find(alert.id))]
    assert levels[0] < 9 and levels[-1] > 20


def moment(snr_db, rate_hz=0.96e6, count=1000, is_named=False):
    excerpt = Excerpt(noise(count), "ocusync", 2.44e9, 0.1e6, 0.0, NOON, 1e6, snr_db, is_named)
    return Clip("A1", rate_hz, (excerpt,))


@settings(max_examples=25)
@given(st.lists(st.tuples(st.booleans(), st.integers(-15, 60), st.integers(0, 2)), min_size=1, max_size=6))
def test_a_later_run_adds_to_a_clip_and_never_loses_its_first_or_clearest_moment(tmp_path_factory, heard):
    folder = tmp_path_factory.mktemp("clips")
    for is_named, snr_db, doublings in heard:
        Clips(folder).add(moment(snr_db, 0.96e6 * 2**doublings, is_named=is_named), QUOTA_BYTES)
    kept = [(one["skysift:named"], one["skysift:snr_db"]) for one in captures(Clips(folder).find("A1"))]
    first, *later = (one[:2] for one in heard)
    assert (kept[0], sorted(kept[1:])) == (first, sorted(later)[-2:])


def test_a_clip_is_bounded_and_keeps_its_first_moment_over_a_wider_one(tmp_path):
    for clip in (moment(0, count=MOST_CLIP_SAMPLES // 8), moment(30, 15.36e6), moment(20, 1.92e6)):
        Clips(tmp_path).add(clip, QUOTA_BYTES)
    path = Clips(tmp_path).find("A1")
    assert [one["skysift:snr_db"] for one in captures(path)] == [0, 20]
    sigmf.fromfile(path).validate()


def test_a_moment_across_tunings_is_played_back_at_its_own_times(tmp_path):
    (first,) = (clip := moment(20)).excerpts
    later = replace(first, frequency_hz=5.8e9, start_s=0.5, time_utc=NOON + timedelta(seconds=0.5))
    Clips(tmp_path).add(replace(clip, excerpts=(first, later)), QUOTA_BYTES)
    bursts = skysift.scan(Clips(tmp_path).find("A1"), bursts=True).bursts
    assert [one.frequency_hz for one in bursts] == pytest.approx([2.44e9, 5.8e9], abs=0.1e6)
    assert [(one.time_utc - NOON).total_seconds() for one in bursts] == pytest.approx([0, 0.5], abs=1e-4)
    assert skysift.open_recording(Clips(tmp_path).find("A1"), as_is=True).sample_count == 2000


def test_a_damaged_clip_is_set_aside_for_a_new_one(tmp_path):
    Clips(tmp_path).add(moment(5), QUOTA_BYTES)
    Clips(tmp_path).find("A1").write_bytes(b"damaged")
    Clips(tmp_path).add(moment(7), QUOTA_BYTES)
    assert [one["skysift:snr_db"] for one in captures(Clips(tmp_path).find("A1"))] == [7]
    assert next(tmp_path.glob("clips/A1.damaged-*")).read_bytes() == b"damaged"


@given(
    st.sampled_from(["start_s", "offset_hz", "snr_db", "moment", "frequency", "datetime", "sample_start"]),
    st.sampled_from([None, "x", -1, 0, 1e-9, 999, 1e11, -1e11, 1e300, [], "1970-01-01T00:00:00Z"]),
)
def test_a_clip_with_any_damaged_field_is_played_back_or_refused(tmp_path_factory, field, junk):
    folder = tmp_path_factory.mktemp("clips")
    (excerpt,) = (clip := moment(20)).excerpts
    Clips(folder).add(replace(clip, excerpts=(excerpt, replace(excerpt, start_s=0.01))), QUOTA_BYTES)
    with tarfile.open(Clips(folder).find("A1")) as archive:
        archive.extractall(folder, filter="data")
    metadata = json.loads((path := folder / "A1/A1.sigmf-meta").read_text())
    metadata["captures"][1][next(key for key in metadata["captures"][1] if key.endswith(f":{field}"))] = junk
    path.write_text(json.dumps(metadata))
    with suppress(skysift.SkysiftError):
        recording = skysift.open_recording(path)
        with recording.open() as read_into:
            read_into(values := np.zeros(1 << 18, np.float32))
        assert np.isfinite(values).all()
        assert recording.sample_count / recording.sample_rate_hz < 7
