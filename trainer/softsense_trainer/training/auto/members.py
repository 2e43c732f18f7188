"""The members of `auto`. They differ on purpose, as no one kind suits every plant."""

from softsense_trainer.networks import BpNetwork, WaveletNetwork
from softsense_trainer.optimisers import SearchResult
from softsense_trainer.progress import Progress
from softsense_trainer.training.auto import lags
from softsense_trainer.training.auto.budget import Budget
from softsense_trainer.training.auto.ensemble import Member
from softsense_trainer.training.auto.folds import FAST, MEDIUM, SLOW, UNCORRECTED, VERSIONS
from softsense_trainer.training.auto.lag_search import search_lags
from softsense_trainer.training.auto.linear import fit_constant, fit_slopes
from softsense_trainer.training.auto.networks import fit_networks
from softsense_trainer.training.auto.radial import fit_radial
from softsense_trainer.training.auto.scales import Logarithmic, Plain
from softsense_trainer.training.auto.views import SOFT, WIDE, Limiter, View
from softsense_trainer.training.examples import Examples

_TANH_DECAY, _WAVELET_DECAY = 7.0, 20.0
_STAGES = 4


def fit_members(
    examples: Examples, budget: Budget, progress: Progress
) -> tuple[dict[str, list[Member]], list[SearchResult]]:
    """Return each member's versions, and the searches: each version's of delays, then the RBF's."""
    soft, wide = Limiter.fit(examples, SOFT), Limiter.fit(examples, WIDE)
    plain, log = Plain(), Logarithmic.fit(examples.y)
    edges = examples.features.edges
    current = View.of(examples, wide, lags.newest(edges))
    soft_bank, wide_bank = (
        View.of(examples, each, lags.filter_bank(edges)) for each in (soft, wide)
    )
    soft_lags, wide_lags = (
        View.of(examples, each, lags.each_window(edges)) for each in (soft, wide)
    )
    soft_pair, wide_pair = (
        View.of(examples, each, lags.fast_and_slow(edges)) for each in (soft, wide)
    )

    progress("linear models", 0, _STAGES)
    members = {
        "lab only": fit_constant(soft),
        "linear, current readings": fit_slopes(examples, current, plain, UNCORRECTED),
        "linear, filtered": fit_slopes(examples, wide_bank, plain, FAST),
        "linear, every lag": fit_slopes(examples, wide_lags, plain, MEDIUM),
        "log-linear, filtered": fit_slopes(examples, wide_bank, log, MEDIUM),
        "log-linear, filtered and limited": fit_slopes(examples, soft_bank, log, SLOW),
        "log-linear, every lag": fit_slopes(examples, soft_lags, log, FAST),
    }
    progress("delays and filters", 1, _STAGES)
    searched = search_lags(examples, soft, log, budget)
    members["log-linear, searched delays"] = searched.members
    progress("RBF network", 2, _STAGES)
    members["RBF network"], radial = fit_radial(examples, wide_bank, wide_pair, plain, budget)
    progress("tanh and wavelet networks", 3, _STAGES)
    for name, view in (("current readings", current), ("filtered", soft_pair)):
        members[f"tanh network, {name}"] = fit_networks(
            examples, [view] * VERSIONS, plain, BpNetwork, _TANH_DECAY, budget.seed
        )
    members["wavelet network, searched delays"] = fit_networks(
        examples, searched.views, log, WaveletNetwork, _WAVELET_DECAY, budget.seed
    )
    return members, [*searched.results, radial]
