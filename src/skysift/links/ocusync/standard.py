"""OcuSync's channels and frames."""

from skysift.core.bursts import LinkType

OCUSYNC = LinkType("ocusync", "DJI OcuSync video", "drone", "video", family="ocusync", maker="DJI")
MODES_MHZ = {601: 10, 1201: 20, 2401: 40}  # by subcarriers, counting the centre one; the last count is inferred
REFERENCE_EVERY = 7  # symbols: half a millisecond, from a burst's first symbol to its last
O4_WIDTHS_HZ = (9.03e6, 18.03e6, 36.03e6, 54.03e6)  # the first two are measured, and the others scaled from them
O4_FRAME_S = 2.5e-3
