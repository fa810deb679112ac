"""The model of the Earth, against PROJ's."""

import math

import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysift.core.earth import LocalFrame, Place

GEOD = pyproj.Geod(ellps="WGS84")
places = st.builds(Place, st.floats(-89.9, 89.9), st.floats(-180, 180))
bearings, altitudes = st.floats(0, 360), st.floats(-400, 20_000)


def reached(origin, bearing_deg, distance_m):
    longitude, latitude, _ = GEOD.fwd(origin.longitude, origin.latitude, bearing_deg, distance_m)
    return Place(latitude, longitude)


@given(places, bearings, st.floats(1, 500_000))
def test_distances_and_bearings_are_the_geodesics(origin, bearing_deg, distance_m):
    other = reached(origin, bearing_deg, distance_m)
    assert origin.distance_m(other) == pytest.approx(distance_m, abs=0.1)
    assert math.remainder(origin.bearing_deg(other) - bearing_deg, 360) == pytest.approx(0, abs=1e-3)
    frame = LocalFrame(origin, 300)
    assert frame.from_map(*frame.to_map(other)).distance_m(other) < 0.2


@given(places, places)
def test_any_distance_is_near_the_geodesics(one, other):
    assert one.distance_m(other) == pytest.approx(GEOD.inv(*one[::-1], *other[::-1])[2], rel=0.01, abs=1e-6)


@given(places, altitudes, bearings, st.floats(0, 2e6), altitudes)
def test_local_coordinates_are_projs_and_lead_back(origin, origin_m, bearing_deg, distance_m, altitude_m):
    topocentric = pyproj.Transformer.from_pipeline(
        "+proj=pipeline +step +proj=cart +ellps=WGS84 +step +proj=topocentric +ellps=WGS84 "
        f"+lat_0={origin.latitude:.15f} +lon_0={origin.longitude:.15f} +h_0={origin_m:.9f}"
    )
    frame, place = LocalFrame(origin, origin_m), reached(origin, bearing_deg, distance_m)
    local = frame.to_local(place, altitude_m)
    assert local == pytest.approx(topocentric.transform(place.longitude, place.latitude, altitude_m), abs=1e-3)
    back, back_m = frame.from_local(*local)
    assert (back.distance_m(place), back_m) == pytest.approx((0, altitude_m), abs=1e-3)
