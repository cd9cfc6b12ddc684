"""rocprofv3's kernel_trace or counter_collection CSV, written directly or by `rocpd convert`."""

from functools import partial

import polars as pl

from gfxlens.profiles.csv_companions import Companions, table_of
from gfxlens.profiles.csv_counters import LONG_COLUMNS, long_counters
from gfxlens.profiles.csv_dispatches import TIMESTAMPS, Columns, agents_used, dispatches, gpu_index, read_spans
from gfxlens.profiles.csv_table import Table
from gfxlens.profiles.profile import API_CALLS, COPIES, COUNTERS, RANGES, Gpu, Profile, conform
from gfxlens.profiles.source import ProfileFile

_CALL_COLUMNS: Columns = {
    **TIMESTAMPS,
    "domain": ("Domain", "label"),
    "name": ("Function", "label"),
    "process": ("Process_Id", "integer"),
    "thread": ("Thread_Id", "integer"),
    "correlation": ("Correlation_Id", "integer"),
}
_COPY_COLUMNS: Columns = {
    **TIMESTAMPS,
    "direction": ("Direction", "text"),
    "source": ("Source_Agent_Id", "label"),
    "destination": ("Destination_Agent_Id", "label"),
}
_DIRECTIONS = "(host to device|device to host|device to device)"


def read(file: ProfileFile) -> Profile | None:
    table = Table.of(file)
    if table is None or not _has_dispatches(table.first_columns):
        return None
    companions = Companions(file)
    is_counter_pass = bool({"counter_name", "counter_value"} & table.first_columns)
    rows = _dispatch_rows(table, is_counter_pass, companions.notes)
    counters = conform(COUNTERS)
    if is_counter_pass:  # there is a row for each counter
        counters = long_counters(rows, ["process", "dispatch"])
        rows = rows.unique(["process", "dispatch"], keep="first", maintain_order=True)
    listed = companions.rocprofv3_gpus()
    gpus = {agent: listed.get(agent, Gpu(f"GPU {agent.split()[-1]}")) for agent in agents_used(table, rows)}
    profile = Profile(
        sources=companions.sources,
        left_out=companions.left_out,
        format="rocprofv3 CSV",
        gpus=list(gpus.values()),
        dispatches=dispatches(rows, gpus),
        counters=counters,
        is_counter_pass=is_counter_pass,
        notes=companions.notes,
    )
    prefix = companions.rocprofv3_prefix()
    if prefix is not None and not is_counter_pass:
        _join_traces(profile, companions, prefix, list(gpus))
    return profile


def _has_dispatches(columns: set[str]) -> bool:
    """Any two will do, so that a file that lacks a column is told so."""
    marks = [{"kernel_name"}, {"agent_id"}, {"workgroup_size_x", "vgpr_count"}]
    is_sampled = "timestamp" in columns  # streamed counters, which have no span
    return sum(bool(mark & columns) for mark in marks) >= 2 and not is_sampled


def _dispatch_rows(table: Table, is_counter_pass: bool, notes: list[str]) -> pl.DataFrame:
    columns: Columns = {
        **TIMESTAMPS,
        "name": ("Kernel_Name", "label"),
        "agent": ("Agent_Id", "label"),
        "thread": ("Thread_Id", "integer"),
        "correlation": ("Correlation_Id", "integer"),
        "scratch_bytes": (table.find("Scratch_Size", "Private_Segment_Size"), "integer"),
        "vgprs": ("VGPR_Count", "integer"),
        "accumulators": ("Accum_VGPR_Count", "integer"),
        "sgprs": ("SGPR_Count", "integer"),
    }
    # rocprofv3 takes LDS_Block_Size from the kernel's symbol. rocpd's csv.py, which adds Guid, takes the dispatch's.
    is_whole_lds = table.has("Group_Segment_Size") or table.has("Guid")
    lds = "lds_bytes" if is_whole_lds else "static_lds_bytes"
    columns[lds] = (table.find("Group_Segment_Size", "LDS_Block_Size"), "integer")
    optional = ["thread", "correlation", "scratch_bytes", "vgprs", "accumulators", "sgprs", lds]
    if not is_counter_pass:
        for axis in "xyz":
            columns[f"items_{axis}"] = (f"Grid_Size_{axis.upper()}", "integer")
            columns[f"threads_{axis}"] = (f"Workgroup_Size_{axis.upper()}", "integer")
        return read_spans(table, columns, optional, notes)
    columns["items_x"], columns["threads_x"] = ("Grid_Size", "integer"), ("Workgroup_Size", "integer")
    columns["process"], columns["dispatch"] = ("Process_Id", "integer"), ("Dispatch_Id", "integer")
    if not table.has("Start_Timestamp") and not table.has("End_Timestamp"):  # as in 2024
        optional += TIMESTAMPS
    return read_spans(table, columns | LONG_COLUMNS, optional, notes)


