"""Would the model's own recipe, on the longer history, do better than the model does?"""

from dataclasses import dataclass

import msgspec
import numpy as np

from softsense_agent.errors import SoftsenseError
from softsense_agent.sensor import Model
from softsense_agent.sensor.manifest import Manifest
from softsense_agent.sensor.model import without_history
from softsense_agent.updates.contest import Standing, standing_of
from softsense_trainer.training.archive import with_history
from softsense_trainer.training.evaluation import evaluate
from softsense_trainer.training.history import History
from softsense_trainer.training.options import TrainOptions
from softsense_trainer.training.pipeline import fit_history, to_model, train_history

MOST_HELD_BACK = 30
_MOSTLY = 0.5


@dataclass(frozen=True)
class Challenge:
    """`history` is the model's own, extended."""

    model: bytes
    history: History


@dataclass(frozen=True)
class Outcome:
    standing: Standing
    model: bytes | None  # fitted on the whole history, if the refit did better


def run_challenge(challenge: Challenge) -> Outcome:
    model = Model(challenge.model)
    standing = compare_with_refit(model, challenge.history)
    return Outcome(standing, refit(model, challenge.history) if standing.is_ahead else None)


def new_results(manifest: Manifest, history: History) -> int:
    return int(np.count_nonzero(history.result_times > manifest.training.end))


def compare_with_refit(model: Model, history: History) -> Standing:
    """Fit without the newer half of the new results, and score both models on that half."""
    options, history = recipe_of(model.manifest), _live_columns(history, model.manifest)
    held_back = min(new_results(model.manifest, history) // 2, MOST_HELD_BACK)
    start = history.result_times.item(-held_back)
    earlier = history.between(-np.inf, start)
    rival = to_model(fit_history(earlier, options), earlier, options)
    scored = [evaluate(each, history, start) for each in (rival, model)]
    ours, theirs = (np.where(np.isnan(each.low), np.nan, each.estimated) for each in scored)
    return standing_of(scored[0].measured, ours, theirs, scored[0].held)


def refit(model: Model, history: History) -> bytes:
    options = recipe_of(model.manifest)
    data = train_history(_live_columns(history, model.manifest), options).data
    # The file keeps every column, as a probe that is dead now may come back.
    return with_history(without_history(data), history) if options.keep_history else data


def recipe_of(manifest: Manifest) -> TrainOptions:
    try:
        return msgspec.convert(manifest.training.recipe, TrainOptions)
    except msgspec.ValidationError as error:
        raise SoftsenseError(
            f"the model has no recipe that this softsense can follow ({error}). "
            "Train it again with `softsense train`."
        ) from None


def _live_columns(history: History, manifest: Manifest) -> History:
    """Keep the model's inputs, and the other columns that the agent reads."""
    used = {each.name for each in manifest.inputs}
    present = np.isfinite(history.values[history.times > manifest.training.end]).mean(axis=0)
    return history.with_columns(
        [
            column.name
            for column, share in zip(history.columns, present, strict=True)
            if column.name in used or share >= _MOSTLY * min(history.step / column.spacing, 1)
        ]
    )
