"""One route to a name: its gates, its budget, its reasons, and that nothing outside the links knows their names."""

import ast
from pathlib import Path

import pytest
from support import case, noise

import skysift
from skysift import Scene, Signal
from skysift.classify.channel_cache import ChannelCache
from skysift.classify.dispatcher import BUDGET, Dispatcher
from skysift.core.box_array import BoxArray
from skysift.core.bursts import Box, LinkType, Match
from skysift.links import LINKS
from skysift.links.link import Detection, Gate, Link, Rejection, Test
from skysift.measure.iq_buffer import IqBuffer

RATE_HZ = 100e6
MADE_UP = LinkType("made-up", "Made up", "drone", "video")
SHARED_BY_ALL_LINKS = ("LINKS", "registry", "link", "ofdm", "hopper", "places", "user_links", "former_names")
MAY_NAME_LINKS = ("links/", "messages/", "simulate/", "training/papers/", "core/identity.py")


def link_that_names(offset_hz, tried):
    def prove(_, box):
        tried.append(box)
        return Detection(Match(MADE_UP, 0.9, (), 2e6)) if box.offset_hz == offset_hz else Rejection("wrong place")

    return Link(MADE_UP, {}, [Test([Gate((1.6e6, 9e6))], prove)])


def test_larger_strangers_cannot_starve_a_link():
    tried, cache, chunks = [], ChannelCache(), 0
    dispatcher, iq = Dispatcher([link_that_names(45e6, tried)]), IqBuffer.of(noise(100_000), RATE_HZ)
    strangers = [Box(1e-5 * n, 9e-4, 4e6 * place, 3e6, 2.44e9, 20) for place in range(-11, 10) for n in range(9)]
    boxes = BoxArray.of([*strangers, Box(0, 1e-4, 45e6, 2e6, 2.44e9, 5)])
    for chunks in range(1, 9):
        tried.clear()
        found = dispatcher.dispatch(iq, boxes, cache)
        assert len(tried) <= BUDGET + 1
        if any(one.match for one in found.bursts):
            break
        cache = cache.after(found.proven, found.tried.items(), chunks * 1e-3)
    assert chunks == 1


def test_an_unknown_burst_says_why():
    boxes = BoxArray.of([Box(0, 1e-4, 0, 2e6, None, 9), Box(0, 1e-4, 30e6, 20e6, None, 9)])
    found = Dispatcher([link_that_names(1, [])]).dispatch(IqBuffer.of(noise(100_000), RATE_HZ), boxes, ChannelCache())
    assert [one.why_unknown for one in found.bursts] == [
        "made-up: wrong place",
        "no link has bursts of this width and length",
    ]


def test_the_reason_reaches_the_events():
    result = skysift.scan(Scene([Signal("ocusync", "o4-10mhz")], 20e6, 0.02).recording(), bursts=True)
    assert all("not known to lie in a drone band" in one.why_unknown for one in result.bursts if one.duration_s > 4e-4)
    assert any(line.startswith("Why it has no name") for line in result.tracks[0].evidence)


def test_no_other_module_names_a_link():
    source, named = Path(skysift.__file__).parent, []
    for path in source.rglob("*.py"):
        if not path.relative_to(source).as_posix().startswith(MAY_NAME_LINKS):
            for node in ast.walk(ast.parse(path.read_text())):
                imported = (
                    [node.module or "", *(one.name for one in node.names)] if isinstance(node, ast.ImportFrom) else [""]
                )
                package, *modules = imported[0].removeprefix("skysift.").split(".")
                is_a_links_module = package == "links" and (modules or imported[1:])[0] not in SHARED_BY_ALL_LINKS
                if is_a_links_module or (isinstance(node, ast.Constant) and node.value in LINKS):
                    named.append(f"{path.relative_to(source)}:{node.lineno}")
    assert named == []


def test_a_valid_wav_with_one_frame():
    assert [track.link for track in skysift.scan(case("samples/anafi.wav")).tracks] == ["wifi"]


def test_meters_stay_in_the_recorded_band_and_bring_no_hint():
    result = skysift.scan(case("samples/meters.cu8"), sample_rate_hz=2.4e6, center_hz=868.625e6)
    assert result.tracks
    assert (result.summary.hints, result.alerts) == ((), [])
    for track in result.tracks:
        assert 867.42e6 < track.frequency_hz - track.span_hz / 2 < track.frequency_hz + track.span_hz / 2 < 869.83e6


def test_the_middle_of_a_cell_is_no_bluetooth():
    result = skysift.scan(case("samples/lte-801.cu8"), sample_rate_hz=1.92e6, center_hz=801e6)
    assert {track.link for track in result.tracks} - {"unknown"} == {"cellular"}


@pytest.mark.parametrize(("center_hz", "gain", "words"), [(None, 1, "--center"), (2.44e9, 40, "clipped")])
def test_a_scan_says_what_it_could_not_look_for(center_hz, gain, words):
    values = (noise(400_000).view("f4") * 20 * gain).clip(-128, 127).astype("i1").reshape(-1, 2)
    (hint,) = skysift.scan(values, sample_rate_hz=20e6, center_hz=center_hz).summary.hints
    assert words in hint
