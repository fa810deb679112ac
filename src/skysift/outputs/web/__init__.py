"""The live page, the metrics and the health endpoint."""
