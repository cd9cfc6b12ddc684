"""Makes a profile of the columns of a PyTorch trace: kernels joined to their calls, their grids and their GPUs."""

import re
from collections import Counter
from collections.abc import Callable

import polars as pl

from gfxlens.profiles import launches
from gfxlens.profiles.columns import Stack
from gfxlens.profiles.kineto.activities import Details
from gfxlens.profiles.kineto.captures import NODE_NAME, captured_calls
from gfxlens.profiles.kineto.devices import are_alike, describe
from gfxlens.profiles.kineto.events import Header, Properties
from gfxlens.profiles.kineto.grids import Launch, Sizes, shapes
from gfxlens.profiles.kineto.sorting import Table
from gfxlens.profiles.kineto.tables import as_frames
from gfxlens.profiles.profile import (
    API_CALLS,
    CAPTURED,
    COLLECTIVES,
    COPIES,
    LAUNCHED_DISPATCHES,
    Gpu,
    Profile,
    Schema,
    conform,
    table,
)
from gfxlens.profiles.source import ProfileFile
from gfxlens.profiles.workgroup_shapes import packed_shape

_COPY_NAMES = {
    "Memcpy HtoD": "host to device",
    "Memcpy DtoH": "device to host",
    "Memcpy DtoD": "device to device",
    "Memcpy PtoP": "device to device",
}
_LONGEST_LEAD_NS = 600 * 10**9
_NVIDIA_PRODUCT = re.compile(r"NVIDIA|Tesla|GeForce|Quadro")
_NVIDIA_CALL = re.compile(r"cu(da)?[A-Z]")
_LINK = ["rank", "correlation"]
"""What a kernel or a copy shares with its call."""
_LAUNCH = ["call", "call_details", "details"]
_SHAPE: Schema = {"workgroups": pl.Int64, "workgroup_size": pl.Int16, **dict.fromkeys("xyz", pl.Int64)}
_COLLECTIVE: Schema = {key: COLLECTIVES[key] for key in ("operation", "group", "size_bytes", "group_size")}


def assembled(file: ProfileFile, header: Header, stacks: dict[Table, Stack]) -> Profile:
    tables = as_frames(stacks, header.rank)
    activities = _with_known_times(tables.activities)
    calls, ran = activities.filter(role="call"), activities.filter(pl.col("role") != "call")
    _check_vendor(file, header, calls)
    places = ran.select("rank", "device").unique().sort(pl.col("rank").fill_null(0), "device", "rank").rows()
    gpus = table({"rank": pl.Int32, "device": pl.Int64}, places).with_row_index("gpu")
    ran = _with_callers(ran, calls).join(gpus, on=["rank", "device"], nulls_equal=True, maintain_order="left")
    nodes = captured_calls(calls, ran).with_columns(
        name=NODE_NAME.cast(pl.Categorical), call="name", call_details="details", details=pl.lit(None, pl.UInt32)
    )
    kernels = ran.filter(role="kernel")
    kernels, nodes = _with_shapes([kernels, nodes], tables.details, is_sdk=header.sdk_version is not None)
    dispatches = conform(LAUNCHED_DISPATCHES, kernels)
    return Profile(
        sources=[file.file.name],
        format="PyTorch trace",
        gpus=_gpus(places, header.device_properties or []),
        dispatches=dispatches,
        api_calls=conform(API_CALLS, calls),
        copies=conform(COPIES, _renamed(ran.filter(role="copy"), _copy_name)),
        ranges=tables.ranges,
        arguments=tables.arguments,
        frames=tables.frames,
        captured=conform(CAPTURED, nodes),
        collectives=_collectives(kernels, tables.details),
        notes=_notes(header, dispatches),
    )


def _check_vendor(file: ProfileFile, header: Header, calls: pl.DataFrame) -> None:
    names = calls["name"].unique().to_list()
    if not any(name.startswith("hip") for name in names) and (
        any(_NVIDIA_PRODUCT.search(device.name) for device in header.device_properties or ())
        or any(map(_NVIDIA_CALL.match, names))
    ):
        raise file.error("was recorded on an NVIDIA GPU, and gfxlens knows only AMD's")


