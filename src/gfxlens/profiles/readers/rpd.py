"""The `.rpd` database of rocmProfileData. Its tables also begin with `rocpd_`, but the schema is another."""

import polars as pl

from gfxlens.profiles import launches
from gfxlens.profiles.database import Database
from gfxlens.profiles.database_file import open_database
from gfxlens.profiles.profile import API_CALLS, COPIES, DISPATCHES, RANGES, Gpu, Profile, conform
from gfxlens.profiles.source import ProfileFile
from gfxlens.profiles.workgroup_shapes import packed_shape

_KERNEL_TYPES = ["KernelExecution", "Task"]  # a kernel launched from a graph is a task
_COPY_NAMES = {
    "CopyHostToDevice": "host to device",
    "CopyDeviceToHost": "device to host",
    "CopyDeviceToDevice": "device to device",
    "FillBuffer": "fill",
}
_WORK_ITEM_LAUNCHES = ["hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel"]  # all others count workgroups
_SPAN = {"start_ns": "start", "end_ns": "end"}
_AUTOGRAD_SUFFIX = r", (seq|op_id) = \d+.*"  # what PyTorch's emit_nvtx appends to an operator's name


def read(file: ProfileFile) -> Profile | None:
    with open_database(file) as database:
        if "rocpd_op" not in database.tables:
            return None
        calls = _calls(database)
        operations = _operations(database).join(
            calls.select("correlation", "process", "thread", call="name"),
            on="correlation",
            how="left",
            maintain_order="left",
        )
        if not operations["type"].is_in(_KERNEL_TYPES).any():
            raise file.empty("the run has no kernel dispatches")
        numbers = operations["gpu"].unique().sort()
        operations = operations.with_columns(pl.col("gpu").rank("dense") - 1)
        hip_names = [name for name in calls["name"].unique().drop_nulls() if name.startswith("hip")]
        dispatches, notes = _dispatches(database, operations)
        return Profile(
            sources=[file.file.name],
            format="rpd",
            gpus=[Gpu(f"GPU {number}") for number in numbers],
            dispatches=dispatches,
            api_calls=conform(API_CALLS, calls.filter(pl.col("name").is_in(hip_names))),
            copies=_copies(database, operations),
            ranges=_ranges(database),
            notes=notes + launches.untimed_notes(dispatches),
        )


def _strings(database: Database, table: str, column: str, name: str) -> pl.DataFrame:
    """Only those that the column refers to: most strings are the arguments of calls."""
    query = f"select id, string from rocpd_string where id in (select {column} from {table})"
    return database.frame({column: pl.Int64, name: pl.String}, query)


def _timed(rows: pl.DataFrame) -> pl.DataFrame:
    return launches.with_duration(rows).with_columns(launches.KNOWN_TIMES)


def _calls(database: Database) -> pl.DataFrame:
    names = _strings(database, "rocpd_api", "apiName_id", "name").cast({"name": pl.Categorical})
    columns = {**_SPAN, "correlation": "id", "process": "pid", "thread": "tid", "apiName_id": "apiName_id"}
    calls = database.integers("rocpd_api", columns, _timed)
    return calls.join(names, on="apiName_id", how="left", maintain_order="left")


def _operations(database: Database) -> pl.DataFrame:
    names = _strings(database, "rocpd_op", "description_id", "name")
    names = names.with_columns(launches.kernel_name(pl.col("name")).cast(pl.Categorical))
    types = _strings(database, "rocpd_op", "opType_id", "type")
    links = database.integers("rocpd_api_ops", {"id": "op_id", "correlation": "api_id"}).unique("id", keep="first")
    columns = {**_SPAN, "gpu": "gpuId", **{name: name for name in ("id", "description_id", "opType_id")}}
    operations = database.integers("rocpd_op", columns, _timed)
    for table, key in ((names, "description_id"), (types, "opType_id"), (links, "id")):
        operations = operations.join(table, on=key, how="left", maintain_order="left")
    return operations


def _dispatches(database: Database, operations: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """LDS and scratch stay unknown: the tracer sees only the call, which has neither static LDS nor scratch."""
    sizes = {name: name for axis in "XYZ" for name in (f"grid{axis}", f"workgroup{axis}")}
    shapes = database.integers("rocpd_kernelapi", {"correlation": "api_ptr_id", **sizes})
    grid, threads = ([pl.col(name + axis).replace(0, None) for axis in "XYZ"] for name in ("grid", "workgroup"))
    kernels = operations.filter(pl.col("type").is_in(_KERNEL_TYPES))
    kernels = kernels.join(shapes, on="correlation", how="left", maintain_order="left")
    in_items = pl.col("call").is_in(_WORK_ITEM_LAUNCHES)
    # The tracer's rocprofiler-sdk backend (RocprofDataSource.cpp) records work-items for every call. Two signs rule
    # it out: the roctracer backend's record of its own overhead, and a grid that is no multiple of its workgroup.
    uneven = pl.any_horizontal(count % size != 0 for count, size in zip(grid, threads, strict=True))
    follows_call = bool(database.rows("select 1 from rocpd_string where string = 'hcc_activity_callback'"))
    follows_call = follows_call or kernels.select((uneven & ~in_items).any()).item()
    is_unclear = not follows_call and kernels.select((grid[0].is_not_null() & ~in_items).any()).item()
    kernels = kernels.with_columns(
        workgroups=pl.when(in_items)
        .then(launches.workgroups(grid, threads))
        .otherwise(None if is_unclear else grid[0] * grid[1] * grid[2]),
        workgroup_size=threads[0] * threads[1] * threads[2],
        workgroup_shape=packed_shape(threads),
    )
    note = "Some grid sizes are unknown: the file does not show whether they count workgroups or work-items."
    return conform(DISPATCHES, kernels), [note] if is_unclear else []


def _copies(database: Database, operations: pl.DataFrame) -> pl.DataFrame:
    sizes = database.integers("rocpd_copyapi", {"correlation": "api_ptr_id", "size_bytes": "size"})
    sizes = sizes.filter(pl.col("size_bytes") > 0)  # two-dimensional copies have none
    copies = operations.filter(pl.col("type").str.contains("^(Copy|Fill|Memcpy)"))
    copies = copies.join(sizes, on="correlation", how="left", maintain_order="left").with_columns(
        name=pl.col("type").replace_strict(_COPY_NAMES, default=pl.lit("copy")),
        size_bytes=pl.when(pl.col("correlation").is_unique()).then("size_bytes"),  # a call may be split in several
    )
    return conform(COPIES, copies)


def _ranges(database: Database) -> pl.DataFrame:
    texts = "rocpd_ustring" if "rocpd_ustring" in database.tables else "rocpd_string"
    # The package's autograd script moves the suffix of each operator into a table of its own.
    moved = "t.id in (select api_ptr_id from ext_autogradapi)" if "ext_autogradapi" in database.tables else "false"
    ranges = database.frame(
        {"name": pl.String, **dict.fromkeys(["start_ns", "duration_ns", "process", "thread", "moved"], pl.Int64)},
        f"""select s.string, t.start, t.end - t.start, t.pid, t.tid, {moved}
            from rocpd_api t join {texts} s on s.id = t.args_id
            where t.end > t.start and t.apiName_id in (select id from rocpd_string where string = 'UserMarker')""",
    )
    name = pl.col("name")
    is_operator = (pl.col("moved") == 1) | name.str.contains(f"^aten::|{_AUTOGRAD_SUFFIX}")
    return conform(RANGES, ranges.with_columns(name.str.replace(_AUTOGRAD_SUFFIX, ""), is_operator=is_operator))
