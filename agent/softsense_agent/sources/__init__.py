"""Links to analyzers: one folder or file for each protocol."""
