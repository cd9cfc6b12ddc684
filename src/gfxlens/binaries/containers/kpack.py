"""TheRock's `.kpack` archives, which hold the code objects cut out of host libraries (ROCm/rocm-kpack)."""

from collections.abc import Iterator

import msgspec

from gfxlens.binaries.blob import Blob, Place, Skipped
from gfxlens.binaries.containers.compression import unzstd


class Reference(Skipped, frozen=True, kw_only=True):
    """What a host library keeps in place of its code, which is missing until the archives are found."""

    library: str
    search_paths: tuple[str, ...]
    """Absolute, or relative to the library's folder. `@GFXARCH@` stands for a target."""


class _Marker(msgspec.Struct):
    kernel_name: str = ""
    """Despite its name, the library's path when it was packed."""
    kpack_search_paths: tuple[str, ...] = ()


class _Entry(msgspec.Struct):
    ordinal: int
    original_size: int | None = None


class _Extent(msgspec.Struct):
    offset: int
    size: int


class _Table(msgspec.Struct):
    toc: dict[str, dict[str, _Entry]]
    compression_scheme: str = "none"
    blobs: list[_Extent] = []
    zstd_offset: int = 0


def recognises(head: bytes) -> bool:
    return head.startswith(b"KPAK")


def read_reference(section: Blob) -> Reference:
    try:
        marker = msgspec.msgpack.decode(bytes(section.data).rstrip(b"\0"), type=_Marker)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise section.error(f"corrupt reference to a .kpack archive: {error}") from error
    if any("\0" in path for path in marker.kpack_search_paths):
        raise section.error("corrupt reference to a .kpack archive: a path holds a null character")
    reason = "its GPU code was moved to .kpack archives"
    return Reference(
        section.place.source, "external", reason, library=marker.kernel_name, search_paths=marker.kpack_search_paths
    )


def archive_of(entry: Place) -> str:
    return entry.binary.removesuffix(f"!{entry.library}")


def entries(blob: Blob) -> Iterator[Blob]:
    version, table_offset = blob.fields("<4xIQ", 0, "the kpack header")
    if version != 1:
        raise blob.error(f"a kpack archive of unknown version {version}")
    blob.view(table_offset, 1, "the start of the kpack table")
    try:
        table = msgspec.msgpack.decode(blob.data[table_offset:], type=_Table)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise blob.error(f"cut off or corrupt kpack table: {error}") from error
    if table.compression_scheme not in ("none", "zstd-per-kernel"):
        raise blob.error(f"a kpack archive with unknown compression {table.compression_scheme!r}")
    compressed = table.compression_scheme != "none"
    extents = _frames(blob, table.zstd_offset) if compressed else table.blobs
    for key, by_target in table.toc.items():
        library = key.rpartition("#")[0] or key  # the number is that of the bundle in the library
        if blob.libraries is not None and library not in blob.libraries:
            continue
        binary = f"{blob.place.source}!{library}"
        for target, entry in by_target.items():
            if not 0 <= entry.ordinal < len(extents):
                raise blob.error(f"corrupt: {key} refers to object {entry.ordinal} of {len(extents)}")
            extent = extents[entry.ordinal]
            source = f"{blob.place.source}!{key}:{target}"
            part = blob.part(extent.offset, extent.size, "a code object")
            # A bundle's alternatives lie in one archive for each target, all under the same key.
            part = part.placed(source=source, binary=binary, library=library, bundle=key, label=target)
            yield unzstd(part, entry.original_size)[0] if compressed else part


def _frames(blob: Blob, position: int) -> list[_Extent]:
    (number,) = blob.fields("<I", position, "the count of zstd frames")
    position += 4
    blob.view(position, 4 * number, "the zstd frames")
    frames = []
    for _ in range(number):
        (length,) = blob.fields("<I", position, "a zstd frame's length")
        frames.append(_Extent(position + 4, length))
        position += 4 + length
    return frames
