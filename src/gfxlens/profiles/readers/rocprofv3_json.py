"""rocprofv3's `--output-format json`.

Field names follow rocprofiler-sdk's source/lib/output/generateJSON.cpp and cxx/serialization/save.hpp.
"""

from collections import defaultdict

import msgspec
import polars as pl
from msgspec import Struct, field

from gfxlens.profiles import launches
from gfxlens.profiles.counters import MEANS, by_kernel
from gfxlens.profiles.json_faults import naming_faults
from gfxlens.profiles.profile import API_CALLS, COPIES, DISPATCHES, RANGES, Gpu, Profile, conform, table
from gfxlens.profiles.source import ProfileFile
from gfxlens.profiles.workgroup_shapes import packed_shape

_ROOT = "rocprofiler-sdk-tool"
_GPU_AGENT = 2  # ROCPROFILER_AGENT_TYPE_GPU
_DIRECTIONS = {(False, True): "host to device", (True, False): "device to host", (True, True): "device to device"}
_SPAN = dict.fromkeys(("start_ns", "duration_ns", "thread", "correlation"), pl.Int64)


class _Handle(Struct, gc=False):
    handle: int


class _Correlation(Struct, gc=False):
    internal: int


class _Size(Struct, gc=False):
    x: int
    y: int
    z: int


class _Launch(Struct, gc=False):
    agent_id: _Handle
    kernel_id: int
    private_segment_size: int
    group_segment_size: int
    workgroup_size: _Size
    grid_size: _Size


class _Record(Struct, kw_only=True, gc=False):
    correlation_id: _Correlation
    start_timestamp: int = 0  # early counter records have no times
    end_timestamp: int = 0
    thread_id: int | None = None

    def span(self) -> tuple[int | None, ...]:
        start, end = self.start_timestamp, self.end_timestamp
        times = (start, end - start) if 0 < start <= end else (None, None)
        return *times, self.thread_id, self.correlation_id.internal


class _Dispatch(_Record, kw_only=True, gc=False):
    dispatch_info: _Launch


class _Call(_Record, kw_only=True, gc=False):
    kind: int
    operation: int


class _Copy(_Record, kw_only=True, gc=False):
    src_agent_id: _Handle
    dst_agent_id: _Handle
    bytes: int | None = None


class _Buffers(Struct):
    kernel_dispatch: list[_Dispatch] = []
    hip_api: list[_Call] = []
    marker_api: list[_Call] = []
    memory_copy: list[_Copy] = []


class _Counter(Struct, gc=False):
    id: _Handle
    name: str


class _Reading(Struct, gc=False):
    """Of one hardware instance."""

    counter_id: _Handle
    value: float | None = None


class _Counted(Struct, gc=False):
    dispatch_data: _Dispatch
    records: list[_Reading] = []
    thread_id: int | None = None


class _Callbacks(Struct):
    counter_collection: list[_Counted] = []


class _Bank(Struct):
    size_in_bytes: int


class _Agent(Struct):
    id: _Handle
    type: int
    node_id: int
    name: str | None = None
    product_name: str = ""
    cu_count: int | None = None
    max_engine_clk_fcompute: int | None = None
    mem_banks: list[_Bank] = []

    def gpu(self) -> Gpu:
        memory_gib = sum(bank.size_in_bytes for bank in self.mem_banks) / 2**30
        figures = self.cu_count, self.max_engine_clk_fcompute or None, memory_gib or None
        return launches.gpu(f"GPU {self.node_id}", self.name, *figures, self.product_name)


class _Symbol(Struct):
    kernel_id: int
    kernel_name: str
    formatted_kernel_name: str = ""
    sgpr_count: int | None = None
    arch_vgpr_count: int | None = None
    accum_vgpr_count: int | None = None


class _Kind(Struct):
    operations: list[str]


class _Message(Struct, gc=False):
    key: int
    value: str


class _Strings(Struct):
    buffer_records: list[_Kind] = []
    marker_api: list[_Message] = []


class _Metadata(Struct):
    pid: int | None = None


