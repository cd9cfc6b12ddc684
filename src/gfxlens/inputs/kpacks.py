"""Joins the libraries that ROCm's packaging has split to their code in `.kpack` archives.

The search is the runtime's (rocm-systems, shared/kpack/runtime/src/loader.cpp), for every target at once.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from gfxlens.binaries.blob import Place, Skipped
from gfxlens.binaries.containers import kpack
from gfxlens.errors import InputError
from gfxlens.files.confinement import admit, stamp, watch
from gfxlens.files.finding import list_files
from gfxlens.files.paths import path_text
from gfxlens.inputs.sources import Role, Source, Sources
from gfxlens.wording import listing

_PLACEHOLDER = "@GFXARCH@"
_ANY_TARGET = r"(gfx[0-9a-f]+([-:][\w:+-]+)?|amdgcnspirv)"


class Host(Struct, eq=False):
    """A library's host part, and what the search for its archives gave."""

    source: Source
    reference: kpack.Reference
    patterns: list[str]
    """The search paths, from the library's own folder if it lies on disk."""
    archives: list[str] = []
    obstacle: str | None = None


class SplitLibrary(Struct):
    name: str
    """The host library's file, or without one its name in the archives."""
    entries: list[Place]
    archives: list[str]
    """Those that should hold it. With none, nothing is known of its code."""
    host: Host | None = None


class Kpacks:
    """Notes what the walk over the user's files meets, and then finds the archives that they leave out."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._hosts: list[Host] = []
        self._entries: dict[str, list[Place]] = defaultdict(list)
        self._followed: dict[Source, set[str]] = {}

    def add_host(self, source: Source, reference: kpack.Reference) -> None:
        self._hosts.append(Host(source, reference, list(reference.search_paths)))

    def add_entry(self, place: Place) -> None:
        if place.library is not None:
            self._entries[place.library].append(place)

    def follow(self) -> dict[Source, set[str]]:
        """The archives outside the user's paths, each with the libraries to read from it."""
        for host in self._hosts:
            if host.reference.source == host.source.name:  # a member of a wheel has no neighbours on disk
                host.patterns = [_beside(host.source.file.path, pattern) for pattern in host.patterns]
                for pattern in host.patterns:
                    try:
                        for path in _matching_files(pattern):
                            self._open(host, path)
                    except InputError as error:
                        host.obstacle = str(error)
        return self._followed

    def libraries(self) -> list[SplitLibrary]:
        """An archive to which no search path leads, such as one in a wheel, serves every library of that name."""
        found = {archive for host in self._hosts for archive in host.archives}
        others = {kpack.archive_of(place) for places in self._entries.values() for place in places} - found
        libraries = []
        for host in self._hosts:
            serving = others.union(host.archives)
            named = self._entries.get(host.reference.library, [])
            entries = [place for place in named if kpack.archive_of(place) in serving]
            archives = host.archives or [archive for archive in sorted(others) if _is_named_for(host, archive)]
            libraries.append(SplitLibrary(host.reference.source, entries, archives, host))
        hosted = {place.source for library in libraries for place in library.entries}
        for name, places in self._entries.items():
            if not any(place.source in hosted for place in places):
                libraries.append(SplitLibrary(name, places, sorted(set(map(kpack.archive_of, places)))))
        return libraries

    @cached_property
    def _by_inode(self) -> dict[tuple[int, ...], Source]:
        return {_inode(source.file.path): source for source in self._sources.with_role(*get_args(Role))}

    def _open(self, host: Host, path: Path) -> None:
        inode = _inode(path)
        if inode not in self._by_inode:
            try:
                (file,), _ = list_files([path])
            except InputError as error:
                if all(use.path != error.source for use in self._sources.files):
                    self._sources.add_unopened(error, "unreadable")
                host.obstacle = str(error)
                return
            archive = self._sources.add(replace(file, root=host.source.file.root), "binary")
            self._by_inode[inode] = archive
            if kpack.recognises(file.head):
                self._followed[archive] = set()
            else:
                self._sources.skip(archive, "unreadable", "named as a library's archive, but not in the .kpack format")
        archive = self._by_inode[inode]
        host.archives.append(archive.name)
        if archive in self._followed:
            self._followed[archive].add(host.reference.library)


def without_code(library: SplitLibrary, host: Host, example_target: str) -> Skipped:
    """Says where a library's code was looked for in vain."""
    if library.archives:
        reason = f"its GPU code was moved to .kpack archives, but was not found in {listing(library.archives, most=3)}"
    elif host.obstacle:
        reason = f"its GPU code was moved to .kpack archives that cannot be read: {host.obstacle}"
    else:
        paths = listing((path_text(path).replace(_PLACEHOLDER, "TARGET") for path in host.patterns), most=3, last="or")
        reason = "its GPU code was moved to .kpack archives"
        if any(pattern.endswith(".kpm") for pattern in host.patterns):  # today's runtime reads no manifest either
            reason += f" that {paths} lists"
        elif paths:
            reason += f", but there is no {paths}"
        if any(_PLACEHOLDER in pattern for pattern in host.patterns):
            reason += f" for any TARGET, such as {example_target}"
        reason += "; give the archives too, or the wheel or folder that holds them"
    return Skipped(library.name, "external", reason)


def _beside(library: Path, pattern: str) -> str:
    """The runtime starts from the mapped file, so from where links lead. The user's spelling is kept if it agrees."""
    real = os.path.realpath(Path(os.path.realpath(library)).parent / pattern)
    spelled = os.path.normpath(library.parent / pattern)
    return spelled if os.path.realpath(spelled) == real else real


def _matching_files(pattern: str) -> Iterable[Path]:
    path = Path(pattern)
    varying = next((part for part in (*reversed(path.parents), path) if _PLACEHOLDER in part.name), None)
    candidates = [path] if varying is None else [match / path.relative_to(varying) for match in _expanded(varying)]
    return [found for found in candidates if found.suffix != ".kpm" and os.path.isfile(watch(found))]  # noqa: PTH113


def _expanded(path: Path) -> Iterator[Path]:
    admit(path.parent)
    try:
        yield from sorted(sibling for sibling in path.parent.iterdir() if _fits(path.name, sibling.name))
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise InputError(path_text(path.parent), (error.strerror or str(error)).lower()) from error


def _fits(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(_ANY_TARGET.join(map(re.escape, pattern.split(_PLACEHOLDER, 1))), name))


def _is_named_for(host: Host, archive: str) -> bool:
    name = PurePosixPath(archive.rpartition("!")[2]).name
    return any(_fits(PurePosixPath(pattern).name, name) for pattern in host.patterns)


def _inode(path: Path) -> tuple[int, ...]:
    return (stamp(path) or ())[:2]
