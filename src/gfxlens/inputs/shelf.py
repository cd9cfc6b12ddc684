"""Where each program of an inventory lies, so that the few whose code is wanted later open without another walk."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from gfxlens.binaries.blob import Blob, Place
from gfxlens.binaries.program import Program, open_program
from gfxlens.binaries.walk import walk_file
from gfxlens.errors import InputError
from gfxlens.files.confinement import Stamp, admit, stamp
from gfxlens.hardware.target_id import TargetId
from gfxlens.inputs.sources import Source

_MOST_UNPACKED_BYTES = 256 << 20  # a wheel can unpack to tens of gigabytes
_MOST_OPEN = 8


class _Slot(NamedTuple):
    source: Source
    place: Place
    sidecar: bytes | None
    extent: tuple[int, int] | None
    """Its offset and length, if it lies in the file as it is. A mapping would hold a file descriptor."""
    unpacked: Blob | None


class Shelf:
    def __init__(self, assumed: TargetId | None) -> None:
        """`assumed` is the target of a listing that names none."""
        self._assumed = assumed
        self._slots: dict[str, _Slot] = {}
        self._stamps: dict[Source, Stamp] = {}
        self._buffer_bytes: dict[int, int] = {}
        self._kept_bytes = 0
        self.program = lru_cache(_MOST_OPEN)(self._open)
        """By a kernel's `source`."""

    def put(self, source: Source, blob: Blob) -> None:
        if source not in self._stamps:
            self._stamps[source] = stamp(source.file.path)
        extent = (blob.mapped[1], len(blob)) if blob.mapped else None
        unpacked = blob if extent is None and self._has_room(blob) else None
        self._slots[blob.place.source] = _Slot(source, blob.place, blob.sidecar, extent, unpacked)

    def _has_room(self, blob: Blob) -> bool:
        """A part keeps the whole buffer alive that it was unpacked with."""
        buffer = blob.data.obj
        if id(buffer) not in self._buffer_bytes:
            size_bytes = memoryview(buffer).nbytes
            if self._kept_bytes + size_bytes > _MOST_UNPACKED_BYTES:
                return False
            self._buffer_bytes[id(buffer)] = size_bytes
            self._kept_bytes += size_bytes
        return True

    def __contains__(self, source: str) -> bool:
        return source in self._slots

    def file_of(self, source: str) -> Source:
        return self._slots[source].source

    def programs(self) -> Iterator[Program]:
        return map(self._open, self._slots)

    def blobs(self, sources: Iterable[str]) -> Iterator[Blob]:
        """In any order. A file is walked at most once."""
        packed = defaultdict(list)
        for slot in map(self._slots.__getitem__, sources):
            if slot.unpacked or slot.extent:
                yield slot.unpacked or next(self._read_again([slot]))
            else:
                packed[slot.source].append(slot)
        for slots in packed.values():
            yield from self._read_again(slots)

    def _open(self, source: str) -> Program:
        return open_program(next(self.blobs([source])), self._assumed)

    def _read_again(self, slots: list[_Slot]) -> Iterator[Blob]:
        """Takes one that lies in its file as it is, or any that are packed in one file."""
        slot, waiting = slots[0], {slot.place.source for slot in slots}
        file = slot.source.file
        admit(file.path)
        if stamp(file.path) == self._stamps[slot.source]:
            if slot.extent:
                yield replace(
                    Blob.from_file(file.path, slot.place).part(*slot.extent, "its code"), sidecar=slot.sidecar
                )
                return
            libraries = {one.place.library for one in slots if one.place.library is not None}
            for place, content in walk_file(file, libraries or None):
                if place.source in waiting and isinstance(content, Blob):
                    waiting.remove(place.source)
                    yield content
                    if not waiting:
                        return
        raise InputError(min(waiting), "changed after it was read")
