"""rocpd, the SQLite output of rocprofv3, as `generateRocpd.cpp` writes it, and of rocprofiler-systems.

Each process has its own tables, whose names end in its UUID; `rocpd merge` copies them side by side. The views over
them are slow, so they are not used.
Schema 4 moves times, threads, agents and categories into tables of their own.
"""

from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from gfxlens.profiles import launches
from gfxlens.profiles.counters import MEANS
from gfxlens.profiles.database import Database, open_database, quoted
from gfxlens.profiles.profile import API_CALLS, COPIES, DISPATCHES, RANGES, Gpu, Profile, conform
from gfxlens.profiles.rocpd_passes import Recording, combine
from gfxlens.profiles.source import ProfileFile
from gfxlens.profiles.workgroup_shapes import packed_shape

_AXIS_VALUES = 1 << 16  # a dispatch packet has 16 bits for each of the workgroup's axes
# Less one, so that the usual y and z add no digits to the text that leaves SQLite.
_PACKED_WORKGROUP = (
    f"workgroup_size_x + {_AXIS_VALUES} * (workgroup_size_y - 1 + {_AXIS_VALUES} * (workgroup_size_z - 1))"
)
_DISPATCH_TABLE = "rocpd_kernel_dispatch"
_CORRELATION = "e.stack_id"  # `correlation_id` holds the external id, which is mostly 0
# Patterns for rocprofv3's categories, and for those of rocprofiler-systems' `categories.hpp`.
_HIP_CALLS, _MARKERS = ("HIP_RUNTIME_API*", "rocm_hip_api"), ("MARKER_CORE*", "rocm_marker_api")
_COPY_NAMES = {
    "MEMORY_COPY_HOST_TO_DEVICE": "host to device",
    "MEMORY_COPY_DEVICE_TO_HOST": "device to host",
    "MEMORY_COPY_DEVICE_TO_DEVICE": "device to device",
}


class _Process(NamedTuple):
    database: Database
    suffix: str
    guid: str
    shares_tables: bool
    """Set where processes share tables, in which their ids repeat."""
    number: int

    def table(self, name: str) -> str:
        return quoted(f"rocpd_{name}{self.suffix}")

    def owns(self, alias: str) -> str:
        return f"{alias}.guid = cast(x'{self.guid.encode().hex()}' as text)" if self.shares_tables else "true"

    def join(self, table: str, alias: str, key: str) -> str:
        return f" left join {self.table(table)} {alias} on {alias}.id = t.{key} and {self.owns(alias)}"

    @property
    def is_schema_4(self) -> bool:
        return f"rocpd_timestamp{self.suffix}" in self.database.tables

    @property
    def joins(self) -> str:
        more = [("track", "k", "track_id"), ("timestamp", "a", "start_id"), ("timestamp", "z", "end_id")]
        return "".join(self.join(*link) for link in [("event", "e", "event_id"), *(more if self.is_schema_4 else [])])

    @property
    def span(self) -> dict[str, str]:
        """The writer makes a thread's row id its thread id."""
        start, end, thread = ("a.value", "z.value", "k.tid") if self.is_schema_4 else ("t.start", "t.end", "t.tid")
        return {"start_ns": start, "duration_ns": f"{end} - {start}", "thread": thread}


class _Agent(NamedTuple):
    id: int
    place: tuple[int, int]
    """The machine, and the agent's number on it."""
    gpu: Gpu


def read(file: ProfileFile) -> Profile | None:
    with open_database(file) as database:
        processes = _processes(database)
        if not any(table.startswith(_DISPATCH_TABLE) for table in database.tables):
            return None
        working = list(filter(_ran_kernels, processes))  # which a launcher such as torchrun does not
        if not working:
            raise file.empty("the run has no kernel dispatches; record it with `rocprofv3 --kernel-trace`")
        agents = [_agents(process) for process in working]
        gpus = _labelled(dict(sorted({agent.place: agent.gpu for own in agents for agent in own}.items())))
        recordings = [
            _recording(process, {agent.id: list(gpus).index(agent.place) for agent in own})
            for process, own in zip(working, agents, strict=True)
        ]
        if any(recording.dispatches["gpu"].has_nulls() for recording in recordings):
            raise file.error("the database is corrupt: a dispatch ran on a GPU that it does not list")
        guids = frozenset(process.guid for process in processes)
        profile = Profile(sources=[file.file.name], format="rocpd", gpus=list(gpus.values()), guids=guids)
        combine(profile, recordings)
        used = sorted({*profile.dispatches["gpu"].unique(), *profile.copies["gpu"].drop_nulls().unique()})
        _keep_gpus(profile, used)
        profile.notes += launches.untimed_notes(profile.dispatches)
        if len({machine for index, (machine, _) in enumerate(gpus) if index in used}) > 1:
            profile.notes.append("The processes ran on several machines, whose clocks are not aligned.")
        return profile


def _ran_kernels(process: _Process) -> bool:
    return bool(
        process.database.rows(f"select 1 from {process.table('kernel_dispatch')} t where {process.owns('t')} limit 1")
    )


