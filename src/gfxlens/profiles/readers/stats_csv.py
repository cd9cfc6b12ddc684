"""Totals by kernel: rocprofv3's kernel_stats.csv and rocprof v1's results.stats.csv."""

import re

import polars as pl

from gfxlens.profiles.csv_companions import Companions
from gfxlens.profiles.csv_dispatches import Columns
from gfxlens.profiles.csv_table import Table
from gfxlens.profiles.launches import kernel_name
from gfxlens.profiles.profile import TOTALS, Gpu, Profile, conform
from gfxlens.profiles.source import ProfileFile

_COLUMNS: Columns = {
    "name": ("Name", "text"),
    "calls": ("Calls", "integer"),
    "total_ns": ("TotalDurationNs", "number"),
    "min_ns": ("MinNs", "number"),
    "max_ns": ("MaxNs", "number"),
    "deviation_ns": ("StdDev", "number"),
}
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
    rows = table.read(_COLUMNS, optional=("min_ns", "max_ns", "deviation_ns"))
    if rows.is_empty():
        raise file.empty("has a header but no dispatches: no kernel ran while the profiler was recording")
    if not is_named_for_kernels and rows["name"].str.contains(_OTHER_ROW).all():
        return None
    companions = Companions(file)
    if _ends_with_sum(rows):
        rows = rows.head(-1)
        companions.notes.append(f"The last row of {file.path.name} is the sum of the others, so it was left out.")
    is_v3 = table.has("StdDev")
    return Profile(
        gpus=[_v3_gpu(companions) if is_v3 else _v1_gpu(companions)],
        sources=companions.sources,
        left_out=companions.left_out,
        format="rocprofv3 stats" if is_v3 else "rocprof v1 stats",
        totals=conform(TOTALS, rows.with_columns(kernel_name(pl.col("name")))),
        notes=companions.notes,
    )


def _ends_with_sum(rows: pl.DataFrame) -> bool:
    """A total added in a spreadsheet, under whatever name, would count everything twice."""
    return rows.height > 1 and all(rows[name][-1] == rows[name][:-1].sum() for name in ("calls", "total_ns"))


def _v3_gpu(companions: Companions) -> Gpu:
    """A summary does not say which GPU ran, so it is known only if all are alike."""
    kinds = {(gpu.target, gpu.device) for gpu in companions.rocprofv3_gpus().values()}
    return Gpu("GPU", *kinds.pop()) if len(kinds) == 1 else Gpu("GPU")


def _v1_gpu(companions: Companions) -> Gpu:
    device = companions.rocprof_v1_device()
    return Gpu("GPU", device.target if device else None, device)
