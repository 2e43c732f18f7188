"""The papers' methods: short recipes that combine a network, an optimiser and a refiner."""

from softsense_trainer.methods.catalogue import METHODS
from softsense_trainer.methods.fitted import FittedMethod
from softsense_trainer.methods.fitting import MIN_ROWS, fit_method, fit_recipe
from softsense_trainer.methods.recipe import Recipe
from softsense_trainer.methods.settings import MethodSettings

__all__ = [
    "METHODS",
    "MIN_ROWS",
    "FittedMethod",
    "MethodSettings",
    "Recipe",
    "fit_method",
    "fit_recipe",
]
