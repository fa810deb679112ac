"""The HTML report of a scan."""