def _labelled(gpus: dict[tuple[int, int], Gpu]) -> dict[tuple[int, int], Gpu]:
    """The numbers of GPUs repeat from one machine to the next."""
    machines = sorted({machine for machine, _ in gpus})
    if len(machines) < 2:
        return gpus
    return {
        place: replace(gpu, label=f"{gpu.label} of machine {machines.index(place[0])}") for place, gpu in gpus.items()
    }


def _keep_gpus(profile: Profile, used: list[int]) -> None:
    renumbered = _gpu("gpu", {old: new for new, old in enumerate(used)})
    profile.gpus = [profile.gpus[index] for index in used]
    profile.dispatches = profile.dispatches.with_columns(renumbered)
    profile.copies = profile.copies.with_columns(renumbered)


def _processes(database: Database) -> list[_Process]:
    processes: list[_Process] = []
    for table in database.tables:
        if table.startswith(_DISPATCH_TABLE):
            suffix = table.removeprefix(_DISPATCH_TABLE)
            listed = quoted(f"rocpd_info_process{suffix}")
            rows = database.checked(
                tuple[str, int], f"select guid, min(pid) from {listed} group by guid order by min(rowid)"
            )
            for guid, pid in rows:
                taken = {process.number for process in processes}  # containers repeat process ids
                number = max(taken) + 1 if pid in taken else pid
                processes.append(_Process(database, suffix, guid, len(rows) > 1, number))
    return processes


def _agents(process: _Process) -> list[_Agent]:
    rows = process.database.checked(
        tuple[int, int, int, str | None, int | None, int | float | None, int | float | None, str],
        f"""select id, nid, absolute_index, name,
            json_extract(extdata, '$.cu_count'), nullif(json_extract(extdata, '$.max_engine_clk_fcompute'), 0),
            (select sum(json_extract(value, '$.size_in_bytes')) from json_each(extdata, '$.mem_banks')),
            ifnull(product_name, '')
            from {process.table("info_agent")} t where type = 'GPU' and {process.owns("t")}""",
    )
    agents = []
    for id_, machine, number, target, compute_units, clock_mhz, memory_bytes, product in rows:
        memory_gib = memory_bytes / 2**30 if memory_bytes else None
        gpu = launches.gpu(f"GPU {number}", target, compute_units, clock_mhz, memory_gib, product)
        agents.append(_Agent(id_, (machine, number), gpu))
    return agents


def _recording(process: _Process, gpu_of_agent: dict[int, int]) -> Recording:
    kernels = _kernels(process)
    return Recording(
        kernels=kernels,
        dispatches=_dispatches(process, kernels, gpu_of_agent),
        api_calls=_api_calls(process),
        copies=_copies(process, gpu_of_agent),
        ranges=_ranges(process),
        counters=_counters(process),
    )


def _kernels(process: _Process) -> pl.DataFrame:
    numbers = dict.fromkeys(["vgprs", "accumulators", "sgprs"], pl.Int16)
    return process.database.frame(
        {"name": pl.String, "symbol": pl.String, "kernel": pl.Int64, **numbers},
        f"""select ifnull(nullif(display_name, ''), kernel_name), nullif(kernel_name, ''),
            id, arch_vgpr_count, accum_vgpr_count, sgpr_count
            from {process.table("info_kernel_symbol")} t where {process.owns("t")}""",
    ).with_columns(launches.kernel_name(pl.col("name")).cast(pl.Categorical), launches.kernel_name(pl.col("symbol")))


def _dispatches(process: _Process, kernels: pl.DataFrame, gpu_of_agent: dict[int, int]) -> pl.DataFrame:
    packed = pl.col("workgroup")
    x, y, z = packed % _AXIS_VALUES, packed // _AXIS_VALUES % _AXIS_VALUES + 1, packed // _AXIS_VALUES**2 + 1
    unpacked = (x * y * z).cast(pl.Int16).alias("workgroup_size"), packed_shape([x, y, z]).alias("workgroup_shape")

    def finish(batch: pl.DataFrame) -> pl.DataFrame:
        # Few workgroups are distinct, so each is unpacked once.
        shapes = batch.select(packed.unique()).with_columns(unpacked)
        batch = batch.join(shapes, on="workgroup", how="left", maintain_order="left")
        batch = batch.join(kernels.drop("symbol"), on="kernel", how="left", maintain_order="left").with_columns(
            launches.KNOWN_TIMES, gpu=_gpu("agent", gpu_of_agent)
        )
        return batch.select(pl.col(name).cast(kind) for name, kind in DISPATCHES.items() if name in batch)

    columns = {
        **process.span,
        # In SQL, since each column that leaves SQLite costs more than this arithmetic.
        "workgroups": " * ".join(f"((grid_size_{axis} - 1) / workgroup_size_{axis} + 1)" for axis in "xyz"),
        "workgroup": _PACKED_WORKGROUP,
        "agent": "k.agent_id" if process.is_schema_4 else "t.agent_id",
        "kernel": "t.kernel_id",
        "lds_bytes": "t.group_segment_size",
        "scratch_bytes": "t.private_segment_size",
    }
    if process.database.has_rows(f"rocpd_region{process.suffix}"):  # or there is no call to find, and no join to pay
        columns["correlation"] = _CORRELATION
    table = _DISPATCH_TABLE + process.suffix
    recorded = process.database.integers(table, columns, finish, joins=process.joins, where=process.owns("t"))
    return conform(DISPATCHES, recorded.with_columns(process=pl.lit(process.number)))  # constants take no memory here


