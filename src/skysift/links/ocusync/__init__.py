"""DJI OcuSync video, of every generation. Sources: tmbinc/random (dji/ocusync2) and holdTheDoorHoid/rotorscope.

It has the numerologies of LTE and NR, so spacing alone names nothing. Its reference symbols, or else its band, must.
"""

from functools import partial
from math import inf

from skysift.core.modulation import SPACING_15_KHZ, SPACING_30_KHZ
from skysift.links.dji_frames import SPACING_HZ
from skysift.links.link import Gate
from skysift.links.ocusync.generate import transmit, transmit_o4, transmit_unpaired
from skysift.links.ocusync.references import by_references, without_pilots
from skysift.links.ocusync.standard import MODES_MHZ, O4_FRAME_S, O4_WIDTHS_HZ, OCUSYNC
from skysift.links.ofdm import OfdmMode, ofdm_link

O4 = OfdmMode(
    OCUSYNC,
    "DJI O4",
    SPACING_30_KHZ,
    O4_WIDTHS_HZ,
    frame=(Gate(duration_s=(0.3e-3, 0.72e-3)), O4_FRAME_S),
    is_sought_below_noise=True,
)
_MODES = (
    OfdmMode(
        OCUSYNC,
        "OcuSync 1 to 3, though no reference symbol of DJI's was seen",
        SPACING_15_KHZ,
        tuple(subcarriers * SPACING_HZ for subcarriers in MODES_MHZ),
        signature=by_references,
        sign=without_pilots,
        # Down to a crest that multipath leaves of a weak burst, if that is longer than most narrow packets.
        more_gates=[Gate((2.5e6, 9e6), (0.3e-3, inf)), Gate((1.5e6, 9e6), (1e-3, inf))],
        is_sought_below_noise=True,
    ),
    O4,
)
_o3 = partial(transmit, frame_s=10e-3, bursts_s=[(0, 2e-3), (5e-3, 1e-3), (7e-3, 1e-3)])
_o4 = partial(transmit_o4, frame_s=O4_FRAME_S, bursts_s=[(0.92e-3, 0.52e-3)])  # after the uplink's burst

LINK = ofdm_link(
    _MODES,
    {
        "10mhz": partial(transmit, subcarriers=601, frame_s=5e-3, bursts_s=[(0, 3e-3)]),
        "20mhz": partial(transmit, subcarriers=1201, frame_s=6e-3, bursts_s=[(0, 4e-3)]),
        "40mhz": partial(transmit, subcarriers=2401, frame_s=5e-3, bursts_s=[(0, 3.5e-3)]),
        "10mhz-idle": partial(transmit, subcarriers=601, frame_s=4e-3, bursts_s=[(0, 1e-3)]),
        "10mhz-grounded": partial(transmit, subcarriers=601, frame_s=2e-3, bursts_s=[(0, 0.5e-3)]),
        "10mhz-unpaired": transmit_unpaired,
        "o3-10mhz": partial(_o3, subcarriers=601),
        "o3-20mhz": partial(_o3, subcarriers=1201),
        **{
            f"o4-{mhz}mhz": partial(_o4, width_hz=width_hz)
            for mhz, width_hz in zip((10, 20, 40, 60), O4_WIDTHS_HZ, strict=True)
        },
        "o4-10mhz-flying": partial(
            transmit_o4, width_hz=O4_WIDTHS_HZ[0], frame_s=5e-3, bursts_s=[(0, 3e-3), (4.2e-3, 0.5e-3)]
        ),
    },
)
