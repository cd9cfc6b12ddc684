"""Tells the gaps that keep coming back from one-off pauses, such as start-up, which rules leave out."""

import numpy as np
import polars as pl

from gfxlens.analysis.run.gap_places import PLACE, with_places
from gfxlens.analysis.run.records import COPY, HOST_WORK_NS, LONGEST_LAUNCH_GAP_NS, RecurringGap
from gfxlens.profiles.profile import Profile

_PAUSE_NS, _MOST_PAUSES = 20_000_000, 20  # more long gaps than this are a habit of the program, not start-up
_FEWEST_REPEATS, _MOST_PLACES = 3, 10
_GAP = pl.col("gap_ns")


def sort_gaps(activity: pl.DataFrame, profile: Profile, *, is_server: bool) -> tuple[pl.DataFrame, list[RecurringGap]]:
    """Takes one GPU's activity as `attribute_idle` leaves it, and adds `is_pause` and `is_unrecorded`.

    A server's long gaps are waits for requests, however many, unless most steps have one.
    """
    gaps, steps = _longer_gaps(activity, profile)
    pauses = _long_one_offs(gaps, steps, is_server=is_server)
    is_unrecorded = np.zeros(len(activity), np.bool_)
    is_unrecorded[_unrecorded(gaps, activity, profile)] = True
    is_pause = is_unrecorded.copy()
    is_pause[pauses] |= is_server or len(pauses) <= _MOST_PAUSES
    usual = gaps.filter(~is_pause[gaps["index"].to_numpy()])
    return activity.with_columns(is_pause=is_pause, is_unrecorded=is_unrecorded), _recurring(usual, steps)


def _long_one_offs(gaps: pl.DataFrame, steps: int, *, is_server: bool) -> list[int]:
    if (long := gaps.filter(_GAP >= _PAUSE_NS)).is_empty():
        return []
    in_steps = pl.col("step").drop_nulls().n_unique().over("next_kernel")
    recurs = (in_steps >= 2) & (2 * in_steps >= steps)
    if not is_server:
        in_frame = pl.col("frame").is_not_null() & (pl.len().over("frame", "next_kernel") >= _FEWEST_REPEATS)
        recurs |= (in_steps >= _FEWEST_REPEATS) | in_frame
    recurring = long.filter(pl.col("work").ne_missing("compiling")).filter(recurs)
    return long.join(recurring, on="index", how="anti")["index"].to_list()


def _longer_gaps(activity: pl.DataFrame, profile: Profile) -> tuple[pl.DataFrame, int]:
    """Those that launching does not explain, each with its place and what follows it. Also counts the steps."""
    step = pl.col("step")
    gaps = activity.with_row_index().with_columns(
        step=step.backward_fill(),
        next_kernel=pl.when(pl.col("kind") != COPY).then("name").backward_fill(),
        follows_step=step.forward_fill().shift() != step.backward_fill(),
    )
    found = gaps.filter(_GAP >= LONGEST_LAUNCH_GAP_NS)
    return with_places(found, profile), activity.select(step.drop_nulls().n_unique()).item()


def _unrecorded(gaps: pl.DataFrame, activity: pl.DataFrame, profile: Profile) -> list[int]:
    """The gap, if any, in which the first launches of a recording wait behind work that the recording lacks."""
    first_call_ns = profile.api_calls.select(pl.col("start_ns").min()).item()
    if first_call_ns is None:
        return []
    began_ns = min(first_call_ns, activity["start_ns"][0])
    is_at_the_start = pl.col("start_ns") - began_ns < 1.1 * _GAP
    return gaps.filter(pl.col("is_queued") & (_GAP >= HOST_WORK_NS) & is_at_the_start)["index"].to_list()


def _recurring(gaps: pl.DataFrame, steps: int) -> list[RecurringGap]:
    is_placed = pl.col("frame").is_not_null() | pl.col("range").is_not_null()
    gaps = gaps.filter(pl.col("is_hosts") & (is_placed | pl.col("follows_step")))
    if gaps.is_empty():
        return []
    # Copies and stray kernels can cut the gap between two steps into pieces.
    piece_of = pl.when(~is_placed).then("step").otherwise(-1 - pl.col("index").cast(pl.Int64))
    gaps = gaps.with_columns(_GAP.sum().over(piece_of)).filter(piece_of.is_first_distinct())
    places = gaps.group_by(PLACE, maintain_order=True).agg(
        pl.col("callee", "work").sort_by("gap_ns", maintain_order=True).get(pl.len() // 2),
        is_between_steps=pl.col("follows_step").fill_null(False).mean() > 0.5,
        gaps=pl.len(),
        total_ns=_GAP.sum(),
        longest_ns=_GAP.max(),
    )
    fewest = 2 if steps == _FEWEST_REPEATS else _FEWEST_REPEATS  # three steps have two gaps between them
    places = places.filter(pl.col("gaps") >= fewest).sort("total_ns", descending=True, maintain_order=True)
    return [RecurringGap(**row) for row in places.head(_MOST_PLACES).rows(named=True)]