def _join_traces(profile: Profile, companions: Companions, prefix: str, agents: list[str]) -> None:
    run = [profile.dispatches]

    def trace(name: str, columns: Columns) -> pl.DataFrame | None:
        return companions.read(f"{prefix}{name}_trace.csv", partial(_trace, columns, run, companions.notes))

    # `rocpd convert` writes calls and markers into the one file `regions`.
    for name in ("hip_api", "marker_api", "regions"):
        if (calls := trace(name, _CALL_COLUMNS)) is None:
            continue
        domain = pl.col("domain").cast(pl.String)
        if (hip := calls.filter(domain.str.starts_with("HIP_RUNTIME_API"))).height:
            profile.api_calls = conform(API_CALLS, hip)
        if (ranges := calls.filter(domain.str.starts_with("MARKER_CORE"), pl.col("duration_ns") > 0)).height:
            profile.ranges = conform(RANGES, ranges.with_columns(is_operator=False))
        run.append(calls)
    if (copies := trace("memory_copy", _COPY_COLUMNS)) is not None:
        direction = pl.col("direction").str.to_lowercase().str.replace_all("_", " ", literal=True)
        named = copies.with_columns(
            name=direction.str.extract(_DIRECTIONS).fill_null("copy"),
            gpu=pl.coalesce(gpu_index(pl.col("destination"), agents), gpu_index(pl.col("source"), agents)),
        )
        profile.copies = conform(COPIES, named)
    _fill_processes(profile)


def _trace(columns: Columns, run: list[pl.DataFrame], notes: list[str], file: ProfileFile) -> pl.DataFrame:
    spans = read_spans(table_of(file), columns, ("name", "source", "destination"), notes).drop_nulls("start_ns")
    if spans.height and not any(_overlap(spans, known) for known in run):
        raise file.error("its times do not overlap those of the dispatches, so it may be from another run")
    return spans


def _overlap(one: pl.DataFrame, other: pl.DataFrame) -> bool:
    extent = pl.col("start_ns").min(), (pl.col("start_ns") + pl.col("duration_ns").cast(pl.Int64)).max().alias("end")
    (start, end), (other_start, other_end) = one.select(extent).row(0), other.select(extent).row(0)
    return other_start is not None and bool(start <= other_end and other_start <= end)


def _fill_processes(profile: Profile) -> None:
    """Only the host's traces name the process, and correlation numbers hold within one process."""
    hosts = pl.concat(frame.select("thread", "process") for frame in (profile.api_calls, profile.ranges)).unique()
    if hosts["process"].n_unique() == 1:
        process = pl.lit(hosts["process"][0], pl.Int32)
        profile.copies = profile.copies.with_columns(process=process)
    else:
        hosts = hosts.unique("thread", keep="none")
        process = pl.col("thread").replace_strict(hosts["thread"], hosts["process"], default=None)
    profile.dispatches = profile.dispatches.with_columns(process=process.cast(pl.Int32))
