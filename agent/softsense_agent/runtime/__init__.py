"""The running agent: the cycle, and everything that it owns."""
