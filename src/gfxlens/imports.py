"""Puts off imports until workers are busy. Before or after that, each would leave all cores but one idle."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from threading import Thread

_expected: ContextVar[tuple[str, ...]] = ContextVar("expected", default=())


@contextmanager
def expecting(*modules: str) -> Iterator[None]:
    """Says what the caller will import after this block. The innermost block's modules come first."""
    token = _expected.set(modules + _expected.get())
    try:
        yield
    finally:
        _expected.reset(token)


@contextmanager
def meanwhile() -> Iterator[None]:
    """Imports what is expected on a thread, which ends with the block. No process may be forked within it."""
    if not (missing := [name for name in _expected.get() if name not in sys.modules]):
        yield
        return
    thread = Thread(target=_import_all, args=[missing])
    thread.start()
    try:
        yield
    finally:
        thread.join()


def _import_all(modules: list[str]) -> None:
    with suppress(Exception):  # the import that is really needed will raise it again
        for name in modules:
            import_module(name)
