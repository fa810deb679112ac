"""Opening, reading and sweeping radios, and judging whether they still hear."""
