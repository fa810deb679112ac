"""The site file: its schema, its geometry, intents, and the outputs' settings."""
