"""Each GPU's wall time, split so that the parts add up."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gfxlens.analysis.models.step_spans import MarkedSteps
from gfxlens.analysis.run import kinds
from gfxlens.analysis.run.attribution import parts
from gfxlens.analysis.run.idle import attribute_idle
from gfxlens.analysis.run.intervals import END, covered, covered_until, gaps_before, spans
from gfxlens.analysis.run.merging import merged_gaps, merged_parts
from gfxlens.analysis.run.records import COMMUNICATION, COMPUTE, COPY, Part, Timeline, TimeSplit
from gfxlens.analysis.run.recurring_gaps import sort_gaps
from gfxlens.analysis.run.short_kernels import find_short_run
from gfxlens.profiles.profile import Gpu, Profile
from gfxlens.profiles.series import Names
from gfxlens.profiles.times import in_order, timed

_OUTLIER_FACTOR = 10


def build_timeline(profile: Profile, marked: MarkedSteps) -> tuple[Timeline, list[pl.DataFrame]]:
    """Also returns each GPU's kernels and copies, with their `kind` and what is known of the gap before each."""
    summarised = profile.copy_totals.sort("total_ns", descending=True).select("name", "total_ns", "calls")
    timeline = Timeline(copies=[Part(*row) for row in summarised.rows()], has_frames=len(profile.frames) > 0)
    activity = _activity(profile, marked)
    if profile.is_counter_pass or activity.is_empty():
        return timeline, []
    gpus = activity["gpu"].unique().sort().to_list()
    with_gaps = []
    for index in gpus:
        own = in_order(activity if len(gpus) == 1 else activity.filter(pl.col("gpu") == index))
        split, own = _split(own, profile.gpus[index])
        timeline.splits.append(split)
        timeline.one_off_copy_ns += min(_one_off_copy_ns(own), split.copy_ns) if split.copy_ns else 0
        with_gaps.append(own)
    timeline.idle, with_gaps = attribute_idle(with_gaps, profile.api_calls)
    is_server = any(marker.phase for marker in marked.markers)
    for position, split in enumerate(timeline.splits):
        with_gaps[position], recurring = sort_gaps(with_gaps[position], profile, is_server=is_server)
        timeline.recurring = merged_gaps(timeline.recurring, recurring)
        _add_gaps(timeline, split, with_gaps[position])
    timeline.short_run = find_short_run(with_gaps)
    if timeline.short_run and (device := profile.gpus[gpus[0]].device):
        timeline.short_run.launch_latency_ns = device.launch_latency_ns
    timeline.copies = parts(activity.select("name", "duration_ns", "kind").filter(pl.col("kind") == COPY))
    if len(profile.api_calls):
        _add_allocations(timeline, profile)
    return timeline, with_gaps


def _add_allocations(timeline: Timeline, profile: Profile) -> None:
    first, last = profile.dispatches.select(pl.col("start_ns").min(), END.max()).row(0)
    is_allocating = Names(profile.api_calls["name"]).matching(f"{kinds.ALLOCATING}|{kinds.FREEING}")
    calls = profile.api_calls.filter(is_allocating, pl.col("start_ns").is_between(first, last))
    timeline.allocations = parts(calls)
    timeline.allocating_ns = _share_in_calls(calls, first, last) * timeline.total("wall") if len(calls) else 0


def _add_gaps(timeline: Timeline, split: TimeSplit, activity: pl.DataFrame) -> None:
    gap = pl.col("gap_ns")
    split.pauses_ns, split.unrecorded_ns = (
        int(activity["gap_ns"].filter(activity[column]).sum()) for column in ("is_pause", "is_unrecorded")
    )
    if not activity["drained_by"].count():
        return
    stalls = activity.select("drained_by", "is_pause", duration_ns=gap)
    stalls = stalls.filter(pl.col("drained_by").is_not_null() & ~pl.col("is_pause"))
    timeline.stalls = merged_parts(timeline.stalls, parts(stalls, "drained_by"))
    timeline.longest_stall_ns += stalls.select(pl.col("duration_ns").max()).item() or 0


