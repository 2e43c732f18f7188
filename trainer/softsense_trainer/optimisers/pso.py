"""Particle swarm optimisation with falling inertia (Kennedy and Eberhart 1995)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from softsense_agent.arrays import Floats
from softsense_trainer.optimisers.search import Population, Search


@dataclass(frozen=True)
class ParticleSwarm:
    first_inertia: float = 0.9
    last_inertia: float = 0.4
    attraction: float = 2.0
    """c1 = c2."""
    step: float = 1.0
    speed_limit: float = 0.2
    """As a share of the box's width."""
    mutation: float = 0.0
    """He et al.: the chance that a particle has one coordinate redrawn."""

    def run(self, search: Search, population: Population) -> Iterator[None]:
        own_best = population
        x = population.positions.copy()
        # Full-size limits spare numpy a broadcast in each iteration.
        fastest = np.tile(self.speed_limit * search.span, (len(x), 1))
        slowest = -fastest
        velocity = search.rng.uniform(slowest, fastest)
        for elapsed in search.steps():
            pull = search.rng.random((2, *x.shape))
            pull[0] *= own_best.positions - x
            pull[1] *= search.best - x
            velocity *= self.first_inertia - (self.first_inertia - self.last_inertia) * elapsed
            velocity += self.attraction * (pull[0] + pull[1])
            np.minimum(np.maximum(velocity, slowest, out=velocity), fastest, out=velocity)
            x += self.step * velocity
            self.vary(search, x, elapsed)
            own_best.keep_better(search.evaluate(x))
            yield

    def vary(self, search: Search, x: Floats, elapsed: float) -> None:
        """Change the moved particles, in place, before they are scored."""
        if self.mutation:
            rows, genes = search.pick_genes(len(x), self.mutation)
            x[rows, genes] = search.lower[genes] + search.span[genes] * search.rng.random(len(rows))
