"""The `results.db` of rocprof v1. Kernels are in the table KERN, or in OPS after a trace of HIP calls."""

import polars as pl

from gfxlens.profiles.counters import MEANS, by_kernel
from gfxlens.profiles.csv_companions import Companions
from gfxlens.profiles.database import Database, quoted
from gfxlens.profiles.database_file import open_database
from gfxlens.profiles.profile import Profile
from gfxlens.profiles.rocprof_v1 import CALL, KERNEL, OPERATION, counter_columns, profile_of, schema_of, timed
from gfxlens.profiles.source import ProfileFile


def read(file: ProfileFile) -> Profile | None:
    with open_database(file) as database:
        if not any("Index" in database.columns(table) for table in ("KERN", "OPS", "HIP", "HSA")):
            return None
        companions = Companions(file)
        profile = profile_of(
            companions,
            "database",
            companions.rocprof_v1_device(),
            kernels=_table(database, "KERN", KERNEL),
            calls=_table(database, "HIP", CALL),
            operations=_table(database, "OPS", OPERATION),
            copies=_table(database, "COPY", OPERATION),
        )
        counted = counter_columns(database.columns("KERN"))
        profile.counters, profile.is_counter_pass = _counters(database, counted), bool(counted)
        return profile


def _table(database: Database, table: str, columns: dict[str, str]) -> pl.DataFrame:
    """Which tables and columns exist depends on rocprof's flags. What is missing is null."""
    schema = schema_of(columns)
    types = {name: "text" if kind == pl.String else "integer" for name, kind in schema.items()}
    present = database.columns(table)
    values = ", ".join(
        f"iif(typeof({quoted(column)}) = '{types[name]}', {quoted(column)}, null)" if column in present else "null"
        for name, column in columns.items()
    )
    return timed(database.frame(schema, f"select {values} from {table}") if present else pl.DataFrame(schema=schema))


def _counters(database: Database, columns: list[str]) -> pl.DataFrame:
    """A value that SQLite kept as text, such as `nan`, is unknown."""
    span = "iif(BeginNs > 0 and EndNs >= BeginNs, EndNs - BeginNs, null)"
    duration = span if {"BeginNs", "EndNs"} <= set(database.columns("KERN")) else "null"
    rows = [
        row
        for column in columns
        for row in database.rows(
            f"""select trim(KernelName, '"'), ?, avg({quoted(column)}), avg({duration}), count(*) from KERN
                where typeof({quoted(column)}) in ('integer', 'real') group by KernelName""",
            column,
        )
    ]
    return by_kernel(pl.DataFrame(rows, schema=MEANS, orient="row"))
