"""A recipe names the parts of a method and their settings."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from softsense_trainer.networks import Network
from softsense_trainer.networks.fitness import Loss
from softsense_trainer.optimisers import Optimiser
from softsense_trainer.refiners import GradientDescent, LevenbergMarquardt, Refiner, RowByRow

REFINERS: dict[str, Refiner] = {
    "lm": LevenbergMarquardt(),
    "gd": GradientDescent(),
    "row-by-row": RowByRow(epochs=500, patience=20, min_gain=1e-4),
}


def rule_of_thumb(inputs: int) -> Sequence[int]:
    """He et al.'s hidden sizes: √(inputs + outputs) plus 1 to 10."""
    base = round(math.sqrt(inputs + 1))
    return range(base + 1, base + 11)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    network: Callable[[int, int], Network]
    """Made from the number of inputs and of hidden units."""
    hidden: Callable[[int], int]
    """The number of hidden units for a number of inputs."""
    hidden_choices: Callable[[int], Sequence[int]] = rule_of_thumb
    search_hidden: bool = False
    choose_on_training_error: bool = False

    optimiser: Optimiser | None = None
    population: int = 40
    iterations: int = 100
    loss: Loss = Loss.ABSOLUTE_SUM
    search_rows: int | None = None
    """The most rows that the search scores, drawn from the whole period."""
    solve_output: bool = False
    """For an RBF network: search centres and widths only, and solve for the output weights."""

    refiner: Refiner | None = None

    grubbs: bool = False
    select: str | None = None
    keep_inputs: int = 6


@dataclass(frozen=True)
class Method:
    description: str
    safe: Recipe
    published: Recipe
