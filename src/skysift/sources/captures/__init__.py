"""Packet captures from Wi-Fi cards and Bluetooth sniffers."""
