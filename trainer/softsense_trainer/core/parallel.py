"""Run many independent fits: on this machine's cores, or on a Dask cluster."""

import os
import pickle
import queue
import re
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, TypeVar

from softsense_agent.core.errors import SoftsenseError
from softsense_trainer.core.options import spell, spelling, spells_keywords
from softsense_trainer.core.progress import Progress
from softsense_trainer.core.threads import single_threaded

if TYPE_CHECKING:
    from distributed import Client, Future

CLUSTER_TIMEOUT = 10.0  # seconds to find the scheduler, and again to find a worker
LOST_WORKERS_TIMEOUT = 120.0  # for one to come back, when all are lost
_WATCH_EVERY = 1.0

Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    jobs: int | None = None  # processes on this machine; None for one on each core
    cluster: str | None = None  # a Dask scheduler's address

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise SoftsenseError(f"{spell('jobs')} must be 1 or more, not {self.jobs}.")
        if self.jobs is not None and self.cluster is not None:
            raise SoftsenseError(f"Give {spell('jobs')} or {spell('cluster')}, not both.")
        if self.cluster is not None and not re.fullmatch(r"(\w+://)?[^\s/]+:\d+", self.cluster):
            raise SoftsenseError(
                f"{spell('cluster')} must be like tcp://host:8786, not '{self.cluster}'."
            )


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of a task that raised an error or killed its worker."""

    reason: str


DIED = Failure("its worker process died, most often for lack of memory.")


def count_workers(workers: Workers) -> int:
    """Return how many tasks can run at a time. Raises if the cluster could run none."""
    if workers.cluster is None:
        return workers.jobs or os.cpu_count() or 1
    with _checked_client(workers.cluster) as client:
        return int(sum(client.nthreads().values()))


def run_all(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    workers: Workers,
    progress: Progress | None = None,
    stage: str = "fitting",
) -> list[Result | Failure]:
    """Return `function(task)` for each task, in order, the same wherever they run.

    Bind data that the tasks share with `functools.partial`: a cluster is sent it only once.
    """
    outcomes: dict[int, Result | Failure] = {}
    for index, outcome in run_each(function, tasks, workers):
        outcomes[index] = outcome
        if progress:
            progress(stage, len(outcomes), len(tasks))
    return [outcomes[index] for index in range(len(tasks))]


def run_each(
    function: Callable[[Task], Result], tasks: Sequence[Task], workers: Workers
) -> Iterator[tuple[int, Result | Failure]]:
    """As `run_all`, but yield each task's place and result as soon as it has finished."""
    attempt = partial(_attempt, function, spells_keywords())
    if workers.cluster is None:
        return _on_cores(attempt, tasks, workers.jobs)
    return _on_cluster(attempt, tasks, workers.cluster)


def _attempt(function: Callable[[Task], Result], keywords: bool, task: Task) -> Result | Failure:
    try:
        with single_threaded(), spelling(keywords=keywords):
            return function(task)
    except SoftsenseError as error:
        return Failure(str(error))
    except Exception as error:  # noqa: BLE001 (one fit must not lose the others)
        return Failure(f"{type(error).__name__}: {error}")


def _on_cores(
    attempt: Callable[[Task], Result], tasks: Sequence[Task], jobs: int | None
) -> Iterator[tuple[int, Result | Failure]]:
    import joblib

    processes = min(jobs or joblib.cpu_count(), len(tasks))
    if processes <= 1:
        yield from enumerate(map(attempt, tasks))
        return

    def run(indices: list[int]) -> Iterator[tuple[int, Result]]:
        parallel = joblib.Parallel(
            processes,
            backend="loky",
            return_as="generator_unordered",
            batch_size=1,
            mmap_mode="c",  # workers share large arrays, until one writes to its own
            initializer=signal.signal,  # Ctrl-C is for this process, which then ends them
            initargs=(signal.SIGINT, signal.SIG_IGN),
        )
        yield from parallel(joblib.delayed(_numbered)(attempt, at, tasks[at]) for at in indices)

    waiting = dict.fromkeys(range(len(tasks)))
    try:
        for index, outcome in run(list(waiting)):
            del waiting[index]
            yield index, outcome
    except BrokenExecutor:
        # One at a time shows which task is to blame, and leaves each all of the memory.
        for index in waiting:
            try:
                yield from run([index])
            except BrokenExecutor:
                yield index, DIED


