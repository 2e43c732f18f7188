"""The five papers' methods and their baselines. docs/methods.md gives the source of each number."""

from dataclasses import replace

from softsense_trainer.methods.recipe import REFINERS, Method, Recipe, rule_of_thumb
from softsense_trainer.networks import AdaptiveKernelNetwork, BpNetwork, RbfNetwork, WaveletNetwork
from softsense_trainer.networks.fitness import Loss
from softsense_trainer.optimisers import OPTIMISERS, Optimiser
from softsense_trainer.optimisers.agaissa import Agaissa
from softsense_trainer.optimisers.pso import ParticleSwarm
from softsense_trainer.refiners import LevenbergMarquardt, RowByRow

GA, PSOGA = OPTIMISERS["ga"], OPTIMISERS["psoga"]
LIU_SWARM = ParticleSwarm(attraction=1.49445, step=0.2, speed_limit=1 / 6)
HE_SWARM = replace(LIU_SWARM, last_inertia=0.1, mutation=0.05)

HE = Recipe(
    network=BpNetwork,
    hidden=lambda inputs: rule_of_thumb(inputs)[1],
    optimiser=HE_SWARM,
    refiner=LevenbergMarquardt(),
)
LIU = Recipe(
    network=WaveletNetwork,
    hidden=lambda _: 4,
    optimiser=PSOGA,
    refiner=RowByRow(rate=(0.01, 1e-4, 1e-4, 0.01, 0.01), epochs=1500, patience=20, min_gain=1e-4),
)
AN = replace(
    HE,
    hidden=lambda _: 12,
    hidden_choices=lambda _: range(3, 14),
    choose_on_training_error=True,
    optimiser=OPTIMISERS["isca-published"],
    population=30,
    iterations=500,
    loss=Loss.MSE,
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


def _method(description: str, published: Recipe, optimiser: Optimiser | None = None) -> Method:
    safe = replace(
        published,
        optimiser=optimiser or published.optimiser,
        choose_on_training_error=False,
        search_rows=2000,
        solve_output=published.network is RbfNetwork,
        refiner=REFINERS["lm"],
        grubbs=False,
        select=None,
    )
    return Method(description, safe, published)


METHODS: dict[str, Method] = {
    "pso-bp": _method("Tanh network started by a mutating particle swarm (He et al. 2021)", HE),
    "psoga-wnn": _method("Wavelet network started by a genetic swarm (Liu et al. 2023)", LIU),
    "isca-bp": _method("Tanh network started by improved sine cosine search (An et al. 2021)", AN),
    "agaissa-rbf": _method(
        "RBF network placed by improved sparrow search (Song et al. 2023)",
        SONG,
        OPTIMISERS["agaissa"],
    ),
    "ak-rbf": _method("RBF network with a learnt cosine-Gaussian kernel (Zhao et al. 2020)", ZHAO),
    "bp": _method("Tanh network from random weights", replace(HE, optimiser=None)),
    "rbf": _method("RBF network with k-means centres", replace(SONG, optimiser=None)),
    "ga-bp": _method("Tanh network started by a genetic algorithm", replace(HE, optimiser=GA)),
    "psoga-bp": _method(
        "Tanh network started by a genetic swarm", replace(HE, hidden=LIU.hidden, optimiser=PSOGA)
    ),
    "pso-wnn": _method("Wavelet network started by a swarm", replace(LIU, optimiser=LIU_SWARM)),
    "ga-wnn": _method("Wavelet network started by a genetic algorithm", replace(LIU, optimiser=GA)),
    "ga-rbf": _method("RBF network placed by a genetic algorithm", replace(SONG, optimiser=GA)),
    "ssa-rbf": _method(
        "RBF network placed by sparrow search", replace(SONG, optimiser=OPTIMISERS["ssa"])
    ),
}
