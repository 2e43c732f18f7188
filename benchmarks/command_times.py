"""Time the commands as a user calls them, on a month of hours and on a year of minutes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
from scipy.signal import lfilter

from softsense_deploy.cli import COMMANDS

SIZES = {"a month of hours": (30, "h"), "a year of minutes": (365, "min")}
SIGNALS = 12


def write_plant(folder: Path, days: int, step: str) -> int:
    """Write simulated probes, and a lab sheet with one result a day. Return the rows."""
    start = pd.Timestamp("2024-01-01")
    times = pd.date_range(start, start + pd.Timedelta(days=days), freq=step, name="time")
    rng, per_day = np.random.default_rng(7), len(times) // days
    memory = 1 - 3 / per_day
    noise = rng.normal(size=(len(times), SIGNALS))
    x = lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)
    probes = pd.DataFrame(100 + 10 * x, times).add_prefix("probe_")
    probes.to_csv(folder / "probes.csv", float_format="%.3f")
    cod = 60 + 6 * np.roll(x[:, 0], per_day // 4) + 4 * np.tanh(x[:, 1]) + rng.normal(size=len(x))
    lab = pd.DataFrame({"cod": cod.round(1)}, times)
    lab.iloc[np.arange(days) * per_day + rng.integers(per_day, size=days)].to_csv(
        folder / "lab.csv"
    )
    return len(times)


def timed(folder: Path, line: str) -> tuple[float, float]:
    """Return the wall seconds and the peak MiB."""
    began = time.perf_counter()
    words = [sys.executable, "-m", "softsense_deploy", *line.split()]
    with (folder / "output").open("w") as output:
        process = subprocess.Popen(words, cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"softsense {line} failed:\n{(folder / 'output').read_text()}")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


@click.command()
def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        helps = {
            command: min(timed(folder, f"{command} --help")[0] for _ in range(3))
            for command in ["", *COMMANDS]
        }
        slowest = max(helps, key=helps.__getitem__)
        click.echo(f"--help: {helps['']:.2f} s; the slowest, {slowest}: {helps[slowest]:.2f} s")
        for size, (days, step) in SIZES.items():
            click.echo(f"{size}, {write_plant(folder, days, step):,} rows")
            for line in (
                "inspect probes.csv lab.csv",
                "inspect probes.csv lab.csv --out tidy.csv",
                "train probes.csv lab.csv --target cod --out cod.onnx",
                "train probes.csv lab.csv --target cod --out paper.onnx --method pso-bp",
                "replay cod.onnx probes.csv --lab lab.csv --out estimates.csv",
                "compare probes.csv lab.csv --target cod --folds 1 --seeds 1",
            ):
                seconds, peak = timed(folder, line)
                click.echo(f"  {seconds:6.1f} s {peak:5.0f} MiB  {line}")


if __name__ == "__main__":
    main()
