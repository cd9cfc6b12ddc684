"""Forked workers that inherit one function and take its jobs from a pipe. Linux only.

`ProcessPoolExecutor` takes a tenth of a short command to import and start, its two threads wait for the interpreter
lock whenever the caller works, and it can hang on an answer that a signal has cut short.
"""

import ctypes
import fcntl
import os
import pickle
import select
import signal
import struct
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import BytesIO, FileIO
from typing import Any, NamedTuple, NoReturn

from gfxlens import progress, signals
from gfxlens.errors import GfxlensError
from gfxlens.heap import keep_freed_memory

_HEADER = struct.Struct("QQ")  # the number of the job, and the length of what follows
_PIPE_BYTES = 1 << 20  # the default of fs.pipe-max-size. With the usual 64 kB, each side would often wait for the other
_PR_SET_PDEATHSIG = 1  # linux/prctl.h


class _Message(NamedTuple):
    job: int
    content: bytearray


class _Pool:
    def __init__(self, jobs: FileIO, answers: list[FileIO]) -> None:
        self._jobs, self._answers = jobs, {pipe.fileno(): pipe for pipe in answers}
        self._arrived: dict[int, tuple[Any, BaseException | None]] = {}
        self._sent = self._taken = 0
        os.set_blocking(jobs.fileno(), False)

    def map(self, jobs: Iterable[Any], most_under_way: int) -> Iterator[Any]:
        for job in jobs:
            unsent = _packed(self._sent, job)
            self._sent += 1
            while unsent:
                self._listen(until_room=True)
                unsent = unsent[self._jobs.write(unsent) or 0 :]
            while self._taken in self._arrived or self._sent - self._taken >= most_under_way:
                yield self._take()
        while self._taken < self._sent:
            yield self._take()

    def _take(self) -> Any:
        while self._taken not in self._arrived:
            self._listen()
        result, error = self._arrived.pop(self._taken)
        self._taken += 1
        if error is not None:
            raise error
        return result

    def _listen(self, *, until_room: bool = False) -> None:
        """Waits for answers, or for room in the jobs' pipe. A worker takes no job until its answer has been read."""
        events = select.poll()
        for number in self._answers:
            events.register(number, select.POLLIN)
        if until_room:
            events.register(self._jobs, select.POLLOUT)
        for number in self._answers.keys() & dict(events.poll()):
            if (message := _receive(self._answers[number])) is None:
                raise GfxlensError("a worker was killed, probably for lack of memory; try GFXLENS_JOBS=1")
            self._arrived[message.job] = pickle.loads(message.content)


def forked_map(function: Callable[[Any], Any], jobs: Iterable[Any], workers: int, most_under_way: int) -> Iterator[Any]:
    with ExitStack() as stack:
        job_source, job_sink = stack.enter_context(_pipe())
        turns = stack.enter_context(_pipe())
        turns[1].write(b".")  # whoever holds this byte reads the next job
        children: dict[int, FileIO] = {}
        answer_pipes = [stack.enter_context(_pipe()) for _ in range(workers)]
        stack.callback(_stop, children, job_sink)
        parent = os.getpid()
        with signals.held():
            for answer_source, answer_sink in answer_pipes:
                if not (child := os.fork()):
                    foreign = [job_sink, *(end for pipe in answer_pipes for end in pipe if end is not answer_sink)]
                    _be_worker(parent, foreign, partial(_serve, function, job_source, turns, answer_sink))
                children[child] = answer_source
                answer_sink.close()  # so that the pipe ends when its worker does
        yield from _Pool(job_sink, list(children.values())).map(jobs, most_under_way)


@contextmanager
def _pipe() -> Iterator[tuple[FileIO, FileIO]]:
    reading, writing = os.pipe()
    with FileIO(reading) as source, FileIO(writing, "w") as sink:
        with suppress(OSError):  # a quota or a sandbox may forbid it
            fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        yield source, sink


def _packed(job: int, value: object) -> memoryview:
    stream = BytesIO()
    stream.seek(_HEADER.size)
    pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)
    message = stream.getbuffer()
    _HEADER.pack_into(message, 0, job, len(message) - _HEADER.size)
    return message


def _receive(pipe: FileIO) -> _Message | None:
    """None if the other end has been closed."""
    if (header := _read(pipe, _HEADER.size)) is None:
        return None
    job, length_bytes = _HEADER.unpack(header)
    content = _read(pipe, length_bytes)
    return None if content is None else _Message(job, content)


def _read(pipe: FileIO, length_bytes: int) -> bytearray | None:
    unread = memoryview(content := bytearray(length_bytes))
    while unread and (read_bytes := pipe.readinto(unread)):
        unread = unread[read_bytes:]
    return None if unread else content


def _stop(children: dict[int, FileIO], job_sink: FileIO) -> None:
    """One that is at work gets time to clean up."""
    job_sink.close()
    for child in children:
        with suppress(ProcessLookupError):
            os.kill(child, signal.SIGTERM)
    deadline = time.monotonic() + signals.CLEAN_UP_S
    for child, answers in children.items():
        ending = select.poll()
        ending.register(answers, select.POLLHUP)
        with suppress(ChildProcessError, ProcessLookupError):  # a caller may have the kernel reap its children
            if not ending.poll(max(deadline - time.monotonic(), 0) * 1000):
                os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _be_worker(parent: int, foreign: list[FileIO], serve: Callable[[], None]) -> NoReturn:
    try:
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)  # the parent stops the workers
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))  # and the kernel, if it dies
        for pipe in foreign:
            pipe.close()
        keep_freed_memory()
        os.environ["POLARS_MAX_THREADS"] = os.environ["GFXLENS_JOBS"] = "1"  # every core has a worker already
        progress.listener.set(None)
        if os.getppid() == parent:
            serve()
    finally:
        os._exit(0)


def _serve(function: Callable[[Any], Any], jobs: FileIO, turns: tuple[FileIO, FileIO], answers: FileIO) -> None:
    while turn := turns[0].read(1):
        message = _receive(jobs)
        turns[1].write(turn)
        if message is None:
            return
        unsent = signals.unwinding(partial(_answer, function, message))
        while unsent:
            unsent = unsent[answers.write(unsent) :]


def _answer(function: Callable[[Any], Any], message: _Message) -> memoryview:
    try:
        return _packed(message.job, (function(pickle.loads(message.content)), None))
    except BaseException as error:  # a panic in Polars is no Exception
        if signals.is_ending():
            raise
        if not isinstance(error, GfxlensError):  # a traceback is not pickled
            error.add_note("In a worker: " + "".join(traceback.format_exception(error)))
        with suppress(pickle.PicklingError, TypeError):
            return _packed(message.job, (None, error))
        return _packed(message.job, (None, RuntimeError(repr(error))))
