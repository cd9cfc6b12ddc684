"""rocpd, the SQLite output of rocprofv3, as `generateRocpd.cpp` writes it, and of rocprofiler-systems."""

from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from gfxlens.profiles import launches
from gfxlens.profiles.counters import MEANS
from gfxlens.profiles.database import Recurring
from gfxlens.profiles.database_file import open_database
from gfxlens.profiles.profile import API_CALLS, COPIES, DISPATCHES, RANGES, Gpu, Profile, conform
from gfxlens.profiles.rocpd_passes import Recording, combine
from gfxlens.profiles.rocpd_tables import DISPATCH_TABLE, Process, Spans, processes_in
from gfxlens.profiles.source import ProfileFile
from gfxlens.profiles.times import in_order
from gfxlens.profiles.workgroup_shapes import packed_shape

_CORRELATION = "e.stack_id"  # `correlation_id` holds the external id, which is mostly 0
# Patterns for rocprofv3's categories, and for those of rocprofiler-systems' `categories.hpp`.
_HIP_CALLS, _MARKERS = ("HIP_RUNTIME_API*", "rocm_hip_api"), ("MARKER_CORE*", "rocm_marker_api")
_COPY_NAMES = {
    "MEMORY_COPY_HOST_TO_DEVICE": "host to device",
    "MEMORY_COPY_DEVICE_TO_HOST": "device to host",
    "MEMORY_COPY_DEVICE_TO_DEVICE": "device to device",
}


class _Agent(NamedTuple):
    id: int
    place: tuple[int, int]
    """The machine, and the agent's number on it."""
    gpu: Gpu


def read(file: ProfileFile) -> Profile | None:
    with open_database(file) as database:
        processes = processes_in(database)
        if not any(table.startswith(DISPATCH_TABLE) for table in database.tables):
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


def _ran_kernels(process: Process) -> bool:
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


def _agents(process: Process) -> list[_Agent]:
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


def _recording(process: Process, gpu_of_agent: dict[int, int]) -> Recording:
    spans = Spans(process)
    times, distinct = _dispatches(process, spans)
    kernels = _kernels(process, distinct["kernel"].unique().drop_nulls().to_list())
    described = _described(distinct, kernels, gpu_of_agent)
    times = in_order(times)  # now, while the rows are narrow
    dispatches = times.hstack(described[times["recurring"]])
    return Recording(
        kernels=kernels,
        dispatches=conform(DISPATCHES, dispatches.with_columns(process=pl.lit(process.number))),
        api_calls=_api_calls(process, spans),
        copies=_copies(process, spans, gpu_of_agent),
        ranges=_ranges(process),
        counters=_counters(process),
    )


def _dispatches(process: Process, spans: Spans) -> Recurring:
    """The times of each, and the rest of each distinct launch, of which there are few."""
    launch = {
        **{f"{name}_size_{axis}": f"t.{name}_size_{axis}" for name in ("grid", "workgroup") for axis in "xyz"},
        "thread": process.span["thread"],
        "agent": "k.agent_id" if process.is_schema_4 else "t.agent_id",
        "kernel": "t.kernel_id",
        "lds_bytes": "t.group_segment_size",
        "scratch_bytes": "t.private_segment_size",
    }
    caller = {"correlation": _CORRELATION} if process.has_rows("region") else {}  # or there is no call to find
    rows, distinct = spans.read_recurring("kernel_dispatch", caller, launch)
    if not rows.select(launches.IS_TIMED.all(ignore_nulls=False)).item():
        rows = rows.with_columns(launches.KNOWN_TIMES)
    durations = rows["duration_ns"].cast(pl.Float64)
    return Recurring(rows.select("start_ns", *caller, "recurring").hstack([durations]), distinct)


def _described(distinct: pl.DataFrame, kernels: pl.DataFrame, gpu_of_agent: dict[int, int]) -> pl.DataFrame:
    grid, threads = ([pl.col(f"{name}_size_{axis}") for axis in "xyz"] for name in ("grid", "workgroup"))
    described = distinct.join(kernels.unique("kernel"), on="kernel", how="left", maintain_order="left").with_columns(
        workgroups=launches.workgroups(grid, threads),
        workgroup_size=threads[0] * threads[1] * threads[2],
        workgroup_shape=packed_shape(threads),
        gpu=_gpu("agent", gpu_of_agent),
    )
    return described.select(pl.col(name).cast(kind) for name, kind in DISPATCHES.items() if name in described)


