"""What in a history will spoil a model, and only its user can put right."""

import numpy as np

from softsense_agent.durations import DAY, format_duration
from softsense_agent.sensor.manifest import Manifest
from softsense_trainer.training.history import History

_SILENT_SHARE = 0.1  # of the history
_SILENT_SPACINGS = 10
_MIDNIGHT = (
    "Every result is timed at midnight, as a date alone is. If the samples were drawn later in "
    "the day, add the time to the lab's file: each is matched with the readings up to its time."
)


def cautions(history: History, manifest: Manifest) -> list[str]:
    by_the_hour = history.timed and history.step < DAY / 2
    dates_only = by_the_hour and not np.any(history.result_times % DAY)
    return [
        *_silent_inputs(history.with_columns([each.name for each in manifest.inputs])),
        *([_MIDNIGHT] if dates_only else []),
    ]


def _silent_inputs(history: History) -> list[str]:
    end, notes = history.result_times[-1], []
    for column, values in zip(history.columns, history.values.T, strict=True):
        last = history.times[np.isfinite(values)].max(initial=history.times[0])
        allowed = _SILENT_SHARE * (end - history.times[0]), _SILENT_SPACINGS * column.spacing
        if end - last > max(allowed):
            notes.append(
                f"{column.name} has no value in the last {format_duration(end - last)}. Without "
                "it no estimate will be good: if it is gone, train again with --exclude."
            )
    return notes
