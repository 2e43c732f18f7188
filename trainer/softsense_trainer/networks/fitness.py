"""Score a whole population of weight vectors against the training rows."""

from enum import Enum

import numpy as np

from softsense_agent.arrays import Floats
from softsense_trainer.networks.base import Network
from softsense_trainer.networks.rbf import RbfNetwork
from softsense_trainer.optimisers import Objective


class Loss(Enum):
    ABSOLUTE_SUM = "sum of absolute errors"
    MSE = "MSE"
    RMSE = "RMSE"

    def of(self, errors: Floats) -> Floats:
        if self is Loss.ABSOLUTE_SUM:
            return np.abs(errors).sum(axis=-1)
        mse = (errors * errors).mean(axis=-1)
        return mse if self is Loss.MSE else np.sqrt(mse)


def population_fitness(network: Network, x: Floats, y: Floats, loss: Loss) -> Objective:
    return lambda population: [loss.of(network.forward(w, x) - y) for w in population]


def solved_fitness(network: RbfNetwork, x: Floats, y: Floats) -> Objective:
    score = population_fitness(network, x, y, Loss.RMSE)
    return lambda population: score(
        [network.solve(np.pad(w, (0, network.hidden)), x, y) for w in population]
    )
