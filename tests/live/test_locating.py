"""Locating in a merging watch, and the limits on what a sensor sends for it."""

import json
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import field_sensor
import numpy as np
import pytest
from fields import CENTER_HZ, DRONE_M, ORIGIN, miss_m, place_keys
from hypothesis import given
from hypothesis import strategies as st
from receivers import Broker, heard, until
from support import noise, shifted

import skysift
from skysift.live.locating.messages import MOST_SAMPLES, Answer, Ask, Holdings, Plan, decoded, encoded, packed, unpacked
from skysift.live.locating.radio_tap import RadioTap
from skysift.live.locating.rounds import Holding
from skysift.live.locating.sensor import MOST_BYTES_A_SECOND, SnippetServer
from skysift.live.locating.station import present_ns
from skysift.live.radios.schedule import SETTLE_S, Sweep, Visit
from skysift.locate.calibration import Calibration
from skysift.locate.snippets import Cut, Snippet
from skysift.pipeline.locating.moments import Moment
from skysift.pipeline.locating.sample_history import Piece, Span
from skysift.site.site import Reference, Site

ZERO_NS, RATE_HZ = 1_800_000_000 * 10**9, 10e6
CUT = Cut(ZERO_NS + 10**6, 0.02, CENTER_HZ + 2e6, 2e6)


def first(events, condition):
    return next(one for one in events if condition(one))


def is_a_fix(event, sensor_count):
    return event.event == "track" and event.position_source == "tdoa" and len(event.levels_db) == sensor_count


def test_four_sensor_processes_locate_over_mosquitto_and_three_go_on_when_one_dies(tmp_path):
    (site := tmp_path / "site.toml").write_text(f'[[zone]]\nname = "runway"\n{place_keys(DRONE_M)}radius_m = 150\n')
    with Broker(tmp_path) as broker, ExitStack() as stack:
        client, told, arguments = broker.client(), [], (str(time.time_ns()), broker.url, tmp_path)
        sensors = [
            stack.enter_context(subprocess.Popen([sys.executable, field_sensor.__file__, str(index), *arguments]))
            for index in range(4)
        ]
        for process in sensors:
            stack.callback(process.kill)
        guard = stack.enter_context(
            skysift.watch(broker.url, site=site, state_folder=tmp_path, page=False, duration_s=240)
        )
        events = (told.append(one) or one for one in guard)

        track = first(events, lambda one: is_a_fix(one, 4) and one.speed_m_s is not None)
        assert miss_m(track) < track.position_error_m < 100
        assert any(one.event == "alert" and (one.severity, one.position_source) == ("critical", "tdoa") for one in told)

        sensors[0].kill()
        lost = first(events, lambda one: one.event == "health" and one.state == "lost")
        assert lost.sensor_id == "north-west"
        later = first(events, lambda one: is_a_fix(one, 3) and one.position_time_utc > lost.time_utc)
        assert miss_m(later) < later.position_error_m < 200
        assert later.id == track.id
        assert len({one.id for one in told if one.event == "alert"}) == 1
        asked = [cut for ask in heard(client, "ask") for cut in ask["cuts"].values()]
        assert asked
        assert all(abs(frequency_hz - CENTER_HZ) < 1e6 and role == "video" for _, _, frequency_hz, _, role in asked)


def test_the_demo_locates_a_silent_intruder():
    with skysift.watch("demo", locate=True, page=False, duration_s=120) as guard:
        track = first(guard, lambda one: is_a_fix(one, 4))
    assert (track.exercise, track.serial, track.verdict) == (True, None, "non-cooperative")
    assert track.position_error_m < 200


@contextmanager
def serving(site):
    """A sensor that holds a tone 2 MHz above its centre, and a far louder one 2 MHz below. It gives a way to ask it."""
    tap, sent, stop = RadioTap(RATE_HZ, 1, site, Calibration()), [], threading.Event()
    tap.hold(is_wanted=True, is_busy=True)
    ones = np.ones(300_000, np.complex64)
    samples = (shifted(ones, 2.1e6, RATE_HZ) + 100 * shifted(ones, -2e6, RATE_HZ)).astype(np.complex64)
    tap.add_piece(Piece(samples.view(np.float32).reshape(1, -1, 2), RATE_HZ, CENTER_HZ, ZERO_NS, 0.0))
    server = SnippetServer("north", [tap], lambda: site)

    def send(leaf, payload):
        sent.extend([payload.partition(b"\n")] * (leaf == "snippet"))

    def ask(cut):
        sent.clear()
        server.receive("ask", encoded(Ask("token", {"north": cut})))
        head, _, content = until(lambda: sent)[0]
        return decoded(Answer, head).refusal, content

    (thread := threading.Thread(target=server.serve, args=(send, stop))).start()
    try:
        yield server, ask
    finally:
        stop.set()
        thread.join()


