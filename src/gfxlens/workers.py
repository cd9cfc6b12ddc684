"""Spreads a stream of jobs over the machine's cores, once it proves long enough to pay for them."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from gfxlens.files.confinement import is_confined
from gfxlens.files.memory import available_bytes

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Job = TypeVar("Job")
Result = TypeVar("Result")
_MAX_WORKERS = 16  # past this, the one process that walks the files cannot keep up
_JOBS_PER_WORKER = 4


class Remote(NamedTuple):
    executor: "Executor"
    threads: int


remote: ContextVar[Remote | None] = ContextVar("remote", default=None)
"""A cluster that takes the place of this machine's cores."""


def worker_count(job_bytes: int = 0) -> int:
    """`GFXLENS_JOBS`, or else the cores that this process may use, as far as memory suffices for a job on each."""
    setting = os.environ.get("GFXLENS_JOBS", "")
    if setting.isdecimal() and int(setting):
        return int(setting)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    free_bytes = available_bytes() if job_bytes else None
    return min(cores, _MAX_WORKERS, cores if free_bytes is None else max(free_bytes // job_bytes, 1))


def most_under_way(workers: int) -> int:
    """How many jobs `ordered_map` takes ahead of their results, once it has started its workers."""
    return _JOBS_PER_WORKER * workers + 1


def batches(jobs: Iterable[Job], weight: Callable[[Job], int], batch_weight: int) -> Iterator[list[Job]]:
    batch, total = [], 0
    for job in jobs:
        batch.append(job)
        total += weight(job)
        if total >= batch_weight:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def ordered_map(
    function: Callable[[Job], Result],
    jobs: Iterable[Job],
    *,
    uses_polars: bool = False,
    fewest_jobs: int = 3,
    job_bytes: int = 0,
) -> Iterator[Result]:
    """Like `map`. Only a few jobs are under way at a time, so memory does not grow with their number.

    Forked workers inherit the function, so only a cluster needs it to be picklable.
    """
    cluster = remote.get()
    jobs, workers = iter(jobs), cluster.threads if cluster else worker_count(job_bytes)
    first = list(islice(jobs, fewest_jobs))
    jobs = chain(first, jobs)
    if cluster:
        yield from _submitted(cluster.executor, function, jobs, workers)
    elif workers == 1 or len(first) < fewest_jobs:
        yield from map(function, jobs)
    elif _can_fork(uses_polars):
        from gfxlens.forks import forked_map

        yield from forked_map(function, jobs, workers, most_under_way(workers))
    else:  # threads still help, because unpacking and numpy release the interpreter lock
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(workers)
        try:
            yield from _submitted(pool, function, jobs, workers)
        finally:
            pool.shutdown(cancel_futures=True)


def _submitted(
    pool: "Executor", function: Callable[[Job], Result], jobs: Iterable[Job], workers: int
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    for job in jobs:
        pending.append(pool.submit(function, job))
        while pending and (pending[0].done() or len(pending) >= most_under_way(workers)):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _can_fork(uses_polars: bool) -> bool:
    """No other way to start a process is safe in a caller's script that lacks a `__main__` guard."""
    # A lock that another thread holds, such as an import's, would stay locked for ever in the worker.
    is_alone = threading.current_thread() is threading.main_thread() and threading.active_count() == 1
    return (
        sys.platform == "linux"
        and is_alone
        and not (uses_polars and "polars" in sys.modules)  # its threads do not survive a fork
        and not is_confined()  # which files a worker read would not be noted
    )
