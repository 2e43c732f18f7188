import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import LocalCluster

from softsense_agent.core.errors import SoftsenseError
from softsense_trainer import compare
from softsense_trainer.core import parallel
from softsense_trainer.core.parallel import DIED, Failure, Workers, run_all, run_each
from tests.support.commands import free_port, wait_until
from tests.support.small_plant import QUICK, small_plant


def local_cluster(**settings):
    return LocalCluster(
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=None,
        **settings,
    )


@pytest.fixture(scope="module")
def cluster():
    # One death is enough to give a task up, which saves three restarts.
    with local_cluster(n_workers=2, threads_per_worker=2) as cluster:
        cluster.scheduler.allowed_failures = 0
        yield cluster.scheduler_address


@pytest.fixture(params=["here", "cores", "cluster"])
def workers(request):
    if request.param == "cluster":
        return Workers(cluster=request.getfixturevalue("cluster"))
    return Workers(jobs=1 if request.param == "here" else 2)


def test_results_come_in_order_and_an_error_costs_only_its_own(workers):
    def invert(number):
        if number < 0:
            raise SoftsenseError("no negatives.")
        return 1 / number

    steps = []
    results = run_all(invert, [1, 0, 2, -1, 2], workers, lambda *step: steps.append(step))
    assert results == [
        1,
        Failure("ZeroDivisionError: division by zero"),
        0.5,
        Failure("no negatives."),
        0.5,
    ]
    assert steps == [("fitting", done, 5) for done in range(1, 6)]


def test_tasks_run_in_other_processes_unless_one_job_is_asked(workers):
    processes = run_all(lambda _: os.getpid(), range(4), workers)
    assert (os.getpid() in processes) == (workers.jobs == 1)


def test_large_shared_arrays_give_the_same_bits(workers):
    shared = np.random.default_rng(0).normal(size=(40_000, 8))
    work = partial(lambda data, rows: (data[:rows].T @ data[:rows]).sum().item(), shared)
    rows = [1000, 39_999]
    assert run_all(work, rows, workers) == run_all(work, rows, Workers(jobs=1))


def test_a_comparison_is_identical_here_on_cores_and_on_a_cluster(cluster):
    def runs(**where):
        methods = ["auto", "pso-bp", "agaissa-rbf"]
        outcome = compare(
            small_plant(60), "cod", methods=methods, seeds=1, folds=1, **QUICK, **where
        )
        return outcome.runs.drop(columns="seconds")

    here = runs(jobs=1)
    assert here["error"].isna().all()
    pd.testing.assert_frame_equal(runs(jobs=2), here, check_exact=True)
    pd.testing.assert_frame_equal(runs(cluster=cluster), here, check_exact=True)


def test_a_task_that_kills_its_process_costs_only_itself():
    results = run_all(lambda number: number or os._exit(1), [1, 0, 2], Workers(jobs=2))
    assert results == [1, DIED, 2]


def test_a_task_that_kills_a_cluster_worker_is_given_up(cluster):
    workers = Workers(cluster=cluster)
    assert run_all(lambda _: os._exit(1), [0], workers) == [DIED]
    assert run_all(abs, [-1, -2], workers) == [1, 2]


def test_the_loss_of_every_worker_ends_the_wait_and_keeps_what_was_done(monkeypatch):
    monkeypatch.setattr(parallel, "LOST_WORKERS_TIMEOUT", 0.2)
    with local_cluster(n_workers=1, threads_per_worker=2) as cluster:
        workers = Workers(cluster=cluster.scheduler_address)
        (worker,) = cluster.workers.values()
        finished = run_each(time.sleep, [0, 100], workers)
        assert next(finished) == (0, None)
        with suppress(TimeoutError):  # Dask kills it, and waits for its end just as briefly
            cluster.sync(worker.close, timeout=0.1)
        assert list(finished) == [
            (1, Failure(f"the cluster at {workers.cluster} has no workers left."))
        ]


def test_a_worker_of_another_release_that_joins_late_fits_nothing(cluster, monkeypatch):
    monkeypatch.setattr(parallel, "version", lambda _: "0.0")
    monkeypatch.setattr(parallel, "_check_workers", lambda *_: None)
    (outcome,) = run_all(abs, [1], Workers(cluster=cluster))
    assert outcome.reason.endswith("Install softsense[cluster] 0.0.")


def test_a_worker_with_another_release_is_refused(cluster, monkeypatch):
    here = os.getpid()
    monkeypatch.setattr(parallel, "version", lambda _: "1.0" if os.getpid() == here else "0.9")
    with pytest.raises(SoftsenseError, match=r"has softsense 0.9. Install softsense\S+ 1.0"):
        run_all(abs, [1], Workers(cluster=cluster))


def test_a_missing_scheduler_and_an_empty_cluster_are_named(monkeypatch):
    monkeypatch.setattr(parallel, "CLUSTER_TIMEOUT", 1.0)
    with pytest.raises(SoftsenseError, match=r"cannot reach a Dask scheduler at 127\.0\.0\.1"):
        run_all(abs, [1], Workers(cluster=f"127.0.0.1:{free_port()}"))
    monkeypatch.setattr(parallel, "CLUSTER_TIMEOUT", 3.0)
    with local_cluster(n_workers=0) as empty, pytest.raises(SoftsenseError, match="no workers"):
        run_all(abs, [1], Workers(cluster=empty.scheduler_address))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"jobs": 0}, "1 or more"),
        ({"jobs": 2, "cluster": "127.0.0.1:1"}, "not both"),
        ({"cluster": ""}, "tcp://host:8786"),
        ({"cluster": "localhost"}, "tcp://host:8786"),
    ],
)
def test_bad_settings_are_refused(given, message):
    with pytest.raises(SoftsenseError, match=message):
        Workers(**given)


INTERRUPTED = """
import os, pathlib, sys, time
from softsense_trainer.core.parallel import Workers, run_all
def work(_):
    pathlib.Path(str(os.getpid())).touch()
    time.sleep(100)
try:
    run_all(work, range(4), Workers(jobs=2))
except KeyboardInterrupt:
    sys.exit(3)
"""


def test_ctrl_c_ends_the_workers_quietly(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", INTERRUPTED],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2, timeout=60)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 3
    assert "Traceback" not in errors
    wait_until(lambda: not any(psutil.pid_exists(int(each.name)) for each in tmp_path.iterdir()))
