"""The default reading of a paper's recipe: the same network and search, made to learn reliably."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from softsense_trainer.methods.recipe import REFINERS, Recipe
from softsense_trainer.networks import AdaptiveKernelNetwork, BpNetwork, RbfNetwork, WaveletNetwork
from softsense_trainer.optimisers import OPTIMISERS
from softsense_trainer.optimisers.agaissa import Agaissa

SEARCH_ROWS = 2_000
AFFORDABLE_WEIGHTS = 1_000  # an epoch's cost grows with the square of this


def _up_to(units: int) -> Callable[[int], int]:
    """Weight decay keeps spare units harmless, so only cost limits their number."""
    return lambda inputs: min(units, max(AFFORDABLE_WEIGHTS // (inputs + 3), 2))


_BY_NETWORK: dict[object, dict[str, Any]] = {
    BpNetwork: {"hidden": _up_to(12)},
    WaveletNetwork: {"hidden": _up_to(12)},
    RbfNetwork: {"hidden": _up_to(20), "ridge": 0.03},
    AdaptiveKernelNetwork: {
        "hidden": _up_to(25),
        "network": partial(AdaptiveKernelNetwork, mix_floor=1e-3),
    },
}


def made_safe(published: Recipe) -> Recipe:
    return replace(
        published,
        optimiser=(
            OPTIMISERS["agaissa"]
            if isinstance(published.optimiser, Agaissa)
            else published.optimiser
        ),
        search_rows=SEARCH_ROWS,
        refiner=REFINERS["lm"],
        choose_on_training_error=False,
        grubbs=False,
        select=None,
        **_BY_NETWORK[published.network],
    )
