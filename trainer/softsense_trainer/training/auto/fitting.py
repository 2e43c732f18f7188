"""Fit every member once for each block left out, for its weight, and once on all rows."""

from collections.abc import Callable

import msgspec
import numpy as np

from softsense_agent.arrays import Floats
from softsense_agent.errors import SoftsenseError
from softsense_trainer.methods import MethodSettings
from softsense_trainer.networks import BpNetwork, WaveletNetwork
from softsense_trainer.progress import Progress
from softsense_trainer.training.auto import lags
from softsense_trainer.training.auto.budget import SEARCH_SETTINGS, Budget
from softsense_trainer.training.auto.ensemble import Ensemble, Member
from softsense_trainer.training.auto.folds import FAST, SLOW, UNCORRECTED, VERSIONS, fitted_rows
from softsense_trainer.training.auto.lag_search import search_lags
from softsense_trainer.training.auto.linear import fit_constant, fit_slopes
from softsense_trainer.training.auto.networks import fit_networks
from softsense_trainer.training.auto.radial import fit_radial
from softsense_trainer.training.auto.scales import Logarithmic, Plain
from softsense_trainer.training.auto.shortlist import shortlist
from softsense_trainer.training.auto.views import Limiter, View
from softsense_trainer.training.calibration import Validation
from softsense_trainer.training.examples import Examples, make_examples
from softsense_trainer.training.heads import Fit
from softsense_trainer.training.history import History
from softsense_trainer.training.limits import describe_inputs
from softsense_trainer.training.options import TrainOptions

MOST_EXAMPLES = 8000
MOST_NAMED_INPUTS = 60
_SOFT, _WIDE = 3.0, 10.0  # standard deviations at which the inputs level off
_TANH_DECAY, _WAVELET_DECAY = 7.0, 20.0


def fit_auto(history: History, options: TrainOptions, progress: Progress | None) -> Fit:
    if options.inputs and len(history.columns) > MOST_NAMED_INPUTS:
        raise SoftsenseError(
            f"auto takes at most {MOST_NAMED_INPUTS} named inputs. Name fewer, or leave out "
            "--inputs and it chooses."
        )
    report = progress or (lambda stage, done, total: None)
    features, budget = lags.plan_features(history), Budget.of(options)
    examples = make_examples(history, features, describe_inputs(history), MOST_EXAMPLES)
    examples, notes = shortlist(examples, named=options.inputs is not None)
    soft, wide = Limiter.fit(examples, _SOFT), Limiter.fit(examples, _WIDE)
    plain, log = Plain(), Logarithmic.fit(examples.y)

    def view(limiter: Limiter, filters: Callable[[list[float]], Floats]) -> View:
        return View.of(examples, limiter, filters(features.edges))

    report("delays and filters", 0, 4)
    searched = search_lags(examples, soft, log, budget)
    report("linear models", 1, 4)
    versions = {
        "lab only": fit_constant(soft),
        "linear, current readings": fit_slopes(
            examples, view(wide, lags.newest), plain, UNCORRECTED
        ),
        "linear, filtered": fit_slopes(examples, view(wide, lags.filter_bank), plain, FAST),
        "log-linear, filtered": fit_slopes(examples, view(soft, lags.filter_bank), log, SLOW),
        "log-linear, every lag": fit_slopes(examples, view(soft, lags.each_window), log, FAST),
        "log-linear, searched delays": searched.members,
    }
    report("RBF network", 2, 4)
    two_speeds = view(soft, lags.fast_and_slow)
    versions["RBF network"], radial = fit_radial(
        examples, view(soft, lags.filter_bank), two_speeds, log, budget
    )
    report("tanh and wavelet networks", 3, 4)
    for name, views, scale, kind, decay in (
        (
            "tanh network, current readings",
            [view(wide, lags.newest)] * VERSIONS,
            plain,
            BpNetwork,
            _TANH_DECAY,
        ),
        ("tanh network, filtered", [two_speeds] * VERSIONS, plain, BpNetwork, _TANH_DECAY),
        ("wavelet network, searched delays", searched.views, log, WaveletNetwork, _WAVELET_DECAY),
    ):
        versions[name] = fit_networks(examples, views, scale, kind, decay, options.seed)

    *left_out, final = (_ensemble(versions, examples, version) for version in range(VERSIONS))
    heads = np.stack([ensemble.predict(examples.x) for ensemble in left_out], axis=1)
    return Fit(
        final,
        examples,
        Validation(examples.times, examples.y, heads),
        evaluations=sum(result.evaluations for result in [*searched.results, radial]),
        search_history=searched.results[-1].history,
        notes=(*notes, *_unused_settings(options.settings)),
    )


def _ensemble(versions: dict[str, list[Member]], examples: Examples, version: int) -> Ensemble:
    fitted = examples[fitted_rows(len(examples), version)]
    limited = {
        limiter: limiter.apply(fitted.x)
        for limiter in {each[0].limiter for each in versions.values()}
    }
    return Ensemble(
        {
            name: each[version].centred(limited[each[version].limiter], fitted.y)
            for name, each in versions.items()
        }
    )


def _unused_settings(settings: MethodSettings) -> list[str]:
    given = [name for name in msgspec.to_builtins(settings) if name not in SEARCH_SETTINGS]
    return [f"--{name.replace('_', '-')} has no effect on auto." for name in given]
