"""Fit on earlier rows, then score on later ones by running the real soft sensor.

Lab results reach it at the lab's rate and delay. `train`, `compare` and `retrain` all score this
way, methods and baselines alike.
"""

import time
from dataclasses import dataclass
from datetime import UTC

import numpy as np

from softsense_agent.core.arrays import Floats
from softsense_agent.sensor import LabResult, Model, SoftSensor
from softsense_agent.sensor.correction.corrector import sampling_ages
from softsense_agent.sensor.manifest import Lab
from softsense_agent.sensor.playback import play
from softsense_trainer.core.progress import Progress
from softsense_trainer.dataset.history import History
from softsense_trainer.dataset.schedule import results_known, sampled_rows
from softsense_trainer.dataset.signals import SignalRows
from softsense_trainer.exporting.manifest import make_manifest
from softsense_trainer.exporting.model_file import export_model
from softsense_trainer.methods.fitting import fit_baselines, fit_history
from softsense_trainer.methods.heads import Fit
from softsense_trainer.methods.options import TrainOptions

MODEL, HOLD = "model", "last lab value"
_EARLIER_RESULTS = 40  # let the lab correction settle before the scored rows


@dataclass(frozen=True)
class Evaluation:
    """One entry for each scored lab result."""

    times: Floats
    measured: Floats
    estimated: Floats  # the held lab value, where the estimate was bad
    low: Floats  # NaN there
    high: Floats
    held: Floats

    @property
    def coverage(self) -> float:
        return float(np.mean((self.low <= self.measured) & (self.measured <= self.high)))

    @property
    def bad_share(self) -> float:
        return float(np.isnan(self.low).mean())


@dataclass(frozen=True)
class Backtest:
    fit: Fit
    model: Model
    unseen: Evaluation
    seconds: float  # of CPU for the fit, which other work on the machine does not inflate


def backtest(
    earlier: History,
    served: History,
    start: float,
    options: TrainOptions,
    progress: Progress | None = None,
    baseline: str | None = None,
) -> Backtest:
    """Fit on `earlier`, which ends before `start`, and score on `served` from `start` on."""
    began = time.thread_time()
    fit = (
        fit_baselines(earlier, options, names=[baseline])[baseline]
        if baseline
        else fit_history(earlier, options, progress)
    )
    seconds = time.thread_time() - began
    model = to_model(fit, earlier, options)
    return Backtest(fit, model, evaluate(model, served, start), seconds)


def to_model(fit: Fit, history: History, options: TrainOptions) -> Model:
    """Return a fit as a model to evaluate, with no scores of its own."""
    manifest = make_manifest(fit, history, options, {})
    return Model(export_model(fit.heads, manifest, fit.examples.x))


def evaluate(model: Model, history: History, start: float) -> Evaluation:
    """Score the results from `start` on."""
    manifest, lab = model.manifest, history.lab
    sampled = sampled_rows(history.result_times, lab)
    lab_times, lab_values = history.result_times[sampled], history.results[sampled]
    scored = history.result_times >= start
    times = history.result_times[scored]
    held = lab_values[np.maximum(results_known(lab_times, lab, times) - 1, 0)]

    first = max(int(lab_times.searchsorted(start)) - _EARLIER_RESULTS, 0)
    lead_in = manifest.features.memory + lab.composite + history.step
    served = history.between(lab_times[first] - lead_in, np.inf)
    served = served.with_columns([each.name for each in manifest.inputs])
    labs = lab_arrivals(lab_times[first:], lab_values[first:], lab)
    estimates, _ = play(SoftSensor(model, zone=UTC), served.times, SignalRows(served.signals), labs)
    rows = served.rows_at(times[:, None] - sampling_ages(lab, manifest.features))
    value, low, high = (
        numbers[rows].mean(axis=1)
        for numbers in (estimates.values, estimates.lows, estimates.highs)
    )
    value = np.where(np.isnan(value), held, value)
    return Evaluation(times, history.results[scored], value, low, high, held)


def lab_arrivals(times: Floats, values: Floats, lab: Lab) -> list[tuple[float, LabResult]]:
    """Pair each result with the time at which the lab would have reported it."""
    results = map(LabResult, times.tolist(), values.tolist())
    return [(result.time + lab.delay, result) for result in results]
