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
from threading import Lock
from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl

from gfxlens.files.confinement import is_confined, watch
from gfxlens.profiles.profile import Schema
from gfxlens.profiles.source import ProfileFile
from gfxlens.profiles.sqlite_pages import Bytes, Column, Flags, Integers, Pages, require_order
from gfxlens.wording import size

# https://sqlite.org/fileformat.html: page size, change counter, page count, and the change that the count is valid for.
_HEADER = struct.Struct(">16xH6xII60xI4x")
_JOURNAL_MODE = slice(18, 20)
_ROLLBACK_JOURNAL = b"\1\1"
_BATCH_BYTES = 4 << 20
_MOST_THREADS = 4


def quoted(name: str) -> str:
    """The name as an SQL identifier. In double quotes, SQLite would take a missing column for a string."""
    return "`" + name.replace("`", "``") + "`"


class Database:
    def __init__(self, connection: sqlite3.Connection, content: Callable[[], Bytes]) -> None:
        connection.text_factory = partial(str, encoding="utf-8", errors="replace")
        self._connection, self._lock = connection, Lock()
        tables = self.checked(tuple[str], "select name from sqlite_master where type = 'table'")
        self.tables: list[str] = [name for (name,) in tables]
        [(page_bytes,)] = self.rows("pragma page_size")
        self._pages = Pages(content, page_bytes)

    def rows(self, query: str, *parameters: object) -> list[Any]:
        with self._lock:
            return self._connection.execute(query, parameters).fetchall()

    def checked(self, row_type: object, query: str, *parameters: object) -> list[Any]:
        """For values that Python works with: SQLite lets any column hold any type."""
        return [msgspec.convert(row, row_type) for row in self.rows(query, *parameters)]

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
        where: str | None = None,
    ) -> pl.DataFrame:
        """Integer columns of a big table, under new names. `finish` turns each batch into what is kept.

        `where` calls the table `t`. It costs a Python object for each row, which nothing else here does.
        """
        stored = list(dict.fromkeys(columns.values()))
        query = f"select {', '.join(map(quoted, stored))} from {quoted(table)} t"
        self.rows(f"{query} where t.rowid is null")  # SQLite names what the schema lacks
        listed = "select rootpage from sqlite_master where type = 'table' and name = ? collate nocase and rootpage"
        if not (roots := self.checked(tuple[int], listed, table)):
            raise sqlite3.OperationalError(f"{table} is not a stored table")
        positions = self._positions(table, stored)

        def batch(leaves: Integers) -> tuple[Integers, pl.DataFrame]:
            rows = self._pages.rows(leaves, {position for position in positions if position is not None})
            ids = Column(rows.ids, np.zeros(len(rows.ids), np.bool_))
            read = [ids if position is None else rows.columns[position] for position in positions]
            if rows.is_unusual.any():
                self._ask_for(query, rows.ids, rows.is_unusual, read)
            frame = pl.DataFrame([_series(name, read[stored.index(column)]) for name, column in columns.items()])
            if where and len(frame):
                kept = f"select t.rowid from {quoted(table)} t where t.rowid between ? and ? and {where}"
                frame = frame.filter(np.isin(rows.ids, self.rows(kept, int(rows.ids[0]), int(rows.ids[-1]))))
            return np.append(rows.ids[:1], rows.ids[1:][-1:]), finish(frame)

        leaves, step = self._pages.leaves(roots[0][0]), max(_BATCH_BYTES // self._pages.page_bytes, 1)
        batches = [leaves[start : start + step] for start in range(0, len(leaves), step)]
        with ThreadPoolExecutor(min(_MOST_THREADS, pl.thread_pool_size())) as pool:
            outer_ids, frames = zip(*(pool.map if len(batches) > 1 else map)(batch, batches), strict=True)
        require_order(np.concatenate(outer_ids))
        return pl.concat(list[pl.DataFrame](frames), rechunk=True)

    def _positions(self, table: str, columns: list[str]) -> list[int | None]:
        """In the table's records. A primary key that needs no index is the row's id, and has none."""
        listed = self.rows("select lower(name), pk from pragma_table_xinfo(?) where hidden != 2", table)  # 2: computed
        has_key_index = self.rows("select 1 from pragma_index_list(?) where origin = 'pk'", table)
        positions = {name: None if is_key and not has_key_index else at for at, (name, is_key) in enumerate(listed)}
        if missing := [column for column in columns if column.lower() not in positions]:
            raise sqlite3.OperationalError(f"the column {missing[0]} is not stored")
        return [positions[column.lower()] for column in columns]

    def _ask_for(self, query: str, ids: Integers, is_wanted: Flags, columns: list[Column]) -> None:
        """Fills in those rows as SQLite reads them."""
        query += " where t.rowid in (select value from json_each(?)) order by t.rowid"
        rows = self.checked(tuple[int | Literal[""] | None, ...], query, str(ids[is_wanted].tolist()))
        if len(rows) != is_wanted.sum():
            raise sqlite3.DatabaseError("a table's pages do not agree on where its rows are")
        for column, values in zip(columns, zip(*rows, strict=True), strict=True):
            column.values[is_wanted] = [value or 0 for value in values]
            column.is_null[is_wanted] = [value in (None, "") for value in values]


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


def _series(name: str, column: Column) -> pl.Series:
    series = pl.Series(name, column.values)
    return series.set(pl.Series(column.is_null), None) if column.is_null.any() else series
