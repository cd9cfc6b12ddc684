"""Measures each step on each GPU from its kernels, and sums like steps up in groups."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gfxlens.analysis.models.records import MOST_LISTED_STEPS, Step
from gfxlens.analysis.models.step_markers import Marker
from gfxlens.analysis.models.step_spans import MarkedSteps, cut_steps, series_of
from gfxlens.analysis.run.attribution import parts
from gfxlens.analysis.run.intervals import END, Times, covered_between, spans
from gfxlens.analysis.run.records import COMMUNICATION, COMPUTE, COPY, PERCENTILES, WALL_PARTS, StepGroup, Timing, whole
from gfxlens.profiles.profile import Profile
from gfxlens.profiles.times import timed
from gfxlens.wording import count

_WARM_UP_FACTOR = 2
_COMPLETE_SHARE, _COMPLETE_SHARE_OF_TWO = 0.9, 0.5
_SEQUENCE = ["gpu", "process"]
_WALL = pl.col("wall_ns")


def measure_steps(
    profile: Profile, marked: MarkedSteps, activities: list[pl.DataFrame], dispatches: pl.DataFrame | None = None
) -> tuple[list[Step], list[StepGroup], pl.DataFrame]:
    """`activities` are those of `build_timeline`. Given the run's `dispatches`, groups also list their kernels.

    The frame has the `gpu`, `step` and `end_ns` of each listed step.
    """
    if not activities or not marked.of_dispatch.count():
        return [], [], pl.DataFrame()
    names = {marker: group_name(marker) for marker in set(marked.markers)}
    groups = pl.Series([names[marker] for marker in marked.markers])
    steps = _periods(activities, marked)
    steps = steps.join(cut_steps(profile, marked), on=["gpu", "step"], how="anti", maintain_order="left")
    if steps.is_empty():
        return [], [], pl.DataFrame()
    steps = _with_set_apart(steps.with_columns(group=groups.gather(steps["step"])))
    listed = steps.sort("start_ns", "gpu", maintain_order=True).head(MOST_LISTED_STEPS)
    counted = steps.filter(pl.col("set_apart").is_null())
    summed = _groups(steps, marked.markers)
    if dispatches is not None:
        _add_kernels({group.name: group for group in summed}, dispatches.with_columns(marked.of_dispatch), counted)
    records = [_step(row, marked.markers[row["step"]], profile) for row in listed.rows(named=True)]
    return records, summed, listed.select("gpu", "step", "end_ns")


def group_name(marker: Marker) -> str:
    words = [marker.phase or series_of(marker.name)]
    if marker.requests is not None:
        words.append(count(marker.requests, "request"))
    if marker.tokens not in (None, marker.requests):
        words.append(count(marker.tokens or 0, "token"))
    return ", ".join(words)


def _periods(activities: list[pl.DataFrame], marked: MarkedSteps) -> pl.DataFrame:
    """A step lasts from the end of the one before it to the end of its last kernel, so no time falls between steps.

    The first step, and one that follows a pause, begins with its first kernel.
    """
    kernels = pl.concat(activity[["gpu", "step", "start_ns", "duration_ns"]] for activity in activities)
    steps = kernels.group_by("gpu", "step").agg(
        pl.col("start_ns").min(), END.max(), dispatches=pl.len(), kernel_time_ns=pl.col("duration_ns").sum()
    )
    steps = steps.drop_nulls("step").sort("gpu", "step")
    steps = steps.with_columns(process=marked.spans["process"].gather(steps["step"]))
    steps = steps.with_columns(pl.col("end_ns").cum_max().over(_SEQUENCE))
    befores = steps.select(pl.col("end_ns").shift().over(_SEQUENCE).fill_null(pl.col("start_ns"))).to_series()
    gpus, *times = (column.to_numpy() for column in (steps["gpu"], befores, steps["start_ns"], steps["end_ns"]))
    splits = [_split(activity, *(column[gpus == activity["gpu"][0]] for column in times)) for activity in activities]
    return steps.with_columns(**{name: np.concatenate([split[name] for split in splits]) for name in splits[0]})


def _split(activity: pl.DataFrame, befores: Times, firsts: Times, ends: Times) -> dict[str, NDArray[Any]]:
    """The columns for one GPU's steps, from the ends of those before them and the bounds of their own kernels."""
    pauses = _gaps(activity, "is_pause")
    starts = np.where(covered_between(*pauses, befores, firsts) > 0, firsts, befores)

    (began, ended), kinds = spans(activity), activity["kind"].to_numpy()
    compute, kernels, busy = (
        covered_between(began[kinds <= kind], ended[kinds <= kind], starts, ends)
        for kind in (COMPUTE, COMMUNICATION, COPY)
    )
    unrecorded = covered_between(*_gaps(activity, "is_unrecorded"), starts, ends)
    wall = ends - starts - unrecorded
    return {
        "start_ns": starts,
        "wall_ns": wall,
        "compute_ns": compute,
        "communication_ns": kernels - compute,
        "copy_ns": busy - kernels,
        "idle_ns": wall - busy,
        "is_paused": covered_between(*pauses, befores, ends) > unrecorded,
    }


def _gaps(activity: pl.DataFrame, flag: str) -> tuple[Times, Times]:
    stops, lengths = (activity[column].filter(activity[flag]).to_numpy() for column in ("start_ns", "gap_ns"))
    return stops - lengths, stops


