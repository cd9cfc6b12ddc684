"""Writes the files that a user asks for."""

import os
from collections.abc import Iterable
from pathlib import Path

from gfxlens.errors import InputError


def write_atomically(path: Path, chunks: Iterable[bytes | memoryview]) -> None:
    """The file is either replaced whole or left as it was."""
    try:
        if path.exists() and not path.is_file():  # /dev/stdout or a pipe cannot be replaced
            with path.open("wb") as stream:
                return stream.writelines(chunks)
        path = path.resolve()
        partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
        try:
            with partial.open("wb") as stream:
                stream.writelines(chunks)
            if path.exists():
                partial.chmod(path.stat().st_mode)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(path, f"cannot be written: {(error.strerror or str(error)).lower()}") from error
