"""Keeps results until a file that they came from changes."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar, cast

from msgspec import Struct

from gfxlens.files.confinement import Stamp, confined, stamp

Result = TypeVar("Result")
MAX_RESULTS = 16
MAX_RECORDS = 300_000


class _Entry(Struct):
    result: Any
    records: int
    stamps: dict[Path, Stamp]


class Cache:
    """The least recently used go first. The newest stays, however big."""

    def __init__(self, roots: tuple[Path, ...]) -> None:
        self.roots = roots
        self._entries: dict[Hashable, _Entry] = {}

    def get(self, key: Hashable, compute: Callable[[], Result], records: Callable[[Result], int]) -> Result:
        """The result is shared, so it must not be changed. `records` counts its kernels, findings or instructions."""
        entry = self._entries.pop(key, None)
        if entry is None or any(stamp(path) != seen for path, seen in entry.stamps.items()):
            del entry  # so that the old result and the new are not in memory together
            with confined(self.roots) as confinement:
                result = compute()
            entry = _Entry(result, records(result), confinement.stamps)
        self._entries[key] = entry
        while len(self._entries) > 1 and self._is_over_full():
            del self._entries[next(iter(self._entries))]
        return cast(Result, entry.result)

    def _is_over_full(self) -> bool:
        return len(self._entries) > MAX_RESULTS or sum(one.records for one in self._entries.values()) > MAX_RECORDS
