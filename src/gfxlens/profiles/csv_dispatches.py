"""What the CSV formats share once their columns have our names: spans of time, and launches."""

from collections.abc import Collection, Mapping

import polars as pl

from gfxlens.profiles.csv_table import Kind, Table
from gfxlens.profiles.launches import LATEST_NS, kernel_name, workgroups
from gfxlens.profiles.profile import DISPATCHES, conform
from gfxlens.profiles.workgroup_shapes import packed_shape
from gfxlens.wording import count

Columns = dict[str, tuple[str, Kind]]
TIMESTAMPS: Columns = {"start": ("Start_Timestamp", "time"), "end": ("End_Timestamp", "time")}
# Far above any real value, and low enough that sums and products fit the types of a Profile.
_LIMITS = {"vgprs": 4096, "accumulators": 4096, "sgprs": 4096, "threads_x": 4096, "threads_y": 4096, "threads_z": 4096}
_INT32_COLUMNS = ("process", "thread", "lds_bytes", "static_lds_bytes", "scratch_bytes")


def read_spans(
    table: Table, columns: Mapping[str, tuple[str, Kind]], optional: Collection[str], notes: list[str]
) -> pl.DataFrame:
    """The columns, with `start` and `end` turned into `start_ns` and `duration_ns`."""
    frame = table.read(columns, optional)
    limits = _LIMITS | dict.fromkeys(_INT32_COLUMNS, 2**31 - 1) | dict.fromkeys(TIMESTAMPS, LATEST_NS)
    for alias, limit in limits.items():
        if alias in columns and (frame[alias] > limit).any():
            raise table.file.error(f"{columns[alias][0]} has a value over {limit:,}, which no profiler writes")
    start, end = pl.col("start"), pl.col("end")
    is_known = (end >= start) & (end > 0)
    name = table.file.path.name
    if not table.has(columns["start"][0]):
        notes.append(f"{name} has no timestamps, so durations are unknown.")
    elif frame["start_rounded"].any() or frame["end_rounded"].any():
        is_known = pl.lit(False)
        notes.append(
            f"The timestamps in {name} were rounded to a few digits, as a spreadsheet does when it saves a file, "
            "so durations are unknown. Use the file as the profiler wrote it."
        )
    elif unknown := (known := frame.select(is_known.fill_null(False)).to_series()).not_().sum():
        if not known[-1]:
            table.refuse_if_cut_off()
        notes.append(
            f"{name} has {count(int(unknown), 'row')} with no end after the start. Those durations are unknown."
        )
    duration = (end - start).cast(pl.Float64) + pl.col("end_fraction") - pl.col("start_fraction")
    timed = frame.with_columns(start_ns=pl.when(is_known).then(start), duration_ns=pl.when(is_known).then(duration))
    return timed.drop(f"{alias}{part}" for alias in TIMESTAMPS for part in ("", "_fraction", "_rounded"))


def agents_used(table: Table, rows: pl.DataFrame) -> list[str]:
    """The values of `agent`, in numeric order."""
    if rows.is_empty():
        raise table.file.empty("has a header but no dispatches: no kernel ran while the profiler was recording")
    agents = sorted(rows["agent"].unique(), key=lambda agent: (len(agent), agent))
    if len(agents) >= 2**16:
        raise table.file.error(f"names {len(agents):,} different GPUs, so its columns do not fit its header")
    return agents


def gpu_index(agent: pl.Expr, agents: Collection[str]) -> pl.Expr:
    indices = {name: index for index, name in enumerate(agents)}
    return agent.cast(pl.String).replace_strict(indices, default=None, return_dtype=pl.UInt16)


def dispatches(rows: pl.DataFrame, agents: Collection[str]) -> pl.DataFrame:
    """From `agent`, `items_x` and `threads_x` (and y, z if recorded). The agents are in the order of the GPUs."""
    axes = [axis for axis in "xyz" if f"items_{axis}" in rows.columns]
    threads = [pl.when(pl.col(f"threads_{axis}") > 0).then(f"threads_{axis}") for axis in axes]
    workgroup_size = pl.lit(1, pl.Int64)
    for along_axis in threads:
        workgroup_size *= along_axis
    names = rows.select(pl.col("name").unique()).with_columns(
        plain=kernel_name(pl.col("name").cast(pl.String)).cast(pl.Categorical)
    )
    frame = rows.with_columns(gpu=gpu_index(pl.col("agent"), agents)).with_columns(
        name=pl.col("name").replace_strict(names["name"], names["plain"]),
        workgroups=workgroups([pl.col(f"items_{axis}") for axis in axes], list(threads)),
        workgroup_size=workgroup_size.cast(pl.Int16, strict=False),
        workgroup_shape=packed_shape(threads) if len(threads) == 3 else None,
    )
    return conform(DISPATCHES, frame).sort("start_ns", maintain_order=True, nulls_last=True)
