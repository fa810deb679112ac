"""What DroneRF's files do not say of themselves."""

import re

RATE_HZ = 40e6
FILE_NAME = re.compile(r"(?P<code>[01]{5})(?P<band>[LH])_(?P<number>\d+)\.csv", re.IGNORECASE)
