"""Keeps a command's output from replacing a file that the command reads."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gfxlens.errors import UsageError
from gfxlens.files.paths import PathLike, path_text

_outputs: list[os.stat_result] = []  # not a context variable, which a new thread would lose


@contextmanager
def guarding(output: Path | None, named: Iterable[Path] = ()) -> Iterator[None]:
    """While this holds, `claim` refuses the output. The named paths are refused even if no file is there yet."""
    status = _status(output) if output else None
    is_replaced = status is not None and stat.S_ISREG(status.st_mode)  # a terminal or /dev/null loses nothing
    if status and is_replaced:
        _outputs.append(status)
    try:
        for path in named:
            claim(path)
            if output and status is None and os.path.realpath(path) == os.path.realpath(output):
                raise _refusal(path)
        yield
    finally:
        if is_replaced:
            _outputs.pop()


def claim(path: PathLike) -> None:
    """Says that this file is an input. Raises UsageError if it is the output, under whatever name."""
    if _outputs and (status := _status(path)) and any(os.path.samestat(status, output) for output in _outputs):
        raise _refusal(path)


def _status(path: PathLike) -> os.stat_result | None:
    with suppress(OSError):  # whoever opens the file names the cause
        return Path(path).stat()
    return None


def _refusal(path: PathLike) -> UsageError:
    return UsageError(f"{path_text(path)} is an input; choose another file for --output")
