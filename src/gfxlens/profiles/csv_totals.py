"""The rows of a `*stats.csv`, and the signs that some of them were lost."""

import re
from decimal import Decimal, InvalidOperation

import polars as pl

from gfxlens.profiles.csv_dispatches import Columns
from gfxlens.profiles.csv_table import Table
from gfxlens.wording import percent

_COLUMNS: Columns = {
    "name": ("Name", "text"),
    "calls": ("Calls", "integer"),
    "total_ns": ("TotalDurationNs", "number"),
    "min_ns": ("MinNs", "number"),
    "max_ns": ("MaxNs", "number"),
    "deviation_ns": ("StdDev", "number"),
    "deviation_text": ("StdDev", "text"),
    "percentage_text": ("Percentage", "text"),
}
_REQUIRED = ("name", "calls", "total_ns")
_WHOLE_DEVIATION = re.compile(r"^[1-9]\d*\.\d{6}$|e[-+]\d\d$")  # as rocprofv3 prints it
_SLACK = 1e-6  # relative, for the profiler's own arithmetic


def read_totals(table: Table, notes: list[str]) -> pl.DataFrame:
    rows, name = table.read(_COLUMNS, optional=_COLUMNS.keys() - _REQUIRED), table.file.path.name
    if _ends_with_sum(rows):
        notes.append(f"The last row of {name} is the sum of the others, so it was left out.")
        return rows.head(-1)
    if len(rows) and _deviation_looks_cut(rows):
        table.refuse_if_cut_off()
    if share := _share_listed(rows):
        if rows["deviation_text"][-1] is None:  # nothing shows that the last row is whole
            table.refuse_if_cut_off()
        listed = f"only {percent(share)}" if share < 0.99 else "not quite all"
        notes.append(f"By its percentages, {name} lists {listed} of the time: rows were cut off or removed.")
    return rows


def _ends_with_sum(rows: pl.DataFrame) -> bool:
    """A total added in a spreadsheet, under whatever name, would count everything twice."""
    return rows.height > 1 and all(rows[name][-1] == rows[name][:-1].sum() for name in ("calls", "total_ns"))


def _deviation_looks_cut(rows: pl.DataFrame) -> bool:
    """It is the last column, where a cut leaves a shorter number that still reads."""
    *earlier, is_whole = (bool(_WHOLE_DEVIATION.search(text or "")) for text in rows["deviation_text"])
    last = rows.row(-1, named=True)
    if last["deviation_ns"] is None:
        return False
    is_too_wide = (
        None not in (last["min_ns"], last["max_ns"]) and last["deviation_ns"] > last["max_ns"] - last["min_ns"]
    )
    return is_too_wide or (all(earlier) and not is_whole)


def _share_listed(rows: pl.DataFrame) -> float | None:
    """The rows' share of the time that their percentages refer to, if those prove that it is not all."""
    listed_ns = float(rows["total_ns"].sum())
    if not listed_ns:
        return None
    total_ns, text = rows.select("total_ns", "percentage_text").row(rows["total_ns"].arg_max() or 0)
    try:
        stated = Decimal((text or "").removesuffix("%").replace(",", "."))
        last_digit = 10.0 ** int(stated.as_tuple().exponent)
    except (InvalidOperation, ValueError, OverflowError):
        return None
    share = 100 * total_ns / listed_ns
    return float(stated) / share if share * (1 - _SLACK) > float(stated) + last_digit / 2 else None
