"""The packet captures with known answers, through a whole scan."""

import pytest
from support import case

import skysift


def scan(name):
    return skysift.scan(case(f"identities/{name}"), site=case("verdicts/site.toml"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("french.pcap", ("1234F000000EXAMPLE1", 48.2001, 2.3002, 80)),
        ("gb46750.pcap", ("1581F0000000EXAMPLE2", 30.5001, 120.6002, 108)),
        ("ppi.pcap", ("EXAMPLE3", 51.4, 7.2, 20)),
        ("btsnoop_hci.log", ("EXAMPLE6", None, None, None)),
    ],
)
def test_one_aircraft_and_one_alert(name, expected):
    result = scan(name)
    assert [(one.serial, one.latitude, one.longitude, one.height_m) for one in result.drones] == [expected]
    assert (len(result.alerts), result.summary.skipped) == (1, ())


def test_five_toys():
    result = scan("toys.pcap")
    assert len(result.drones) == len(result.alerts) == len({one.network_name for one in result.identities}) == 5