def _numbered(attempt: Callable[[Task], Result], index: int, task: Task) -> tuple[int, Result]:
    return index, attempt(task)


def _on_cluster(
    attempt: Callable[[Task], Result], tasks: Sequence[Task], address: str
) -> Iterator[tuple[int, Result | Failure]]:
    # Not through joblib, whose Dask back end waits for ever on a task that killed its workers.
    from distributed.protocol.pickle import dumps

    with _checked_client(address) as client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        ours = version("softsense")
        # A task, unlike scattered data, can be run again when its worker is lost.
        shared = client.submit(pickle.loads, dumps(attempt), pure=False)
        waiting = {
            client.submit(_in_release, ours, shared, task, pure=False): index
            for index, task in enumerate(tasks)
        }
        finished: queue.Queue[Future[Result | Failure]] = queue.Queue()
        for future in waiting:
            future.add_done_callback(finished.put)
        while waiting:
            try:
                future = finished.get(timeout=_WATCH_EVERY)
            except queue.Empty:
                if not _has_workers(client, LOST_WORKERS_TIMEOUT):
                    break
            else:
                yield waiting.pop(future), _outcome(future, address)
        for index in waiting.values():
            yield index, Failure(f"the cluster at {address} has no workers left.")


def _in_release(release: str, attempt: Callable[[Task], Result], task: Task) -> Result | Failure:
    """A worker may join after the check at the start."""
    if (found := version("softsense")) != release:
        return Failure(f"its worker has softsense {found}. Install softsense[cluster] {release}.")
    return attempt(task)


def _outcome(future: "Future[Result | Failure]", address: str) -> Result | Failure:
    from distributed import KilledWorker

    try:
        outcome: Result | Failure = future.result()
    except KilledWorker:
        return DIED
    except CancelledError:
        return Failure(f"the connection to the scheduler at {address} was lost.")
    except Exception as error:  # noqa: BLE001 (Dask's errors share no other base)
        return Failure(f"the cluster at {address} lost it: {error}")
    return outcome


@contextmanager
def _checked_client(address: str) -> Iterator["Client"]:
    from distributed.utils import silence_logging_cmgr

    # Dask would log a traceback for what each failure already says.
    with silence_logging_cmgr("critical"), _connect(address) as client:
        _check_workers(client, address, version("softsense"))
        yield client


def _connect(address: str) -> "Client":
    from distributed import Client

    try:
        return Client(address, timeout=CLUSTER_TIMEOUT, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise SoftsenseError(f"cannot reach a Dask scheduler at {address}: {error}") from None


def _has_workers(client: "Client", timeout: float) -> bool:
    try:
        client.wait_for_workers(1, timeout=timeout)
    except (OSError, AttributeError):  # the latter once the client has dropped its scheduler
        return False
    return True


def _check_workers(client: "Client", address: str, ours: str) -> None:
    """Another release would give other numbers, with nothing to show for it."""
    if not _has_workers(client, CLUSTER_TIMEOUT):
        raise SoftsenseError(
            f"the cluster at {address} has no workers. Start them with: dask worker {address}"
        )
    for worker, theirs in client.run(version, "softsense", on_error="return").items():
        if theirs != ours and not isinstance(theirs, OSError):  # it has just been lost
            found = f"softsense {theirs}" if isinstance(theirs, str) else "no softsense"
            raise SoftsenseError(
                f"the worker {worker} has {found}. Install softsense[cluster] {ours} there."
            )
