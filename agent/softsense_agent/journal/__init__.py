"""The journal: one SQLite file that is the outbox, the trend and the training history."""