def _share_in_calls(calls: pl.DataFrame, first_ns: int, last_ns: int) -> float:
    """Of that span, for the mean process. Threads that are in a call at the same time count once."""
    processes = calls.drop_nulls("duration_ns").partition_by("process")
    inside_ns = sum(int(covered_until(*spans(in_order(own)), np.array([last_ns]))[0]) for own in processes)
    return inside_ns / max(len(processes) * (last_ns - first_ns), 1)


def _one_off_copy_ns(activity: pl.DataFrame) -> float:
    """The copy time, with no kernel beside it, that a longer run would not repeat."""
    is_copy = activity["kind"].to_numpy() == COPY
    if is_copy.all():
        return 0
    (starts, ends), durations_ns = spans(activity), activity["duration_ns"].to_numpy()
    names = activity["name"].to_physical().to_numpy()
    totals_ns = np.bincount(names, np.where(is_copy, 0, durations_ns))
    work_start_ns = starts[(~is_copy & (totals_ns == totals_ns.max())[names]).argmax()]  # of the kernel with most time
    later = np.flatnonzero(is_copy & (starts >= work_start_ns))
    longest = later[durations_ns[later].argmax()] if len(later) else None
    next_ns = durations_ns[later[later != longest]].max(initial=0)
    has_outlier = longest is not None and durations_ns[longest] > _OUTLIER_FACTOR * next_ns
    moments = np.array([work_start_ns, *([starts[longest], ends[longest]] if has_outlier else [])])
    early = slice(starts.searchsorted(moments.max(), side="right"))
    starts, ends, is_kernel = starts[early], ends[early], ~is_copy[early]
    exposed_ns = covered_until(starts, ends, moments) - covered_until(starts[is_kernel], ends[is_kernel], moments)
    return float(exposed_ns[0] + (max(exposed_ns[2] - exposed_ns[1] - next_ns, 0) if has_outlier else 0))


def _activity(profile: Profile, marked: MarkedSteps) -> pl.DataFrame:
    """Kernels and copies together."""
    names = kinds.names_by_kind(profile)
    kind = pl.lit(COMPUTE, pl.UInt8)
    kind = pl.when(pl.col("name").is_in(names["copy"])).then(pl.lit(COPY, pl.UInt8)).otherwise(kind)
    kind = pl.when(pl.col("name").is_in(names["communication"])).then(pl.lit(COMMUNICATION, pl.UInt8)).otherwise(kind)
    columns = ["name", "start_ns", "duration_ns", "gpu", "process"]
    host = ["thread", "launched_ns"] if len(profile.api_calls) else ["thread"]
    kernels = profile.dispatches.select(*columns, *host, marked.of_dispatch, kind=kind)
    if profile.copies.is_empty():
        return timed(kernels)
    copies = profile.copies.select(*columns, kind=pl.lit(COPY, pl.UInt8))
    copies = copies.filter(pl.col("gpu").is_in(kernels["gpu"].unique().to_list()))
    return timed(pl.concat([kernels, copies], how="diagonal"))


def _split(activity: pl.DataFrame, gpu: Gpu) -> tuple[TimeSplit, pl.DataFrame]:
    """Also returns the activity with the gap before each row."""
    starts, ends = spans(activity)
    kind = activity["kind"].to_numpy()
    gaps = gaps_before(starts, ends)
    wall_ns, idle_ns = int(ends.max() - starts[0]), int(gaps.sum())

    def covered_ns(counts: NDArray[np.bool_]) -> int:
        return wall_ns - idle_ns if counts.all() else covered(starts, np.where(counts, ends, starts))

    compute_ns = covered_ns(kind == COMPUTE)
    kernels_ns = covered_ns(kind <= COMMUNICATION) if COMMUNICATION in kind else compute_ns
    split = TimeSplit(
        gpu=gpu.label,
        device=gpu.device.name if gpu.device else gpu.target,
        wall_ns=wall_ns,
        compute_ns=compute_ns,
        communication_ns=kernels_ns - compute_ns,
        copy_ns=wall_ns - idle_ns - kernels_ns,
        idle_ns=idle_ns,
        pauses_ns=0,
    )
    return split, activity.with_columns(gap_ns=gaps)
