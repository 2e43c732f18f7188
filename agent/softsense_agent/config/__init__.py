"""The agent's configuration: its tables, how a file is read, and the checks against models."""
