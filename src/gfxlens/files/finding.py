"""Finds the files under the paths that a user gives."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from gfxlens.errors import InputError
from gfxlens.files.confinement import admit
from gfxlens.files.paths import PathLike, path_text

_HEAD_BYTES = 4096


class InputFile(Struct, frozen=True):
    path: Path
    root: Path
    """The file or folder that the user named."""
    head: bytes
    size_bytes: int

    @property
    def name(self) -> str:
        return path_text(self.path)

    @property
    def in_folder(self) -> bool:
        return self.path != self.root


def list_files(paths: Iterable[PathLike]) -> tuple[list[InputFile], list[InputError]]:
    """Every file once, however many links lead to it, and the files in folders that cannot be opened."""
    files, failures = [], []
    seen: set[tuple[int, int]] = set()
    for root in map(Path, paths):
        for found in _visit(root, root, seen):
            if isinstance(found, InputFile):
                files.append(found)
            else:
                failures.append(found)
    return files, failures


def _visit(path: Path, root: Path, seen: set[tuple[int, int]]) -> Iterator[InputFile | InputError]:
    try:
        admit(path)
        status = path.stat()
        if (status.st_dev, status.st_ino) in seen:
            return
        seen.add((status.st_dev, status.st_ino))
        if stat.S_ISDIR(status.st_mode):
            # Links last, so that a library is reported under its real name. Links to folders are not followed: they
            # can lead anywhere, and a virtual environment's `lib64` only repeats `lib`.
            for entry in sorted(os.scandir(path), key=lambda entry: (entry.is_symlink(), entry.name)):
                if not entry.is_symlink() or entry.is_file():
                    yield from _visit(path / entry.name, root, seen)
        elif stat.S_ISREG(status.st_mode):
            with path.open("rb") as stream:
                yield InputFile(path, root, stream.read(_HEAD_BYTES), status.st_size)
        elif path == root:
            raise InputError(path, "not a regular file or a folder; save a pipe's content to a file first")
    except OSError as error:
        failure = InputError(path_text(path), (error.strerror or str(error)).lower())
        if path == root:
            raise failure from error
        yield failure
    except InputError as error:
        if path == root:
            raise
        yield error
