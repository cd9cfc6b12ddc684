"""Writes the files that a user asks for."""

import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gfxlens.errors import InputError
from gfxlens.files.paths import PathLike, path_text

_MOST_LINKS = 40  # as in Linux


def write_atomically(path: Path, chunks: Iterable[bytes | memoryview]) -> None:
    """A file is either replaced whole or left as it was. A pipe, a device or an open descriptor is written to."""
    try:
        descriptor, mode = _descriptor(path), _mode(path)
        if descriptor is not None:  # opening its name again would erase a log that the shell appends to
            with suppress(BrokenPipeError), os.fdopen(descriptor, "wb", closefd=False) as stream:
                stream.writelines(chunks)
        elif mode is None or stat.S_ISREG(mode):
            _replace(path.resolve(), mode, chunks)
        else:
            with path.open("wb") as stream:
                stream.writelines(chunks)
    except OSError as error:
        raise unwritable(path, error) from error


def unwritable(path: PathLike, error: OSError) -> InputError:
    return InputError(path_text(path), f"cannot be written: {(error.strerror or str(error)).lower()}")


def _descriptor(path: Path) -> int | None:
    """The number of this process's descriptor that the path leads to, as /dev/stdout does to 1."""
    for _ in range(_MOST_LINKS):
        folder = os.path.realpath(path.parent)
        if path.name.isdecimal() and re.fullmatch(rf"(/dev|/proc/{os.getpid()}(/task/\d+)?)/fd", folder):
            return int(path.name) if path.exists() else None
        if not path.is_symlink():
            break
        path = folder / path.readlink()
    return None


def _mode(path: Path) -> int | None:
    with suppress(FileNotFoundError):
        return path.stat().st_mode
    return None


def _replace(path: Path, mode: int | None, chunks: Iterable[bytes | memoryview]) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            stream.writelines(chunks)
        if mode is not None:
            partial.chmod(mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
