"""What simulated aircraft say."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count

from skysift.core.identity import Identity


def example_at(time_s: float) -> Identity:
    """Make a plainly fictional aircraft, flying north over the open Atlantic."""
    speed_m_s, metres_per_degree = 5.0, 111_000
    return Identity(
        protocol="remote-id",
        transport="wifi-beacon",
        address="02:00:00:00:00:01",
        serial="SIMULATED0000001",
        model="Mavic Air 2",
        aircraft_type="rotorcraft",
        network_name="RID-SIMULATED0000001",
        operator_id="SIMULATED-OPERATOR",
        latitude=30.001 + speed_m_s * time_s / metres_per_degree,
        longitude=-40.0,
        altitude_m=60.0,
        altitude_datum="wgs84",
        height_m=50.0,
        speed_m_s=speed_m_s,
        climb_m_s=0.0,
        course_deg=0.0,
        airborne=True,
        operator_latitude=30.0,
        operator_longitude=-40.0,
        home_latitude=30.0,
        home_longitude=-40.0,
    )


def broadcasts(identity_at: Callable[[float], Identity], period_s: float) -> Iterator[tuple[float, Identity]]:
    """Give each time and identity, without end. They are numbered, unless they have a sequence already."""
    for index in count():
        identity = identity_at(index * period_s)
        yield index * period_s, replace(identity, sequence=index) if identity.sequence is None else identity
