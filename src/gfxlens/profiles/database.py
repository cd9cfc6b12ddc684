"""Reads a profiler's SQLite database into frames."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Lock
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from gfxlens.profiles.columns import Stack
from gfxlens.profiles.profile import Schema
from gfxlens.profiles.sqlite_pages import Pages, require_order
from gfxlens.profiles.sqlite_records import Bytes, Column, Flags, Integers, Records

_BATCH_BYTES = 4 << 20
_MOST_THREADS = 4
_ROW_ID_IN_INDEX = "(select 1 from pragma_index_xinfo(l.name) where cid = -1)"
T = TypeVar("T")
_Batch = dict[str, Column]


class Recurring(NamedTuple):
    """A table in which some columns keep repeating their values, and are held once."""

    rows: pl.DataFrame
    """The other columns, and `recurring`, the index of a row of `distinct`."""
    distinct: pl.DataFrame
    """Its rows may still repeat, though far less often."""


class _Stored(NamedTuple):
    """Some columns of a table."""

    table: str
    names: Mapping[str, str]
    """The stored name, by the new one."""
    positions: dict[str, int | None]
    """In the table's records, by stored name. A primary key that needs no index is the row's id, and has none."""

    @property
    def fields(self) -> set[int]:
        return {position for position in self.positions.values() if position is not None}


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
        stored = self._stored(table, columns)
        frames = self._batches(table, stored.fields, where, lambda rows: finish(_frame(self._read(stored, rows))))
        return pl.concat(list(frames), rechunk=True)

    def recurring_integers(
        self, table: str, columns: Mapping[str, str], recurring: Mapping[str, str], *, where: str | None = None
    ) -> Recurring:
        """Like `integers`. The `recurring` columns are decoded only for the rows in which they differ."""
        own, shared = self._stored(table, columns), self._stored(table, recurring)
        if None in shared.positions.values():
            raise sqlite3.OperationalError(f"{table} has another primary key")

        def batch(records: Records) -> tuple[_Batch, NDArray[np.uint32], _Batch]:
            groups = records.alike(shared.fields)
            examples = self._read(shared, records.only(groups.examples))
            return self._read(own, records), groups.of_row.astype(np.uint32), examples

        rows, distinct = _Growing(), _Growing()
        for own_columns, groups, examples in self._batches(table, own.fields | shared.fields, where, batch):
            rows.add(own_columns | {"recurring": Column(groups + np.uint32(distinct.length), None)})
            distinct.add(examples)
        return Recurring(rows.frame(), distinct.frame())

    def _batches(self, table: str, positions: set[int], where: str | None, read: Callable[[Records], T]) -> Iterator[T]:
        listed = "select rootpage from sqlite_master where type = 'table' and name = ? collate nocase and rootpage"
        if not (roots := self.checked(tuple[int], listed, table)):
            raise sqlite3.OperationalError(f"{table} is not a stored table")

        def batch(leaves: Integers) -> tuple[Integers, T]:
            records = self._pages.records(leaves, positions)
            ids = records.ids
            if where and len(ids):
                kept = f"select t.rowid from {quoted(table)} t where t.rowid between ? and ? and {where}"
                records = records.only(np.isin(ids, self.rows(kept, int(ids[0]), int(ids[-1]))))
            return np.append(ids[:1], ids[1:][-1:]), read(records)

        leaves, step = self._pages.leaves(roots[0][0]), max(_BATCH_BYTES // self._pages.page_bytes, 1)
        batches = [leaves[start : start + step] for start in range(0, len(leaves), step)]
        outer_ids = []
        with ThreadPoolExecutor(threads := min(_MOST_THREADS, pl.thread_pool_size(), len(batches))) as pool:
            for ids, result in (pool.map if threads > 1 else map)(batch, batches):
                outer_ids.append(ids)
                yield result
        require_order(np.concatenate(outer_ids))

    def _stored(self, table: str, names: Mapping[str, str]) -> _Stored:
        columns = list(names.values())
        self.rows(f"{_query(table, columns)} limit 0")  # SQLite names what the schema lacks
        # Only in a table without row ids does the primary key's index hold none.
        if self.rows("select 1 from pragma_index_list(?) l where not exists " + _ROW_ID_IN_INDEX, table):
            raise sqlite3.OperationalError(f"{table} was made WITHOUT ROWID, which no profiler does")
        listed = self.rows("select lower(name), pk from pragma_table_xinfo(?) where hidden != 2", table)  # 2: computed
        has_key_index = self.rows("select 1 from pragma_index_list(?) where origin = 'pk'", table)
        positions = {name: None if is_key and not has_key_index else at for at, (name, is_key) in enumerate(listed)}
        if missing := [column for column in columns if column.lower() not in positions]:
            raise sqlite3.OperationalError(f"the column {missing[0]} is not stored")
        return _Stored(table, names, {column: positions[column.lower()] for column in columns})

    def _read(self, stored: _Stored, records: Records) -> _Batch:
        columns = {
            name: Column(records.ids, None) if position is None else records.column(position)
            for name, position in stored.positions.items()
        }
        if records.is_unusual.any():
            columns = self._ask_for(stored.table, records.ids, records.is_unusual, columns)
        return {name: columns[column] for name, column in stored.names.items()}

    def _ask_for(self, table: str, ids: Integers, is_wanted: Flags, columns: _Batch) -> _Batch:
        """With those rows as SQLite reads them."""
        query = f"{_query(table, columns)} where t.rowid in (select value from json_each(?)) order by t.rowid"
        rows = self.checked(tuple[int | Literal[""] | None, ...], query, str(ids[is_wanted].tolist()))
        if len(rows) != is_wanted.sum():
            raise sqlite3.DatabaseError("a table's pages do not agree on where its rows are")
        mended = {}
        for (name, column), asked in zip(columns.items(), zip(*rows, strict=True), strict=True):
            values, is_null = column.values, column.nulls()
            values[is_wanted] = [value or 0 for value in asked]
            is_null[is_wanted] = [value in (None, "") for value in asked]
            mended[name] = Column(values, is_null)
        return mended


def _query(table: str, columns: Iterable[str]) -> str:
    return f"select {', '.join(map(quoted, columns))} from {quoted(table)} t"


class _Growing:
    """Takes batches as they come. Kept to the end, they would leave a hole of their size in the heap."""

    def __init__(self) -> None:
        self.length, self._values = 0, Stack()
        self._nulls: dict[str, list[tuple[int, Flags]]] = {}

    def add(self, batch: _Batch) -> None:
        self._values.add({name: column.values for name, column in batch.items()})
        for name, column in batch.items():
            nulls = self._nulls.setdefault(name, [])
            if column.is_null is not None:
                nulls.append((self.length, column.is_null))
        self.length += len(column.values)

    def frame(self) -> pl.DataFrame:
        return _frame({name: Column(self._values.take(name), self._is_null(name)) for name in self._nulls})

    def _is_null(self, name: str) -> Flags | None:
        if not self._nulls[name]:
            return None
        is_null = np.zeros(self.length, np.bool_)
        for start, part in self._nulls[name]:
            is_null[start : start + len(part)] = part
        return is_null


def _frame(columns: _Batch) -> pl.DataFrame:
    return pl.DataFrame([_series(name, column) for name, column in columns.items()])


def _series(name: str, column: Column) -> pl.Series:
    series = pl.Series(name, column.values)
    return (
        series.set(pl.Series(column.is_null), None) if column.is_null is not None and column.is_null.any() else series
    )
