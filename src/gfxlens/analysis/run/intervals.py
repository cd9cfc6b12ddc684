"""Arithmetic on spans of time."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Times = NDArray[np.int64]
END = (pl.col("start_ns") + pl.col("duration_ns").cast(pl.Int64)).alias("end_ns")


def spans(frame: pl.DataFrame) -> tuple[Times, Times]:
    """The starts and ends of rows that all have both times."""
    starts = frame["start_ns"].to_numpy()
    return starts, starts + frame["duration_ns"].to_numpy().astype(np.int64)


def gaps_before(starts: Times, ends: Times) -> Times:
    """For spans in order of their starts: the time before each in which none was under way."""
    gaps = np.zeros(len(starts), np.int64)
    later = np.maximum.accumulate(ends[:-1], out=gaps[1:])  # in place, since fresh memory costs more than the sums
    np.subtract(starts[1:], later, out=later)
    return np.maximum(gaps, 0, out=gaps)


def covered(starts: Times, ends: Times) -> int:
    """The length of their union."""
    return int(ends.max() - starts[0] - gaps_before(starts, ends).sum()) if len(starts) else 0


def covered_until(starts: Times, ends: Times, moments: Times) -> Times:
    """How much of the union lies before each moment."""
    if not len(starts):
        return np.zeros(len(moments), np.int64)
    last = np.maximum(starts.searchsorted(moments, side="right") - 1, 0)
    reach = np.clip(moments, starts[0], np.maximum.accumulate(ends)[last])
    return np.asarray(reach - starts[0] - gaps_before(starts, ends).cumsum()[last], np.int64)


def covered_between(starts: Times, ends: Times, firsts: Times, lasts: Times) -> Times:
    """How much of the union lies in each interval."""
    until = covered_until(starts, ends, np.concatenate([firsts, lasts]))
    return until[len(firsts) :] - until[: len(firsts)]


def parents(ends: Times) -> NDArray[np.intp]:
    """For spans in order of their starts, the longer first: the nearest earlier one that ends no sooner, or -1."""
    found = np.arange(len(ends)) - 1
    pending = np.arange(1, len(ends))
    while len(pending := pending[(found[pending] >= 0) & (ends[found[pending]] < ends[pending])]):
        found[pending] = found[found[pending]]
    return found


def innermost(starts: Times, ends: Times, outer: NDArray[np.intp], moments: Times) -> NDArray[np.intp]:
    """For spans in order of their starts, with their `parents`: the latest one that holds each moment, or -1."""
    found = starts.searchsorted(moments, side="right") - 1
    pending = np.flatnonzero(found >= 0)
    while len(pending := pending[(found[pending] >= 0) & (ends[found[pending]] < moments[pending])]):
        found[pending] = outer[found[pending]]
    return found
