"""Ties each dispatch to the call that launched it, and to the range and operator that were open then."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gfxlens.analysis.run.intervals import Times, innermost, parents, spans
from gfxlens.analysis.run.records import Part
from gfxlens.profiles.profile import Profile
from gfxlens.profiles.series import NO_ROW, nullable, rows_by
from gfxlens.profiles.times import timed

IS_OPERATOR = pl.col("is_operator").fill_null(False)
_SLICE_ROWS = 1 << 18


class Nesting(NamedTuple):
    ranges: pl.DataFrame
    """Those that hold a moment, with `parent`: an earlier row, or null."""
    innermost: pl.Series
    """For each moment, a row of `ranges` or null."""

    def of_each(self, column: str) -> pl.Series:
        """That column of the innermost range around each moment."""
        return self.ranges[column][self.innermost]


def with_launches(profile: Profile) -> pl.DataFrame:
    """The dispatches with `launched_ns`, the start of the launching call, which is null where there is none."""
    calls = profile.api_calls.drop_nulls(["correlation", "start_ns"])
    if calls.is_empty():
        return profile.dispatches.with_columns(launched_ns=pl.lit(None, pl.Int64))
    launching, calling = profile.dispatches["process"], calls["process"]
    is_one = not calling.has_nulls() and len({launching.min(), launching.max(), calling.min(), calling.max()}) == 1
    keys = ["correlation"] if is_one or launching.has_nulls() else ["process", "correlation"]  # one key is far faster
    calls = calls.unique(keys).select(*keys, launched_ns="start_ns", caller="process", calling_thread="thread")
    joined = profile.dispatches.join(calls, on=keys, how="left", nulls_equal=True, maintain_order="left")
    caller = {"process": pl.coalesce("caller", "process"), "thread": pl.coalesce("calling_thread", "thread")}
    return joined.with_columns(**caller).drop("caller", "calling_thread")


def has_launch_calls(profile: Profile) -> bool:
    """Whether the recording ties kernels to calls at all."""
    return all(frame["correlation"].count() for frame in (profile.api_calls, profile.dispatches))


def launch_moments(profile: Profile) -> pl.DataFrame:
    """The `process`, `thread` and `moment` of each dispatch's launch.

    A dispatch whose call is missing was queued before recording began, so what was open as it ran is not its owner.
    Only in a recording without calls does its own start stand in.
    """
    return profile.dispatches.select(
        "process", "thread", moment="launched_ns" if has_launch_calls(profile) else "start_ns"
    )


def enclosing(moments: pl.DataFrame, ranges: pl.DataFrame, *, same_thread: bool) -> Nesting:
    """Finds the ranges around each `moment` of a `process` and `thread`.

    Operators and Python calls are looked for on the same thread. Marked ranges hold for the whole process, because
    frameworks launch from worker threads.
    """
    if ranges.is_empty():
        parent = pl.Series("parent", dtype=pl.UInt32)
        return Nesting(ranges.hstack([parent]), parent.clear(len(moments)))
    keys = [key for key in ("process", "thread")[: 1 + same_thread] if moments[key].count()]
    known = moments.with_row_index().drop_nulls("moment")
    ranges = around(known, ranges)
    (starts, ends), times, indexes = spans(ranges), known["moment"].to_numpy(), known["index"].to_numpy()
    by_lane = rows_by(ranges, keys)
    found, held, outers, offset = np.full(len(moments), NO_ROW), [np.arange(0)], [np.arange(0)], 0
    for lane, asked in rows_by(known, keys).items():
        if (rows := by_lane.get(lane)) is None:
            continue
        rows = rows[_holds(starts[rows], ends[rows], np.sort(times[asked]))]
        rows = rows[np.lexsort((-ends[rows], starts[rows]))]
        outer = parents(ends[rows])
        inside = innermost(starts[rows], ends[rows], outer, times[asked])
        found[indexes[asked]] = np.where(inside < 0, NO_ROW, inside + offset)
        held.append(rows)
        outers.append(np.where(outer < 0, NO_ROW, outer + offset))
        offset += len(rows)
    holding = ranges[np.concatenate(held)] if offset else ranges.clear()
    return Nesting(holding.hstack([nullable(np.concatenate(outers), "parent")]), nullable(found))


def around(moments: pl.DataFrame, ranges: pl.DataFrame) -> pl.DataFrame:
    """The ranges that hold any `moment`, of whichever thread. Few do, of the millions of a long trace."""
    if ranges.is_empty():
        return ranges
    times = np.sort(moments["moment"].drop_nulls().to_numpy())
    return pl.concat(part.filter(_holds(*spans(part), times)) for part in map(timed, ranges.iter_slices(_SLICE_ROWS)))


def _holds(starts: Times, ends: Times, sorted_moments: Times) -> NDArray[np.bool_]:
    if not len(sorted_moments):
        return np.zeros(len(starts), np.bool_)
    following = sorted_moments.take(sorted_moments.searchsorted(starts), mode="clip")
    return (starts <= following) & (following <= ends)


def parts(frame: pl.DataFrame, by: str = "name") -> list[Part]:
    """Total time and count by a column, most time first."""
    if by not in frame.columns or not frame[by].count():
        return []
    totals = frame[[by, "duration_ns"]].group_by(by).agg(pl.col("duration_ns").sum(), pl.len())
    named = [row for row in totals.rows() if row[0] is not None]
    return [Part(*row) for row in sorted(named, key=lambda row: (-row[1], row[0]))]
