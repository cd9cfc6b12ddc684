"""Runs of kernels so short that launching them takes as long as running them."""

import numpy as np
import polars as pl

from gfxlens.analysis.run.records import COMPUTE, LONGEST_LAUNCH_GAP_NS, SHORT_KERNEL_NS, ShortRun

_SAMPLE, _LONGEST_CYCLE = 20_000, 128


def find_short_run(activities: list[pl.DataFrame]) -> ShortRun | None:
    is_short = (
        (pl.col("kind") == COMPUTE)
        & (pl.col("duration_ns") < SHORT_KERNEL_NS)
        & (pl.col("gap_ns") < LONGEST_LAUNCH_GAP_NS)
        & pl.col("drained_by").is_null()
    )
    by_gpu = [activity.select(pl.col("name", "duration_ns", "gap_ns").filter(is_short)) for activity in activities]
    busiest = max(by_gpu, key=len)["name"]
    if busiest.is_empty():
        return None
    cycle, repeats = _cycle(busiest)
    kernel_ns, gaps_ns = (sum(float(frame[column].sum()) for frame in by_gpu) for column in ("duration_ns", "gap_ns"))
    return ShortRun(sum(map(len, by_gpu)), kernel_ns, gaps_ns, cycle, repeats)


def _cycle(names: pl.Series) -> tuple[list[str], int | None]:
    """The shortest run at whose length the names repeat about as well as at any, and how often it occurs."""
    codes = names.to_physical().to_numpy()
    middle = max(len(codes) - _SAMPLE, 0) // 2
    sample = codes[middle : middle + _SAMPLE]
    periods = range(1, min(_LONGEST_CYCLE, len(sample) // 3) + 1)
    agreement = [np.count_nonzero(sample[period:] == sample[:-period]) / (len(sample) - period) for period in periods]
    if max(agreement, default=0) >= 0.5:
        period = next(period for period in periods if agreement[period - 1] >= 0.9 * max(agreement))
        repeating = np.convolve(sample[period:] == sample[:-period], np.ones(period), "valid")
        start = middle + int(repeating.argmax())
        at = np.flatnonzero(codes[: len(codes) - period + 1] == codes[start])
        for offset in range(1, period):
            at = at[codes[at + offset] == codes[start + offset]]
        if len(at) >= 3:
            return names[start : start + period].to_list(), len(at)
    counts = sorted(names.value_counts().rows(), key=lambda row: (-row[1], row[0]))
    return [name for name, _ in counts[:3]], None
