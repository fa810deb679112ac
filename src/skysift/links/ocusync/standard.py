"""OcuSync's channels and packets."""

from skysift.core.bursts import LinkType

OCUSYNC = LinkType("ocusync", "DJI OcuSync video", "drone", "video", family="ocusync", maker="DJI")
MODES_MHZ = {601: 10, 1201: 20}  # by subcarriers, counting the centre one
PACKET_SYMBOLS = 15
