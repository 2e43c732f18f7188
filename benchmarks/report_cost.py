"""Time the training report, and `compare` with no flags, on simulated histories."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
from method_times import LENGTHS, write_history

from softsense_trainer import fit


def children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(history: Path) -> list[str]:
    report = history.with_suffix(".html")
    began = time.process_time()
    model = fit(history, "cod")
    fitted = time.process_time()
    model.report(report)
    cells = [
        f"{fitted - began:.1f} s",
        f"{time.process_time() - fitted:.2f} s",
        f"{report.stat().st_size // 1000} kB",
    ]
    command = [sys.executable, "-m", "softsense_deploy", "compare", history, "--target", "cod"]
    began = children_cpu()
    subprocess.run([*command, "--report", report], check=True, capture_output=True)
    return [*cells, f"{children_cpu() - began:.0f} s", f"{report.stat().st_size // 1000} kB"]


@click.command(help=__doc__)
def main() -> None:
    print("| rows | train, CPU | its report, CPU | size | compare, CPU | its report's size |")
    print("|--:" * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for rows in LENGTHS:
            history = Path(scratch, f"{rows}.csv")
            write_history(history, rows)
            print(f"| {rows:,} | {' | '.join(measure(history))} |", flush=True)


if __name__ == "__main__":
    main()
