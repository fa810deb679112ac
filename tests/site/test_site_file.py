"""Site files, GeoJSON and intents, good and bad."""

import json
import re
import subprocess
import sys

import pytest
from airfield import FRIEND, RUNWAY, SENSOR, at, intent, site_of
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT

import skysift
from skysift.airspace.verdicts import locate
from skysift.core.earth import Fix, Place
from skysift.live.site_follower import SiteFollower

ZONE = '[[zone]]\nname = "z"\n'


def square(half_m):
    corners = (at(east * half_m, north * half_m) for east, north in ((-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)))
    return [[corner["longitude"], corner["latitude"], 0] for corner in corners]


def examples_in(page):
    return re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL)


def proximity(site, **place):
    return locate(site, Fix(Place(**place))).proximity


def test_geojson_keeps_its_order_of_coordinates_and_its_holes(tmp_path):
    geometry = {"type": "MultiPolygon", "coordinates": [[square(1000), square(300)]]}
    collection = {"type": "FeatureCollection", "features": [{"type": "Feature", "geometry": geometry}]}
    site = site_of(tmp_path, ZONE + 'geojson = "z.json"', z=collection)
    found = [proximity(site, **at(east_m)) for east_m in (0, 305, 995, 1005, 1105)]
    assert found == ["outside", "inside", "inside", "approaching", "outside"]


def test_an_emptied_file_does_not_take_away_a_running_watchs_outputs(tmp_path):
    site = site_of(tmp_path, '[[output]]\nurl = "cot+udp://127.0.0.1:9"')
    follower = SiteFollower(path := tmp_path / "site.toml")
    path.write_text("")
    assert follower.poll(site) is None
    with pytest.raises(skysift.SkysiftError, match="it is empty"):
        follower.poll(site)


def test_a_polygon_across_the_date_line(tmp_path):
    site = site_of(tmp_path, ZONE + "polygon = [[-16.1, 179.9], [-16.1, -179.9], [-15.9, -179.9], [-15.9, 179.9]]")
    assert [proximity(site, latitude=-16, longitude=east) for east in (180, -179.95, 0)] == [
        "inside",
        "inside",
        "outside",
    ]


def test_a_file_from_windows_with_single_brackets_and_a_quoted_time(tmp_path):
    (tmp_path / "s.toml").write_bytes(b'\xef\xbb\xbf[allow]\r\nserial = "a1"\r\nend = "2026-05-01 14:00+02:00"\r\n')
    (permit,) = skysift.load_site(tmp_path / "s.toml").permits
    assert (permit.ids, permit.window.end.isoformat()) == ({"serial": "A1"}, "2026-05-01T12:00:00+00:00")


def test_words_are_read_as_people_type_and_paste_them(tmp_path):
    zone = '[[zone]]\nname = "Vorfeld\\u00a0Su\\u0308d"\nradius_m = 90\nseverity = "High"\ndatum = "WGS84"\n'
    fixed = (
        '[[fixed]]\nname = "a"\nlink = "Analog FPV video"\nfrequency_hz = "5.8G"\nbandwidth_hz = "9M"\nsnr_db = 20\n'
    )
    site = site_of(tmp_path, SENSOR + zone + FRIEND + 'zone = "vorfeld s\\u00fcd"\n' + fixed)
    (allowed,) = site.permits[0].zones
    assert (allowed.name, allowed.severity, site.nuisances[0].link) == ("Vorfeld S\u00fcd", "high", "analog-video")


