"""A named run of input bytes. Every offset and size from a header is checked here, before it is used."""

import errno
import mmap
import os
import struct
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal, Self

from msgspec import Struct, field
from msgspec.structs import replace

from gfxlens.errors import InputError
from gfxlens.files.limits import FREE_UNPACKED_BYTES, MAX_ITEM_BYTES, MAX_UNPACK_RATIO
from gfxlens.wording import size

MAX_NESTING = 8
HEAD_BYTES = 64
"""Enough to tell any binary format."""
_MOST_COPIED_BYTES = 256 << 10  # a mapping holds a file descriptor, and thousands of small files are under way at once


SkipKind = Literal[
    "bitcode", "spirv", "external", "unsupported", "no-gpu-code", "unreadable",
    "empty", "packed", "not-a-file", "no-dispatches", "copy", "left-out",
]  # fmt: skip


class Skipped(Struct, frozen=True):
    """Something in the input that is missing from the result, and why."""

    source: str
    kind: SkipKind
    reason: str
    target: str | None = None


class Place(Struct, frozen=True):
    """Where a blob lies among the user's files."""

    source: str
    """Unique, such as `x.whl!libx.so#3:gfx942`."""
    binary: str
    """The innermost file, such as `x.whl!libx.so`."""
    root: str
    """The path that the user gave."""
    bundle: str | None = None
    """The set of alternatives from which the runtime picks one code object for the device."""
    label: str | None = None
    """The target that the container names."""
    optional: bool = False
    """One of many files, whose failure does not stop the others."""
    library: str | None = None
    """In a `.kpack` archive, the name of the library that the code was cut from."""


class UnpackBudget(Struct):
    """How much more one file may unpack to. Nested and overlapping entries share it."""

    left_bytes: int


class StoredFile(Struct):
    """Shared by the blobs that lie in it, so that a worker opens it once for each job."""

    path: Path
    reopened: "Blob | None" = None

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredFile, (self.path.absolute(),)


class Blob(Struct, frozen=True):
    place: Place
    data: memoryview
    budget: UnpackBudget = field(default_factory=lambda: UnpackBudget(FREE_UNPACKED_BYTES))
    mapped: tuple[StoredFile, int] | None = None
    """The file and offset, if the bytes lie on disk as they are."""
    sidecar: bytes | None = None
    """The JSON file of the same name, in which Triton keeps the LDS size."""
    libraries: Collection[str] | None = None
    """Of a `.kpack` archive, the libraries to read, if not all."""

    @classmethod
    def from_file(cls, path: Path, place: Place) -> Self:
        try:
            with path.open("rb", buffering=0) as file:
                is_small = 0 < os.fstat(file.fileno()).st_size <= _MOST_COPIED_BYTES
                data = memoryview(file.read() if is_small else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        except (OSError, ValueError) as error:
            if getattr(error, "errno", None) == errno.ENOMEM:  # no fault of the file's, so it must not be skipped
                raise MemoryError from error
            raise InputError(place.source, getattr(error, "strerror", None) or str(error)) from error
        budget = UnpackBudget(FREE_UNPACKED_BYTES + MAX_UNPACK_RATIO * len(data))
        return cls(place, data, budget, (StoredFile(path), 0))

    def __reduce__(self) -> tuple[Any, ...]:
        """Sends a worker the file position, not the bytes, where there is one."""
        content = (*self.mapped, len(self.data)) if self.mapped else bytes(self.data)
        return _revive, (self.place, content, self.sidecar)

    def __len__(self) -> int:
        return len(self.data)

    def error(self, cause: str) -> InputError:
        return InputError(self.place.source, cause)

    def view(self, offset: int, length: int, what: str) -> memoryview:
        if offset < 0 or length < 0 or offset + length > len(self.data):
            raise self.error(
                f"cut off or corrupt: {what} should end at byte {offset + length:,}, but there are {len(self.data):,}"
            )
        return self.data[offset : offset + length]

    def fields(self, layout: str, offset: int, what: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.view(offset, struct.calcsize(layout), what))

    def part(self, offset: int, length: int, what: str) -> Self:
        mapped = self.mapped and (self.mapped[0], self.mapped[1] + offset)
        return replace(self, data=self.view(offset, length, what), mapped=mapped)

    def placed(self, **changes: Any) -> Self:
        return replace(self, place=replace(self.place, **changes))

    def as_member(self, name: str) -> Self:
        """This blob as one file of a zip or an archive."""
        return self.placed(source=name, binary=name, optional=True)

    def as_alternative(self, label: str) -> Self:
        """This blob as the entry for one target in a bundle."""
        return self.placed(source=f"{self.place.source}:{label}", bundle=self.place.source, label=label)

    def unpacked(self, data: bytes | bytearray) -> Self:
        return replace(self, data=memoryview(data), mapped=None)

    def reserve(self, unpacked_bytes: int) -> None:
        """Call before unpacking, with the size that the header declares."""
        if unpacked_bytes > MAX_ITEM_BYTES:
            raise self.error(f"unpacks to {size(unpacked_bytes)}, over the limit of {size(MAX_ITEM_BYTES)}")
        if unpacked_bytes > self.budget.left_bytes:
            limit = f"{size(FREE_UNPACKED_BYTES)} plus {MAX_UNPACK_RATIO} times the file's size"
            raise self.error(f"unpacks to {size(unpacked_bytes)}, over the limit of {limit}")
        self.budget.left_bytes -= unpacked_bytes

    def release(self) -> None:
        """Lets the system drop the pages read so far, so that memory does not grow with the file."""
        if isinstance(self.data.obj, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            self.data.obj.madvise(mmap.MADV_DONTNEED)


def _revive(place: Place, content: bytes | tuple[StoredFile, int, int], sidecar: bytes | None) -> Blob:
    if isinstance(content, bytes):
        return Blob(place, memoryview(content), sidecar=sidecar)
    file, offset, length = content
    if file.reopened is None:
        file.reopened = Blob.from_file(file.path, place)
    return replace(file.reopened, place=place, sidecar=sidecar).part(offset, length, "the code object")


def text_at(table: bytes, offset: int) -> str:
    """The zero-terminated string at an offset of a string table."""
    end = table.find(b"\0", offset)
    return table[offset : end if end >= 0 else None].decode(errors="replace")
