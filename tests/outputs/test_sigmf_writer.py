"""Checked against the SigMF project's own library, and NumPy's calendar."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st

from skysift.core.earth import Place
from skysift.outputs.sigmf_writer import Annotation, Capture, Metadata, archive_bytes, unix_ns, writing_pair

SAMPLES = (np.arange(24) + 1j).astype(np.complex64).reshape(8, 3)


def test_channels_place_and_nanoseconds_read_back(tmp_path):
    metadata = Metadata(np.dtype("<f4"), 1e6, "a test", channels=3)
    with writing_pair(tmp_path / "a.b", metadata) as writer:
        for part in (SAMPLES[:5], SAMPLES[5:]):
            capture = Capture(writer.sample_count, 2.44e9, 1_597_301_540_727_136_629, Place(51.5, 12.0), 0.0)
            metadata.captures.append(capture)
            writer.write(part)
        metadata.annotations += [Annotation(5, 3, "later", extra={"track": "T1"}), Annotation(0, 5, "first")]
    recording = sigmf.fromfile(str(tmp_path / "a.b.sigmf-meta"))
    recording.validate()
    assert np.array_equal(recording.read_samples(), SAMPLES)
    assert recording.get_captures()[1] == {
        "core:sample_start": 5,
        "core:frequency": 2.44e9,
        "core:datetime": "2020-08-13T06:52:20.727136629Z",
        "core:geolocation": {"type": "Point", "coordinates": [12.0, 51.5, 0.0]},
    }
    assert [one["core:label"] for one in recording.get_annotations()] == ["first", "later"]
    assert recording.get_global_field("core:extensions")[0]["name"] == "skysift"


@given(st.integers(0, 2**62))
def test_a_time_keeps_every_nanosecond(time_ns):
    text = Capture(time_ns=time_ns).to_dict()["core:datetime"]
    assert np.datetime64(text.removesuffix("Z"), "ns").astype(np.int64) == time_ns


@given(st.datetimes(datetime(1970, 1, 1), timezones=st.just(UTC)))
def test_a_datetime_is_written_as_it_is(moment):
    assert datetime.fromisoformat(Capture(time_ns=unix_ns(moment)).to_dict()["core:datetime"]) == moment


def test_samples_of_the_wrong_kind_or_shape_leave_no_files(tmp_path):
    for stored, channels in (("<i2", 3), ("<f4", 5)):
        metadata = Metadata(np.dtype(stored), 1e6, channels=channels)
        with pytest.raises((TypeError, ValueError)), writing_pair(tmp_path / "a", metadata) as writer:
            writer.write(SAMPLES)
    assert not list(tmp_path.iterdir())


def test_an_archive_passes_its_checksum(tmp_path):
    metadata = Metadata(np.dtype("<f4"), 1e6, captures=[Capture(0, 1e9), Capture(0, 2e9)])
    (tmp_path / "a.sigmf").write_bytes(archive_bytes("a", metadata, SAMPLES[:, 0]))
    recording = sigmf.fromfile(str(tmp_path / "a.sigmf"))
    assert np.array_equal(recording.read_samples(), SAMPLES[:, 0])
    assert json.loads(recording.dumps())["captures"] == [{"core:sample_start": 0, "core:frequency": 2e9}]
