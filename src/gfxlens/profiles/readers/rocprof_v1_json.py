"""The `results.json` of rocprof v1: a Chrome trace whose events each carry a row of its database, as text.

rocprofiler's `bin/sqlitedb.py` writes it. An event's own `ts` and `dur` are whole microseconds, so the row's are used.
"""

import re
from collections import defaultdict

import msgspec
import polars as pl
from msgspec import Struct

from gfxlens.hardware.devices import Device
from gfxlens.profiles import launches
from gfxlens.profiles.counters import MEANS, by_kernel
from gfxlens.profiles.csv_companions import Companions
from gfxlens.profiles.json_faults import naming_faults
from gfxlens.profiles.profile import Profile, table
from gfxlens.profiles.rocprof_v1 import CALL, KERNEL, OPERATION, counter_columns, profile_of, schema_of, timed
from gfxlens.profiles.source import ProfileFile

_Row = dict[str, str]
_MARK = re.compile(rb'"DurationNs"\s*:\s*"')
_COPY_LANE = 1  # `COPY_PID` in `bin/tblextr.py`
_LAUNCH = "Launch"


class _Event(Struct, gc=False):
    ph: str | None = None
    pid: int | None = None
    """The lane that it is drawn in. The process is in its row."""
    tid: int | None = None
    ts: int | None = None
    id: int | None = None
    args: _Row = {}


class _Trace(Struct, rename="camel"):
    trace_events: list[_Event] = []
    other_data: dict[str, str] = {}


def read(file: ProfileFile) -> Profile | None:
    text = file.utf8()
    if not _MARK.search(text):
        return None
    with naming_faults(file):
        trace = msgspec.json.decode(text, type=_Trace, strict=False)
        rows = _sort_events(trace.trace_events)
        if not rows:
            return None
        kernels, calls = _table(file, rows["kernels"], KERNEL), _table(file, rows["calls"], CALL)
        operations, copies = (_table(file, rows[name], OPERATION) for name in ("operations", "copies"))
        companions = Companions(file)
        profile = profile_of(
            companions,
            "JSON",
            companions.rocprof_v1_device() or _device(trace.other_data),
            kernels=kernels,
            calls=(calls := calls.with_columns(correlation=pl.int_range(pl.len()))),
            operations=_with_launching_calls(operations, calls, trace.trace_events),
            copies=copies.with_columns(correlation=pl.lit(None, pl.Int64)),
        )
        counted = counter_columns(list(rows["kernels"][0])) if len(kernels) else []
        profile.counters, profile.is_counter_pass = _counters(rows["kernels"], kernels, counted), bool(counted)
        return profile


def _sort_events(events: list[_Event]) -> dict[str, list[_Row]]:
    """Calls of HSA and ranges are left out."""
    rows = defaultdict(list)
    for event in events:
        row = event.args
        if event.ph != "X" or "BeginNs" not in row:
            continue
        if "KernelName" in row:
            rows["kernels"].append(row)
        elif event.pid == _COPY_LANE:
            rows["copies"].append(row)
        elif "dev-id" in row:
            rows["operations"].append(row)
        elif "args" in row:
            rows["calls"] += [row] if row.get("Name", "").startswith("hip") else []
    return rows


def _table(file: ProfileFile, rows: list[_Row], columns: dict[str, str]) -> pl.DataFrame:
    """Which columns exist depends on rocprof's flags. What is missing is null."""
    texts = {name: pl.Series([row.get(key) for row in rows], dtype=pl.String) for name, key in columns.items()}
    frame = pl.DataFrame(
        [texts[name].cast(kind, strict=False).alias(name) for name, kind in schema_of(columns).items()]
    )
    if frame["name"].has_nulls() or frame["start_ns"].has_nulls() or frame["end_ns"].has_nulls():
        raise file.error("corrupt: an event lacks its name, or a whole number for `BeginNs` or `EndNs`")
    return timed(frame)


def _with_launching_calls(operations: pl.DataFrame, calls: pl.DataFrame, events: list[_Event]) -> pl.DataFrame:
    """An arrow leads from the end of a launch call to the start of its kernel, but never back in time."""
    arrows = dict.fromkeys(("id", "thread", "at_us"), pl.Int64)
    tails = table(arrows, [(event.id, event.tid, event.ts) for event in events if event.ph == "s"])
    heads = table(arrows, [(event.id, None, event.ts) for event in events if event.ph == "t"])
    # Arrows count from the trace's own origin, which its events' rows do not.
    origins = (
        int(event.args["BeginNs"]) // 1000 - event.ts
        for event in events
        if event.ts is not None and "dev-id" in event.args and event.args.get("BeginNs", "").isdecimal()
    )
    origin_us = next(origins, 0)
    begun_us, ended_us = (pl.col(name) // 1000 - origin_us for name in ("start_ns", "end_ns"))
    launch_calls = calls.filter(pl.col("name").str.contains(_LAUNCH)).select(
        "thread", "correlation", begun_us=begun_us, at_us=ended_us
    )
    links = (
        tails.drop_nulls()
        .sort("at_us")
        .join_asof(launch_calls.sort("at_us"), on="at_us", by="thread", strategy="forward", check_sortedness=False)
        .filter(pl.col("begun_us") <= pl.col("at_us"))
        .join(heads.select("id", begun="at_us"), on="id")
        .select("thread", "begun", "correlation")
        .unique(["thread", "begun"], keep="none")
    )
    linked = operations.drop("correlation").with_columns(begun=begun_us)
    return linked.join(links, on=["thread", "begun"], how="left", maintain_order="left").select(operations.columns)


def _counters(rows: list[_Row], kernels: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """A value such as `nan` is unknown."""
    readings = [pl.DataFrame(schema=MEANS)]
    for column in columns:
        values = pl.Series([row.get(column) for row in rows], dtype=pl.String).cast(pl.Float64, strict=False)
        named = kernels.with_columns(counter=pl.lit(column), value=values, dispatches=1)
        readings.append(named.filter(values.is_finite()).select(list(MEANS)).cast(pl.Schema(MEANS)))
    return by_kernel(pl.concat(readings))


def _device(facts: dict[str, str]) -> Device | None:
    """From rocminfo's lines, flattened into keys such as `Agent3.ComputeUnit`. It is known if all GPUs are alike."""

    def number(key: str) -> int | None:
        digits = re.match(r"\d{1,15}", facts.get(key, ""))
        return int(digits[0]) if digits else None

    devices = set()
    for key, kind in facts.items():
        if kind == "GPU" and (agent := key.removesuffix(".DeviceType")) != key:
            memory_kib = number(f"{agent}.PoolInfo.Pool1.Size")
            figures = number(f"{agent}.ComputeUnit"), number(f"{agent}.MaxClockFreq.(MHz)")
            memory_gib = round(memory_kib / 2**20, 1) if memory_kib else None
            devices.add(launches.gpu("", facts.get(f"{agent}.Name"), *figures, memory_gib).device)
    return devices.pop() if len(devices) == 1 else None
