"""The five papers' methods and their baselines, by name."""

from dataclasses import dataclass, replace

from softsense_trainer.methods.published import AN, HE, LIU, SONG, ZHAO
from softsense_trainer.methods.recipe import Recipe
from softsense_trainer.methods.safe import made_safe
from softsense_trainer.optimisers import OPTIMISERS
from softsense_trainer.optimisers.psoga import GENTLE_SWARM

GA, SSA = OPTIMISERS["ga"], OPTIMISERS["ssa"]


@dataclass(frozen=True)
class Method:
    description: str
    published: Recipe

    @property
    def safe(self) -> Recipe:
        return made_safe(self.published)


METHODS: dict[str, Method] = {
    "pso-bp": Method("Tanh network started by a mutating particle swarm (He et al. 2021)", HE),
    "psoga-wnn": Method("Wavelet network started by a genetic swarm (Liu et al. 2023)", LIU),
    "isca-bp": Method("Tanh network started by improved sine cosine search (An et al. 2021)", AN),
    "agaissa-rbf": Method("RBF network placed by improved sparrow search (Song et al. 2023)", SONG),
    "ak-rbf": Method("RBF network with a learnt cosine-Gaussian kernel (Zhao et al. 2020)", ZHAO),
    "bp": Method("Tanh network from random weights", replace(HE, optimiser=None)),
    "rbf": Method("RBF network with k-means centres", replace(SONG, optimiser=None)),
    "ga-bp": Method("Tanh network started by a genetic algorithm", replace(HE, optimiser=GA)),
    "psoga-bp": Method(
        "Tanh network started by a genetic swarm",
        replace(HE, hidden=LIU.hidden, optimiser=LIU.optimiser),
    ),
    "pso-wnn": Method("Wavelet network started by a swarm", replace(LIU, optimiser=GENTLE_SWARM)),
    "ga-wnn": Method("Wavelet network started by a genetic algorithm", replace(LIU, optimiser=GA)),
    "ga-rbf": Method("RBF network placed by a genetic algorithm", replace(SONG, optimiser=GA)),
    "ssa-rbf": Method("RBF network placed by sparrow search", replace(SONG, optimiser=SSA)),
}
