"""Words an exception that no part of gfxlens turned into an error of its own."""

import errno
import os
import traceback
from pathlib import Path

TRACEBACK_VARIABLE = "GFXLENS_TRACEBACK"
# Libraries that are not written in Python report a lack of memory in words, under any exception's name.
_NO_MEMORY = (
    os.strerror(errno.ENOMEM),
    "failed to map segment from shared object",  # glibc's loader
    "can't start new thread",  # Python
    "could not spawn threads",  # Polars
    "OS can't spawn worker thread",  # Tokio, within Polars
    "not enough memory",  # zstd
)
_NO_RESOURCE = (errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.EAGAIN)


def describe(error: BaseException) -> str:
    if _is_out_of_memory(error):
        return "out of memory; allow more, or set GFXLENS_JOBS=1 to read one part at a time"
    if isinstance(error, OSError) and error.errno in _NO_RESOURCE:
        return ": ".join(map(str, filter(None, (error.filename, os.strerror(error.errno).lower()))))
    frame = traceback.extract_tb(error.__traceback__)[-1]
    what = f"{type(error).__name__}: {error}".partition("\n")[0][:200]
    return (
        f"this is a bug in gfxlens ({what}, at {Path(frame.filename).name}:{frame.lineno}); "
        f"please report it with the output of {TRACEBACK_VARIABLE}=1"
    )


def _is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or any(words in str(error) for words in _NO_MEMORY):
        return True
    return error.__cause__ is not None and _is_out_of_memory(error.__cause__)
