"""From a plant's table to a checked model file, with its scores on unseen rows."""

from softsense_trainer.training.options import AUTO, TrainOptions
from softsense_trainer.training.pipeline import Trained, train

__all__ = ["AUTO", "TrainOptions", "Trained", "train"]
