"""One of four sensors that hear a simulated drone in real time: `python field_sensor.py INDEX ZERO_NS URL FOLDER`."""

import sys
from pathlib import Path

from fields import CENTER_HZ, DRONE_M, ORIGIN, place_keys

import skysift
from skysift.simulate.field import Field, FieldRadio, Sender, square
from skysift.simulate.scene import Signal

RATE_HZ = 2e6  # a part of the link, so that four sensors keep up on a busy machine

if __name__ == "__main__":
    index, zero_ns, url, folder = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], Path(sys.argv[4])
    drone = Sender(Signal("artosyn", snr_db=12), CENTER_HZ, DRONE_M, repeats=True)
    field = Field([drone], square(), ORIGIN, zero_ns, echo_count=0)
    name, site = field.sensors[index].name, folder / f"{index}.toml"
    site.write_text(f'[sensor]\n{place_keys(field.sensors[index].position_m)}[[output]]\nurl = "{url}"\n')
    options = {"site": site, "sensor_id": name, "state_folder": folder / name, "page": False, "duration_s": 300}
    list(skysift.watch(FieldRadio(field, index, RATE_HZ), center_hz=CENTER_HZ, **options))