def _counters(process: _Process) -> pl.DataFrame:
    """An event has a row for each hardware instance of a counter. amd-smi's samples belong to no dispatch."""
    if not process.database.has_rows(f"rocpd_pmc_event{process.suffix}"):
        return pl.DataFrame(schema=MEANS)
    start, duration = process.span["start_ns"], process.span["duration_ns"]
    return process.database.frame(
        MEANS,
        f"""select coalesce(nullif(s.display_name, ''), s.kernel_name, 'unknown_kernel'), c.name, avg(c.value),
            avg(iif({start} > 0 and {duration} >= 0, {duration}, null)), count(c.value)
            from {process.table("kernel_dispatch")} t join (
                select p.event_id, i.name, sum(p.value) as value from {process.table("pmc_event")} p
                join {process.table("info_pmc")} i on i.id = p.pmc_id and {process.owns("i")}
                where {process.owns("p")} group by p.event_id, i.name
            ) c on c.event_id = t.event_id {process.joins} {process.join("info_kernel_symbol", "s", "kernel_id")}
            where {process.owns("t")} and c.value is not null group by 1, 2""",
    )


def _api_calls(process: _Process) -> pl.DataFrame:
    names = process.database.frame(
        {"name_id": pl.Int64, "name": pl.Categorical},
        f"select id, string from {process.table('string')} t where string glob 'hip*' and {process.owns('t')}",
    )

    def finish(batch: pl.DataFrame) -> pl.DataFrame:
        named = batch.join(names, on="name_id", maintain_order="left")
        return conform(API_CALLS, named.filter(launches.IS_TIMED).with_columns(process=pl.lit(process.number)))

    return process.database.integers(
        f"rocpd_region{process.suffix}",
        {**process.span, "correlation": _CORRELATION, "name_id": "t.name_id"},
        finish,
        joins=process.joins,
        where=_in_category(process, _HIP_CALLS),
    )


def _ranges(process: _Process) -> pl.DataFrame:
    """The event holds the user's text. Older writers name the region only after the ROCTx call."""
    ranges = process.database.frame(
        {**dict.fromkeys(process.span, pl.Int64), "name": pl.String},
        f"""select {", ".join(process.span.values())},
            ifnull(iif(json_valid(e.extdata), json_extract(e.extdata, '$.message'), null), s.string) as text
            from {process.table("region")} t {process.joins}
            join {process.table("string")} s on s.id = t.name_id and {process.owns("s")}
            where {_in_category(process, _MARKERS)} and s.string not in ('roctxGetThreadId', 'roctxMarkA')""",
    )
    return conform(
        RANGES, ranges.filter(launches.IS_TIMED).with_columns(process=pl.lit(process.number), is_operator=False)
    )


def _copies(process: _Process, gpu_of_agent: dict[int, int]) -> pl.DataFrame:
    names = process.database.checked(
        tuple[int, str],
        f"select id, string from {process.table('string')} t where string glob 'MEMORY_COPY_*' and {process.owns('t')}",
    )
    name_of_id = {id_: _COPY_NAMES.get(name, "copy") for id_, name in names}

    def finish(batch: pl.DataFrame) -> pl.DataFrame:
        named = batch.with_columns(
            pl.col("name").replace_strict(name_of_id, default=pl.lit("copy"), return_dtype=pl.String),
            process=pl.lit(process.number),
            gpu=pl.coalesce(_gpu("destination", gpu_of_agent), _gpu("source", gpu_of_agent)),
        )
        return conform(COPIES, named.filter(launches.IS_TIMED))

    columns = {"name": "t.name_id", "size_bytes": "t.size", "source": "t.src_agent_id", "destination": "t.dst_agent_id"}
    table = f"rocpd_memory_copy{process.suffix}"
    return process.database.integers(
        table, process.span | columns, finish, joins=process.joins, where=process.owns("t")
    )


def _in_category(process: _Process, patterns: tuple[str, ...]) -> str:
    table, column = ("info_category", "name") if process.is_schema_4 else ("string", "string")
    matches = " or ".join(f"{column} glob '{pattern}'" for pattern in patterns)
    ids = f"select id from {process.table(table)} c where ({matches}) and {process.owns('c')}"
    return f"{process.owns('t')} and e.category_id in ({ids})"


def _gpu(agent: str, gpu_of_agent: dict[int, int]) -> pl.Expr:
    return pl.col(agent).replace_strict(gpu_of_agent, default=None, return_dtype=pl.UInt16)
