"""The chosen columns of a profiler's CSV, as written or as a spreadsheet saved it again."""

import csv
import io
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Literal

import polars as pl

from gfxlens.errors import InputError
from gfxlens.profiles.source import MOST_TITLE_LINES, ProfileFile

Kind = Literal["text", "label", "integer", "number", "reading", "time"]
"""A label is text that repeats, and becomes categorical. See `Table.read` for a time.

A reading is a counter's value. Derived counters can be NaN or infinite, so what is no finite number is unknown.
But digits that do not parse, such as `1,024`, are a fault.
"""

# Three or more column names and nothing else. Titles and empty rows may come before it.
_HEADER = re.compile(r' *+"?[\w -]*+"? *+([,;\t])(?: *+"?[\w\[\]() .:%-]*+"? *+\1){2,}[^\r\n]*')
_REPEATED = re.compile(r"_duplicated_\d+$")  # Polars' name for a column that the header has twice
_BATCH_CELLS = 250_000
_ROUNDED_TIME = r"^\d(\.\d{0,14})?[eE]"  # spreadsheets keep 15 digits at most
_FORMATTED_NUMBER = r"^\d+([,.'\s]\d{3})*([.,]\d+)?$|^[\d&&[^0-9]]"  # grouped, or in other digits than ASCII's
_MOST_NUMBER = 2.0**64  # profilers count in 64 bits, and sums of bigger ones can be infinite
_CUT_OFF = "cut off: the last row is incomplete"


