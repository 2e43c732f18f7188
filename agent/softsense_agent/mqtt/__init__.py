"""MQTT: a connection that mends itself, and delivery of the journal over it."""
