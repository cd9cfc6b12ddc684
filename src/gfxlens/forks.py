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
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import FileIO
from itertools import islice
from typing import Any, NamedTuple, NoReturn

from gfxlens import imports, progress, signals
from gfxlens.errors import GfxlensError
from gfxlens.heap import keep_freed_memory

_HEADER = struct.Struct("QQ")  # the number of the job, and how many parts follow
_LENGTH = "Q"
_PIPE_BYTES = 1 << 20  # the default of fs.pipe-max-size. With the usual 64 kB, each side would often wait for the other
_MOST_PARTS_AT_ONCE = 1024  # UIO_MAXIOV in linux/uio.h
_PR_SET_PDEATHSIG = 1  # linux/prctl.h


class _Message(NamedTuple):
    job: int
    parts: list[bytearray]
    """A pickle, and the buffers that it refers to. Within it, each would be copied twice more."""

    def value(self) -> Any:
        return pickle.loads(self.parts[0], buffers=self.parts[1:])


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
                with suppress(BlockingIOError):
                    _write_some(self._jobs, unsent)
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
            self._arrived[message.job] = message.value()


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
        with imports.meanwhile():
            yield from _Pool(job_sink, list(children.values())).map(jobs, most_under_way)


@contextmanager
def _pipe() -> Iterator[tuple[FileIO, FileIO]]:
    reading, writing = os.pipe()
    with FileIO(reading) as source, FileIO(writing, "w") as sink:
        with suppress(OSError):  # a quota or a sandbox may forbid it
            fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        yield source, sink


def _packed(job: int, value: object) -> deque[memoryview]:
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=buffers.append)
    parts = [memoryview(pickled), *(buffer.raw() for buffer in buffers)]
    return deque([memoryview(_HEADER.pack(job, len(parts)) + array(_LENGTH, map(len, parts))), *parts])


def _write_some(pipe: FileIO, unsent: deque[memoryview]) -> None:
    written_bytes = os.writev(pipe.fileno(), list(islice(unsent, _MOST_PARTS_AT_ONCE)))
    while unsent and written_bytes >= len(unsent[0]):
        written_bytes -= len(unsent.popleft())
    if unsent:
        unsent[0] = unsent[0][written_bytes:]


def _receive(pipe: FileIO) -> _Message | None:
    """None if the other end has been closed."""
    try:
        job, parts = _HEADER.unpack(_read(pipe, _HEADER.size))
        lengths_bytes = array(_LENGTH, _read(pipe, parts * struct.calcsize(_LENGTH)))
        return _Message(job, [_read(pipe, length_bytes) for length_bytes in lengths_bytes])
    except EOFError:
        return None


def _read(pipe: FileIO, length_bytes: int) -> bytearray:
    unread = memoryview(content := bytearray(length_bytes))
    while unread and (read_bytes := pipe.readinto(unread)):
        unread = unread[read_bytes:]
    if unread:
        raise EOFError
    return content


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
            _write_some(answers, unsent)


def _answer(function: Callable[[Any], Any], message: _Message) -> deque[memoryview]:
    try:
        return _packed(message.job, (function(message.value()), None))
    except BaseException as error:  # a panic in Polars is no Exception
        if signals.is_ending():
            raise
        if not isinstance(error, GfxlensError):  # a traceback is not pickled
            error.add_note("In a worker: " + "".join(traceback.format_exception(error)))
        with suppress(pickle.PicklingError, TypeError):
            return _packed(message.job, (None, error))
        return _packed(message.job, (None, RuntimeError(repr(error))))
