"""Getting alerts to other systems: the outbox, its couriers, and a channel for each protocol."""