class _Process(Struct):
    agents: list[_Agent]
    kernel_symbols: list[_Symbol]
    buffer_records: _Buffers
    counters: list[_Counter] = []
    callback_records: _Callbacks = field(default_factory=_Callbacks)
    strings: _Strings = field(default_factory=_Strings)
    metadata: _Metadata = field(default_factory=_Metadata)

    def dispatches(self) -> list[_Dispatch]:
        """A counter run without `--kernel-trace` has its dispatches only beside the counters."""
        return self.buffer_records.kernel_dispatch or [
            msgspec.structs.replace(counted.dispatch_data, thread_id=counted.thread_id)
            for counted in self.callback_records.counter_collection
        ]

    def operations(self) -> dict[tuple[int, int], str]:
        kinds = enumerate(self.strings.buffer_records)
        return {(kind, number): name for kind, names in kinds for number, name in enumerate(names.operations)}


class _Document(Struct):
    processes: list[_Process] | None = field(default=None, name=_ROOT)


def read(file: ProfileFile) -> Profile | None:
    if _ROOT.encode() not in file.head:
        return None
    with naming_faults(file):
        processes = msgspec.json.decode(file.utf8(), type=_Document).processes
        return None if processes is None else _profile(file, processes)


def _profile(file: ProfileFile, processes: list[_Process]) -> Profile:
    used = [_used_agents(process) for process in processes]
    by_node = {agent.node_id: agent for agents in used for agent in agents}
    nodes = sorted(by_node)
    gpus = [by_node[node].gpu() for node in nodes]
    parts, symbols = [], set()
    for process, agents in zip(processes, used, strict=True):
        indexes = {agent.id.handle: nodes.index(agent.node_id) for agent in agents}  # handles differ by process
        dispatches = _dispatches(file, process, indexes)
        symbols |= set(dispatches.select("name", "symbol").unique().rows())
        frames = dispatches, _api_calls(process), _copies(process, indexes), _ranges(process)
        parts.append([frame.with_columns(process=pl.lit(process.metadata.pid, pl.Int64)) for frame in frames])
    if not symbols:
        raise file.empty("holds no kernel dispatches. Record with `rocprofv3 --kernel-trace` while kernels run")
    dispatches, api_calls, copies, ranges = (
        pl.concat(conform(schema, part[place]) for part in parts)
        for place, schema in enumerate((DISPATCHES, API_CALLS, COPIES, RANGES))
    )
    # Truncated names merge template instances, and then no one symbol is right.
    named = table({"name": pl.String, "symbol": pl.String}, sorted(symbols)).unique("name", keep="none")
    return Profile(
        sources=[file.file.name],
        format="rocprofv3 JSON",
        gpus=gpus,
        dispatches=dispatches,
        api_calls=api_calls,
        copies=copies,
        ranges=ranges,
        counters=by_kernel(pl.concat(_readings(file, process) for process in processes)),
        symbols=dict(named.rows()),
        loaded_registers=_loaded_registers(processes),
        is_counter_pass=any(process.callback_records.counter_collection for process in processes),
        notes=launches.untimed_notes(dispatches),
    )


def _loaded_registers(processes: list[_Process]) -> frozenset[tuple[int, int]]:
    if len({agent.name for process in processes for agent in process.agents if agent.type == _GPU_AGENT}) > 1:
        return frozenset()
    return frozenset(
        (symbol.arch_vgpr_count, symbol.accum_vgpr_count)
        for process in processes
        for symbol in process.kernel_symbols
        if symbol.arch_vgpr_count and symbol.accum_vgpr_count is not None
    )


def _used_agents(process: _Process) -> list[_Agent]:
    handles = {record.dispatch_info.agent_id.handle for record in process.dispatches()}
    for copy in process.buffer_records.memory_copy:
        handles |= {copy.src_agent_id.handle, copy.dst_agent_id.handle}
    return [agent for agent in process.agents if agent.type == _GPU_AGENT and agent.id.handle in handles]


