"""The default method."""

from softsense_trainer.progress import Progress
from softsense_trainer.training.baselines import fit_linear
from softsense_trainer.training.examples import current_readings
from softsense_trainer.training.heads import Fit
from softsense_trainer.training.history import History
from softsense_trainer.training.options import TrainOptions


def fit_auto(history: History, options: TrainOptions, progress: Progress | None) -> Fit:
    return fit_linear(current_readings(history))
