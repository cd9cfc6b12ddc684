"""Opens a profiler's SQLite database, and leaves the file and its folder as they are."""

import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from gfxlens.files.confinement import is_confined, watch
from gfxlens.profiles.database import Database
from gfxlens.profiles.source import ProfileFile
from gfxlens.wording import size

# https://sqlite.org/fileformat.html: page size, change counter, page count, and the change that the count is valid for.
_HEADER = struct.Struct(">16xH6xII60xI4x")
_JOURNAL_MODE = slice(18, 20)
_ROLLBACK_JOURNAL = b"\1\1"


@contextmanager
def open_database(file: ProfileFile) -> Iterator[Database]:
    """What goes wrong with the data while it is open becomes an InputError."""
    try:
        with ExitStack() as stack:
            yield _opened(file, stack)
    except sqlite3.OperationalError as error:
        raise file.error(f"the database is damaged or has an unknown schema: {error}") from error
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        raise file.error(f"the database is corrupt: {error}") from error
    except (pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError, msgspec.ValidationError) as error:
        raise file.error("the database is corrupt: a value has the wrong type or is out of range") from error
    except OSError as error:
        raise file.error(f"cannot be read: {error}") from error


def _opened(file: ProfileFile, stack: ExitStack) -> Database:
    def connect(uri: str) -> sqlite3.Connection:
        connection = stack.enter_context(closing(sqlite3.connect(uri, uri=True, check_same_thread=False)))
        if is_confined():
            connection.execute("pragma temp_store = memory")  # or a big sort would spill to a file
        return connection

    if file.is_gzipped:
        unpacked = file.read()
        content = unpacked if isinstance(unpacked, bytearray) else bytearray(unpacked)
        _require_whole(file, len(content))
        content[_JOURNAL_MODE] = _ROLLBACK_JOURNAL  # a database in memory cannot be in WAL mode
        connection = connect(":memory:")
        connection.deserialize(content)
        return Database(connection, lambda: np.frombuffer(content, np.uint8))

    path = file.path.resolve()
    logs = [log for end in ("-wal", "-journal") if watch(log := Path(f"{path}{end}")).is_file() and log.stat().st_size]
    if logs:  # the writer did not finish, and SQLite has to write in order to recover what it committed
        if is_confined():
            raise file.error(
                f"its writer did not finish, and recovering {logs[0].name} needs a write, which this server never "
                "does; once the profiler has ended, run `sqlite3 FILE 'pragma quick_check'`, or use `gfxlens analyze`"
            )
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for part in (path, *logs):
            shutil.copyfile(part, folder / part.name)
        connection = connect((folder / path.name).as_uri())
        connection.execute("pragma wal_checkpoint")  # the pages are read from the main file
        return Database(connection, partial(np.memmap, folder / path.name, mode="r"))

    _require_whole(file, file.file.size_bytes)
    # Without `immutable`, even a read-only connection creates two files beside a database in WAL mode.
    return Database(connect(f"{path.as_uri()}?mode=ro&immutable=1"), partial(np.memmap, path, mode="r"))


def _require_whole(file: ProfileFile, size_bytes: int) -> None:
    if len(file.head) < _HEADER.size:
        raise file.error("cut off: the database ends within its header")
    page_bytes, change, pages, counted_at = _HEADER.unpack_from(file.head)
    whole_bytes = pages * (65536 if page_bytes == 1 else page_bytes)
    if change == counted_at and size_bytes < whole_bytes:
        raise file.error(
            f"cut off: the database lacks the last {size(whole_bytes - size_bytes)} of {size(whole_bytes)}"
        )
