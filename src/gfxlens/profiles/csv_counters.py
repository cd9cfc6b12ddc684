"""Counters in CSV files: wide, with a column for each, or long, with a row for each."""

import re
from collections.abc import Sequence

import polars as pl

from gfxlens.profiles.counters import ACCUMULATOR, LEVEL, by_kernel, one_pass_each
from gfxlens.profiles.csv_dispatches import Columns
from gfxlens.profiles.csv_table import Table

LONG_COLUMNS: Columns = {"counter": ("Counter_Name", "label"), "value": ("Counter_Value", "reading")}
# Joining passes leaves numbered copies of these behind.
_LAUNCH_COLUMN = re.compile(
    r"(index|kernel_?name|(dispatch|kernel|correlation|gpu|queue)[-_](id|index)|xcc_index|node|pid|tid|guid"
    r"|grd|wgr|lds|scr|(grid|workgroup|wave)_size|lds_per_workgroup|scratch_per_workitem|(arch_|accum_)?vgpr|sgpr"
    r"|fbar|sig|obj|(dispatch|begin|end|complete|duration)ns|(start|end)_timestamp|unnamed: \d+)([_.]\d+)?"
)
_COPY_NUMBER = re.compile(r"[_.]\d+$")
_OF_HARDWARE = re.compile(r"(?i)(SQC?|SPI|CP[CF]|GRBM|GL[12]C|TC[ACP]|T[AD]|FETCH|WRITE)_")
_AGGREGATE = re.compile(r"_(SUM|AVR|MIN|MAX)(?=([_.]\d+)?$)")


def is_counter(column: str) -> bool:
    return not _LAUNCH_COLUMN.fullmatch(column.lower())


def wide_counters(table: Table, rows: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """`rows` are the table's dispatches in the file's order, and `columns` are keys of `table.columns`."""
    named = _counter_names(table, columns)
    names = pl.Series(list(named.values()), dtype=pl.Categorical)
    parts = [pl.DataFrame(schema={"name": pl.Categorical, "counter": pl.Categorical, "value": pl.Float64})]
    done = 0
    for values in table.readings(list(named), table.find("Kernel_Name", "KernelName")) if named else ():
        cell = pl.int_range(len(values), eager=True)
        first, done = done, done + len(values) // len(names)
        if done > len(rows):  # Polars and `csv` differ over stray quotes
            raise table.file.error("not valid CSV: a row has a stray quote")
        batch = rows.select("name", "duration_ns")[cell // len(names) + first]
        parts.append(
            batch.with_columns(counter=names[cell % len(names)], value=values)
            .drop_nulls("value")
            .group_by("name", "counter", maintain_order=True)
            .agg(pl.col("value", "duration_ns").mean(), dispatches=pl.len())
        )
    return by_kernel(pl.concat(parts[1:] or parts))


def _counter_names(table: Table, columns: Sequence[str]) -> dict[str, str]:
    """A counter of several passes has numbered copies. Those of the accumulator each follow their own level."""
    names, previous = {}, ""
    for column in columns:
        name = _as_amd_spells(table.columns[column].strip('" '))
        stem = _COPY_NUMBER.sub("", name)
        if stem == ACCUMULATOR and re.match(LEVEL, previous):
            names[column] = f"{previous}_ACCUM"
        elif stem == name or not table.has(stem):
            names[column] = name
        previous = name
    return names


def _as_amd_spells(name: str) -> str:
    """A script that tidies a table may have changed the case of its header."""
    return _AGGREGATE.sub(lambda suffix: suffix[0].lower(), name.upper()) if _OF_HARDWARE.match(name) else name


def long_counters(rows: pl.DataFrame, dispatch: Sequence[str]) -> pl.DataFrame:
    """`dispatch` names the columns that identify one. If the file joins passes, each has its own start."""
    owner = [*dispatch, "name"]
    summed = (
        rows.drop_nulls("value")
        .group_by(*owner, "start_ns", "counter", maintain_order=True)
        .agg(pl.col("value").sum(), pl.col("duration_ns").first())
    )
    is_joined = summed.select(pl.struct(*owner, "counter").is_duplicated().any()).item()
    return by_kernel(one_pass_each(summed, owner, "start_ns") if is_joined else summed)
