"""What the papers do to rows before a network sees them. Give it training rows only."""

from softsense_trainer.preparation.grubbs import Outlier, grubbs_outliers
from softsense_trainer.preparation.scaling import MinMax
from softsense_trainer.preparation.selection import SELECTORS, select_inputs

__all__ = ["SELECTORS", "MinMax", "Outlier", "grubbs_outliers", "select_inputs"]
