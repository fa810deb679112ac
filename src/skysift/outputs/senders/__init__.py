"""Sends alerts to other systems: the outbox, a worker for each output, and a connection for each protocol."""
