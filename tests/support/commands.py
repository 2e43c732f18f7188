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
MOST_HELD_PORTS = 64  # more than any test needs, and far from what select can take
_held_ports = []

needs_plant_data = pytest.mark.skipif(not PLANT_DATA.is_dir(), reason="no real plant data here")


def softsense(*words, cwd=None, succeeds=True, timeout=150):
    done = subprocess.run(
        [*SOFTSENSE, *map(str, words)], capture_output=True, text=True, cwd=cwd, timeout=timeout
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done


def free_port():
    """A port that refuses connections until a server takes it, and that nobody else is given.

    Linux lets a server bind beside a socket that does not listen, if both have SO_REUSEADDR.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    _held_ports.append(holder)
    if len(_held_ports) > MOST_HELD_PORTS:
        _held_ports.pop(0).close()
    return holder.getsockname()[1]


def wait_until(condition, timeout=20.0):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not true after {timeout} s"
        time.sleep(0.02)
    return result