def _with_set_apart(steps: pl.DataFrame) -> pl.DataFrame:
    """Says why a step is not a fair sample of its group. A group with no fair sample keeps what it has."""
    like = [*_SEQUENCE, "group"]
    position, dispatches = pl.int_range(pl.len()), pl.col("dispatches")
    steps = steps.with_columns(
        is_first=(position == 0).over(_SEQUENCE), is_inner=position.is_between(1, pl.len() - 2).over(_SEQUENCE)
    )
    usual = _COMPLETE_SHARE * dispatches.filter("is_inner").median()
    is_short = (dispatches < usual.fill_null(_COMPLETE_SHARE_OF_TWO * dispatches.max())).over(like)
    is_still_slow = (pl.col("is_first") | (_WARM_UP_FACTOR * _WALL.median() < _WALL)).cum_min().over(like)
    steps = steps.with_columns(
        set_apart=pl.when(is_short & ~pl.col("is_inner"))
        .then(pl.lit("incomplete"))
        .when("is_first")
        .then(pl.lit("first"))
        .when("is_paused")
        .then(pl.lit("paused"))
        .when(is_still_slow)
        .then(pl.lit("warm-up"))
    )
    set_apart = pl.col("set_apart")
    has_sample = set_apart.is_null().any().over(like)
    return steps.with_columns(pl.when(has_sample | (set_apart == "incomplete")).then(set_apart))


def _step(row: dict[str, Any], marker: Marker, profile: Profile) -> Step:
    fields = {name: row[name] for name in Step.__struct_fields__ if name in row}
    fields |= {name: getattr(marker, name) for name in ("name", "phase", "requests", "tokens")}
    fields |= {"gpu": profile.gpus[row["gpu"]].label, "kernel_time_ns": whole(round(row["kernel_time_ns"], 3))}
    return Step(**fields)


def _timing(column: str) -> pl.Expr:
    times = pl.col(column).filter(pl.col("set_apart").is_null())
    percentiles = {name: times.quantile(share, "linear") for name, share in PERCENTILES.items()}
    figures = {"total_ns": times.sum(), "mean_ns": times.mean(), "deviation_ns": times.std(), **percentiles}
    return pl.struct(times.len().alias("calls"), *(figure.alias(name) for name, figure in figures.items())).alias(
        column
    )


def _groups(steps: pl.DataFrame, markers: list[Marker]) -> list[StepGroup]:
    is_counted = pl.col("set_apart").is_null()
    rows = steps.group_by("group", maintain_order=True).agg(
        _timing("wall_ns"),
        _timing("kernel_time_ns"),
        pl.col("dispatches", *(f"{part}_ns" for part in WALL_PARTS)).filter(is_counted).sum(),
        pl.col("step").first(),
        pl.col("set_apart").drop_nulls().value_counts(),
        steps=pl.len(),
        set_apart_ns=_WALL.filter(~is_counted).sum(),
        gpus=pl.struct(_SEQUENCE).n_unique(),
    )
    groups = []
    for row in rows.rows(named=True):
        marker = markers[row.pop("step")]
        groups.append(
            StepGroup(
                name=row.pop("group"),
                phase=marker.phase,
                requests=marker.requests,
                tokens=marker.tokens,
                wall=Timing(**row.pop("wall_ns")),
                kernel_time=Timing(**row.pop("kernel_time_ns")),
                set_apart=dict(sorted((entry["set_apart"], entry["count"]) for entry in row.pop("set_apart"))),
                **row,
            )
        )
    return sorted(groups, key=StepGroup.rank)


def _add_kernels(groups: dict[str, StepGroup], dispatches: pl.DataFrame, counted: pl.DataFrame) -> None:
    """A kernel of no step counts here for the step during which it ran, as it does in that step's wall time."""
    periods = counted.select("gpu", "end_ns", during="step", began_ns="start_ns").sort("end_ns")
    calls = timed(dispatches).join_asof(
        periods, left_on="start_ns", right_on="end_ns", by="gpu", strategy="forward", check_sortedness=False
    )
    calls = calls.with_columns(
        step=pl.coalesce("step", pl.when(pl.col("start_ns") >= pl.col("began_ns")).then("during"))
    )
    calls = calls.join(counted.select("gpu", "step", "group"), on=["gpu", "step"], maintain_order="left")
    time = pl.col("duration_ns")
    # The calls of a step speed up and slow down together, so the spread between steps counts where it is the larger.
    between_steps = pl.col("step_mean_ns").filter("opens_step").std() * (pl.len() / pl.col("opens_step").sum()).sqrt()
    in_step = ["gpu", "step", "name"]
    timings = (
        calls.with_columns(step_mean_ns=time.mean().over(in_step), opens_step=pl.struct(in_step).is_first_distinct())
        .group_by("group", "name", maintain_order=True)
        .agg(
            calls=pl.len(),
            total_ns=time.sum(),
            mean_ns=time.mean(),
            deviation_ns=pl.max_horizontal(time.std(), between_steps),
        )
    )
    for row in timings.rows(named=True):
        group, name = groups[row.pop("group")], row.pop("name")
        group.kernels[name] = Timing(**row)
    for (name,), own in calls.partition_by("group", as_dict=True).items():
        groups[str(name)].operators = parts(own, "operator")
