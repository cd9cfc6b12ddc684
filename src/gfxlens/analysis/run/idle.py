"""What the host was doing while a GPU was idle."""

import re
from collections import Counter

import numpy as np
import polars as pl

from gfxlens.analysis.run import kinds
from gfxlens.analysis.run.intervals import Times, covered_between, in_order, spans
from gfxlens.analysis.run.records import HOST_WORK_NS, QUEUED, UNKNOWN, Part

_OUTSIDE = "running its own code"
_LAUNCH_LATENCY_NS = 10_000  # about the least time from a launch call to the start of its kernel


class _Tally:
    def __init__(self) -> None:
        self.time_ns, self.gaps = Counter[str](), Counter[str]()

    def add(self, name: str, times: Times) -> None:
        self.time_ns[name] += int(times.sum())
        self.gaps[name] += int(np.count_nonzero(times))

    def parts(self) -> list[Part]:
        return [Part(name, total, self.gaps[name]) for name, total in self.time_ns.most_common() if total]


def attribute_idle(activities: list[pl.DataFrame], api_calls: pl.DataFrame) -> tuple[list[Part], list[pl.DataFrame]]:
    """Each gap is laid over the calls of the thread that launched whatever ended it.

    Also returns the activities with what is known of each gap: `is_queued` if the next kernel had been launched,
    `is_hosts` if the host was mostly outside HIP or may have been, and `drained_by` for a blocking call that began it.
    """
    idle = _Tally()
    threads = in_order(api_calls.drop_nulls(["start_ns", "duration_ns"])).partition_by(
        "process", "thread", as_dict=True
    )
    # A copy does not name its thread; that of the next kernel is the best witness.
    owner = [
        pl.when(pl.col("thread").is_not_null()).then(key).backward_fill().forward_fill()
        for key in ("process", "thread")
    ]
    names = api_calls["name"].unique().drop_nulls()
    blocking = names.filter(names.cast(pl.String).str.contains(kinds.BLOCKING))
    marked = []
    for activity in activities:
        if not threads:
            idle.add(UNKNOWN, activity["gap_ns"].to_numpy())
            marked.append(
                activity.with_columns(is_queued=False, is_hosts=True, drained_by=pl.lit(None, pl.Categorical))
            )
            continue
        activity = activity.with_columns(owner)
        gaps = activity.with_row_index().filter(pl.col("gap_ns") > 0)
        is_queued, is_hosts = np.zeros(len(activity), np.bool_), np.ones(len(activity), np.bool_)
        drained_by = np.full(len(activity), -1, np.int32)
        for key, own in gaps.partition_by("process", "thread", as_dict=True).items():
            calls, rows = threads.get(key, next(iter(threads.values())) if len(threads) == 1 else None), own["index"]
            if calls is None:
                idle.add(UNKNOWN, own["gap_ns"].to_numpy())
            else:
                is_queued[rows], is_hosts[rows] = _attribute(own, calls, idle)
                drained_by[rows] = _drained_by(own, calls, blocking)
        drained = blocking.gather(pl.Series(drained_by).replace(-1, None))
        marked.append(activity.with_columns(is_queued=is_queued, is_hosts=is_hosts, drained_by=drained))
    return idle.parts(), marked


def _attribute(gaps: pl.DataFrame, calls: pl.DataFrame, idle: _Tally) -> tuple[np.ndarray, np.ndarray]:
    stops, lengths = gaps["start_ns"].to_numpy(), gaps["gap_ns"].to_numpy()
    starts = stops - lengths
    launched = gaps.select(pl.coalesce("launched_ns", "start_ns")).to_series().to_numpy()
    call_starts, call_ends = spans(calls)
    call = np.minimum(call_starts.searchsorted(launched), len(calls) - 1)
    # A launch that returns as a long gap begins was not what the GPU waited for.
    is_held = (call_starts[call] == launched) & (lengths >= HOST_WORK_NS) & (call_ends[call] <= starts + lengths // 10)
    is_queued = (launched + _LAUNCH_LATENCY_NS <= starts) | is_held
    idle.add(QUEUED, lengths * is_queued)

    names, seen = calls["name"].unique().drop_nulls().to_list(), list[str]()
    explained = np.zeros(len(gaps), np.int64)
    for activity, pattern in kinds.HOST_ACTIVITIES.items():  # the unions grow, so calls that nest count once
        if added := [name for name in names if name not in seen and re.search(pattern, name)]:
            seen += added
            so_far = calls["name"].is_in(seen).fill_null(False).to_numpy()
            inside = covered_between(call_starts[so_far], call_ends[so_far], starts, stops) * ~is_queued
            idle.add(activity, inside - explained)
            explained = inside
    outside = lengths * ~is_queued - explained
    idle.add(_OUTSIDE, outside)
    return is_queued, 2 * outside > lengths


def _drained_by(gaps: pl.DataFrame, calls: pl.DataFrame, blocking: pl.Series) -> np.ndarray:
    """For each gap, which of the `blocking` names the host was in as it began, or -1."""
    calls = calls.filter(pl.col("name").is_in(blocking.to_list()))
    if calls.is_empty():
        return np.full(len(gaps), -1)
    stops = gaps["start_ns"].to_numpy()
    starts = stops - gaps["gap_ns"].to_numpy()
    call_starts, call_ends = spans(calls)
    waiting = np.maximum(call_starts.searchsorted(starts, side="right") - 1, 0)
    drained = (call_starts[waiting] <= starts) & (starts <= call_ends[waiting]) & (call_ends[waiting] <= stops)
    names = calls["name"].cast(pl.Enum(blocking.to_list())).to_physical().cast(pl.Int32).to_numpy()
    return np.where(drained, names[waiting], -1)
