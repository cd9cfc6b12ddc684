"""pmc_perf.csv of rocprof-compute, formerly Omniperf, and the files beside it."""

import re
from functools import partial

import polars as pl
from msgspec.structs import replace

from gfxlens.profiles.counters import ACCUMULATOR, by_kernel, of_passes
from gfxlens.profiles.csv_companions import Companions, is_compute_side_file, table_of
from gfxlens.profiles.csv_counters import LONG_COLUMNS, is_counter, long_counters, wide_counters
from gfxlens.profiles.csv_dispatches import Columns, agents_used, dispatches, read_spans
from gfxlens.profiles.csv_legacy import legacy_rows
from gfxlens.profiles.csv_roofline import ceilings
from gfxlens.profiles.csv_table import Table
from gfxlens.profiles.launches import gpu
from gfxlens.profiles.profile import Gpu, Profile
from gfxlens.profiles.source import ProfileFile
from gfxlens.wording import count

# PCI device numbers, from rocprof-compute's mi_gpu_spec.yaml. Its 6.4 release calls an MI325X just `MI300`.
_CARDS = {"29857": "MI300X", "29861": "MI325X"}
_LEVELS = ("SQ_LEVEL_WAVES", "SQ_IFETCH_LEVEL", "SQ_INST_LEVEL_LDS", "SQ_INST_LEVEL_SMEM", "SQ_INST_LEVEL_VMEM")
# The key on which rocprof-compute joins its passes: the nth launch of a kernel with one grid.
_LAUNCH = ["name", "items_x", "nth"]
_NTH = pl.int_range(pl.len()).over("name", "items_x").alias("nth")


def read(file: ProfileFile) -> Profile | None:
    table = Table.of(file)
    if table is None or not _is_joined_passes(table) or is_compute_side_file(file):
        return None
    companions = Companions(file)
    is_long = table.has("Counter_Name")
    # Kernel_ID comes from rocprofv3, whose CSV has static LDS only. rocprof v1 and v2 record the dispatch's own size,
    # as does rocpd, which gives the long form.
    lds = "static_lds_bytes" if table.has("Kernel_ID") and not is_long else "lds_bytes"
    extra: Columns = {"dispatch": ("Dispatch_ID", "integer"), **LONG_COLUMNS} if is_long else {}
    if is_long and not table.has("Dispatch_ID"):
        raise file.error("the column Dispatch_ID is missing")
    rows = legacy_rows(table, lds, extra, companions.notes)
    recorded = None if is_long else companions.read("timestamps.csv", partial(_run_if_misjoined, rows, lds))
    if recorded is not None:
        rows = _with_times(rows, recorded)
        companions.notes.append(
            f"{file.path.name} gives its {count(len(rows), 'dispatch', 'dispatches')} the times of others, so times "
            f"are from the {len(recorded):,} in timestamps.csv."
        )
    if is_long:  # a row per counter, and each pass has its own times
        counters = long_counters(rows, ["agent", "dispatch"])
        rows = rows.unique(["agent", "dispatch", "name"], keep="first", maintain_order=True)
    else:
        counters = wide_counters(table, rows, list(filter(is_counter, table.columns)))
    counted, rows = (None, rows) if recorded is None else (rows, recorded)
    described = companions.read("sysinfo.csv", _system) or Gpu("")
    gpus = {agent: replace(described, label=f"GPU {agent}") for agent in agents_used(table, rows)}
    missing = [level for level in _LEVELS if not (counters["counter"] == f"{level}_ACCUM").any()]
    sides = [companions.read(f"{level}.csv", partial(_accumulated, level, counted)) for level in missing]
    accumulated = [side for side in sides if side is not None]
    measured = companions.read("roofline.csv", ceilings) or {}
    return Profile(
        sources=companions.sources,
        left_out=companions.left_out,
        format="rocprof-compute",
        gpus=list(gpus.values()),
        dispatches=dispatches(rows, gpus),
        counters=of_passes([counters, by_kernel(pl.concat(accumulated))]) if accumulated else counters,
        ceilings=measured,
        is_counter_pass=True,
        notes=companions.notes,
    )


