"""A paper's method as a model: one head, on the current readings."""

from dataclasses import dataclass, replace

from softsense_agent.arrays import Floats
from softsense_agent.timestamps import format_time
from softsense_trainer.graph import Graph
from softsense_trainer.methods import FittedMethod, fit_method
from softsense_trainer.progress import Progress
from softsense_trainer.training.examples import Examples, current_readings
from softsense_trainer.training.heads import Fit
from softsense_trainer.training.history import History
from softsense_trainer.training.options import TrainOptions

_LISTED_OUTLIERS = 20


@dataclass(frozen=True)
class PaperHead:
    name: str
    method: FittedMethod

    @property
    def names(self) -> list[str]:
        return [self.name]

    def predict(self, x: Floats) -> Floats:
        return self.method.predict(x)[:, None]

    def add_to_graph(self, graph: Graph, input_name: str) -> str:
        return self.method.add_to_graph(graph, input_name)


def fit_paper(history: History, options: TrainOptions, progress: Progress | None) -> Fit:
    examples = current_readings(history)
    method = fit_method(
        options.method, examples.x, examples.y, options.settings, options.seed, progress
    )
    notes = (*method.notes, *_outlier_notes(method, examples, history.target))
    # The agent need not read what the selection left out.
    examples = examples.with_inputs(list(method.used))
    head = PaperHead(options.method, replace(method, used=tuple(range(len(method.used)))))
    return Fit(head, examples, None, method.evaluations, method.search_history, notes)


def _outlier_notes(method: FittedMethod, examples: Examples, target: str) -> list[str]:
    names = [*(each.name for each in examples.inputs), target]
    notes = [
        f"Dropped {format_time(examples.times[row])[:16]}: {names[column]} is {value:g}."
        for row, column, value in sorted(method.outliers)[:_LISTED_OUTLIERS]
    ]
    if more := len(method.outliers) - len(notes):
        notes.append(f"{more:,} more outliers are not listed.")
    return notes
