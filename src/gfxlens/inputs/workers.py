"""Spreads a stream of jobs over the machine's cores, once it proves long enough to pay for them."""

import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from gfxlens.errors import GfxlensError
from gfxlens.files.confinement import is_confined

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Job = TypeVar("Job")
Result = TypeVar("Result")
_MAX_WORKERS = 16  # past this, the one process that walks the files cannot keep up


class Remote(NamedTuple):
    executor: "Executor"
    threads: int


remote: ContextVar[Remote | None] = ContextVar("remote", default=None)
"""A cluster that takes the place of this machine's cores."""


def worker_count() -> int:
    """The cores that this process may use, or `GFXLENS_JOBS`."""
    setting = os.environ.get("GFXLENS_JOBS", "")
    if setting.isdecimal() and int(setting):
        return int(setting)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MAX_WORKERS)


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
    function: Callable[[Job], Result], jobs: Iterable[Job], *, uses_polars: bool = False
) -> Iterator[Result]:
    """Like `map`. Only a few jobs are under way at a time, so memory does not grow with their number."""
    cluster = remote.get()
    jobs, workers = iter(jobs), cluster.threads if cluster else worker_count()
    first = list(islice(jobs, 3))
    if not cluster and (workers == 1 or len(first) < 3):
        yield from map(function, chain(first, jobs))
        return
    pending: deque[Future[Result]] = deque()
    # Polars' threads do not survive a fork, so once it is loaded its jobs must stay in this process.
    can_fork = not (uses_polars and "polars" in sys.modules)
    with nullcontext(cluster.executor) if cluster else _pool(workers, can_fork) as pool:
        for job in chain(first, jobs):
            pending.append(pool.submit(function, job))
            while pending and (pending[0].done() or len(pending) > 4 * workers):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Ctrl-C in the middle of a fork would print a traceback and be lost. It arrives afterwards instead."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT]) if sys.platform == "linux" else None
    try:
        yield
    finally:
        if before is not None:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops the workers
    os.environ["POLARS_MAX_THREADS"] = "1"  # every core has a worker already


@contextmanager
def _pool(workers: int, can_fork: bool) -> Iterator["Executor"]:
    import multiprocessing
    from concurrent import futures

    # Only forked workers are safe in a caller's script that lacks a `__main__` guard. Elsewhere threads still help,
    # because unpacking and numpy release the interpreter lock. A process pool's semaphores are files.
    pool: Executor
    if can_fork and sys.platform == "linux" and not multiprocessing.current_process().daemon and not is_confined():
        pool = futures.ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker)
    else:
        pool = futures.ThreadPoolExecutor(workers)
    try:
        with _interrupts_held():
            pool.submit(int)  # the first job forks every worker
        yield pool
    except futures.BrokenExecutor as error:
        raise GfxlensError("a worker was killed, probably for lack of memory; try GFXLENS_JOBS=1") from error
    finally:
        pool.shutdown(cancel_futures=True)