def test_one_of_several_intents_is_picked_by_id(tmp_path):
    files = {"a": [intent("Contingent", "one"), intent(id="two")["operational_intent"]]}
    assert len(site_of(tmp_path, FRIEND + 'intent = "a.json"\nintent_id = "TWO"', **files).permits[0].legs) == 2
    with pytest.raises(skysift.SkysiftError, match="holds 2 intents; pick one with intent_id"):
        site_of(tmp_path, FRIEND + 'intent = "a.json"', **files)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[allow]]\nserial = ABC", "not valid TOML: Invalid value (at line 2"),
        ("[[allowed]]\nserial = 'A'", "allowed: no such key; did you mean allow?"),
        (FRIEND + FRIEND + "ende = 2026-05-01T12:00:00Z", "[[allow]] 2 (FRIEND): ende: no such key; did you mean end?"),
        ("[[allow]]\nserial = 1234", "[[allow]] 1 (1234): serial: it should be text; put it in quotes"),
        ("[[allow]]\nserial = ' '", "serial: it is empty"),
        ("[[allow]]\nname = 'any'", "names no aircraft"),
        ("[[allow]]\ntag = '-'", "tag should be hexadecimal"),
        ("allow = ['A']", "[[allow]] 1: it should hold keys and their values"),
        (FRIEND + "end = 2026-05-01T12:00:00", "has no time zone"),
        (FRIEND + "end = '01/05/2026'", "end: '01/05/2026' is not a time"),
        (FRIEND + "start = 2026-05-01T12:00:00Z\nend = 2026-05-01T13:00:00+02:00", "end is not after start"),
        (RUNWAY + FRIEND + "zone = 'apron'", "there is no zone 'apron'"),
        (RUNWAY + FRIEND + "zone = []", "zone: it is empty"),
        (FRIEND + "intent = 'none.json'", "none.json: No such file"),
        ("[sensor]\nlatitude = 95\nlongitude = 7", "[sensor]: latitude: it should be less than or equal to 90, not 95"),
        (ZONE + "radius_m = 100", "[[zone]] 1 (z): give it one shape"),
        (SENSOR + ZONE + "radius_m = nan", "radius_m"),
        (SENSOR + ZONE + "latitude = 7\nlongitude = 51\nradius_m = 9", "not swapped"),
        (ZONE + "polygon = [[0, 0], [0.1, 0.1], [0, 0.1], [0.1, 0]]", "edges cross"),
        (ZONE + "polygon = [[0, 0], [0, 1], [0, 0]]", "three different corners"),
        (RUNWAY + "floor_m = 400", "floor_m is not below ceiling_m"),
        ("[[fixed]]\nname = 'a'\nfrequency_hz = 5800\nbandwidth_hz = 20", "with their units"),
        ("version = 2\nnovelty = 1", "upgrade it"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("a = " + "[" * 64 + "]" * 64, "over 64 levels"),
        ("a" + ".a" * 200_000 + " = 1", "over 64 levels"),
        ("#" * (17 << 20), "over the limit of 16 MB"),
        ("[[allow]]\nserial =\N{NO-BREAK SPACE}'A'", "There is a no-break space there"),
        ("[[allow]]\nserial = \N{LEFT DOUBLE QUOTATION MARK}A", "There is a left double quotation mark there"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(skysift.SkysiftError, match=r"site\.toml: .*" + re.escape(message)):
        site_of(tmp_path, text)


def test_an_intent_in_feet_is_refused(tmp_path):
    feet = json.loads(json.dumps(intent()).replace('"W84", "units": "M"', '"W84", "units": "FT"'))
    with pytest.raises(skysift.SkysiftError, match="volumes 1, volume, altitude_lower, units: it should be 'M'"):
        site_of(tmp_path, FRIEND + 'intent = "a.json"', a=feet)


def _places_in(document):
    for key, value in document.items() if isinstance(document, dict) else enumerate(document):
        yield document, key
        if isinstance(value, dict | list):
            yield from _places_in(value)


@given(
    st.data(),
    st.recursive(
        st.none() | st.floats() | st.integers() | st.text(max_size=3), lambda inner: st.lists(inner, max_size=3)
    ),
)
def test_damaged_json_loads_or_is_refused(tmp_path_factory, data, junk):
    files = {"a": intent(), "z": {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [square(99)]}}}
    holder, key = data.draw(st.sampled_from(list(_places_in(files))))
    holder[key] = junk
    try:
        site = site_of(tmp_path_factory.mktemp("site"), f'{ZONE}geojson = "z.json"\n{FRIEND}intent = "a.json"', **files)
    except skysift.SkysiftError as error:
        assert re.search(r"\): [az]\.json: [^\n]+$", str(error))
    else:
        assert proximity(site, **at(5000)) in ("outside", "inside", "approaching")


TOML_VALUES = st.sampled_from(
    ["nan", "-1", "1e999", "0", "true", '""', '"\\u0000"', '"."', "[]", "[[]]", "[1, 'a']", "{}", "{a = 1}", "9" * 400]
) | st.sampled_from(["0001-01-01T00:00:00+14:00", "2026-05-01", "12:00:00", '"1e999 GHz"', '"http://["'])


@pytest.mark.parametrize(("page", "load"), [("site", skysift.load_site), ("identities", skysift.load_makers)])
@given(data=st.data())
@settings(max_examples=200)
def test_a_damaged_site_or_makers_file_loads_or_is_refused(tmp_path_factory, page, load, data):
    lines = max(examples_in(page), key=len).replace('intent = "flight.json"', "").splitlines()
    for number in data.draw(st.lists(st.integers(0, len(lines) - 1), min_size=1, max_size=2)):
        key = lines[number].partition("=")[0].strip("[] ")
        lines[number] = data.draw(st.just("") | TOML_VALUES.map(f"{key} = ".__add__))
    (path := tmp_path_factory.getbasetemp() / "damaged.toml").write_text("\n".join(lines))
    try:
        load(path)
    except skysift.SkysiftError as error:
        assert re.fullmatch(r".*damaged\.toml: [^\n]+", str(error))


def test_the_manuals_examples_load(tmp_path):
    examples = examples_in("site")
    assert examples
    for example in examples:
        assert site_of(tmp_path, example, flight=intent()).permits


def test_geometry_loads_only_for_a_site_that_has_some(tmp_path):
    (tmp_path / "s.toml").write_text(FRIEND)
    code = (
        "import sys, skysift.cli, skysift.api; assert 'pydantic' not in sys.modules; skysift.load_site('s.toml');"
        "assert not {'shapely', 'pyproj'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
