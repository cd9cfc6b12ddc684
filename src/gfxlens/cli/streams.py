"""Standard output and standard error that may be closed, full, or no longer read."""

import io
import os
import sys
from typing import TYPE_CHECKING, TextIO

from gfxlens.files.writing import unwritable

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_OUTPUT, _ERROR = 1, 2


class _Descriptor(io.FileIO):
    """Fails at most once, so that Python's last flush changes neither the message nor the exit status."""

    _has_failed = False

    def write(self, data: "ReadableBuffer", /) -> int:
        if not self._has_failed:
            try:
                return os.write(self.fileno(), data)
            except OSError as error:
                self._has_failed = True
                # After a broken pipe `| head` has seen enough, which changes neither the answer nor the exit status.
                if self.fileno() == _OUTPUT and not isinstance(error, BrokenPipeError):
                    raise unwritable("standard output", error) from error
        return memoryview(data).nbytes


def replace_standard_streams() -> None:
    """Below everything that prints, so that it holds for Click's help too."""
    sys.stdout = _stream(_OUTPUT, sys.stdout)
    sys.stderr = _stream(_ERROR, sys.stderr)


def _stream(descriptor: int, original: TextIO | None) -> TextIO:
    if original is None:  # closed: writes must still fail, and no other file may get the number
        os.dup2(os.open(os.devnull, os.O_RDONLY), descriptor)
    buffer = io.BufferedWriter(_Descriptor(descriptor, "w", closefd=False))
    return io.TextIOWrapper(buffer, original.encoding if original else "utf-8", "backslashreplace", line_buffering=True)
