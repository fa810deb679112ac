"""Locating with several sensors, from their recordings or over a broker."""
