"""Spreads a stream of jobs over the machine's cores, once it proves long enough to pay for them."""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from gfxlens import progress, signals
from gfxlens.errors import GfxlensError
from gfxlens.files.confinement import is_confined
from gfxlens.files.memory import available_bytes

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future, ProcessPoolExecutor
    from multiprocessing.process import BaseProcess

Job = TypeVar("Job")
Result = TypeVar("Result")
_MAX_WORKERS = 16  # past this, the one process that walks the files cannot keep up
_JOBS_PER_WORKER = 4
_PIPE_BYTES = 1 << 20  # the default of fs.pipe-max-size
_PR_SET_PDEATHSIG = 1  # linux/prctl.h


class Remote(NamedTuple):
    executor: "Executor"
    threads: int


remote: ContextVar[Remote | None] = ContextVar("remote", default=None)
"""A cluster that takes the place of this machine's cores."""
_inherited: Callable[[Any], Any]
"""In a forked worker, what it does with each job."""


def worker_count(job_bytes: int = 0) -> int:
    """`GFXLENS_JOBS`, or else the cores that this process may use, as far as memory suffices for a job on each."""
    setting = os.environ.get("GFXLENS_JOBS", "")
    if setting.isdecimal() and int(setting):
        return int(setting)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    free_bytes = available_bytes() if job_bytes else None
    return min(cores, _MAX_WORKERS, cores if free_bytes is None else max(free_bytes // job_bytes, 1))


def most_under_way() -> int:
    """How many jobs `ordered_map` takes ahead of their results, once it has started this machine's workers."""
    return _JOBS_PER_WORKER * worker_count() + 1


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
    if not cluster and (workers == 1 or len(first) < fewest_jobs):
        yield from map(function, chain(first, jobs))
        return
    pending: deque[Future[Result]] = deque()
    context: AbstractContextManager[Executor]
    if cluster:
        context = nullcontext(cluster.executor)
    elif _can_fork(uses_polars):
        context, function = _processes(workers, function), _work
    else:
        context = _threads(workers)
    with context as pool:
        for job in chain(first, jobs):
            pending.append(pool.submit(function, job))
            while pending and (pending[0].done() or len(pending) > _JOBS_PER_WORKER * workers):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _can_fork(uses_polars: bool) -> bool:
    """No other way to start a process is safe in a caller's script that lacks a `__main__` guard."""
    import multiprocessing

    # A lock that another thread holds, such as an import's, would stay locked for ever in the worker.
    is_alone = threading.current_thread() is threading.main_thread() and threading.active_count() == 1
    return (
        sys.platform == "linux"
        and is_alone
        and not (uses_polars and "polars" in sys.modules)  # its threads do not survive a fork
        and not multiprocessing.current_process().daemon
        and not is_confined()  # a process pool's semaphores are files
    )


@contextmanager
def _threads(workers: int) -> Iterator["Executor"]:
    """These still help, because unpacking and numpy release the interpreter lock."""
    from concurrent import futures

    pool = futures.ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _processes(workers: int, function: Callable[[Job], Result]) -> Iterator["Executor"]:
    import multiprocessing
    from concurrent import futures

    others = set(multiprocessing.active_children())
    start = partial(_start_worker, os.getpid(), function)
    pool = futures.ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), start)
    _widen_pipes(pool)
    has_started = False
    try:
        with signals.held():
            pool.submit(int)  # the first job forks every worker
            has_started = True
        yield pool
    except futures.BrokenExecutor as error:
        raise GfxlensError("a worker was killed, probably for lack of memory; try GFXLENS_JOBS=1") from error
    finally:
        # The pool would wait for ever for the rest of an answer that a signal has cut short, and it knows nothing of
        # the workers that were forked before a fork failed.
        if signals.is_ending() or not has_started:
            _stop(set(multiprocessing.active_children()) - others)
        else:
            pool.shutdown(cancel_futures=True)


def _widen_pipes(pool: "ProcessPoolExecutor") -> None:
    """With the usual 64 kB, each side waits for the other many times over each job and answer."""
    import fcntl

    for queue in (pool._call_queue, pool._result_queue):  # type: ignore[attr-defined]
        with suppress(OSError):  # a quota or a sandbox may forbid it
            fcntl.fcntl(queue._reader.fileno(), fcntl.F_SETPIPE_SZ, _PIPE_BYTES)  # type: ignore[union-attr]


def _stop(workers: "set[BaseProcess]") -> None:
    for worker in workers:
        worker.terminate()
    deadline = time.monotonic() + signals.CLEAN_UP_S
    for worker in workers:
        worker.join(max(0, deadline - time.monotonic()))
        worker.kill()


def _start_worker(parent: int, function: Callable[[Job], Result]) -> None:
    global _inherited
    import ctypes

    from gfxlens.heap import keep_freed_memory

    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # the parent stops the workers
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))  # or the kernel does, once it is dead
    if os.getppid() != parent:
        os._exit(0)
    keep_freed_memory()
    os.environ["POLARS_MAX_THREADS"] = os.environ["GFXLENS_JOBS"] = "1"  # every core has a worker already
    progress.listener.set(None)
    _inherited = function


def _work(job: Any) -> Any:
    return signals.unwinding(partial(_inherited, job))
