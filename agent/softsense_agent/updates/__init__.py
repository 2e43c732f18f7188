"""Take signed models over the broker, try them, and keep the best one in service."""
