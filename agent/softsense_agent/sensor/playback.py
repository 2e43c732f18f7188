"""Drive a soft sensor through stored rows and lab results, in the order they became known."""

from collections.abc import Iterable

from softsense_agent.arrays import Bools, Floats
from softsense_agent.sensor.results import Estimates, LabAnswer, LabResult
from softsense_agent.sensor.soft_sensor import SoftSensor


def play(
    sensor: SoftSensor,
    times: Floats,
    values: Floats,
    labs: Iterable[tuple[float, LabResult]] = (),
    doubtful: Bools | None = None,
) -> tuple[Estimates, list[tuple[LabResult, LabAnswer]]]:
    """Each of `labs` is (arrival time, result). A result counts from the row at its arrival on.

    One that arrives at its own sampling time counts from the next row, as that row's estimate
    must exist before the two can be compared.
    """
    parts, answers, done = [], [], 0
    for arrival, result in sorted(labs, key=lambda lab: lab[0]):
        until = int(times.searchsorted(arrival, side="left" if arrival > result.time else "right"))
        if until > done:
            rows = slice(done, until)
            parts.append(_update(sensor, times, values, doubtful, rows))
            done = until
        answers.append((result, sensor.add_lab(result, arrival)))
    parts.append(_update(sensor, times, values, doubtful, slice(done, None)))
    return Estimates.join(parts), answers


def _update(
    sensor: SoftSensor, times: Floats, values: Floats, doubtful: Bools | None, rows: slice
) -> Estimates:
    return sensor.update(times[rows], values[rows], None if doubtful is None else doubtful[rows])
