"""Keeps a server to its roots, and notes which files a result came from."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from gfxlens.errors import InputError
from gfxlens.files.paths import path_text

Stamp = tuple[int, ...] | None


class Confinement(Struct):
    """While one holds, only files under its roots are opened, and nothing is created: no copy, no worker process."""

    roots: tuple[Path, ...]
    """With links resolved."""
    stamps: dict[Path, Stamp] = {}
    """Each path that was read or looked for, as it was just before."""


_confinements: list[Confinement] = []  # not a context variable, which a new thread would lose


@contextmanager
def confined(roots: tuple[Path, ...]) -> Iterator[Confinement]:
    """For the whole process, so callers take turns."""
    _confinements.append(Confinement(roots))
    try:
        yield _confinements[-1]
    finally:
        _confinements.pop()


def is_confined() -> bool:
    return bool(_confinements)


def stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def watch(path: Path) -> Path:
    """Notes that the result depends on this path, even if nothing is there yet."""
    for confinement in _confinements:
        confinement.stamps.setdefault(path, stamp(path))
    return path


def admit(path: Path) -> None:
    """Comes before a user's file is first opened."""
    for confinement in _confinements:
        if "\0" in str(path):
            raise InputError(repr(str(path)), "a path cannot hold a null character")
        if not any(map(Path(os.path.realpath(watch(path))).is_relative_to, confinement.roots)):
            roots = ", ".join(map(path_text, confinement.roots))
            advice = "copy it there, or start the server with another --root"
            raise InputError(path_text(path), f"lies or links outside the roots ({roots}); {advice}")
