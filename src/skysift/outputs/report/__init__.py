"""The reports: of a scan, of an incident and of a period."""
