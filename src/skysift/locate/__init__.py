"""From delays, bearings and levels to positions. It knows no link."""
