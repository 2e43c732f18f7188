"""The default method: several models of different kinds, weighted by how well each does."""

from softsense_trainer.training.auto.fitting import fit_auto

__all__ = ["fit_auto"]
