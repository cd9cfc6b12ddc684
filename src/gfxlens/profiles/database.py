"""Reads a profiler's SQLite database into frames, and leaves the file and its folder as they are."""

import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import msgspec
import numpy as np
import polars as pl

from gfxlens.files.confinement import is_confined, watch
from gfxlens.profiles.columns import NO_INTEGER
from gfxlens.profiles.profile import Schema
from gfxlens.profiles.source import ProfileFile
from gfxlens.wording import size

# https://sqlite.org/fileformat.html: page size, change counter, page count, and the change that the count is valid for.
_HEADER = struct.Struct(">16xH6xII60xI4x")
_JOURNAL_MODE = slice(18, 20)
_ROLLBACK_JOURNAL = b"\1\1"
_BATCH_ROWS = 100_000
_MAX_CONNECTIONS = 4


def quoted(name: str) -> str:
    """The name as an SQL identifier. In double quotes, SQLite would take a missing column for a string."""
    return "`" + name.replace("`", "``") + "`"


class Database:
    def __init__(self, connections: list[sqlite3.Connection]) -> None:
        self._workers = len(connections)
        self._idle: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        for connection in connections:
            connection.text_factory = partial(str, encoding="utf-8", errors="replace")
            self._idle.put(connection)
        tables = self.checked(tuple[str], "select name from sqlite_master where type = 'table'")
        self.tables: list[str] = [name for (name,) in tables]

    def rows(self, query: str, *parameters: object) -> list[Any]:
        connection = self._idle.get()
        try:
            return connection.execute(query, parameters).fetchall()
        finally:
            self._idle.put(connection)

    def checked(self, row_type: object, query: str) -> list[Any]:
        """For values that Python works with: SQLite lets any column hold any type."""
        return [msgspec.convert(row, row_type) for row in self.rows(query)]

    def columns(self, table: str) -> list[str]:
        return [name for (name,) in self.rows("select name from pragma_table_info(?)", table)]

    def has_rows(self, table: str) -> bool:
        return table in self.tables and bool(self.rows(f"select 1 from {quoted(table)} limit 1"))

    def frame(self, schema: Schema, query: str, *parameters: object) -> pl.DataFrame:
        """For small results and for text."""
        return pl.DataFrame(self.rows(query, *parameters), schema=schema, orient="row")

    def integers(
        self,
        table: str,
        columns: Mapping[str, str],
        finish: Callable[[pl.DataFrame], pl.DataFrame] = lambda batch: batch,
        *,
        joins: str = "",
        where: str = "true",
    ) -> pl.DataFrame:
        """Integer expressions over a big table, which they call `t`. `finish` turns each batch into what is kept.

        SQLite prints each column of a batch as one JSON array and numpy parses that. So no Python object is made for a
        value, and neither holds the interpreter lock.
        """
        texts = ", ".join(f"cast(json_group_array({value}) as blob)" for value in columns.values())
        query = f"select {texts} from {quoted(table)} t {joins} where t.rowid between ? and ? and {where}"

        def batch(bounds: tuple[int, int]) -> pl.DataFrame:
            [row] = self.rows(query, *bounds)
            return finish(pl.DataFrame([_parse(name, text) for name, text in zip(columns, row, strict=True)]))

        batches = self._batches(table) or [(1, 0)]
        if len(batches) == 1 or self._workers == 1:
            return pl.concat(map(batch, batches), rechunk=True)
        with ThreadPoolExecutor(self._workers) as pool:
            return pl.concat(pool.map(batch, batches), rechunk=True)

    def _batches(self, table: str) -> list[tuple[int, int]]:
        """Ranges of row ids. They skip gaps, which are billions wide between the sessions of an `.rpd` file."""
        bounds: list[tuple[int, int]] = []
        [(last,)] = self.rows(f"select max(rowid) from {quoted(table)}")
        [(first,)] = self.rows(f"select min(rowid) from {quoted(table)}")
        while first is not None and first <= last and (not bounds or first > bounds[-1][1]):
            bounds.append((first, min(first + _BATCH_ROWS - 1, last)))
            [(first,)] = self.rows(f"select min(rowid) from {quoted(table)} where rowid > ?", bounds[-1][1])
        if first is not None:
            raise sqlite3.DatabaseError("a table's rows are out of order")
        return bounds


@contextmanager
def open_database(file: ProfileFile) -> Iterator[Database]:
    """What goes wrong with the data while it is open becomes an InputError."""
    try:
        with ExitStack() as stack:
            yield Database(_connect(file, stack))
    except sqlite3.OperationalError as error:
        raise file.error(f"the database is damaged or has an unknown schema: {error}") from error
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        raise file.error(f"the database is corrupt: {error}") from error
    except (pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError, msgspec.ValidationError) as error:
        raise file.error("the database is corrupt: a value has the wrong type or is out of range") from error
    except OSError as error:
        raise file.error(f"cannot be read: {error}") from error


def _connect(file: ProfileFile, stack: ExitStack) -> list[sqlite3.Connection]:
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
        return [connection]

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
        return [connect((folder / path.name).as_uri())]

    _require_whole(file, file.file.size_bytes)
    # Without `immutable`, even a read-only connection creates two files beside a database in WAL mode.
    return [
        connect(f"{path.as_uri()}?mode=ro&immutable=1") for _ in range(min(_MAX_CONNECTIONS, pl.thread_pool_size()))
    ]


def _require_whole(file: ProfileFile, size_bytes: int) -> None:
    if len(file.head) < _HEADER.size:
        raise file.error("cut off: the database ends within its header")
    page_bytes, change, pages, counted_at = _HEADER.unpack_from(file.head)
    whole_bytes = pages * (65536 if page_bytes == 1 else page_bytes)
    if change == counted_at and size_bytes < whole_bytes:
        raise file.error(
            f"cut off: the database lacks the last {size(whole_bytes - size_bytes)} of {size(whole_bytes)}"
        )


def _parse(name: str, array: bytes) -> pl.Series:
    others = array.translate(None, b"[0123456789-,]")
    if others.replace(b"null", b""):  # numpy would stop at the first such value, and before 2.3 only warn
        raise msgspec.ValidationError(f"{name} is not an integer")
    text = array.replace(b"null", b"%d" % NO_INTEGER) if others else array
    column = pl.Series(name, np.fromstring(text[1:-1], np.int64, sep=","))
    return column.set(column == NO_INTEGER, None) if others else column