def _with_known_times(activities: pl.DataFrame) -> pl.DataFrame:
    """A start of 0 is missing, unless a script has moved the trace so that it starts there."""
    start = pl.col("start_ns")
    others = start.filter(start > 0)
    is_missing = (start == 0) & (others.min() > _LONGEST_LEAD_NS).fill_null(False)
    return activities.with_columns(
        pl.when(~is_missing).then(start), pl.when(~is_missing & (pl.col("duration_ns") >= 0)).then("duration_ns")
    )


def _with_callers(ran: pl.DataFrame, calls: pl.DataFrame) -> pl.DataFrame:
    """Kernels and copies with the process, the thread and the sizes of their calls."""
    callers = calls.drop_nulls("correlation").unique(_LINK, keep="none")  # joined traces without ranks repeat them
    callers = callers.select(
        *_LINK, "thread", "dynamic_lds_bytes", call="name", call_details="details", caller="process", asked="size_bytes"
    )
    processes = calls["process"].unique()
    only_process = pl.lit(processes[0] if len(processes) == 1 else None, pl.Int32)
    uncalled = pl.when(pl.col("rank").is_null()).then(only_process).otherwise("process")
    ran = ran.drop("thread", "dynamic_lds_bytes").join(callers, _LINK, "left", nulls_equal=True, maintain_order="left")
    return ran.with_columns(
        process=pl.when(pl.col("call").is_null()).then(uncalled).otherwise("caller"),
        size_bytes=pl.when(pl.col("size_bytes") != 0).then("size_bytes").otherwise("asked"),
    )


def _with_shapes(frames: list[pl.DataFrame], details: list[Details], *, is_sdk: bool) -> list[pl.DataFrame]:
    """Each distinct launch is worked out once."""
    distinct = pl.concat(frame.select(_LAUNCH) for frame in frames).unique()
    sizes: dict[int | None, Sizes] = {None: ((), ())} | {index: stated.sizes for index, stated in enumerate(details)}
    launched = [Launch(call or "", sizes[on_call], sizes[on_kernel]) for call, on_call, on_kernel in distinct.rows()]
    shape_of = shapes(set(launched), is_sdk)
    distinct = distinct.hstack(table(_SHAPE, [shape_of[launch] for launch in launched]))
    distinct = distinct.with_columns(workgroup_shape=packed_shape([pl.col(axis) for axis in "xyz"])).drop(*"xyz")
    return [
        _renamed(frame.join(distinct, _LAUNCH, "left", nulls_equal=True, maintain_order="left"), launches.kernel_name)
        for frame in frames
    ]


def _renamed(frame: pl.DataFrame, rename: Callable[[pl.Expr], pl.Expr]) -> pl.DataFrame:
    """Names are long and recur, so each is made once."""
    names = frame.select(pl.col("name").unique())
    names = names.with_columns(new=rename(pl.col("name").cast(pl.String)).cast(pl.Categorical))
    return frame.join(names, "name", "left", maintain_order="left").drop("name").rename({"new": "name"})


def _copy_name(name: pl.Expr) -> pl.Expr:
    direction = name.str.split(" (").list.first().replace_strict(_COPY_NAMES, default="copy")
    return pl.when(name.str.starts_with("Memset")).then(pl.lit("fill")).otherwise(direction)


def _collectives(kernels: pl.DataFrame, details: list[Details]) -> pl.DataFrame:
    described = table(_COLLECTIVE, [each.of_collective() for each in details]).with_row_index("details")
    kernels = kernels.select("gpu", "start_ns", "details")
    return conform(COLLECTIVES, kernels.join(described.drop_nulls("operation"), "details", maintain_order="left"))


def _gpus(places: list[tuple[int | None, int]], properties: list[Properties]) -> list[Gpu]:
    per_rank = Counter(rank for rank, _ in places)

    def label(rank: int | None, device: int) -> str:
        if rank is None:
            return f"GPU {device}"
        return f"rank {rank}" if per_rank[rank] == 1 else f"rank {rank} GPU {device}"

    return [describe(label(*place), properties) for place in places]


def _notes(header: Header, dispatches: pl.DataFrame) -> list[str]:
    notes = []
    if header.device_properties and not are_alike(header.device_properties):
        notes.append("The trace lists several kinds of GPU and does not say which one ran each kernel.")
    return notes + launches.untimed_notes(dispatches)
