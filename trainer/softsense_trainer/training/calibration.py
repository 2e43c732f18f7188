"""From the heads' validation errors to their weights and the first interval."""

from dataclasses import dataclass

import numpy as np

from softsense_agent.arrays import Floats
from softsense_agent.sensor.learning import member_weights
from softsense_agent.sensor.manifest import Correction, KnownResult, Lab, Tracker
from softsense_trainer.training.schedule import sampled_rows, tracked_errors

# From no correction at all, through ever faster following, to repeating the last error.
TRACKERS = [
    Tracker(drift=0.0, swing=0.0, fade=1.0, noise=1.0),
    Tracker(drift=0.005, swing=0.0, fade=1.0, noise=1.0),
    Tracker(drift=0.05, swing=0.0, fade=1.0, noise=1.0),
    Tracker(drift=0.4, swing=0.0, fade=1.0, noise=1.0),
    Tracker(drift=0.01, swing=0.6, fade=2.0, noise=0.4),
    Tracker(drift=0.02, swing=0.9, fade=0.4, noise=0.1),
    Tracker(drift=0.02, swing=0.9, fade=4.0, noise=0.1),
    Tracker(drift=0.3, swing=0.9, fade=1.0, noise=0.1),
    Tracker(drift=1.0, swing=0.0, fade=1.0, noise=1e-9),
]
_MAX_RESULTS = 1500
_SETTLING_RESULTS = 2
_EVIDENCE = 30.0
_ERROR_QUANTILES = 40
_LAST_RESULTS = 20


@dataclass(frozen=True)
class Validation:
    """Head estimates for rows that the heads were not fitted on."""

    times: Floats
    y: Floats
    heads: Floats

    def member_errors(self, lab: Lab) -> Floats:
        """Return [rows, heads, trackers]: what is left after each tracker's correction."""
        errors = self.y[:, None] - self.heads
        return errors[..., None] - tracked_errors(self.times, errors, lab, TRACKERS)

    def __getitem__(self, rows: slice) -> "Validation":
        return Validation(self.times[rows], self.y[rows], self.heads[rows])


def calibrate(validation: Validation, fitted: Validation, lab: Lab) -> Correction:
    """`fitted` holds the final heads on the last training rows."""
    sampled = sampled_rows(validation.times, lab)
    validation = validation[sampled[-_MAX_RESULTS:][0] :]
    settling = sampled[_SETTLING_RESULTS] if len(sampled) > 4 * _SETTLING_RESULTS else 0
    members = validation.member_errors(lab)[settling:]
    floor = 1e-12 * float(np.mean(fitted.y**2)) + 1e-200
    losses = np.maximum(np.mean(members**2, axis=0), floor)
    weights = member_weights(losses, _EVIDENCE)
    sizes = np.abs(np.tensordot(members, weights, 2))
    uncorrected = validation.y - validation.heads @ weights.sum(axis=1)
    shares = (np.arange(_ERROR_QUANTILES) + 0.5) / _ERROR_QUANTILES
    return Correction(
        trackers=TRACKERS,
        losses=losses.tolist(),
        evidence=_EVIDENCE,
        errors=np.maximum(np.quantile(sizes, shares), np.sqrt(floor)).tolist(),
        uncorrected_rmse=float(np.sqrt(np.mean(uncorrected**2) + floor)),
        last_results=[
            KnownResult(fitted.times.item(row), fitted.y.item(row), fitted.heads[row].tolist())
            for row in sampled_rows(fitted.times, lab)[-_LAST_RESULTS:]
        ],
    )


def head_weights(correction: Correction) -> Floats:
    weights: Floats = member_weights(np.array(correction.losses), correction.evidence).sum(axis=1)
    return weights
