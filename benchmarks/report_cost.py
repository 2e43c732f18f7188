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


def training(history: Path, report: Path) -> str:
    began = time.process_time()
    model = fit(history, "cod")
    fitted = time.process_time()
    model.report(report)
    return f"fit {fitted - began:.1f} s, report {time.process_time() - fitted:.2f} s"


def comparing(history: Path, report: Path) -> str:
    command = [sys.executable, "-m", "softsense_deploy", "compare", history, "--target", "cod"]
    with subprocess.Popen([*command, "--report", report], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"compare failed on {history.name}.")
    return f"compare {usage.ru_utime + usage.ru_stime:.0f} s"


@click.command(help=f"{__doc__} Times are CPU seconds, of all processes together.")
def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        history, report = Path(scratch, "history.csv"), Path(scratch, "report.html")
        for measure, lengths in (training, LENGTHS), (comparing, LENGTHS[:2]):
            for rows in lengths:
                write_history(history, rows)
                times = measure(history, report)
                print(f"{rows:,} rows: {times}, {report.stat().st_size // 1000} kB", flush=True)


if __name__ == "__main__":
    main()
