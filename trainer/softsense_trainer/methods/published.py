"""Each paper's own recipe. docs/methods.md says which numbers the papers give and which not."""

from dataclasses import replace

from softsense_trainer.methods.recipe import Recipe, rule_of_thumb
from softsense_trainer.networks import AdaptiveKernelNetwork, BpNetwork, RbfNetwork, WaveletNetwork
from softsense_trainer.networks.fitness import Loss
from softsense_trainer.optimisers import OPTIMISERS
from softsense_trainer.optimisers.agaissa import Agaissa
from softsense_trainer.optimisers.psoga import GENTLE_SWARM
from softsense_trainer.refiners import LevenbergMarquardt, RowByRow

HE = Recipe(
    network=BpNetwork,
    hidden=lambda inputs: rule_of_thumb(inputs)[1],
    optimiser=replace(GENTLE_SWARM, last_inertia=0.1, mutation=0.05),
    refiner=LevenbergMarquardt(),
)
LIU = Recipe(
    network=WaveletNetwork,
    hidden=lambda _: 4,
    optimiser=OPTIMISERS["psoga"],
    refiner=RowByRow(rate=(0.01, 1e-4, 1e-4, 0.01, 0.01), epochs=1500, patience=20, min_gain=1e-4),
)
AN = Recipe(
    network=BpNetwork,
    hidden=lambda _: 12,
    hidden_choices=lambda _: range(3, 14),
    choose_on_training_error=True,
    optimiser=OPTIMISERS["isca-published"],
    population=30,
    iterations=500,
    loss=Loss.MSE,
    refiner=LevenbergMarquardt(),
)
SONG = Recipe(
    network=RbfNetwork,
    hidden=lambda inputs: inputs + 1,
    hidden_choices=lambda _: (4, 6, 9, 13, 18, 25, 35),
    optimiser=Agaissa(least_q=0),
    population=10,
    iterations=30,
    loss=Loss.RMSE,
)
ZHAO = Recipe(
    network=AdaptiveKernelNetwork,
    hidden=lambda _: 25,
    hidden_choices=SONG.hidden_choices,
    refiner=RowByRow(rate=0.08, epochs=500, goal=0),
    grubbs=True,
    select="pca",
)