def _run_if_misjoined(rows: pl.DataFrame, lds: str, file: ProfileFile) -> pl.DataFrame | None:
    """The dispatches of timestamps.csv, if pmc_perf.csv took the wrong times from them.

    Joining the passes drops a launch that one of them lacks. The times are then copied row by row, and so shift.
    """
    lines = file.read().splitlines()[1:]
    if len(lines) == len(rows) and all(name.encode() in line for name, line in zip(rows["name"], lines, strict=True)):
        return None  # as is usual, and far quicker to see than by parsing
    recorded = legacy_rows(table_of(file), lds, {}, notes=[])
    given, own = rows["start_ns"], _with_times(rows, recorded)["start_ns"]
    return recorded if ((given != own) & given.is_in(recorded["start_ns"].implode())).any() else None


def _with_times(rows: pl.DataFrame, timed: pl.DataFrame) -> pl.DataFrame:
    """The rows in their order, each with the times of the same launch in `timed`, or with none."""
    times = timed.with_columns(_NTH).select(*_LAUNCH, "start_ns", "duration_ns")
    untimed = rows.drop("start_ns", "duration_ns").with_columns(_NTH)
    return untimed.join(times, on=_LAUNCH, how="left", maintain_order="left").drop("nth")


def _accumulated(level: str, counted: pl.DataFrame | None, file: ProfileFile) -> pl.DataFrame | None:
    """Each level has a pass of its own, whose accumulator most releases leave out when they join the passes.

    `counted` has the dispatches of a misjoined pmc_perf.csv. The means must be over the same ones.
    """
    table = table_of(file)
    accumulator = table.find(ACCUMULATOR, f"{level}_ACCUM")
    if not table.has(accumulator):  # some releases name the pass for a level, yet do not accumulate it
        return None
    columns: Columns = {
        "name": (table.find("Kernel_Name", "KernelName"), "label"),
        "start": (table.find("Start_Timestamp", "BeginNs"), "time"),
        "end": (table.find("End_Timestamp", "EndNs"), "time"),
        "value": (accumulator, "reading"),
    }
    if counted is not None:
        columns["items_x"] = (table.find("Grid_Size", "grd"), "integer")
    rows = read_spans(table, columns, ("start", "end"), notes=[])  # pmc_perf.csv has the same flaws, and tells of them
    if counted is not None:
        rows = _with_times(rows, counted).drop_nulls("duration_ns")
    return rows.select("name", "value", "duration_ns", counter=pl.lit(f"{level}_ACCUM"))


def _is_joined_passes(table: Table) -> bool:
    """Joining the passes drops the queue, which every profiler's own output has."""
    columns = table.first_columns
    marks = [{"kernel_name", "kernelname"}, {"gpu_id", "gpu-id"}, {"lds_per_workgroup", "lds"}, {"arch_vgpr", "vgpr"}]
    is_one_pass = {"queue-id", "queue_id"} & columns and not table.file.path.name.startswith("pmc_perf.csv")
    return sum(bool(mark & columns) for mark in marks) >= 3 and not is_one_pass


def _system(file: ProfileFile) -> Gpu:
    """The XCD count and bandwidth are not read, since they are wrong for cards newer than the tool."""
    table = table_of(file)
    names = {
        "target": table.find("gpu_arch", "gpu_soc"),
        "compute_units": table.find("cu_per_gpu", "numCU"),
        "clock_mhz": table.find("max_sclk", "sclk"),
        "model": table.find("gpu_model", "name"),
        "chip": table.find("gpu_chip_id", "chip_id"),
    }
    # All as text, so that no message quotes a cell: a shifted one could be the command line.
    rows = table.read({alias: (name, "text") for alias, name in names.items()}, optional=names.keys() - {"target"})
    if rows.is_empty() or not re.fullmatch(r"gfx[0-9a-f]+", rows["target"][0]):
        raise file.error("it names no gfx target")
    figures = pl.col("compute_units", "clock_mhz").cast(pl.Float64, strict=False).cast(pl.UInt16, strict=False)
    row = rows.with_columns(figures).row(0, named=True)
    product = _CARDS.get(row["chip"], row["model"] or "")
    return gpu("", row["target"], row["compute_units"], row["clock_mhz"] or None, product=product)
