"""Rows that have a `start_ns` and a `duration_ns`."""

import numpy as np
import polars as pl


def in_order(frame: pl.DataFrame) -> pl.DataFrame:
    """By start, and ties by length, so that the order of a file's rows does not show in any result."""
    if frame["start_ns"].has_nulls():  # among rows that are in order, one without a time keeps its place
        step = pl.col("start_ns").diff()
        is_in_order = frame.select(((step > 0) | ((step == 0) & (pl.col("duration_ns").diff() >= 0))).all()).item()
        return frame if is_in_order else frame.sort("start_ns", "duration_ns", maintain_order=True)
    starts, durations = frame["start_ns"].to_numpy(), frame["duration_ns"].to_numpy()
    tied = np.flatnonzero(starts[1:] == starts[:-1])
    if (starts[1:] >= starts[:-1]).all() and not (durations[tied + 1] < durations[tied]).any():
        return frame
    # Rows are nearly in order and ties are few, which makes this several times faster than a sort by two columns.
    order = starts.argsort(kind="stable")
    starts_in_order = starts[order]
    is_repeat = starts_in_order[1:] == starts_in_order[:-1]
    tied = np.flatnonzero(np.append(is_repeat, False) | np.append(False, is_repeat))
    rows = order[tied]
    order[tied] = rows[np.lexsort((np.nan_to_num(durations[rows], nan=-1), starts[rows]))]
    return frame.rechunk()[order]


def timed(frame: pl.DataFrame) -> pl.DataFrame:
    """The rows that have both times."""
    times = ("start_ns", "duration_ns")
    return frame.drop_nulls(times) if any(frame[column].has_nulls() for column in times) else frame
