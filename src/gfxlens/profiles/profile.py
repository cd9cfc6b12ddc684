"""One run as Polars frames, whichever profiler recorded it. Null is unknown; all times share one clock."""

from collections.abc import Mapping, Sequence

import polars as pl
from msgspec import Struct, field

from gfxlens.hardware.devices import Device
from gfxlens.profiles.captures import Capture
from gfxlens.profiles.operator_arguments import Arguments

Schema = Mapping[str, pl.DataType | type[pl.DataType]]

_SPAN: Schema = {"name": pl.Categorical, "start_ns": pl.Int64, "duration_ns": pl.Float64, "process": pl.Int32}
DISPATCHES: Schema = {
    **_SPAN,  # the name is as the profiler shows it, without any `.kd` suffix
    "gpu": pl.UInt16,  # an index into Profile.gpus, never null
    "thread": pl.Int32,  # the host thread that launched it
    "correlation": pl.Int64,  # shared with the API call that launched it, within one process
    "workgroups": pl.Int64,  # all dimensions multiplied
    "workgroup_size": pl.Int16,
    "workgroup_shape": pl.Int16,  # as `workgroup_shapes` packs it; null for formats that record only the size
    "lds_bytes": pl.Int32,  # static plus dynamic
    "static_lds_bytes": pl.Int32,  # for formats that record only this part
    "scratch_bytes": pl.Int32,  # per thread
    "vgprs": pl.Int16,  # these three are the profiler's own figures, whose meaning depends on the GPU
    "accumulators": pl.Int16,
    "sgprs": pl.Int16,
    "allocated_vgprs": pl.Int16,  # AGPRs included; `on_device` works out these two
    "allocated_sgprs": pl.Int16,  # null from gfx10 on, where the figure is a constant
}
LAUNCHED_DISPATCHES: Schema = {**DISPATCHES, "dynamic_lds_bytes": pl.Int32}
"""Those of a PyTorch trace, which has only this part of the LDS. Other profiles are spared the column."""
API_CALLS: Schema = {**_SPAN, "thread": pl.Int32, "correlation": pl.Int64}
"""HIP runtime calls. HSA and RCCL calls are left out, since they nest with these."""
COPIES: Schema = {**_SPAN, "gpu": pl.UInt16, "size_bytes": pl.Int64}
"""The name is `host to device`, `device to host`, `device to device`, `fill` or `copy`."""
RANGES: Schema = {
    **_SPAN,
    "thread": pl.Int32,
    "is_operator": pl.Boolean,
    "arguments": pl.UInt32,  # an index into Profile.arguments
    "sequence": pl.Int64,  # autograd's number, which a backward operator shares with its forward one
    "forward_thread": pl.Int32,  # of a backward operator only, in autograd's own numbering
}
"""Spans of a host thread: ROCTx ranges and user annotations, or PyTorch operators."""
FRAMES: Schema = {**_SPAN, "thread": pl.Int32}
"""Python calls, named `file(line): function`, and modules, named `nn.Module: Class_N`."""
STATED_OWNERS: Schema = {
    "gpu": pl.UInt16,  # these three find the dispatch
    "start_ns": pl.Int64,
    "name": pl.Categorical,
    "call": pl.UInt32,  # shared by the kernels of one call of the operator
    "operator": pl.Categorical,
    "module": pl.Categorical,
    "frame": pl.Categorical,
    "arguments": pl.UInt32,
}
"""For JAX, which records a kernel's operator on the kernel and not as a range around its launch."""
CAPTURED: Schema = {
    **_SPAN,  # of the call, named for its kernel if that is recorded, or as COPY_NODE or FILL_NODE
    "thread": pl.Int32,
    "rank": pl.Int32,
    "graph": pl.UInt32,
    "workgroups": pl.Int64,
    "workgroup_size": pl.Int16,
    "workgroup_shape": pl.Int16,
    "dynamic_lds_bytes": pl.Int32,
}
"""The calls that were captured into HIP graphs instead of being run, graph by graph and in their order."""
COPY_NODE, FILL_NODE = "__amd_rocclr_copy", "__amd_rocclr_fill"
"""How the names of the kernels start with which the runtime may replay a captured copy or fill."""
COLLECTIVES: Schema = {
    "gpu": pl.UInt16,  # with the start, this finds its dispatch
    "start_ns": pl.Int64,
    "operation": pl.String,
    "group": pl.String,
    "size_bytes": pl.Int64,
    "group_size": pl.Int32,
}
TOTALS: Schema = {
    "name": pl.Categorical,
    "calls": pl.Int64,
    "total_ns": pl.Float64,
    "min_ns": pl.Float64,
    "max_ns": pl.Float64,
    "deviation_ns": pl.Float64,
}
"""By kernel, for summary files that have no single dispatches."""
COUNTERS: Schema = {
    "name": pl.Categorical,
    "counter": pl.Categorical,
    "value": pl.Float64,  # the mean over the kernel's dispatches, summed over hardware instances and channels
    "duration_ns": pl.Float64,  # the mean of those same dispatches, in the pass that measured this counter
}
"""A row for each kernel and counter. `SQ_ACCUM_PREV_HIRES` is named for what it summed: `SQ_LEVEL_WAVES_ACCUM`."""


