"""Links from a user's file, and rows that are written from measurements."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import capture, manifest, run_cli

import skysift
from skysift import Scene, Signal, SkysiftError
from skysift.links.user_links import links_of, row_of, rows_in
from skysift.simulate.receiver import LOW_COST

OFDM = {"name": "acme", "spacing_hz": "40k", "symbol_s": "28us", "width_hz": "6M", "period_s": "5ms"}
HOPPER = {"name": "acme", "modulation": "fsk", "width_hz": "400k", "packet_s": "1.1ms", "period_s": "3.3ms"}
LORA = {"modulation": "lora", "width_hz": "500k", "spreading_factor": 6, "packet_s": "4ms", "period_s": "7.7ms"}
ROWS = {
    "ofdm": ("ofdm", OFDM, 0.04),
    "continuous": ("ofdm", OFDM | {"period_s": None}, 0.11),
    "hopping ofdm": ("ofdm", OFDM | {"width_hz": "2M", "hops": True}, 0.05),
    "like lte": ("ofdm", OFDM | {"spacing_hz": "15k", "symbol_s": "71.4us", "bands_hz": [["1.3G", "1.5G"]]}, 0.04),
    "fsk": ("hopper", HOPPER, 0.15),
    "lora": ("hopper", HOPPER | LORA, 0.25),
    "other": ("hopper", HOPPER | {"modulation": "other"}, 0.15),
}


def recording_of(links, duration_s, seed, snr_db=15):
    signal = Signal("acme", offset_hz=1e6, snr_db=snr_db, links=links)
    return skysift.read_samples(Scene([signal], 12e6, duration_s, 1.4e9, "cs8", seed, receiver=LOW_COST).recording())


@pytest.mark.parametrize("name", ROWS)
def test_a_row_that_is_measured_from_an_unknown_track_names_the_next_recording(name, tmp_path):
    table, values, duration_s = ROWS[name]
    true_links = links_of([true_row := row_of(table, values)])
    first, second = recording_of(true_links, duration_s, 1), recording_of(true_links, duration_s, 2, snr_db=8)
    assert not skysift.scan(first).alerts
    row = skysift.add_link(first, "mine", tmp_path / "links.toml").row
    for key in ("spacing_hz", "symbol_s", "packet_s", "period_s", "modulation", "hops", "kind"):
        expected = getattr(true_row, key, None)
        assert getattr(row, key, None) == (pytest.approx(expected, rel=0.02) if type(expected) is float else expected)
    assert [alert.link for alert in skysift.scan(second, links=tmp_path / "links.toml").alerts] == ["mine"]
    assert [alert.link for alert in skysift.scan(second, links=true_links).alerts] == ["acme"]


def test_the_commands_share_one_file_and_keep_its_comments(tmp_path):
    (tmp_path / "made-up.toml").write_text(row_of("ofdm", OFDM).to_toml())
    (tmp_path / "links.toml").write_text(mine := f"# mine\nversion = 1\n{row_of('hopper', HOPPER).to_toml()}")
    run_cli("simulate", "a", "-s", "acme", "--links", "made-up.toml", "--rate", "10M", cwd=tmp_path)
    done = run_cli("add-link", "video", "a.sigmf-meta", cwd=tmp_path)
    assert "that name to 20 bursts" in done.stdout
    assert (tmp_path / "links.toml").read_text().startswith(mine)
    for _ in range(2):
        result = skysift.scan(tmp_path / "a.sigmf-meta", links=tmp_path / "links.toml", annotate=True)
    assert "Drone found: video." in repr(result)
    labels = [one["core:label"] for one in json.loads((tmp_path / "a.sigmf-meta").read_text())["annotations"]]
    assert labels.count("video") == labels.count("acme") == 20
    with skysift.watch(
        tmp_path / "a.sigmf-meta", links=tmp_path / "links.toml", page=False, state_folder=tmp_path
    ) as w:
        assert {event.link for event in w if isinstance(event, skysift.AlertEvent)} == {"video"}
    with pytest.raises(SkysiftError, match="has a name already"):
        skysift.add_link(tmp_path / "a.sigmf-meta", "again", tmp_path / "links.toml")


def test_what_no_row_can_describe_writes_nothing(tmp_path):
    recording = Scene([Signal("unknown-video", "single-carrier")], 30e6, 0.03).recording()
    with pytest.raises(SkysiftError, match="train a model"):
        skysift.add_link(recording, "mine", tmp_path / "links.toml")
    with pytest.raises(SkysiftError, match="choose from T1"):
        skysift.add_link(recording, "mine", tmp_path / "links.toml", track="T9")
    assert not list(tmp_path.iterdir())


def test_an_ambient_row_quiets_its_own_link_and_hides_no_known_drone():
    links = links_of([row_of("ofdm", OFDM | {"kind": "ambient"})])
    recording = Scene([Signal("acme", links=links)], 12e6, 0.2, 2.44e9).recording()
    assert [alert.link for alert in skysift.scan(recording).alerts] == ["unknown-video"]
    assert not skysift.scan(recording, links=links).alerts
    twin = OFDM | {"kind": "ambient", "spacing_hz": 10937.5, "symbol_s": 544 / 5.6e6, "width_hz": "4.7M"}
    result = skysift.scan(Scene([Signal("artosyn")], 12e6, 0.04).recording(), links=links_of([row_of("ofdm", twin)]))
    assert [alert.link for alert in result.alerts] == ["artosyn"]


@pytest.mark.parametrize("name", ["wifi-a-6mbps.cs16", "lte-fdd-10mhz.cs8", "ble.cf32", "lora.cs8", "zigbee.cf32"])
def test_real_ambient_signals_fit_none_of_the_rows(name):
    rows = [
        row_of(table, values | {"kind": "drone", "bands_hz": []} if table == "ofdm" else values | {"kind": "drone"})
        for table, values, _ in ROWS.values()
    ]
    known = manifest(f"ambient/{name}")
    result = skysift.scan(capture(f"ambient/{name}"), sample_rate_hz=known["sample_rate_hz"], links=links_of(rows))
    assert "acme" not in result.summary.bursts_by_link


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"version": 2}, "upgrade"),
        ({"link": [OFDM]}, r"\[\[ofdm\]\] or \[\[hopper\]\]"),
        ({"ofdm": [OFDM] * 65}, "over 64 rows"),
        ({"ofdm": [OFDM, {"name": "b", "spacing": 4e4}]}, "ofdm row 2: 'spacing' is not a key"),
        ({"ofdm": [{"name": "b"}]}, "spacing_hz: field required"),
        ({"ofdm": [OFDM | {"name": "ocusync"}]}, "uses the name"),
        ({"ofdm": [OFDM | {"name": "<b>"}]}, "small letters"),
        ({"ofdm": [OFDM | {"symbol_s": "25us"}]}, "includes the cyclic prefix"),
        ({"ofdm": [OFDM | {"width_hz": "wide"}]}, "not a frequency"),
        ({"ofdm": [OFDM | {"spacing_hz": "312.5k", "symbol_s": "4us"}]}, "Wi-Fi's symbol time"),
        ({"ofdm": [OFDM | {"spacing_hz": "30k", "symbol_s": "35.7us", "kind": "ambient"}]}, "would hide them"),
        ({"hopper": [HOPPER | {"packet_s": "4.3ms", "period_s": "9ms", "kind": "ambient"}]}, "timing of FrSky"),
        ({"hopper": [HOPPER | {"modulation": "lora"}]}, "spreading_factor"),
        ({"hopper": [HOPPER], "ofdm": [OFDM]}, "differ in kind"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(document, message):
    with pytest.raises(SkysiftError, match=message):
        links_of(rows_in(document))


def test_an_emptied_file_is_not_taken_for_no_links(tmp_path):
    (tmp_path / "links.toml").touch()
    with pytest.raises(SkysiftError, match="holds no links"):
        skysift.load_links(tmp_path / "links.toml")


VALUES = st.floats() | st.integers() | st.text(max_size=5) | st.booleans() | st.lists(st.floats(), max_size=2)


@given(st.sampled_from(list(ROWS.values())), st.data())
def test_any_value_is_refused_or_makes_a_row_that_reads_back(case, data):
    table, values, _ = case
    key = data.draw(st.sampled_from(list(type(row_of(table, values)).model_fields)))
    try:
        row = row_of(table, values | {key: data.draw(VALUES)})
    except SkysiftError:
        return
    (again,) = rows_in(tomllib.loads(row.to_toml()))
    assert again.to_toml() == row.to_toml()
    assert list(links_of([row])) == [row.name]
