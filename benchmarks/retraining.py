"""What retraining adds to lab correction, on real plants.

Each plant's rows and lab results are played through real soft sensors. `retrain` is imitated
after every twentieth result with its own code, and so are the shadow and the watch.
"""

import math
import tomllib
from dataclasses import dataclass, replace
from datetime import UTC
from pathlib import Path
from statistics import geometric_mean

import click
import numpy as np
from accuracy import CASES, case_folders

from softsense_agent.core.arrays import Floats
from softsense_agent.core.time import parse_duration
from softsense_agent.sensor import LabComparison, LabResult, Model, SoftSensor
from softsense_agent.sensor.playback import play
from softsense_agent.serving import promotion
from softsense_agent.serving.promotion import Decision
from softsense_trainer.core.threads import single_threaded
from softsense_trainer.dataset.extension import Recent, extend
from softsense_trainer.dataset.history import History, build_history
from softsense_trainer.dataset.schedule import sampled_rows
from softsense_trainer.dataset.signals import signal_on, to_seconds
from softsense_trainer.evaluation.backtest import to_model
from softsense_trainer.evaluation.retraining import compare_with_refit, new_results
from softsense_trainer.methods.fitting import fit_history
from softsense_trainer.methods.options import TrainOptions
from softsense_trainer.reading import ReadOptions, read_lab_results, read_table

ROUND_EVERY = 20  # lab results
SHADOW_RESULTS = 10


@dataclass(frozen=True)
class Policy:
    min_results: int
    on_drift: bool = False
    guarded: bool = True


POLICIES = {
    "20 results": Policy(20),
    "60 results": Policy(60),
    "on drift": Policy(20, on_drift=True),
    "20, unguarded": Policy(20, guarded=False),
}


@dataclass(frozen=True)
class Plant:
    """`history` trains the first model. The rest includes it, and goes on beyond it."""

    options: TrainOptions
    history: History
    times: Floats
    values: Floats
    labs: Floats  # rows of sampled, reported and value, in the order of reporting
    truth: Floats  # rows of time and value, all later than the history


@dataclass(frozen=True)
class Served:
    """A model run over the whole plant, with its state after each lab result."""

    model: Model
    values: Floats
    comparisons: list[list[LabComparison]]
    drift: list[bool]


