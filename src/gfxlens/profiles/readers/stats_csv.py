"""Totals by kernel: rocprofv3's kernel_stats.csv and rocprof v1's results.stats.csv, with those of copies."""

import re
from functools import partial

import polars as pl

from gfxlens.profiles.csv_companions import Companions, table_of
from gfxlens.profiles.csv_table import Table
from gfxlens.profiles.csv_totals import read_totals
from gfxlens.profiles.launches import kernel_name
from gfxlens.profiles.profile import TOTALS, Gpu, Profile, conform
from gfxlens.profiles.source import ProfileFile
from gfxlens.wording import duration

# Every summary has the same header. Markers have any name at all, so only their file's name gives them away.
_OTHER_FILE = re.compile(
    r"(^|_)(\w+_api|domain|memory_copy|memory_allocation|scratch_memory)_stats\.csv|\.(hip|hsa|copy|roctx|kfd)_stats\.csv"
)
_OTHER_ROW = (
    r"^((__)?hip[A-Z]\w*|hsa_\w+|(nccl|roctx|rocDec|rocJpeg)[A-Z][A-Za-z]*|Copy(Host|Device)To(Host|Device)"
    r"|KERNEL_DISPATCH|(MEMORY_COPY|MEMORY_ALLOCATION|SCRATCH_MEMORY)\w*|[A-Z_]+_API(_EXT)?)$"
)


def read(file: ProfileFile) -> Profile | None:
    table = Table.of(file)
    if table is None or len({"name", "calls", "totaldurationns", "averagens"} & table.first_columns) < 3:
        return None
    is_named_for_kernels = "kernel_stats" in file.path.name
    if not is_named_for_kernels and _OTHER_FILE.search(file.path.name):
        return None
    companions = Companions(file)
    rows = read_totals(table, companions.notes)
    if rows.is_empty():
        table.refuse_if_cut_off()
        raise file.empty("has a header but no dispatches: no kernel ran while the profiler was recording")
    if not is_named_for_kernels and rows["name"].str.contains(_OTHER_ROW).all():
        return None
    is_v3 = table.has("StdDev")
    return Profile(
        gpus=[_v3_gpu(companions) if is_v3 else _v1_gpu(companions)],
        sources=companions.sources,
        left_out=companions.left_out,
        format="rocprofv3 stats" if is_v3 else "rocprof v1 stats",
        totals=conform(TOTALS, rows.with_columns(kernel_name(pl.col("name")))),
        copy_totals=_copy_totals(companions, is_v3),
        notes=companions.notes,
    )


def _copy_totals(companions: Companions, is_v3: bool) -> pl.DataFrame:
    prefix = companions.rocprofv3_prefix()
    if is_v3 and prefix is None:
        return conform(TOTALS)
    name = f"{prefix}memory_copy_stats.csv" if is_v3 else f"{companions.rocprof_v1_stem()}.copy_stats.csv"
    copies = conform(TOTALS, companions.read(name, partial(_copies, companions.notes)))
    if len(copies):
        total = duration(float(copies["total_ns"].sum()))
        companions.notes.append(f"Copies took another {total}. A summary does not show whether kernels ran meanwhile.")
    return copies


def _copies(notes: list[str], file: ProfileFile) -> pl.DataFrame:
    """The rows are named like `CopyHostToDevice` or `MEMORY_COPY_HOST_TO_DEVICE`."""
    words = pl.col("name").str.to_lowercase().str.replace_all("_", "", literal=True)
    direction = words.str.extract("(hosttodevice|devicetohost|devicetodevice)").str.replace("to", " to ", literal=True)
    other = pl.when(words == "fillbuffer").then(pl.lit("fill")).otherwise(pl.lit("copy"))
    named = read_totals(table_of(file), notes).group_by(name=pl.coalesce(direction, other), maintain_order=True)
    return named.agg(pl.col("calls", "total_ns").sum())


def _v3_gpu(companions: Companions) -> Gpu:
    """A summary does not say which GPU ran, so it is known only if all are alike."""
    kinds = {(gpu.target, gpu.device) for gpu in companions.rocprofv3_gpus().values()}
    return Gpu("GPU", *kinds.pop()) if len(kinds) == 1 else Gpu("GPU")


def _v1_gpu(companions: Companions) -> Gpu:
    device = companions.rocprof_v1_device()
    return Gpu("GPU", device.target if device else None, device)
