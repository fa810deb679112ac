"""Running a sensor: `watch`, `record` and `check`, its radios, its health, and merging other sensors."""