def conform(schema: Schema, frame: pl.DataFrame | None = None) -> pl.DataFrame:
    """The frame with exactly the schema's columns and types. Those that it lacks are null."""
    if frame is None or frame.is_empty():
        return pl.DataFrame(schema=schema)
    missing = [pl.lit(None, kind).alias(name) for name, kind in schema.items() if name not in frame.columns]
    frame = frame.with_columns(missing).select(pl.col(name).cast(kind) for name, kind in schema.items())
    if schema is DISPATCHES and frame["name"].has_nulls():
        return frame.with_columns(pl.col("name").fill_null("unknown_kernel"))  # as rocprofv3 calls one with no symbol
    return frame


def table(schema: Schema, rows: Sequence[tuple[object, ...]]) -> pl.DataFrame:
    return pl.DataFrame(rows, schema=schema, orient="row")


class Gpu(Struct, frozen=True):
    label: str
    """Such as `GPU 2`, with the profile's own number, or `rank 3`."""
    target: str | None = None
    device: Device | None = None
    stated_compute_units: int | None = None
    """For a GPU of which the profile gives the size, but too little to tell its target."""
    has_wgp: bool = False
    """Whether those come in pairs, as on RDNA."""

    @property
    def compute_units(self) -> int | None:
        return self.device.compute_units if self.device else self.stated_compute_units

    @property
    def description(self) -> str:
        size = f" with {self.stated_compute_units} CUs" if self.stated_compute_units else ""
        return self.device.name if self.device else f"{self.target or 'an unknown GPU'}{size}"


class Graphs(Struct):
    """Captured graphs, with who launched each of their nodes."""

    nodes: pl.DataFrame
    """The columns of CAPTURED and of the owners, the `source` file, and the `tokens` and `mode` of the batch."""
    operator_calls: pl.DataFrame
    """With `graph`. Those of a graph lie together, and its nodes and parents count from the first of them."""
    arguments: list[Arguments]


class Profile(Struct, kw_only=True):
    sources: list[str]
    """The files that were read, the main one first."""
    left_out: dict[str, str] = {}
    """The companion files that could not be used, each with the cause."""
    guids: frozenset[str] = frozenset()
    """Of the recordings that the file holds. `rocpd merge` copies several into one file."""
    format: str
    gpus: list[Gpu]
    dispatches: pl.DataFrame = field(default_factory=lambda: conform(DISPATCHES))
    api_calls: pl.DataFrame = field(default_factory=lambda: conform(API_CALLS))
    copies: pl.DataFrame = field(default_factory=lambda: conform(COPIES))
    ranges: pl.DataFrame = field(default_factory=lambda: conform(RANGES))
    arguments: list[Arguments] = []
    frames: pl.DataFrame = field(default_factory=lambda: conform(FRAMES))
    stated_owners: pl.DataFrame = field(default_factory=lambda: conform(STATED_OWNERS))
    captured: pl.DataFrame = field(default_factory=lambda: conform(CAPTURED))
    captures: list[Capture] = []
    """Of other files, whose graphs this run may replay."""
    named_rank: int | None = None
    """The rank in the file's path, by which it finds its captures if it states none."""
    graphs: Graphs | None = None
    """What the dispatches' `graph_node` refers to, once replays have been joined to their captures."""
    collectives: pl.DataFrame = field(default_factory=lambda: conform(COLLECTIVES))
    totals: pl.DataFrame = field(default_factory=lambda: conform(TOTALS))
    copy_totals: pl.DataFrame = field(default_factory=lambda: conform(TOTALS))
    """Named as in `copies`, for summary files."""
    counters: pl.DataFrame = field(default_factory=lambda: conform(COUNTERS))
    ceilings: dict[str, float] = {}
    """Measured bytes or operations per second: `memory`, `l2`, `l1`, `lds`, `vector_fp32`, `matrix_fp16` and so on."""
    symbols: dict[str, str] = {}
    """Mangled names by dispatch name, where the profile has both."""
    loaded_registers: frozenset[tuple[int, int]] = frozenset()
    """The `vgprs` and `accumulators` of every loaded kernel, run or not, if the machine has one kind of GPU."""
    is_counter_pass: bool = False
    """Counter collection runs kernels one at a time with long pauses, so the gaps between them mean nothing."""
    notes: list[str] = []
    """Whole sentences on what is unknown or was corrected, and why."""
