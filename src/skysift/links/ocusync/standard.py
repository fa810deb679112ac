"""OcuSync's channels and packets."""

NAME = "ocusync"
MODES_MHZ = {601: 10, 1201: 20}  # by carriers, counting the centre one
PACKET_SYMBOLS = 15
