"""The tables of one process in a rocpd database, and how their rows refer to each other.

Each process has its own tables, whose names end in its UUID; `rocpd merge` copies them side by side. The views over
them are slow, so they are not used.
Schema 4 moves times, threads, agents and categories into tables of their own.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from gfxlens.profiles.database import Database, Recurring, quoted
from gfxlens.profiles.launches import with_duration

DISPATCH_TABLE = "rocpd_kernel_dispatch"


class _Link(NamedTuple):
    key: str
    """The column of a dispatch, call or copy that holds an id of that table."""
    table: str
    columns: tuple[str, ...]


# By alias. `t` is the table of the dispatches, calls or copies themselves.
_LINKS = {"e": _Link("event_id", "event", ("category_id", "stack_id"))}
_SCHEMA_4_LINKS = {
    **_LINKS,
    "k": _Link("track_id", "track", ("tid", "agent_id")),
    "a": _Link("start_id", "timestamp", ("value",)),
    "z": _Link("end_id", "timestamp", ("value",)),
}


class Process(NamedTuple):
    database: Database
    suffix: str
    guid: str
    shares_tables: bool
    """Set where processes share tables, in which their ids repeat."""
    number: int

    def table(self, name: str) -> str:
        return quoted(f"rocpd_{name}{self.suffix}")

    def has_rows(self, name: str) -> bool:
        return self.database.has_rows(f"rocpd_{name}{self.suffix}")

    def owns(self, alias: str) -> str:
        """By code points, which need no quoting and mean the same in a database of any encoding."""
        points = ", ".join(str(ord(letter)) for letter in self.guid)
        return f"{alias}.guid = char({points})" if self.shares_tables else "true"

    def join(self, table: str, alias: str, key: str) -> str:
        return f" left join {self.table(table)} {alias} on {alias}.id = t.{key} and {self.owns(alias)}"

    @property
    def is_schema_4(self) -> bool:
        return f"rocpd_timestamp{self.suffix}" in self.database.tables

    @property
    def links(self) -> Mapping[str, _Link]:
        return _SCHEMA_4_LINKS if self.is_schema_4 else _LINKS

    @property
    def joins(self) -> str:
        return "".join(self.join(link.table, alias, link.key) for alias, link in self.links.items())

    @property
    def span(self) -> dict[str, str]:
        """The writer makes a thread's row id its thread id."""
        start, end, thread = ("a.value", "z.value", "k.tid") if self.is_schema_4 else ("t.start", "t.end", "t.tid")
        return {"start_ns": start, "end_ns": end, "thread": thread}


def processes_in(database: Database) -> list[Process]:
    processes: list[Process] = []
    for table in database.tables:
        if table.startswith(DISPATCH_TABLE):
            suffix = table.removeprefix(DISPATCH_TABLE)
            listed = quoted(f"rocpd_info_process{suffix}")
            rows = database.checked(
                tuple[str, int], f"select guid, min(pid) from {listed} group by guid order by min(rowid)"
            )
            for guid, pid in rows:
                taken = {process.number for process in processes}  # containers repeat process ids
                number = max(taken) + 1 if pid in taken else pid
                processes.append(Process(database, suffix, guid, len(rows) > 1, number))
    return processes


class Spans:
    """Reads a process's dispatches, calls and copies. A table that they refer to is read once, when first needed."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._where = process.owns("t") if process.shares_tables else None
        self._linked: dict[str, pl.DataFrame] = {}

    def read(
        self, table: str, columns: Mapping[str, str], finish: Callable[[pl.DataFrame], pl.DataFrame]
    ) -> pl.DataFrame:
        """`columns` are written as in SQL, `alias.column`. Each batch also has its start, duration and thread."""
        own, joined = self._links(table, {**self._process.span, **columns})
        return self._integers(table, own, lambda batch: finish(with_duration(joined(batch))))

    def read_recurring(self, table: str, columns: Mapping[str, str], recurring: Mapping[str, str]) -> Recurring:
        """The same where some columns recur, which the thread must be among."""
        span = {name: source for name, source in self._process.span.items() if name not in recurring}
        (own, joined), (shared, joined_shared) = self._links(table, {**span, **columns}), self._links(table, recurring)
        stored = f"rocpd_{table}{self._process.suffix}"
        rows, distinct = self._process.database.recurring_integers(stored, own, shared, where=self._where)
        return Recurring(with_duration(joined(rows)), joined_shared(distinct))

    def _links(
        self, table: str, columns: Mapping[str, str]
    ) -> tuple[dict[str, str], Callable[[pl.DataFrame], pl.DataFrame]]:
        """What to read of the table itself, and a function that adds the columns of other tables to that."""
        links, by_alias = self._process.links, dict[str, dict[str, str]]()
        for name, source in columns.items():
            alias, _, column = source.partition(".")
            by_alias.setdefault(alias, {})[name] = column
        own = by_alias.pop("t", {}) | {alias: links[alias].key for alias in by_alias}
        is_needed = self._process.has_rows(table)
        linked = {alias: self._by_id(links[alias], is_needed=is_needed) for alias in by_alias}

        def joined(batch: pl.DataFrame) -> pl.DataFrame:
            for alias, frame in linked.items():
                rows = _rows_of(batch[alias], frame["id"])
                batch = batch.hstack([frame[column][rows].alias(name) for name, column in by_alias[alias].items()])
            return batch

        return own, joined

    def _by_id(self, link: _Link, *, is_needed: bool) -> pl.DataFrame:
        columns = ("id", *link.columns)
        if not is_needed:
            return pl.DataFrame(schema=dict.fromkeys(columns, pl.Int64))
        if link.table not in self._linked:
            frame = self._integers(link.table, {name: name for name in columns}, lambda rows: rows.drop_nulls("id"))
            self._linked[link.table] = frame if frame["id"].is_sorted() else frame.sort("id", maintain_order=True)
        return self._linked[link.table]

    def _integers(
        self, table: str, columns: Mapping[str, str], finish: Callable[[pl.DataFrame], pl.DataFrame]
    ) -> pl.DataFrame:
        return self._process.database.integers(
            f"rocpd_{table}{self._process.suffix}", columns, finish, where=self._where
        )


def _rows_of(keys: pl.Series, sorted_ids: pl.Series) -> pl.Series:
    """Null for a key that is no id. A join would go through the whole table for each batch."""
    if sorted_ids.is_empty():
        return pl.repeat(None, len(keys), dtype=pl.UInt32, eager=True)
    found = sorted_ids.to_numpy()[:-1].searchsorted(keys.fill_null(0).to_numpy())
    rows = pl.Series(found.astype(np.uint32))
    return rows.set(sorted_ids[rows].ne_missing(keys), None)
