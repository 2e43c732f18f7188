"""HJ 212-2017, the Chinese standard by which discharge monitors upload their data."""
