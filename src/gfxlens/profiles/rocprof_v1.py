"""The tables of rocprof v1, which its database holds and its JSON repeats as events."""

import polars as pl

from gfxlens.hardware.devices import Device
from gfxlens.profiles import launches
from gfxlens.profiles.csv_companions import Companions
from gfxlens.profiles.profile import API_CALLS, COPIES, DISPATCHES, Gpu, Profile, Schema, conform
from gfxlens.profiles.workgroup_shapes import packed_shape

# rocprof's name for each column.
_SPAN = {"start_ns": "BeginNs", "end_ns": "EndNs", "process": "pid", "thread": "tid"}
KERNEL = {
    **_SPAN,
    "name": "KernelName",
    "gpu": "gpu-id",
    "items": "grd",
    "workgroup_size": "wgr",
    "lds_bytes": "lds",
    "scratch_bytes": "scr",
    "vgprs": "arch_vgpr",
    "accumulators": "accum_vgpr",
    "sgprs": "sgpr",
}
CALL = {**_SPAN, "name": "Name", "correlation": "Index", "arguments": "args"}
OPERATION = {**_SPAN, "name": "Name", "correlation": "Index", "gpu": "dev-id"}
COPY_NAMES = {
    "CopyHostToDevice": "host to device",
    "CopyDeviceToHost": "device to host",
    "CopyDeviceToDevice": "device to device",
    "FillBuffer": "fill",
}
_BARRIERS = ["<barrier packet>", "Marker"]


def schema_of(columns: dict[str, str]) -> Schema:
    return {name: pl.String if name in ("name", "arguments") else pl.Int64 for name in columns}


def timed(table: pl.DataFrame) -> pl.DataFrame:
    start, end = pl.col("start_ns"), pl.col("end_ns")
    is_timed = (start > 0) & end.is_between(start, launches.LATEST_NS)
    return table.with_columns(pl.when(is_timed).then(start), duration_ns=pl.when(is_timed).then(end - start))


def counter_columns(columns: list[str]) -> list[str]:
    """rocprof puts a kernel's counters between `obj` and the times."""
    after_launch = columns[columns.index("obj") + 1 :] if "obj" in columns else []
    return [name for name in after_launch if not name.endswith("Ns")]


def profile_of(
    companions: Companions,
    container: str,
    device: Device | None,
    *,
    kernels: pl.DataFrame,
    calls: pl.DataFrame,
    operations: pl.DataFrame,
    copies: pl.DataFrame,
) -> Profile:
    """The tables are `timed`. After a trace of HIP calls `kernels` is empty, and they are among the operations."""
    operations = operations.filter(~pl.col("name").is_in(_BARRIERS))
    is_copy = pl.col("name").is_in(list(COPY_NAMES))
    copies = _copies(pl.concat([copies, operations.filter(is_copy)]), calls)
    kernels = _dispatched(kernels) if len(kernels) else _launched(operations.filter(~is_copy), calls)
    if kernels.is_empty():
        raise companions.main.empty("the run has no kernel dispatches")
    if kernels["gpu"].has_nulls():
        raise companions.main.error(f"the {container} is corrupt: a dispatch names no GPU")
    numbers = pl.concat([kernels["gpu"], copies["gpu"]]).drop_nulls().unique().sort()
    gpu = pl.col("gpu").replace_strict(numbers, range(len(numbers)), default=None)
    if kernels["duration_ns"].is_null().all():
        companions.notes.append("Durations are unknown: rocprof ran without `--timestamp on`.")
    return Profile(
        sources=companions.sources,
        left_out=companions.left_out,
        format=f"rocprof v1 {container}",
        gpus=[Gpu(f"GPU {number}", device.target if device else None, device) for number in numbers],
        dispatches=conform(DISPATCHES, kernels.with_columns(gpu, launches.kernel_name(pl.col("name")))),
        api_calls=conform(API_CALLS, calls.filter(pl.col("name").str.starts_with("hip"))),
        copies=conform(COPIES, copies.with_columns(gpu)),
        notes=companions.notes,
    )


def _dispatched(kernels: pl.DataFrame) -> pl.DataFrame:
    return kernels.with_columns(
        pl.col("name").str.strip_chars('"'),
        workgroups=launches.workgroups([pl.col("items")], [pl.col("workgroup_size")]),
    )


def _launched(operations: pl.DataFrame, calls: pl.DataFrame) -> pl.DataFrame:
    """The launch sizes are in the printed arguments of the call, under the names of HIP's parameters."""
    grid, block, items, local = (
        [_argument(name + axis) for axis in "XYZ"]
        for name in ("gridDim", "blockDim", "globalWorkSize", "localWorkSize")
    )
    return _with_arguments(operations, calls).with_columns(
        workgroups=pl.coalesce(grid[0] * grid[1] * grid[2], launches.workgroups(items, local)),
        workgroup_size=pl.coalesce(block[0] * block[1] * block[2], local[0] * local[1] * local[2]),
        workgroup_shape=pl.coalesce(packed_shape(block), packed_shape(local)),
    )


def _copies(copies: pl.DataFrame, calls: pl.DataFrame) -> pl.DataFrame:
    return _with_arguments(copies, calls).with_columns(
        pl.col("name").replace_strict(COPY_NAMES, default=pl.lit("copy")),
        # A call may be split into several copies.
        size_bytes=pl.when(pl.struct("process", "correlation").is_unique()).then(_argument("sizeBytes")),
    )


def _with_arguments(operations: pl.DataFrame, calls: pl.DataFrame) -> pl.DataFrame:
    key = ["process", "correlation"]
    return operations.join(calls.select(*key, "arguments").unique(key), on=key, how="left", maintain_order="left")


def _argument(name: str) -> pl.Expr:
    return pl.col("arguments").str.extract(rf"\b{name}\((\d+)\)").cast(pl.Int64)