def _kernels(process: Process, ran: list[int]) -> pl.DataFrame:
    """Only those that ran are named. PyTorch loads ten thousand, whose names fill megabytes."""
    numbers = dict.fromkeys(["vgprs", "accumulators", "sgprs"], pl.Int16)
    return process.database.frame(
        {"name": pl.String, "symbol": pl.String, "kernel": pl.Int64, **numbers},
        f"""with ran as (select value from json_each(?))
            select iif(id in ran, ifnull(nullif(display_name, ''), kernel_name), null),
            iif(id in ran, nullif(kernel_name, ''), null), id, arch_vgpr_count, accum_vgpr_count, sgpr_count
            from {process.table("info_kernel_symbol")} t where {process.owns("t")}""",
        str(ran),
    ).with_columns(launches.kernel_name(pl.col("name")).cast(pl.Categorical), launches.kernel_name(pl.col("symbol")))


def _counters(process: Process) -> pl.DataFrame:
    """An event has a row for each hardware instance of a counter. amd-smi's samples belong to no dispatch."""
    if not process.has_rows("pmc_event"):
        return pl.DataFrame(schema=MEANS)
    start, end = process.span["start_ns"], process.span["end_ns"]
    return process.database.frame(
        MEANS,
        f"""select coalesce(nullif(s.display_name, ''), s.kernel_name, 'unknown_kernel'), c.name, avg(c.value),
            avg(iif({start} > 0 and {end} >= {start}, {end} - {start}, null)), count(c.value)
            from {process.table("kernel_dispatch")} t join (
                select p.event_id, i.name, sum(p.value) as value from {process.table("pmc_event")} p
                join {process.table("info_pmc")} i on i.id = p.pmc_id and {process.owns("i")}
                where {process.owns("p")} group by p.event_id, i.name
            ) c on c.event_id = t.event_id {process.joins} {process.join("info_kernel_symbol", "s", "kernel_id")}
            where {process.owns("t")} and c.value is not null group by 1, 2""",
    )


def _api_calls(process: Process, spans: Spans) -> pl.DataFrame:
    names = process.database.frame(
        {"name_id": pl.Int64, "name": pl.Categorical},
        f"select id, string from {process.table('string')} t where string glob 'hip*' and {process.owns('t')}",
    )
    is_hip = pl.col("category").is_in(_categories(process, _HIP_CALLS))

    def finish(batch: pl.DataFrame) -> pl.DataFrame:
        named = batch.filter(is_hip).join(names, on="name_id", maintain_order="left")
        return conform(API_CALLS, named.filter(launches.IS_TIMED).with_columns(process=pl.lit(process.number)))

    columns = {"correlation": _CORRELATION, "category": "e.category_id", "name_id": "t.name_id"}
    return spans.read("region", columns, finish)


def _ranges(process: Process) -> pl.DataFrame:
    """The event holds the user's text. Older writers name the region only after the ROCTx call."""
    if not (categories := _categories(process, _MARKERS)):
        return conform(RANGES)
    ranges = process.database.frame(
        {**dict.fromkeys(process.span, pl.Int64), "name": pl.String},
        f"""select {", ".join(process.span.values())},
            ifnull(iif(json_valid(e.extdata), json_extract(e.extdata, '$.message'), null), s.string) as text
            from {process.table("region")} t {process.joins}
            join {process.table("string")} s on s.id = t.name_id and {process.owns("s")}
            where {process.owns("t")} and e.category_id in ({", ".join(map(str, categories))})
            and s.string not in ('roctxGetThreadId', 'roctxMarkA')""",
    )
    timed = launches.with_duration(ranges).filter(launches.IS_TIMED)
    return conform(RANGES, timed.with_columns(process=pl.lit(process.number), is_operator=False))


def _copies(process: Process, spans: Spans, gpu_of_agent: dict[int, int]) -> pl.DataFrame:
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
    return spans.read("memory_copy", columns, finish)


def _categories(process: Process, patterns: tuple[str, ...]) -> list[int]:
    table, column = ("info_category", "name") if process.is_schema_4 else ("string", "string")
    matches = " or ".join(f"{column} glob '{pattern}'" for pattern in patterns)
    query = f"select id from {process.table(table)} c where ({matches}) and {process.owns('c')}"
    return [id_ for (id_,) in process.database.checked(tuple[int], query)]


def _gpu(agent: str, gpu_of_agent: dict[int, int]) -> pl.Expr:
    return pl.col(agent).replace_strict(gpu_of_agent, default=None, return_dtype=pl.UInt16)