def load(folder: Path, part: str) -> Plant:
    case = tomllib.loads((folder / "case.toml").read_text())
    every, delay = parse_duration(case["lab_every"]), parse_duration(case["lab_delay"])
    options = TrainOptions(target=case["target"], lab_every=every, lab_delay=delay)
    table = signals = read_table([folder / "history.csv"])
    if part == "history":
        whole = build_history(table, options)
        truth = np.column_stack((whole.result_times, whole.results))
        times, results = truth[sampled_rows(whole.result_times, whole.lab)].T
        labs, truth = np.column_stack((times, times + delay, results)), truth[len(truth) // 2 :]
        table = replace(table, frame=table.frame[table.seconds < truth[0, 0]])
    else:
        signals = read_table([folder / "signals.csv"], ReadOptions(screen=False))
        labs = _results(folder / "lab.csv", options.target, ["time", "reported"])
        truth = _results(folder / "truth.csv", options.target, ["time"])
    history = build_history(table, options)
    delays = {each.name: each.lab_delay for each in history.columns}
    values = np.column_stack([signal_on(signals, *e, signals.seconds) for e in delays.items()])
    return Plant(options, history, signals.seconds, values, labs[labs[:, 1].argsort()], truth)


def _results(path: Path, target: str, times: list[str]) -> Floats:
    frame = read_lab_results(path, target).dropna(subset="value")
    return np.column_stack(
        [*(to_seconds(frame[each].to_numpy()) for each in times), frame["value"]]
    )


class Experiment:
    """Policies share the fits that they have in common."""

    def __init__(self, plant: Plant) -> None:
        self.plant = plant
        self.first = self._serve(plant.history)
        self.rounds = np.flatnonzero(plant.labs[:, 0] > plant.history.result_times[-1]).tolist()
        self._refits: dict[str, Served] = {}
        self._compared: dict[tuple[str, int], tuple[promotion.Standing, History]] = {}

    def run(self, policy: Policy) -> tuple[float, int]:
        """Return the error over that of never retraining, and how often the model changed."""
        current, values, changes = self.first, self.first.values.copy(), 0
        shadow = previous = None
        promoted_at = pushed_at = 0.0
        for count, lab in enumerate(self.rounds, 1):
            now, before = self.plant.labs[lab, 1], current
            if previous:
                standing = _standing(previous, current, lab, promoted_at, -math.inf)
                verdict = promotion.judge_previous(standing)
                current = previous if verdict is Decision.TAKE_RIVAL else current
                previous = previous if verdict is Decision.WAIT else None
            if shadow:
                standing = _standing(shadow, current, lab, -math.inf, pushed_at)
                verdict = promotion.judge_shadow(standing, SHADOW_RESULTS)
                if verdict is Decision.TAKE_RIVAL:
                    previous, current, promoted_at = current, shadow, now
                shadow = shadow if verdict is Decision.WAIT else None
            if not shadow and count % ROUND_EVERY == 0:
                pushed, pushed_at = self._retrain(current, lab, policy), now
                shadow, current = (pushed, current) if policy.guarded else (None, pushed or current)
            if current is not before:
                later = self.plant.times > now
                values[later], changes = current.values[later], changes + 1
        return self._error(values) / self._error(self.first.values), changes

    def _retrain(self, current: Served, lab: int, policy: Policy) -> Served | None:
        plant, model = self.plant, current.model
        if policy.on_drift and not current.drift[lab]:
            return None
        rows, known = plant.times <= plant.labs[lab, 1], plant.labs[: lab + 1]
        recent = Recent(plant.times[rows], plant.values[rows], known[:, 0], known[:, 2])
        history = extend(plant.history, recent, self.first.model.manifest)
        if new_results(model.manifest, history) < policy.min_results:
            return None
        if policy.guarded:
            if (model.id, lab) not in self._compared:
                self._compared[model.id, lab] = compare_with_refit(model, history)
            standing, history = self._compared[model.id, lab]
            if not standing.is_ahead:
                return None
        if (key := history.fingerprint()) not in self._refits:
            self._refits[key] = self._serve(history)
        return self._refits[key]

    def _serve(self, history: History) -> Served:
        """Fit as `train` finally does, without its backtest, which only scores."""
        plant, options = self.plant, self.plant.options
        model = to_model(fit_history(history, options), history, options)
        names = [each.name for each in plant.history.columns]
        inputs = plant.values[:, [names.index(each.name) for each in model.manifest.inputs]]
        sensor, parts, comparisons, drift, done = SoftSensor(model, zone=UTC), [], [], [], 0
        for sampled, reported, value in plant.labs.tolist():
            rows = slice(done, done := max(int(plant.times.searchsorted(reported)), done))
            labs = [(reported, LabResult(sampled, value))]
            parts.append(play(sensor, plant.times[rows], inputs[rows], labs)[0].values)
            comparisons.append(sensor.comparisons())
            drift.append(sensor.score().drift)
        parts.append(play(sensor, plant.times[done:], inputs[done:])[0].values)
        return Served(model, np.concatenate(parts), comparisons, drift)

    def _error(self, values: Floats) -> float:
        """Where there is no estimate, the last lab result stands in."""
        (times, measured), labs = self.plant.truth.T, self.plant.labs
        estimated = values[self.plant.times.searchsorted(times, side="right") - 1]
        held = labs[labs[:, 1].searchsorted(times, side="right") - 1, 2]
        return math.sqrt(np.mean((np.where(np.isnan(estimated), held, estimated) - measured) ** 2))


def _standing(
    rival: Served, current: Served, lab: int, after: float, since: float
) -> promotion.Standing:
    after = max(after, *(each.model.manifest.training.end for each in (rival, current)))
    return promotion.compare(rival.comparisons[lab], current.comparisons[lab], after, since)


@click.command(help=__doc__)
@click.argument("cases", type=CASES)
@click.argument("names", nargs=-1)
@click.option(
    "--part",
    type=click.Choice(["later", "history"]),
    default="later",
    help="Serve the scored rows, or the history's second half. Choose defaults on the history.",
)
@single_threaded()
def main(cases: Path, names: tuple[str, ...], part: str) -> None:
    print("RMSE over that of lab correction alone, and (changes of model)\n")
    print(f"| plant | new results | {' | '.join(POLICIES)} |\n|---|{'--:|' * (len(POLICIES) + 1)}")
    ratios = []
    for folder in case_folders(cases, names):
        experiment = Experiment(load(folder, part))
        outcomes = [experiment.run(policy) for policy in POLICIES.values()]
        ratios.append([ratio for ratio, _ in outcomes])
        cells = " | ".join(f"{ratio:.3f} ({changes})" for ratio, changes in outcomes)
        print(f"| {folder.name} | {len(experiment.rounds)} | {cells} |", flush=True)
    means = " | ".join(f"{geometric_mean(column):.3f}" for column in zip(*ratios, strict=True))
    print(f"| geometric mean | | {means} |")


if __name__ == "__main__":
    main()
