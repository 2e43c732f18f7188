"""PSOGA (Liu et al. 2023): a swarm whose positions also cross and mutate."""

from collections.abc import Iterator
from dataclasses import dataclass

from softsense_agent.arrays import Floats
from softsense_trainer.optimisers.ga import Genetic
from softsense_trainer.optimisers.pso import ParticleSwarm
from softsense_trainer.optimisers.search import Search


@dataclass(frozen=True)
class GeneticSwarm(ParticleSwarm):
    attraction: float = 1.49445
    step: float = 0.2
    speed_limit: float = 1 / 6

    def variations(self, search: Search, x: Floats) -> Iterator[None]:
        for elapsed in search.steps():
            Genetic().vary(search, x, elapsed)
            yield
