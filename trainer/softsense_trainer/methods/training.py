"""Train one network of one size: scale, search, refine."""

from dataclasses import replace
from functools import partial

import numpy as np

from softsense_agent.arrays import Floats, Ints
from softsense_trainer.methods.fitted import FittedMethod
from softsense_trainer.methods.recipe import Recipe
from softsense_trainer.networks import Network, RbfNetwork
from softsense_trainer.networks.fitness import population_fitness, solved_fitness
from softsense_trainer.optimisers import SearchResult, minimise
from softsense_trainer.preparation import MinMax
from softsense_trainer.progress import Progress


def train_network(
    recipe: Recipe, hidden: int, x: Floats, y: Floats, seed: int, progress: Progress | None = None
) -> FittedMethod:
    network = recipe.network(x.shape[1], hidden)
    input_scale = MinMax.fit(x, network.scaled_from)
    target_scale = MinMax.fit(y[:, None], network.scaled_from)
    x, y = input_scale.scale(x), target_scale.scale(y)

    # The rows that tell the refiner when to stop must be new to it, so the start never sees them.
    seen = recipe.refiner.fitted_rows(len(y)) if recipe.refiner else len(y)
    start = find_start(recipe, network, x[:seen], y[:seen], seed, progress)
    weights, errors = start.best, np.empty((0, 2))
    if recipe.refiner:
        refined = recipe.refiner.refine(network, weights, x, y, progress=progress)
        weights, errors = refined.weights, refined.history
    return FittedMethod(
        network=network,
        weights=weights,
        input_scale=input_scale,
        target_scale=target_scale,
        used=tuple(range(network.inputs)),
        evaluations=start.evaluations,
        search_history=start.history,
        refine_history=np.sqrt(errors) * target_scale.inverse_factor,
        notes=tuple(network.notes(weights)),
    )


def find_start(
    recipe: Recipe,
    network: Network,
    x: Floats,
    y: Floats,
    seed: int,
    progress: Progress | None = None,
) -> SearchResult:
    """Search for weights on scaled rows. With no optimiser, take the network's own start."""
    if not recipe.optimiser:
        return SearchResult(
            network.initial(x, y, np.random.default_rng(seed)), np.nan, np.empty(0), 0
        )
    search = partial(
        minimise,
        optimiser=recipe.optimiser,
        population=recipe.population,
        iterations=recipe.iterations,
        seed=seed,
        progress=progress,
    )
    sample = _spread(len(y), recipe.search_rows)
    lower, upper = network.box()
    if not (recipe.solve_output and isinstance(network, RbfNetwork)):
        return search(population_fitness(network, x[sample], y[sample], recipe.loss), lower, upper)
    fitness = solved_fitness(network, x[sample], y[sample], recipe.loss)
    found = search(fitness, lower[network.placement], upper[network.placement])
    return replace(found, best=network.solve(found.best, x, y))


def _spread(rows: int, most: int | None) -> Ints | slice:
    """Pick rows from the whole period. An even stride could meet one hour of each day only."""
    if most is None or rows <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
