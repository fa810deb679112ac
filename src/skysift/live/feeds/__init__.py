"""The sources that `watch` runs, each with its health."""