def _dispatches(file: ProfileFile, process: _Process, indexes: dict[int, int]) -> pl.DataFrame:
    rows = []
    for record in process.dispatches():
        launch = record.dispatch_info
        grid, group = launch.grid_size, launch.workgroup_size
        where = launch.kernel_id, indexes.get(launch.agent_id.handle)
        sizes = launch.group_segment_size, launch.private_segment_size
        rows.append((*record.span(), *where, *sizes, grid.x, grid.y, grid.z, group.x, group.y, group.z))
    grid_names, group_names = ["grid_x", "grid_y", "grid_z"], ["group_x", "group_y", "group_z"]
    names = [*_SPAN, "kernel_id", "gpu", "lds_bytes", "scratch_bytes", *grid_names, *group_names]
    frame = table(dict.fromkeys(names, pl.Int64), rows).join(
        _symbols(process), on="kernel_id", how="left", maintain_order="left"
    )
    if frame["gpu"].has_nulls() or frame["name"].has_nulls():
        raise file.error("corrupt: a dispatch names a GPU or a kernel that the file does not list")
    return frame.with_columns(
        workgroups=launches.workgroups([pl.col(name) for name in grid_names], [pl.col(name) for name in group_names]),
        workgroup_size=pl.col("group_x") * pl.col("group_y") * pl.col("group_z"),
        workgroup_shape=packed_shape([pl.col(name) for name in group_names]),
    )


def _symbols(process: _Process) -> pl.DataFrame:
    schema = {"name": pl.String, "symbol": pl.String} | dict.fromkeys(
        ("kernel_id", "vgprs", "accumulators", "sgprs"), pl.Int64
    )
    rows = [
        (
            symbol.formatted_kernel_name or symbol.kernel_name,
            symbol.kernel_name,
            symbol.kernel_id,
            symbol.arch_vgpr_count,
            symbol.accum_vgpr_count,
            symbol.sgpr_count,
        )
        for symbol in process.kernel_symbols
        if symbol.kernel_name  # the list is padded, so that an id is also a position
    ]
    return table(schema, rows).unique("kernel_id").with_columns(launches.kernel_name(pl.col("name", "symbol")))


def _readings(file: ProfileFile, process: _Process) -> pl.DataFrame:
    counters = {counter.id.handle: counter.name for counter in process.counters}
    kernels = {
        symbol.kernel_id: symbol.formatted_kernel_name or symbol.kernel_name for symbol in process.kernel_symbols
    }
    rows = []
    for counted in process.callback_records.counter_collection:
        sums: dict[str, float] = defaultdict(float)
        for reading in counted.records:
            if reading.counter_id.handle not in counters:
                raise file.error("corrupt: a dispatch has a counter that the file does not list")
            if reading.value is not None:
                sums[counters[reading.counter_id.handle]] += reading.value
        name, duration_ns = kernels.get(counted.dispatch_data.dispatch_info.kernel_id), counted.dispatch_data.span()[1]
        rows += [(name, counter, value, duration_ns, 1) for counter, value in sums.items()]
    return pl.DataFrame(rows, schema=MEANS, orient="row")


def _api_calls(process: _Process) -> pl.DataFrame:
    names = process.operations()
    rows = [(names.get((call.kind, call.operation)), *call.span()) for call in process.buffer_records.hip_api]
    # The compiler's own calls, such as __hipPushCallConfiguration, share the list.
    return (
        table({"name": pl.String, **_SPAN}, rows).drop_nulls("start_ns").filter(pl.col("name").str.starts_with("hip"))
    )


def _copies(process: _Process, indexes: dict[int, int]) -> pl.DataFrame:
    rows = []
    for copy in process.buffer_records.memory_copy:
        source, destination = indexes.get(copy.src_agent_id.handle), indexes.get(copy.dst_agent_id.handle)
        name = _DIRECTIONS.get((source is not None, destination is not None), "copy")
        rows.append((name, *copy.span(), source if destination is None else destination, copy.bytes))
    return table({"name": pl.String, **_SPAN, "gpu": pl.Int64, "size_bytes": pl.Int64}, rows).drop_nulls("start_ns")


def _ranges(process: _Process) -> pl.DataFrame:
    names = process.operations()
    messages = {message.key: message.value for message in process.strings.marker_api}
    rows = [
        (messages[call.correlation_id.internal], *call.span(), False)
        for call in process.buffer_records.marker_api
        if call.correlation_id.internal in messages and "Range" in names.get((call.kind, call.operation), "")
    ]
    return table({"name": pl.String, **_SPAN, "is_operator": pl.Boolean}, rows).drop_nulls("start_ns")