def holdings(cut):
    span = Span(ZERO_NS, ZERO_NS + 10**9, (2.43e9, 2.45e9))
    return Holdings((Holding(sensor="south", place=ORIGIN, spans=(span,), moments={"T1": [Moment(cut)]}),), ZERO_NS)


@pytest.mark.parametrize(("system_s", "present_s"), [(1.6, 1.6), (86_400, 1)], ids=["behind", "a replay"])
def test_a_fix_is_no_fresher_for_coming_from_a_sensor_that_is_behind(system_s, present_s):
    assert present_ns(holdings(CUT).radios[0], ZERO_NS + round(system_s * 1e9)) == ZERO_NS + round(present_s * 1e9)


def test_a_snippet_is_only_of_a_tracked_band_and_holds_nothing_else():
    cut = CUT._replace(role="video")
    with serving(Site(ORIGIN)) as (server, ask):
        assert ask(cut) == ("the band is no tracked drone's, and no [[reference]] of its site's", b"")
        server.receive("holding", encoded(holdings(cut)))
        refusal, content = ask(cut)
        assert ask(cut._replace(frequency_hz=CENTER_HZ - 2e6))[1] == b""
    power = np.abs(np.fft.fft(unpacked(cut, content, 0).samples)) ** 2
    assert refusal is None
    assert power[round(0.1e6 * cut.duration_s)] > 0.95 * power.sum()


def test_a_sensor_keeps_to_its_bit_rate(monkeypatch):
    monkeypatch.setattr("skysift.live.locating.sensor.time", type("Stopped", (), {"monotonic": lambda: 0.0}))
    with serving(Site(references=(Reference("mast", CUT.frequency_hz, CUT.bandwidth_hz, ORIGIN, None),))) as (_, ask):
        answers = [ask(CUT) for _ in range(8)]
    assert MOST_BYTES_A_SECOND / 2 < sum(len(content) for _, content in answers) <= MOST_BYTES_A_SECOND < 2e6 / 8
    assert "limit" in answers[-1][0]


@pytest.mark.parametrize("cut", [CUT._replace(duration_s=2 * MOST_SAMPLES / 2e6), CUT._replace(bandwidth_hz=0)])
def test_an_ask_beyond_the_limits_is_unreadable(cut):
    with pytest.raises(ValueError, match="beyond the limits"):
        decoded(Ask, encoded(Ask("token", {"north": cut})))


def test_a_byte_a_sample_loses_little_and_keeps_blanks_blank():
    samples = noise(CUT.sample_count).astype(np.complex64)
    samples[:1000] = 0
    read = unpacked(CUT, packed(Snippet(CUT, samples)), 0).samples
    assert not read[:1000].any()
    assert abs(np.vdot(read, samples)) > 0.99 * np.linalg.norm(read) * np.linalg.norm(samples)


def leaves(document):
    for key, value in enumerate(document) if isinstance(document, list) else document.items():
        yield from leaves(value) if isinstance(value, list | dict) and value else [(document, key)]


@given(
    st.sampled_from([Plan((CUT,)), Ask("token", {"north": CUT}), holdings(CUT)]),
    st.integers(0, 99),
    st.none() | st.floats() | st.integers() | st.text(max_size=3),
)
def test_a_damaged_message_is_refused_or_within_the_limits(message, at, value):
    assert encoded(decoded(type(message), encoded(message))) == encoded(message)
    places = list(leaves(document := json.loads(encoded(message))))
    holder, key = places[at % len(places)]
    holder[key] = value
    with suppress(ValueError):
        read = decoded(type(message), json.dumps(document).encode())
        assert all(0 < cut.sample_count <= MOST_SAMPLES for cut in getattr(read, "cuts", {}).values())
        assert all(abs(radio.place.latitude) <= 90 for radio in getattr(read, "radios", ()))


@pytest.mark.parametrize(("every_s", "least", "most"), [(1.0, 0.07, 0.12), (0.15, 0.15, 0.25)])
def test_a_sweep_makes_the_common_dwells_in_at_most_a_quarter_of_its_time(every_s, least, most):
    sweep, now_s, visiting_s = Sweep([(2400e6, 2483.5e6)], 20e6), 0.0, 0.0
    sweep.visits = [Visit(at_s, at_s + 0.07, (2295e6, 2305e6)) for at_s in np.arange(0.5, 30, every_s)]
    while now_s < 30:
        dwell, began_s = sweep.next(now_s), now_s
        while (now_s := now_s + 0.005) < began_s + SETTLE_S + dwell.sample_count / 20e6 and not sweep.is_due(now_s):
            pass
        visiting_s += (now_s - began_s) * (dwell.center_hz == 2300e6)
    assert least < visiting_s / 30 <= most
    assert sweep.locating_share == pytest.approx(visiting_s / 30, abs=0.03)
