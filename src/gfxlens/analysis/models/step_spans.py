"""Finds the ranges that mark a run's steps, and gives each dispatch its step."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace
from numpy.typing import NDArray

from gfxlens.analysis.models.step_markers import Marker, merged, parse_marker
from gfxlens.analysis.run.attribution import launch_moments
from gfxlens.analysis.run.intervals import END
from gfxlens.profiles.profile import Profile
from gfxlens.profiles.series import nullable

_STEP_WORD = re.compile(
    r"(?i:(?<![a-z])(time_?|mini_?)?(step|iter|iteration|batch)(?![a-z]))|(?<=[a-z])(Step|Iteration)"
)
# What PyTorch and RCCL mark by themselves, and the parts that repeat within a step.
_NEVER_A_STEP = re.compile(
    r"^(Optimizer\.|## |[nr]ccl|aten::|autograd::|hip[A-Z])|DataLoader|dynamo_timed|(?i:layer|block|warm)"
)
_FEWEST_UNNAMED = 3
_LEAST_SHARE_OF_TIME, _LEAST_SHARE_OF_LAUNCHES = 0.5, 0.9


class MarkedSteps(NamedTuple):
    markers: list[Marker]
    spans: pl.DataFrame
    """The host's `process`, `start_ns` and `end_ns` for each marker. Those of a process are in order and apart."""
    of_dispatch: pl.Series
    """For each dispatch an index into `markers`, or null. It is named `step`."""


def mark_steps(profile: Profile) -> MarkedSteps:
    """`profile.dispatches` must have `launched_ns`. Backward passes launch from another thread, so any thread counts.

    A server's markers win over `ProfilerStep`, and that over the user's own ranges.
    """
    dispatches, ranges = profile.dispatches, profile.ranges.filter(~pl.col("is_operator").fill_null(False))
    ranges = ranges.drop_nulls(["name", "start_ns", "duration_ns"])
    markers: list[Marker] = []
    spans = pl.DataFrame(schema={"process": pl.Int32, "start_ns": pl.Int64, "end_ns": pl.Int64})
    if ranges.is_empty() or dispatches.is_empty():
        return MarkedSteps(markers, spans, pl.repeat(None, len(dispatches), dtype=pl.UInt32, eager=True).alias("step"))
    launches = launch_moments(profile).select("process", dispatches["duration_ns"], moment_ns="moment")
    if launches["process"].null_count() == len(launches) or ranges["process"].null_count() == len(ranges):
        launches, ranges = (frame.with_columns(process=pl.lit(None, pl.Int32)) for frame in (launches, ranges))
    ranges = ranges.select("name", "process", "start_ns", END).sort(
        "process", "start_ns", "end_ns", descending=[False, False, True]
    )
    names = ranges["name"].unique().to_list()
    known = [marker for name in names if (marker := parse_marker(name))]
    chosen = [marker for marker in known if marker.requests is not None] or known
    chosen = chosen or [Marker(name) for name in _repeated_names(names, ranges, launches)]
    if chosen:
        markers, spans = _outermost({marker.name: marker for marker in chosen}, ranges)
    steps = nullable(_containing(spans, launches), "step")
    return MarkedSteps(markers, spans, steps)


def with_step_sizes(profile: Profile) -> Profile:
    """Each dispatch gains `step_dispatches`, how many its step has on its GPU, by which a cut step shows later."""
    sizes = pl.len().over("gpu", pl.lit(mark_steps(profile).of_dispatch))
    return replace(profile, dispatches=profile.dispatches.with_columns(step_dispatches=sizes))


def cut_steps(profile: Profile, marked: MarkedSteps) -> pl.DataFrame:
    """The `gpu` and `step` of those that have lost dispatches since `with_step_sizes`."""
    if "step_dispatches" not in profile.dispatches.columns:
        return pl.DataFrame(schema={"gpu": profile.dispatches.schema["gpu"], "step": pl.UInt32})
    dispatches = profile.dispatches.select("gpu", "step_dispatches", marked.of_dispatch).drop_nulls("step")
    return dispatches.filter(pl.len().over("gpu", "step") < pl.col("step_dispatches")).select("gpu", "step").unique()


def series_of(name: str) -> str:
    """What the names of a numbered series share: `ProfilerStep` for `ProfilerStep#3`."""
    return re.sub(r"[\s#_:=/-]*\d+", "", name).strip() or name


def _outermost(by_name: dict[str, Marker], ranges: pl.DataFrame) -> tuple[list[Marker], pl.DataFrame]:
    ranges = ranges.filter(pl.col("name").is_in(list(by_name)))
    markers: list[Marker] = []
    rows = []
    open_process, open_until_ns = None, None
    for row, (name, process, start_ns, end_ns) in enumerate(ranges.iter_rows()):
        if open_until_ns is not None and process == open_process and start_ns < open_until_ns:
            markers[-1] = merged(markers[-1], by_name[name])
        else:
            markers.append(by_name[name])
            rows.append(row)
            open_process, open_until_ns = process, end_ns
    return markers, ranges[rows].drop("name")


def _containing(spans: pl.DataFrame, launches: pl.DataFrame) -> NDArray[np.int64]:
    """For each launch the row of the span around it, or -1."""
    found = np.full(len(launches), -1)
    by_process = spans.with_row_index().partition_by("process", as_dict=True)
    timed = launches.with_row_index().drop_nulls("moment_ns")
    for process, own in timed.partition_by("process", as_dict=True).items():
        if (around := by_process.get(process)) is not None:
            moments = own["moment_ns"].to_numpy()
            last = around["start_ns"].to_numpy().searchsorted(moments, side="right") - 1
            is_inside = (last >= 0) & (moments <= around["end_ns"].to_numpy()[last])
            found[own["index"].to_numpy()[is_inside]] = around["index"].to_numpy()[last[is_inside]]
    return found


def _repeated_names(names: list[str], ranges: pl.DataFrame, launches: pl.DataFrame) -> list[str]:
    """The names of the user's ranges that are steps, if any are.

    They launch most of the kernel time. Unless they are called steps, they also have one name, and next to nothing is
    launched between them. Of several series, one that is called a step wins, and then the outermost.
    """
    series = defaultdict(list)
    for name in names:
        if not _NEVER_A_STEP.search(name):
            series[series_of(name) if _STEP_WORD.search(name) else name].append(name)
    calls = dict(ranges["name"].value_counts().rows())
    best: tuple[tuple[bool, bool, int, float], list[str]] | None = None
    for key, members in sorted(series.items()):
        is_called_step = bool(_STEP_WORD.search(members[0]))
        if not is_called_step and calls[key] < _FEWEST_UNNAMED:
            continue
        _, spans = _outermost({name: Marker(name) for name in members}, ranges)
        found = _containing(spans, launches)
        inside = launches.filter(found >= 0)
        share = float(inside["duration_ns"].sum()) / (float(launches["duration_ns"].sum()) or 1)
        if share < _LEAST_SHARE_OF_TIME:
            continue
        repeats = len(np.unique(found[found >= 0])) // inside["process"].n_unique()
        meanwhile = launches["moment_ns"].is_between(spans["start_ns"].min(), spans["end_ns"].max()).sum()
        is_all_the_work = len(inside) >= _LEAST_SHARE_OF_LAUNCHES * int(meanwhile)
        if repeats > 1 if is_called_step else repeats >= _FEWEST_UNNAMED and is_all_the_work:
            rank = is_called_step, is_all_the_work, -repeats, share
            if best is None or rank > best[0]:
                best = rank, members
    return best[1] if best else []
