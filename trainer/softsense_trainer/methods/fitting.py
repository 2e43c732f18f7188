"""Fit a history with any method or baseline. All of them are given the same results."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from softsense_agent.core.arrays import Floats
from softsense_agent.sensor.manifest import Input
from softsense_trainer.core.graph import Graph
from softsense_trainer.core.progress import Progress
from softsense_trainer.dataset.examples import current_readings
from softsense_trainer.dataset.history import History
from softsense_trainer.dataset.limits import describe_inputs
from softsense_trainer.dataset.slips import without_slips
from softsense_trainer.methods.auto import fit_auto
from softsense_trainer.methods.baselines import BASELINES
from softsense_trainer.methods.heads import DroppedValue, Fit
from softsense_trainer.methods.options import AUTO, TrainOptions
from softsense_trainer.methods.papers.fitted import FittedMethod
from softsense_trainer.methods.papers.fitting import fit_method


def fit_history(
    history: History,
    options: TrainOptions,
    progress: Progress | None = None,
    inputs: list[Input] | None = None,
) -> Fit:
    """Fit `options.method`. Give `inputs` if the history's have been described already."""
    fit = fit_auto if options.method == AUTO else _fit_paper
    return fit(fitted_part(history, options), inputs or describe_inputs(history), options, progress)


def fit_baselines(
    history: History,
    options: TrainOptions,
    inputs: list[Input] | None = None,
    names: Iterable[str] = BASELINES,
) -> dict[str, Fit]:
    examples = current_readings(fitted_part(history, options), inputs or describe_inputs(history))
    return {name: BASELINES[name](examples) for name in names}


def fitted_part(history: History, options: TrainOptions) -> History:
    """Return the history without the results that must not be fitted."""
    return without_slips(history) if options.leaves_out_slips else history


@dataclass(frozen=True)
class PaperHead:
    """A paper's method as a model: one head, on the current readings."""

    name: str
    method: FittedMethod

    @property
    def names(self) -> list[str]:
        return [self.name]

    def predict(self, x: Floats) -> Floats:
        return self.method.predict(x)[:, None]

    def add_to_graph(self, graph: Graph, input_name: str) -> str:
        return self.method.add_to_graph(graph, input_name)


def _fit_paper(
    history: History, inputs: list[Input], options: TrainOptions, progress: Progress | None
) -> Fit:
    examples = current_readings(history, inputs)
    method = fit_method(
        options.method, examples.x, examples.y, options.settings, options.seed, progress
    )
    names = [each.name for each in examples.inputs]
    unused = [name for index, name in enumerate(names) if index not in method.used]
    notes = [*method.notes, *([f"Not selected: {', '.join(unused)}."] if unused else [])]
    columns = [*names, history.target]
    outliers = [
        DroppedValue(examples.times.item(row), columns[column], value)
        for row, column, value in sorted(method.outliers)
    ]
    # The agent need not read what the selection left out.
    head = PaperHead(options.method, replace(method, used=tuple(range(len(method.used)))))
    return Fit(
        head,
        examples.with_inputs(list(method.used)),
        evaluations=method.evaluations,
        search_history=method.search_history,
        notes=tuple(notes),
        refine_history=method.refine_history,
        hidden_errors=method.hidden_errors,
        outliers=tuple(outliers),
    )
