"""From a file, through any nesting of containers, to its code objects."""

from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec.structs import replace

from gfxlens.binaries import elf, triton
from gfxlens.binaries.blob import HEAD_BYTES, MAX_NESTING, Blob, Place, Skipped
from gfxlens.binaries.code_object import unsupported_reason
from gfxlens.binaries.containers import CONTAINERS, is_binary
from gfxlens.errors import InputError
from gfxlens.files.confinement import admit, watch
from gfxlens.files.finding import InputFile
from gfxlens.files.paths import path_text

__all__ = ["HEAD_BYTES", "Found", "is_binary", "is_intermediate", "unreadable", "walk_file"]

_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_SPIRV = b"\x03\x02\x23\x07"

Found = tuple[Place, Blob | Skipped]


def is_intermediate(head: bytes) -> bool:
    return head.startswith((*_BITCODE, _SPIRV))


def walk_file(file: InputFile, libraries: Collection[str] | None = None) -> Iterator[Found]:
    """Each code object, and each thing passed over. Raises InputError unless the broken part is optional.

    Of `.kpack` archives, only the code of `libraries` is unpacked, if they are given.
    """
    place = Place(file.name, file.name, path_text(file.root), optional=file.in_folder)
    try:
        blob = replace(Blob.from_file(file.path, place), sidecar=read_sidecar_file(file.path), libraries=libraries)
    except InputError as error:
        yield place, unreadable(place, error)
        return
    if not (is_binary(file.head) or is_intermediate(file.head)):
        yield place, blob
        return
    yield from _walk(blob, 0)


def unreadable(place: Place, error: InputError) -> Skipped:
    if not place.optional:
        raise error
    return Skipped(error.source, "unreadable", error.cause)


def read_sidecar_file(path: Path) -> bytes | None:
    name = triton.sidecar_name(path.name)
    sidecar = path.with_name(name) if name else None
    if sidecar is None or not watch(sidecar).is_file():
        return None
    admit(sidecar)
    try:
        with sidecar.open("rb") as stream:
            return stream.read(triton.MAX_SIDECAR_BYTES)
    except OSError as error:
        raise InputError(sidecar, error.strerror or str(error)) from error


def _walk(blob: Blob, depth: int) -> Iterator[Found]:
    """Walks one file, which may be a member of another."""
    try:
        yield from _descend(blob, depth)
    except InputError as error:
        yield blob.place, unreadable(blob.place, error)


def _descend(blob: Blob, depth: int) -> Iterator[Found]:
    place, head = blob.place, bytes(blob.data[:HEAD_BYTES])
    if elf.is_code_object(head):
        reason = unsupported_reason(head)
        yield place, Skipped(place.source, "unsupported", reason, place.label) if reason else blob
    elif head.startswith(_BITCODE) and (place.label or depth == 0):
        spirv = place.label == "amdgcnspirv"
        reason = "LLVM bitcode (-fgpu-rdc): machine code is made when it is linked, so give the linked binary"
        yield place, Skipped(place.source, "spirv" if spirv else "bitcode", reason, place.label)
    elif head.startswith(_SPIRV) and (place.label or depth == 0):
        reason = "SPIR-V: machine code is made on the user's machine when it is loaded"
        yield place, Skipped(place.source, "spirv", reason, place.label)
    elif container := next((one for one in CONTAINERS if one.recognises(head)), None):
        if depth >= MAX_NESTING:
            raise blob.error(f"containers are nested deeper than the limit of {MAX_NESTING}")
        for entry in container.entries(blob):
            if isinstance(entry, Skipped):
                yield place, entry
            else:
                yield from (_descend if entry.place.binary == place.binary else _walk)(entry, depth + 1)
    elif place.label and place.label.startswith("gfx"):
        raise blob.error("corrupt: this entry is neither a code object nor bitcode")
    elif place.label:
        yield place, Skipped(place.source, "unsupported", "not code for an AMD GPU", place.label)
