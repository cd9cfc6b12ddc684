"""The `results.db` of rocprof v1. Kernels are in the table KERN, or in OPS after a trace of HIP calls."""

import polars as pl

from gfxlens.profiles import launches
from gfxlens.profiles.counters import MEANS, by_kernel
from gfxlens.profiles.csv_companions import Companions
from gfxlens.profiles.database import Database, open_database, quoted
from gfxlens.profiles.profile import API_CALLS, COPIES, DISPATCHES, Gpu, Profile, conform
from gfxlens.profiles.source import ProfileFile

_SPAN = {"start_ns": "BeginNs", "end_ns": "EndNs", "process": "pid", "thread": "tid"}
_KERNEL = {"name": "KernelName", "gpu": "gpu-id", "items": "grd", "workgroup_size": "wgr"}
_SEGMENTS = {"lds_bytes": "lds", "scratch_bytes": "scr"}
_REGISTERS = {"vgprs": "arch_vgpr", "accumulators": "accum_vgpr", "sgprs": "sgpr"}
_CALL = {"name": "Name", "correlation": "Index", "arguments": "args"}
_OPERATION = {"name": "Name", "correlation": "Index", "gpu": "dev-id"}
_TEXTS = ("name", "arguments")
_COPY_NAMES = {
    "CopyHostToDevice": "host to device",
    "CopyDeviceToHost": "device to host",
    "CopyDeviceToDevice": "device to device",
    "FillBuffer": "fill",
}
_BARRIERS = ["<barrier packet>", "Marker"]


def read(file: ProfileFile) -> Profile | None:
    with open_database(file) as database:
        if not any("Index" in database.columns(table) for table in ("KERN", "OPS", "HIP", "HSA")):
            return None
        calls = _table(database, "HIP", _CALL)
        operations = _table(database, "OPS", _OPERATION).filter(~pl.col("name").is_in(_BARRIERS))
        is_copy = pl.col("name").is_in(list(_COPY_NAMES))
        copies = _copies(pl.concat([_table(database, "COPY", _OPERATION), operations.filter(is_copy)]), calls)
        companions = Companions(file)
        device = companions.rocprof_v1_device()
        target = device.target if device else None
        kernels = _kernels(database) if database.has_rows("KERN") else _launched(operations.filter(~is_copy), calls)
        if kernels.is_empty():
            raise file.empty("the run has no kernel dispatches")
        if kernels["gpu"].has_nulls():
            raise file.error("the database is corrupt: a dispatch names no GPU")
        numbers = pl.concat([kernels["gpu"], copies["gpu"]]).drop_nulls().unique().sort()
        gpu = pl.col("gpu").replace_strict(numbers, range(len(numbers)), default=None)
        if kernels["duration_ns"].is_null().all():
            companions.notes.append("Durations are unknown: rocprof ran without `--timestamp on`.")
        counted = _counter_columns(database)
        return Profile(
            sources=companions.sources,
            left_out=companions.left_out,
            format="rocprof v1 database",
            gpus=[Gpu(f"GPU {number}", target, device) for number in numbers],
            dispatches=conform(DISPATCHES, kernels.with_columns(gpu, launches.kernel_name(pl.col("name")))),
            api_calls=conform(API_CALLS, calls.filter(pl.col("name").str.starts_with("hip"))),
            copies=conform(COPIES, copies.with_columns(gpu)),
            counters=_counters(database, counted),
            is_counter_pass=bool(counted),
            notes=companions.notes,
        )


def _table(database: Database, table: str, columns: dict[str, str]) -> pl.DataFrame:
    """Which tables and columns exist depends on rocprof's flags. What is missing is null."""
    columns = _SPAN | columns
    schema = {name: pl.String if name in _TEXTS else pl.Int64 for name in columns}
    present = database.columns(table)
    values = ", ".join(
        f"iif(typeof({quoted(column)}) = '{'text' if name in _TEXTS else 'integer'}', {quoted(column)}, null)"
        if column in present
        else "null"
        for name, column in columns.items()
    )
    frame = database.frame(schema, f"select {values} from {table}") if present else pl.DataFrame(schema=schema)
    start, end = pl.col("start_ns"), pl.col("end_ns")
    is_timed = (start > 0) & (end >= start)
    return frame.with_columns(pl.when(is_timed).then(start), duration_ns=pl.when(is_timed).then(end - start))


def _kernels(database: Database) -> pl.DataFrame:
    return _table(database, "KERN", _KERNEL | _SEGMENTS | _REGISTERS).with_columns(
        pl.col("name").str.strip_chars('"'),
        workgroups=launches.workgroups([pl.col("items")], [pl.col("workgroup_size")]),
    )


def _counter_columns(database: Database) -> list[str]:
    """rocprof puts them between `obj` and the times."""
    names = database.columns("KERN")
    return [name for name in names[names.index("obj") + 1 :] if not name.endswith("Ns")] if "obj" in names else []


def _counters(database: Database, columns: list[str]) -> pl.DataFrame:
    """A value that SQLite kept as text, such as `nan`, is unknown."""
    timed = "iif(BeginNs > 0 and EndNs >= BeginNs, EndNs - BeginNs, null)"
    duration = timed if {"BeginNs", "EndNs"} <= set(database.columns("KERN")) else "null"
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


def _launched(operations: pl.DataFrame, calls: pl.DataFrame) -> pl.DataFrame:
    """The launch sizes are in the printed arguments of the call, under the names of HIP's parameters."""
    grid, block, items, local = (
        [_argument(name + axis) for axis in "XYZ"]
        for name in ("gridDim", "blockDim", "globalWorkSize", "localWorkSize")
    )
    return _with_arguments(operations, calls).with_columns(
        workgroups=pl.coalesce(grid[0] * grid[1] * grid[2], launches.workgroups(items, local)),
        workgroup_size=pl.coalesce(block[0] * block[1] * block[2], local[0] * local[1] * local[2]),
    )


def _copies(copies: pl.DataFrame, calls: pl.DataFrame) -> pl.DataFrame:
    return _with_arguments(copies, calls).with_columns(
        pl.col("name").replace_strict(_COPY_NAMES, default=pl.lit("copy")),
        # A call may be split into several copies.
        size_bytes=pl.when(pl.struct("process", "correlation").is_unique()).then(_argument("sizeBytes")),
    )


def _with_arguments(operations: pl.DataFrame, calls: pl.DataFrame) -> pl.DataFrame:
    key = ["process", "correlation"]
    return operations.join(calls.select(*key, "arguments").unique(key), on=key, how="left", maintain_order="left")


def _argument(name: str) -> pl.Expr:
    return pl.col("arguments").str.extract(rf"\b{name}\((\d+)\)").cast(pl.Int64)
