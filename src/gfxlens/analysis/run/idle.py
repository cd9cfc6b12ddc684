"""What the host was doing while a GPU was idle."""

from collections import Counter

import numpy as np
import polars as pl

from gfxlens.analysis.run import kinds
from gfxlens.analysis.run.intervals import Times, covered_between, spans
from gfxlens.analysis.run.records import HOST_WORK_NS, QUEUED, UNKNOWN, Part
from gfxlens.profiles.series import NO_ROW, Names, nullable, rows_by
from gfxlens.profiles.times import in_order, timed

_THREAD = ["process", "thread"]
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
    idle, api_calls = _Tally(), in_order(timed(api_calls))
    numbered = api_calls[["name", "start_ns", "duration_ns"]].with_row_index("call")
    threads = {key: numbered[rows] for key, rows in rows_by(api_calls, _THREAD).items()}
    # A copy does not name its thread; that of the next kernel is the best witness.
    owner = [pl.when(pl.col("thread").is_not_null()).then(key).backward_fill().forward_fill() for key in _THREAD]
    marked = []
    for activity in activities:
        if not threads:
            idle.add(UNKNOWN, activity["gap_ns"].to_numpy())
            marked.append(
                activity.with_columns(is_queued=False, is_hosts=True, drained_by=pl.lit(None, pl.Categorical))
            )
            continue
        activity = activity.with_columns(owner)
        after_gap = np.flatnonzero(activity["gap_ns"].to_numpy() > 0)
        gaps = activity[["start_ns", "gap_ns", "launched_ns"]]
        is_queued, is_hosts = np.zeros(len(activity), np.bool_), np.ones(len(activity), np.bool_)
        drained_by = np.full(len(activity), NO_ROW)
        for key, among in rows_by(activity[_THREAD][after_gap], _THREAD).items():
            calls = threads.get(key, next(iter(threads.values())) if len(threads) == 1 else None)
            own = gaps[rows := after_gap[among]]
            if calls is None:
                idle.add(UNKNOWN, own["gap_ns"].to_numpy())
            else:
                names = Names(calls["name"])
                is_queued[rows], is_hosts[rows] = _attribute(own, calls, names, idle)
                drained_by[rows] = _drained_by(own, calls, np.flatnonzero(names.matching(kinds.BLOCKING)))
        drained = api_calls["name"][nullable(drained_by)]
        marked.append(activity.with_columns(is_queued=is_queued, is_hosts=is_hosts, drained_by=drained))
    return idle.parts(), marked


def _attribute(gaps: pl.DataFrame, calls: pl.DataFrame, names: Names, idle: _Tally) -> tuple[np.ndarray, np.ndarray]:
    stops, lengths = gaps["start_ns"].to_numpy(), gaps["gap_ns"].to_numpy()
    starts = stops - lengths
    launched = gaps["launched_ns"].zip_with(gaps["launched_ns"].is_not_null(), gaps["start_ns"]).to_numpy()
    call_starts, call_ends = spans(calls)
    call = np.minimum(call_starts.searchsorted(launched), len(calls) - 1)
    # A launch that returns as a long gap begins was not what the GPU waited for.
    is_held = (call_starts[call] == launched) & (lengths >= HOST_WORK_NS) & (call_ends[call] <= starts + lengths // 10)
    is_queued = (launched + _LAUNCH_LATENCY_NS <= starts) | is_held
    idle.add(QUEUED, lengths * is_queued)

    seen, explained = list[str](), np.zeros(len(gaps), np.int64)
    for activity, pattern in kinds.HOST_ACTIVITIES.items():  # the unions grow, so calls that nest count once
        if added := [name for name in names.found(pattern) if name not in seen]:
            seen += added
            so_far = names.among(seen)
            inside = covered_between(call_starts[so_far], call_ends[so_far], starts, stops) * ~is_queued
            idle.add(activity, inside - explained)
            explained = inside
    outside = lengths * ~is_queued - explained
    idle.add(_OUTSIDE, outside)
    return is_queued, 2 * outside > lengths


def _drained_by(gaps: pl.DataFrame, calls: pl.DataFrame, blocking: np.ndarray) -> np.ndarray:
    """For each gap, the `call` among the `blocking` rows that the host was in as it began, or NO_ROW."""
    if not len(blocking):
        return np.full(len(gaps), NO_ROW)
    stops = gaps["start_ns"].to_numpy()
    starts = stops - gaps["gap_ns"].to_numpy()
    call_starts, call_ends = spans(calls)
    waiting = blocking[np.maximum(call_starts[blocking].searchsorted(starts, side="right") - 1, 0)]
    drained = (call_starts[waiting] <= starts) & (starts <= call_ends[waiting]) & (call_ends[waiting] <= stops)
    return np.where(drained, calls["call"].to_numpy()[waiting].astype(np.int64), NO_ROW)
