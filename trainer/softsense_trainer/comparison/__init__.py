"""Score several methods over several seeds on the same forward folds."""

from softsense_trainer.comparison.outcome import Comparison, Standing
from softsense_trainer.comparison.pipeline import compare
from softsense_trainer.comparison.plan import Plan

__all__ = ["Comparison", "Plan", "Standing", "compare"]
