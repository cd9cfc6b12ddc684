"""Wheels and other zip files. Members are unpacked in memory, one at a time, and only if they can hold GPU code."""

import io
import zlib
from collections.abc import Callable, Iterator
from typing import IO, TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from gfxlens.binaries import triton
from gfxlens.binaries.blob import HEAD_BYTES, Blob, Skipped
from gfxlens.errors import InputError

if TYPE_CHECKING:
    import zipfile

_CHUNK_BYTES = 1 << 20
_UNBOUNDED_METHODS = {12: "bzip2", 14: "LZMA"}


class Zip(Struct, frozen=True):
    is_wanted: Callable[[bytes], bool]
    """Whether to unpack a member that starts with these bytes."""

    def recognises(self, head: bytes) -> bool:
        return head.startswith((b"PK\x03\x04", b"PK\x05\x06"))

    def entries(self, blob: Blob) -> Iterator[Blob | Skipped]:
        import zipfile

        errors = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError)
        whole_file = blob.mapped and blob.mapped[0].path.stat().st_size == len(blob)
        try:
            archive = zipfile.ZipFile(blob.mapped[0].path if blob.mapped and whole_file else io.BytesIO(blob.data))
        except errors as error:
            raise blob.error("cut off or corrupt: the zip file's directory cannot be read") from error
        with archive:
            for info in archive.infolist():
                member = blob.as_member(f"{blob.place.source}!{info.filename}")
                try:
                    if unpacked := _unpack(archive, info, member, self.is_wanted):
                        yield unpacked
                except InputError as error:
                    yield Skipped(error.source, "unreadable", error.cause)
                except errors as error:
                    yield Skipped(member.place.source, "unreadable", f"cannot be unpacked: {error}")


def _unpack(
    archive: "zipfile.ZipFile", info: "zipfile.ZipInfo", member: Blob, is_wanted: Callable[[bytes], bool]
) -> Blob | None:
    with _open(archive, info, member) as stream:
        data = bytearray(stream.read(HEAD_BYTES))
        if not is_wanted(bytes(data)):
            return None
        member.reserve(info.file_size)
        while chunk := stream.read(_CHUNK_BYTES):
            data += chunk
    sidecar = archive.NameToInfo.get(triton.sidecar_name(info.filename) or "")
    if sidecar and sidecar.file_size <= triton.MAX_SIDECAR_BYTES:
        with _open(archive, sidecar, member) as stream:  # without a size, `read` unpacks far past the declared one
            member = replace(member, sidecar=stream.read(triton.MAX_SIDECAR_BYTES))
    return member.unpacked(data)


def _open(archive: "zipfile.ZipFile", info: "zipfile.ZipInfo", member: Blob) -> IO[bytes]:
    # Of these, zipfile unpacks 4 KiB of input at a time, which can be gigabytes, however little is asked for.
    if method := _UNBOUNDED_METHODS.get(info.compress_type):
        raise member.error(f"packed with {method}, which cannot be held to the size limit; unpack it yourself first")
    return archive.open(info)