class Table:
    """Column names are in lower case throughout, since their case changes between releases."""

    def __init__(self, file: ProfileFile, title_lines: int, separator: str, header: str) -> None:
        self.file = file
        self._title_lines = title_lines
        self._separator = separator
        self.first_columns = {name.strip('" ').lower() for name in header.split(separator)}
        """Those within the file's head: enough to tell formats apart without reading on."""

    @classmethod
    def of(cls, file: ProfileFile) -> "Table | None":
        lines = re.split(r"\r\n|\n|\r", file.head.decode("utf-8-sig", errors="replace"))
        for number, line in enumerate(lines[: MOST_TITLE_LINES + 1]):
            header = _HEADER.fullmatch(line)
            if header and sum(bool(name.strip('" ')) for name in line.split(header[1])) > 3:
                return cls(file, number, header[1], line)
        return None

    @cached_property
    def _content(self) -> bytes | None:
        """None when Polars can stream the file from the disk."""
        return bytes(self.file.read()) if self.file.is_gzipped else None

    @cached_property
    def _rows(self) -> pl.LazyFrame:
        head = self.file.head
        line_end = "\r" if b"\n" not in head and b"\r" in head[:-1] + self._last_byte else "\n"
        # Polars knows one kind, and would skip the header with the titles.
        if not all(title.endswith(line_end.encode()) for title in head.splitlines(keepends=True)[: self._title_lines]):
            raise self.file.error("not valid CSV: the lines above the header end in another way than the rows")
        # Polars takes no path that is not UTF-8. Of an open file it keeps a descriptor of its own.
        with self.file.path.open("rb") as stream:
            return pl.scan_csv(
                stream if self._content is None else self._content,
                separator=self._separator,
                eol_char=line_end,
                skip_lines=self._title_lines,
                infer_schema=False,
                encoding="utf8-lossy",
            )

    @cached_property
    def columns(self) -> dict[str, str]:
        """The file's own spelling of each column."""
        names = self._collect(self._rows.head(0)).columns
        return {name.strip('" ').lower(): name for name in names if name.strip() and not _REPEATED.search(name)}

    def find(self, *names: str) -> str:
        """The first of a column's names that the file has, or else the first."""
        return next((name for name in names if name.lower() in self.columns), names[0])

    def has(self, name: str) -> bool:
        return name.lower() in self.columns

    def read(self, wanted: Mapping[str, tuple[str, Kind]], optional: Collection[str] = ()) -> pl.DataFrame:
        """The columns `{alias: (name, kind)}`. Only the optional aliases may be absent or have empty cells.

        A time comes as whole nanoseconds, with `{alias}_fraction`, and `{alias}_rounded` if it has lost digits.
        """
        if not self._ends_a_line() and self._last_row_is_short():
            raise self.file.error(_CUT_OFF)
        for alias, (name, _) in wanted.items():
            if alias not in optional and not self.has(name):
                raise self.file.error(f"the column {name} is missing" if self._ends_a_line() else _CUT_OFF)
        cells = {alias: self._cell(name, kind) for alias, (name, kind) in wanted.items()}
        values = [value for alias, (_, kind) in wanted.items() for value in _parse(pl.col(alias), alias, kind)]
        is_absent = {
            f"_no_{alias}": ~_looks_like_number(pl.col(alias)) if kind == "reading" else pl.col(alias).is_null()
            for alias, (_, kind) in wanted.items()
        }
        is_faulty = [
            pl.col(alias).is_null() & ~(pl.col(f"_no_{alias}") & pl.lit(alias in optional or kind == "reading"))
            for alias, (_, kind) in wanted.items()
        ]
        fault = pl.coalesce(pl.when(bad).then(pl.lit(index, pl.UInt8)) for index, bad in enumerate(is_faulty))
        frame = self._collect(
            self._rows.with_row_index("_row")
            .select("_row", **cells)
            .filter(~pl.all_horizontal(pl.col(*wanted).is_null()))
            .with_columns(**is_absent)
            .with_columns(values)
            .with_columns(_fault=fault)
            .drop(*is_absent)
        )
        if frame["_fault"].null_count() < frame.height:
            row, index = frame.select("_row", "_fault").drop_nulls().row(0)
            if row == frame["_row"][-1]:
                self.refuse_if_cut_off()
            raise self._bad_cell(row, *list(wanted.values())[index])
        return frame.drop("_row", "_fault")

    def readings(self, columns: Sequence[str], key: str) -> Iterator[pl.Series]:
        """These columns' cells, row after row and in batches, for the rows that have a `key`.

        Polars has a cost for each column, which in a file with thousands outweighs the parsing. So it gets just one.
        """
        try:
            with io.TextIOWrapper(
                self.file.path.open("rb") if self._content is None else io.BytesIO(self._content),
                encoding="utf-8-sig",
                errors="replace",
                newline="",
            ) as text:
                rows = csv.reader(islice(text, self._title_lines, None), delimiter=self._separator)
                header = [name.strip('" ').lower() for name in next(rows)]
                first = {name: place for place, name in reversed(list(enumerate(header)))}
                if not first.keys() >= {*columns, key.lower()}:  # Polars and `csv` differ over stray quotes
                    raise self.file.error("not valid CSV: the header has a stray quote")
                places, key_place = [first[column] for column in columns], first[key.lower()]
                padded = (row + [""] * (len(header) - len(row)) for row in rows)
                keyed = (row for row in padded if row[key_place].strip())
                while batch := list(islice(keyed, 1 + _BATCH_CELLS // len(header))):
                    cells = pl.DataFrame({"cell": [row[place] for row in batch for place in places]})
                    texts = cells.select(self._clean(pl.col("cell"), "reading"))
                    values = texts.select(_parse(pl.col("cell"), "cell", "reading")).to_series()
                    unread = texts.with_row_index().filter(values.is_null()).filter(_looks_like_number(pl.col("cell")))
                    for cell in unread["index"].head(1):
                        name = self.columns[columns[cell % len(columns)]]
                        raise self._not_as_written("a row", cells["cell"][cell], name, "reading")
                    yield values
        except (OSError, csv.Error) as error:
            raise self.file.error(f"cannot be read: {error}") from error

    def refuse_if_cut_off(self) -> None:
        """For a last row that looks wrong. A missing final newline proves nothing alone, as editors drop it."""
        if not self._ends_a_line():
            raise self.file.error(_CUT_OFF)

    def _last_row_is_short(self) -> bool:
        names = list(self.columns.values())
        rows = self._collect(self._rows.select(names[0], names[-1]).tail(1)).rows()
        return any(first and not last for first, last in rows)

    def _cell(self, name: str, kind: Kind) -> pl.Expr:
        if not self.has(name):
            return pl.lit(None, pl.String)
        return self._clean(pl.col(self.columns[name.lower()]), kind)

    def _clean(self, cell: pl.Expr, kind: Kind) -> pl.Expr:
        text = cell.str.strip_chars()
        if self._separator == ";" and kind not in ("text", "label"):
            if kind == "integer":  # 1.000 may be a thousand here, so it must not parse as one
                text = text.str.replace(r"\.\d{3}$", "?")
            text = text.str.replace(",", ".", literal=True)
        return pl.when(text != "").then(text)

    def _bad_cell(self, row: int, name: str, kind: Kind) -> InputError:
        text = self._collect(self._rows.select(self.columns[name.lower()]).slice(row, 1)).item()
        place = f"row {self._title_lines + row + 2}"
        if not (text or "").strip():
            return self.file.error(f"{place} has no {name}: it is cut off or was edited")
        return self._not_as_written(place, text, name, kind)

    def _not_as_written(self, place: str, text: str, name: str, kind: Kind) -> InputError:
        expected = "a whole number" if kind == "integer" else "a number"
        return self.file.error(f"{place} has {text[:40]!r} for {name}, which is not {expected} as profilers write it")

    def _collect(self, rows: pl.LazyFrame) -> pl.DataFrame:
        try:
            return rows.collect(engine="streaming")
        except OSError as error:
            raise self.file.error(f"cannot be read: {error}") from error
        except (pl.exceptions.ComputeError, pl.exceptions.SchemaError, pl.exceptions.DuplicateError) as error:
            self.refuse_if_cut_off()
            # Polars would quote the row, which can hold a command line.
            raise self.file.error("not valid CSV: a quote is not closed, or a row does not fit the header") from error

    def _ends_a_line(self) -> bool:
        return self._last_byte in (b"\n", b"\r")

    @cached_property
    def _last_byte(self) -> bytes:
        if self._content is not None:
            return self._content[-1:]
        with self.file.path.open("rb") as stream:
            stream.seek(-1, os.SEEK_END)
            return stream.read()


def _looks_like_number(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMATTED_NUMBER).fill_null(False)


def _parse(text: pl.Expr, alias: str, kind: Kind) -> list[pl.Expr]:
    """Null where the text is not of that kind."""
    if kind in ("text", "label"):
        return [text.cast(pl.Categorical) if kind == "label" else text]
    number = text.cast(pl.Float64, strict=False)
    if kind == "reading":
        return [pl.when(number.is_finite()).then(number).alias(alias)]
    if kind == "number":
        return [pl.when(number.is_between(0, _MOST_NUMBER)).then(number).alias(alias)]
    if kind == "integer":
        return [
            pl.when((number == number.floor()) & (number >= 0)).then(number.cast(pl.Int64, strict=False)).alias(alias)
        ]
    # Past 104 days of uptime a double no longer holds every nanosecond, so whole numbers never pass through one.
    whole = pl.coalesce(text.cast(pl.Int64, strict=False), number.cast(pl.Int64, strict=False))
    return [
        pl.when(whole >= 0).then(whole).alias(alias),
        (number - number.floor()).cast(pl.Float32).alias(f"{alias}_fraction"),
        text.str.contains(_ROUNDED_TIME).alias(f"{alias}_rounded"),
    ]
