"""Levenberg-Marquardt: damped Gauss-Newton steps on all rows at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from softsense_agent.arrays import Floats
from softsense_trainer.blocks import row_blocks
from softsense_trainer.networks import Network
from softsense_trainer.refiners.base import Refiner, Rows

FIRST_DAMPING = 1e-3
MIN_DAMPING = 1e-12
MAX_DAMPING = 1e10


@dataclass(frozen=True, kw_only=True)
class LevenbergMarquardt(Refiner):
    """Minimises Σ importance·e² + decay·Σ weight²."""

    holdout: float = 0.15
    patience: int | None = 6
    decay: float = 0.0

    def steps(
        self, network: Network, weights: Floats, rows: Rows
    ) -> Iterator[tuple[Floats, float]]:
        decay, total = self.decay * network.decay_mask(), rows.importance.sum()
        cost = total * rows.error(network, weights) + decay @ weights**2
        damping = FIRST_DAMPING
        while True:
            curvature, slope = _normal_equations(network, weights, rows)
            while True:
                step = _solve(curvature + np.diag(decay + damping), slope - decay * weights)
                trial = network.constrain(weights + step)
                error = rows.error(network, trial)
                trial_cost = total * error + decay @ trial**2
                if trial_cost < cost:
                    break
                damping *= 10
                if damping >= MAX_DAMPING:
                    return
            weights, cost, damping = trial, trial_cost, max(damping / 10, MIN_DAMPING)
            yield weights, error


def _normal_equations(network: Network, weights: Floats, rows: Rows) -> tuple[Floats, Floats]:
    """Return JᵀJ and Jᵀe, summed by blocks so that J is never held whole."""
    curvature, slope = np.zeros((network.size, network.size)), np.zeros(network.size)
    for block in row_blocks(len(rows), network.size):
        output, jacobian = network.jacobian(weights, rows.x[block])
        root = np.sqrt(rows.importance[block])
        jacobian *= root[:, None]
        curvature += jacobian.T @ jacobian
        slope += (root * (rows.y[block] - output)) @ jacobian
    return curvature, slope


def _solve(matrix: Floats, vector: Floats) -> Floats:
    try:
        return np.linalg.solve(matrix, vector).astype(np.float64, copy=False)
    except np.linalg.LinAlgError:  # no step gains nothing, so the damping rises
        return np.zeros_like(vector)
