"""Statistics of the calls of each kernel, and of each of its launch shapes.

One sort serves both levels and all percentiles. Polars would gather each group again for every figure.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gfxlens.analysis.run.records import PERCENTILES, whole
from gfxlens.profiles.grouping import Indices, grouped

Floats = NDArray[np.float64]
_WARM_UP_FACTOR, _OUTLIER_FACTOR = 2, 10
_FEW_CALLS = 3  # without the first, the rest would have no middle one. Of two, the shorter stands for it


class CallGroup(NamedTuple):
    """Those of one kernel, or of one of its shapes."""

    first_row: int
    last_row: int
    timing: dict[str, Any]
    """The fields of Timing."""


def time_calls(
    dispatches: pl.DataFrame, shape: list[str], *, skips_untimed: bool
) -> tuple[list[CallGroup], list[CallGroup]]:
    """By name, and by name and the `shape` columns. Each has the most time first. `dispatches` is in order of time."""
    if dispatches.is_empty():
        return [], []
    names = dispatches["name"].to_physical()
    varying = [dispatches[column] for column in shape if _varies(dispatches[column])]
    shape_of_row, examples = grouped([pl.DataFrame([names, *varying]).hash_rows().to_numpy()])
    by_name = names[examples].to_numpy().argsort()
    rank = by_name.argsort().astype(np.min_scalar_type(len(examples)))  # numpy sorts up to 16 bits by radix
    rank_of_row = rank.take(shape_of_row, mode="wrap")
    del shape_of_row
    rows = rank_of_row.argsort(kind="stable")
    starts = rank_of_row.searchsorted(np.arange(len(rank), dtype=rank.dtype), sorter=rows)
    firsts, lasts = rows[starts], rows[np.append(starts[1:], len(rows)) - 1]
    times_ns = dispatches["duration_ns"].to_numpy().take(rows, mode="wrap")
    del rows

    name_of_shape = names[firsts].to_numpy()
    name_starts = np.flatnonzero(np.append(True, name_of_shape[1:] != name_of_shape[:-1]))
    earliest = np.lexsort((firsts, name_of_shape))[name_starts]  # the shape of each kernel's first call
    of_kernels = _timings(times_ns.copy(), starts[name_starts], starts[earliest], skips_untimed)
    return (
        _ranked(firsts[earliest], np.maximum.reduceat(lasts, name_starts), of_kernels),
        _ranked(firsts, lasts, _timings(times_ns, starts, starts, skips_untimed)),
    )


def _varies(column: pl.Series) -> bool:
    return column.min() != column.max() or 0 < column.null_count() < len(column)


def _ranked(first_rows: Indices, last_rows: Indices, timings: dict[str, NDArray[Any]]) -> list[CallGroup]:
    order = np.lexsort((first_rows, -timings["total_ns"]))  # NaN comes last
    columns = []
    for name, column in timings.items():
        values = np.where(np.isnan(column), np.array(None), column)[order].tolist()
        columns.append(values if name in ("calls", "mean_ns", "deviation_ns") else list(map(whole, values)))
    rows = (dict(zip(timings, row, strict=True)) for row in zip(*columns, strict=True))
    return list(map(CallGroup, first_rows[order].tolist(), last_rows[order].tolist(), rows))


@np.errstate(invalid="ignore", divide="ignore")
def _timings(times_ns: Floats, starts: Indices, firsts: Indices, skips_untimed: bool) -> dict[str, NDArray[Any]]:
    """The fields of Timing, with NaN for unknown. `firsts` is where each group's first call is in `times_ns`."""
    figures = _figures(times_ns, np.append(starts, len(times_ns)), firsts)
    first_ns, longest_ns, shortest_ns, timed = map(figures.pop, ("first_ns", "longest_ns", "shortest_ns", "timed"))
    calls = figures["calls"]
    total_ns = np.where(timed > 0 if skips_untimed else timed == calls, figures["total_ns"], np.nan)
    of_few_ns = np.where(timed == _FEW_CALLS, (total_ns - longest_ns - shortest_ns).round(3), shortest_ns)
    median_ns = np.where((timed <= _FEW_CALLS) & (total_ns >= 0), of_few_ns, figures["median_ns"])
    is_warm_up = (calls > 2) & (figures["p90_ns"] > 0) & (first_ns > _WARM_UP_FACTOR * figures["p90_ns"])
    is_outlier = (median_ns > 0) & (longest_ns > np.maximum(_OUTLIER_FACTOR * median_ns, total_ns / 2))
    return figures | {
        "total_ns": total_ns,
        "median_ns": median_ns,
        "warm_up_ns": np.where(is_warm_up, first_ns - median_ns, np.nan),
        "outlier_ns": np.where(is_outlier, longest_ns - median_ns, np.nan),
    }


def _figures(times_ns: Floats, edges: Indices, firsts: Indices) -> dict[str, NDArray[Any]]:
    """For groups that lie in a row in `times_ns`, which is used up."""
    starts, calls, first_ns = edges[:-1], np.diff(edges), times_ns[firsts]
    times_ns[firsts] = np.nan
    for start, stop in zip(starts[calls > 1].tolist(), edges[1:][calls > 1].tolist(), strict=True):
        times_ns[start:stop].sort()  # NaN comes last
    unknown = np.flatnonzero(np.isnan(times_ns))
    later = calls - np.diff(unknown.searchsorted(edges))

    def percentile_ns(share: float) -> Floats:
        place = np.maximum(later - 1, 0) * share
        low_ns, high_ns = (times_ns[starts + rounded(place).astype(np.intp)] for rounded in (np.floor, np.ceil))
        return np.asarray(low_ns + (high_ns - low_ns) * (place % 1))

    def sums() -> Floats:
        times_ns[unknown] = 0
        return np.add.reduceat(times_ns, starts)

    percentiles = {name: percentile_ns(share).round(1) for name, share in PERCENTILES.items()}
    least_ns, most_ns, middle_ns, later_ns = percentile_ns(0), percentile_ns(1), times_ns[starts + later // 2], sums()
    total_ns, timed = later_ns + np.nan_to_num(first_ns), later + ~np.isnan(first_ns)
    times_ns -= middle_ns.repeat(calls)  # so that the squares lose no precision
    excess_ns = sums()
    times_ns *= times_ns
    variance = (sums() - excess_ns**2 / later) / (later - 1)
    return {
        "calls": calls,
        "timed": timed,
        "total_ns": total_ns,
        "first_ns": first_ns,
        "longest_ns": np.fmax(first_ns, most_ns),
        "shortest_ns": np.fmin(first_ns, least_ns),
        "mean_ns": np.where(calls > 2, later_ns / later, total_ns / timed),
        "deviation_ns": np.sqrt(np.where(calls > 2, variance, (first_ns - most_ns) ** 2 / 2)),
        **percentiles,
    }
