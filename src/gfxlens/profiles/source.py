"""A profiler's file, gzipped or not. Telling its format must not load Polars, which binaries do without."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase, FileIO
from pathlib import Path
from typing import Any, BinaryIO

from msgspec import Struct

from gfxlens import progress
from gfxlens.errors import EmptyRecordingError, InputError
from gfxlens.files.confinement import watch
from gfxlens.files.finding import InputFile, list_files
from gfxlens.files.limits import FREE_UNPACKED_BYTES, MAX_ITEM_BYTES, MAX_STREAM_BYTES, MAX_UNPACK_RATIO
from gfxlens.wording import size

_GZIP_MAGIC = b"\x1f\x8b"
CHUNK_BYTES = 2 << 20  # a worker gets such a piece of a trace
_PACKED_STEP_BYTES = 64 << 10
_QUIET_BYTES = 64 << 20
_TELLING_BYTES = 256 << 20  # of content, after which its ratio to the packed size is taken to hold
_LEAST_HEAD_BYTES, _MOST_HEAD_BYTES = 4 << 10, 256 << 10  # rocprof-compute's widest header row has 60 kB
MOST_TITLE_LINES = 8
IS_UTF16 = "this is UTF-16 text, as PowerShell's `>` writes: save it as UTF-8"
_RECORD_LESS = "record fewer steps"
JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+([{\[])")


def is_gzipped(file: InputFile) -> bool:
    return file.head.startswith(_GZIP_MAGIC)


class ProfileFile(Struct, frozen=True):
    file: InputFile
    head: bytes
    """The start of the content, unpacked: enough lines for a CSV's header row, however wide, under its titles."""

    @classmethod
    def of(cls, file: InputFile) -> "ProfileFile":
        if not is_gzipped(file) and (len(file.head) == file.size_bytes or _is_enough(file.head)):
            return cls(file, file.head)
        head = b""
        # Whatever stops this will stop the reader too, which names it.
        with suppress(OSError, EOFError), _opened(file) as (stream, _):
            while not _is_enough(head) and (more := stream.read1(max(len(head), _LEAST_HEAD_BYTES))):
                head += more
        return cls(file, head or file.head)

    @property
    def path(self) -> Path:
        return self.file.path

    @property
    def is_gzipped(self) -> bool:
        return is_gzipped(self.file)

    def error(self, cause: str) -> InputError:
        return InputError(self.file.name, cause)

    def empty(self, cause: str) -> EmptyRecordingError:
        return EmptyRecordingError(self.file.name, cause)

    @property
    def is_utf16(self) -> bool:
        return self.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))

    def utf8(self) -> memoryview:
        """The content without a byte order mark, and without the copy that decoding to text would make."""
        skipped = self._utf8_start()
        return memoryview(self.read())[skipped:]

    def utf8_chunks(self, limit_bytes: int) -> Iterator[memoryview]:
        """The same, a part at a time."""
        skipped = self._utf8_start()
        for chunk in self._chunks(limit_bytes):
            yield memoryview(chunk)[skipped:]
            skipped = 0

    def _utf8_start(self) -> int:
        if self.is_utf16:
            raise self.error(IS_UTF16)
        return len(codecs.BOM_UTF8) if self.head.startswith(codecs.BOM_UTF8) else 0

    def sibling(self, name: str) -> "ProfileFile | None":
        """The file of this name, or of this name with `.gz`, in the same folder."""
        paths = [path for suffix in ("", ".gz") if watch(path := self.path.with_name(name + suffix)).is_file()]
        return ProfileFile.of(list_files(paths[:1])[0][0]) if paths else None

    def read(self) -> bytes | bytearray:
        """The whole content, unpacked."""
        if not self.is_gzipped:
            with self._naming_faults():
                return self.path.read_bytes()
        content = bytearray()
        for chunk in self._chunks(MAX_ITEM_BYTES):
            content += chunk
        return content

    def start(self) -> bytes:
        """More than `head`."""
        return next(self._chunks(MAX_STREAM_BYTES), b"")

    def _chunks(self, limit_bytes: int) -> Iterator[bytes]:
        if self.file.size_bytes > limit_bytes:
            raise self.error(f"has {size(self.file.size_bytes)}, over the limit of {size(limit_bytes)}; {_RECORD_LESS}")
        read_bytes = 0
        with self._naming_faults(), _opened(self.file) as (stream, stored):
            while chunk := stream.read(CHUNK_BYTES):
                read_bytes += len(chunk)
                self._check_growth(read_bytes, stored.tell(), limit_bytes)
                if read_bytes > _QUIET_BYTES:
                    progress.report(f"Reading {self.path.name}", stored.tell() / self.file.size_bytes)
                yield chunk

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except EOFError as error:
            raise self.error("cut off: the gzip data ends early, or a few other bytes follow it") from error
        except OSError as error:
            raise self.error(f"cannot be read: {error}") from error

    def _check_growth(self, read_bytes: int, stored_bytes: int, limit_bytes: int) -> None:
        """By the part read so far, so that a bomb or a file that is far too big is refused at its start."""
        if read_bytes > (allowed_bytes := FREE_UNPACKED_BYTES + MAX_UNPACK_RATIO * stored_bytes):
            raise self.error(f"unpacks to over the limit of {size(allowed_bytes)}; unpack it yourself first")
        likely_bytes = read_bytes * self.file.size_bytes // stored_bytes
        if read_bytes > limit_bytes or (read_bytes > _TELLING_BYTES and likely_bytes > 1.1 * limit_bytes):
            advice = "unpack it yourself first" if limit_bytes < MAX_STREAM_BYTES else _RECORD_LESS
            raise self.error(f"unpacks to about {size(likely_bytes)}, over the limit of {size(limit_bytes)}; {advice}")


class _Packed(FileIO):
    """ISA-L would read half a megabyte ahead, and the position would then not tell how much it has unpacked."""

    def readinto(self, buffer: Any) -> int:
        return super().readinto(memoryview(buffer)[:_PACKED_STEP_BYTES]) or 0


@contextmanager
def _opened(file: InputFile) -> Iterator[tuple[BufferedIOBase, BinaryIO]]:
    """The content, and the file as it is stored."""
    if not is_gzipped(file):
        with file.path.open("rb") as plain:
            yield plain, plain
        return
    with _Packed(file.path) as stored:
        from isal import igzip, isal_zlib

        try:
            with igzip.open(stored) as stream:  # type: ignore[no-untyped-call]
                yield stream, stored
        except isal_zlib.error as error:  # type: ignore[misc]
            raise OSError(error) from error


def _is_enough(head: bytes) -> bool:
    if len(head) < _LEAST_HEAD_BYTES:
        return False
    is_table = b"\0" not in head and not JSON_START.match(head)
    return not is_table or len(head) >= _MOST_HEAD_BYTES or len(head.splitlines()) > MOST_TITLE_LINES + 1
