"""Run the real `softsense` command, and find the plant data that some tests use."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PLANT_DATA = ROOT.parent / "shared" / "data"
SOFTSENSE = [sys.executable, "-m", "softsense_deploy"]

needs_plant_data = pytest.mark.skipif(not PLANT_DATA.is_dir(), reason="no real plant data here")


def softsense(*words, cwd=None, succeeds=True, timeout=150):
    done = subprocess.run(
        [*SOFTSENSE, *map(str, words)], capture_output=True, text=True, cwd=cwd, timeout=timeout
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout=20.0):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not true after {timeout} s"
        time.sleep(0.02)
    return result
