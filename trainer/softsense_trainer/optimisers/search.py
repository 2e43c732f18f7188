"""What every optimiser shares: the box, the random stream and the best point so far."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from softsense_agent.arrays import Floats, Ints
from softsense_agent.errors import SoftsenseError

Objective = Callable[[Floats], ArrayLike]
"""Takes a population [n, D] and returns its n fitnesses. Lower is better."""

TINY = 1e-12
WORST = 1e150
"""Stands in for an infinite fitness in sums and ratios."""


@dataclass
class Population:
    positions: Floats
    fitness: Floats

    def keep_better(self, trial: "Population") -> None:
        """Let each trial replace the individual in its row if it is no worse."""
        better = trial.fitness <= self.fitness
        np.copyto(self.positions, trial.positions, where=better[:, None])
        np.copyto(self.fitness, trial.fitness, where=better)

    def ranked(self) -> "Population":
        order = np.argsort(self.fitness, kind="stable")
        return Population(self.positions[order], self.fitness[order])


class Search:
    def __init__(
        self, objective: Objective, lower: Floats, upper: Floats, iterations: int, seed: int
    ) -> None:
        self._objective = objective
        self.lower = lower
        self.upper = upper
        self.span = upper - lower
        self.iterations = iterations
        self.rng = np.random.default_rng(seed)
        self.best = lower + self.span / 2
        self.best_fitness = np.inf
        self.evaluations = 0

    def steps(self) -> Iterator[float]:
        """Yield t/T for t = 1..T."""
        return (t / self.iterations for t in range(1, self.iterations + 1))

    def uniform(self, count: int) -> Floats:
        return self.lower + self.span * self.rng.random((count, len(self.span)))

    def pick_genes(self, count: int, chance: float) -> tuple[Ints, Ints]:
        """Pick each of `count` rows with the given chance, and one coordinate in each."""
        (rows,) = (self.rng.random(count) < chance).nonzero()
        return rows, (self.rng.random(len(rows)) * len(self.span)).astype(np.int64)

    def evaluate(self, positions: Floats) -> Population:
        """Clip the positions in place and score them. A non-finite fitness counts as +inf."""
        np.maximum(positions, self.lower, out=positions)
        np.minimum(positions, self.upper, out=positions)
        scores = np.asarray(self._objective(positions), dtype=np.float64)
        if scores.shape != (len(positions),):
            raise SoftsenseError(
                f"The objective must return one number for each of the {len(positions)} rows "
                f"that it is given, but returned shape {scores.shape}."
            )
        fitness = np.where(np.isfinite(scores), scores, np.inf)
        self.evaluations += len(fitness)
        leader = fitness.argmin()
        if fitness[leader] < self.best_fitness:
            self.best = positions[leader].copy()
            self.best_fitness = float(fitness[leader])
        return Population(positions, fitness)

    def try_moves(self, population: Population, rows: Ints, moved: Floats) -> Population:
        """Score new positions for some rows, and keep those that are better. Return all tried."""
        trial = self.evaluate(moved)
        better = trial.fitness < population.fitness[rows]
        population.positions[rows[better]] = trial.positions[better]
        population.fitness[rows[better]] = trial.fitness[better]
        return trial


class Optimiser(Protocol):
    def run(self, search: Search, population: Population) -> Iterator[None]:
        """Improve the first, evaluated population, yielding after each iteration."""
