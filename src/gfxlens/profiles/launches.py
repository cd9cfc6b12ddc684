"""Turns what profilers record about a launch into what it was."""

import polars as pl

from gfxlens.hardware.devices import observed_device
from gfxlens.profiles.profile import Gpu

_DESCRIPTOR_SUFFIX = r"(\.kd| \[clone \.kd\]| \(\.kd\))$"
LATEST_NS = 2**62 - 1
"""The year 2116 on any clock. Up to here, times can be added and subtracted in 64 bits."""
IS_TIMED = pl.col("start_ns").is_between(1, LATEST_NS) & pl.col("duration_ns").is_between(0, LATEST_NS)
"""A tracer leaves 0 for a timestamp that it did not get."""
KNOWN_TIMES = pl.when(IS_TIMED).then(pl.col("start_ns", "duration_ns"))


def with_duration(spans: pl.DataFrame) -> pl.DataFrame:
    """In place of `end_ns`. An end before the start leaves it unknown, since the difference might wrap around."""
    start, end = spans["start_ns"], spans["end_ns"]
    duration = (end - start).alias("duration_ns")
    if (is_reversed := end < start).any():
        duration = duration.set(is_reversed.fill_null(False), None)
    return spans.drop("end_ns").hstack([duration])


def untimed_notes(dispatches: pl.DataFrame) -> list[str]:
    untimed = dispatches["duration_ns"].null_count()
    return [f"Timestamps are missing or reversed for {untimed:,} of the dispatches."] if untimed else []


def kernel_name(name: pl.Expr) -> pl.Expr:
    return name.str.replace(_DESCRIPTOR_SUFFIX, "")


def workgroups(work_items: list[pl.Expr], workgroup: list[pl.Expr]) -> pl.Expr:
    """From the work-items and the workgroup size in each dimension. A last partial workgroup counts."""
    total = pl.lit(1, pl.Int64)
    for items, threads in zip(work_items, workgroup, strict=True):
        total *= (items.cast(pl.Int64) + threads - 1) // threads
    return total


def gpu(
    label: str,
    target: str | None,
    compute_units: int | None = None,
    clock_mhz: float | None = None,
    memory_gib: float | None = None,
    product: str = "",
) -> Gpu:
    known = target and compute_units and observed_device(target, compute_units, clock_mhz, memory_gib, product)
    return Gpu(label, target, known or None)
