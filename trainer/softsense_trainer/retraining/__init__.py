"""Refit a model on its own history and on what its agent has seen since."""
