"""Lets a process clean up before a signal ends it."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

Result = TypeVar("Result")
_ENDINGS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
CLEAN_UP_S = 3
"""How long a clean-up is left in peace. `timeout` and a closing terminal both send their signal twice."""

_received: list[tuple[int, float]] = []


class _Ended(BaseException):
    """Like KeyboardInterrupt, it passes every `except Exception`."""


def unwinding(work: Callable[[], Result]) -> Result:
    """Does the work. SIGTERM and SIGHUP unwind it as Ctrl-C would, and then end the process as they usually do."""
    numbers = [number for number in _ENDINGS if signal.getsignal(number) == signal.SIG_DFL]  # `nohup` still holds
    try:
        try:
            for number in numbers:
                signal.signal(number, _end)
            result = work()
        finally:
            if not _received:
                for number in numbers:
                    signal.signal(number, signal.SIG_DFL)
    except BaseException:
        if not _received:
            raise
    if _received:
        gc.collect()  # closes the generators that were under way
        ending, _ = _received[0]
        signal.signal(ending, signal.SIG_DFL)
        signal.raise_signal(ending)
        os._exit(128 + ending)  # a container's first process cannot be ended by its own signal
    return result


def is_ending() -> bool:
    return bool(_received)


def _end(number: int, _frame: object) -> None:
    if not _received or time.monotonic() > _received[-1][1] + CLEAN_UP_S:
        _received.append((number, time.monotonic()))
        raise _Ended


@contextmanager
def held() -> Iterator[None]:
    """Ctrl-C and the ending signals arrive afterwards, so that a child cannot be started and then lost track of.

    A signal mask would not do: the child would inherit it, and another thread would take the signal.
    """
    arrived: list[int] = []

    def deliver() -> None:
        for number in arrived:
            signal.raise_signal(number)

    with ExitStack() as stack:
        stack.callback(deliver)
        if threading.current_thread() is threading.main_thread():  # handlers interrupt no other
            for number in (signal.SIGINT, *_ENDINGS):
                if callable(handler := signal.getsignal(number)):
                    stack.callback(signal.signal, number, handler)
                    signal.signal(number, lambda number, _frame: arrived.append(number))
        yield
