"""A profiler's file, gzipped or not. Telling its format must not load Polars, which binaries do without."""

import gzip
import zlib
from pathlib import Path

from msgspec import Struct

from gfxlens.errors import InputError
from gfxlens.files.confinement import watch
from gfxlens.files.finding import InputFile, list_files
from gfxlens.files.limits import FREE_UNPACKED_BYTES, MAX_ITEM_BYTES, MAX_UNPACK_RATIO
from gfxlens.wording import size

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 22
_DEFLATE_WITH_GZIP_HEADER = 31


class ProfileFile(Struct, frozen=True):
    file: InputFile
    head: bytes
    """The first 4,096 bytes of the content, unpacked."""
    stated_target: str | None = None
    """From the user, for a file that does not name its GPU."""

    @classmethod
    def of(cls, file: InputFile) -> "ProfileFile":
        try:
            packed = file.head.startswith(_GZIP_MAGIC)
            head = zlib.decompressobj(_DEFLATE_WITH_GZIP_HEADER).decompress(file.head, 4096) if packed else file.head
        except zlib.error:
            head = file.head
        return cls(file, head)

    @property
    def path(self) -> Path:
        return self.file.path

    @property
    def is_gzipped(self) -> bool:
        return self.file.head.startswith(_GZIP_MAGIC)

    def error(self, cause: str) -> InputError:
        return InputError(self.file.name, cause)

    def sibling(self, name: str) -> "ProfileFile | None":
        """The file of this name, or of this name with `.gz`, in the same folder."""
        paths = [path for suffix in ("", ".gz") if watch(path := self.path.with_name(name + suffix)).is_file()]
        return ProfileFile.of(list_files(paths[:1])[0][0]) if paths else None

    def read(self) -> bytes | bytearray:
        """The whole content, unpacked."""
        try:
            if not self.is_gzipped:
                return self.path.read_bytes()
            content = bytearray()
            with self.path.open("rb") as packed, gzip.open(packed) as stream:
                while chunk := stream.read(_CHUNK_BYTES):
                    content += chunk
                    # By the part read so far, so that a bomb is refused at its start.
                    limit = min(MAX_ITEM_BYTES, FREE_UNPACKED_BYTES + MAX_UNPACK_RATIO * packed.tell())
                    if len(content) > limit:
                        raise self.error(f"unpacks to over the limit of {size(limit)}; unpack it yourself first")
            return content
        except EOFError as error:
            raise self.error("cut off: the gzip data ends early") from error
        except (OSError, zlib.error) as error:
            raise self.error(f"cannot be read: {error}") from error
