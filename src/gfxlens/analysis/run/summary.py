"""A whole profile, summarised."""

import polars as pl
from msgspec.structs import replace

from gfxlens.analysis.models.instances import main_instances
from gfxlens.analysis.models.modules import module_tree
from gfxlens.analysis.models.ownership import count_ownership, own
from gfxlens.analysis.models.patterns.search import find_patterns
from gfxlens.analysis.models.replays import with_replays
from gfxlens.analysis.models.shapes import find_shapes, has_recorded_shapes, shape_notes
from gfxlens.analysis.models.step_spans import cut_steps, mark_steps, with_step_sizes
from gfxlens.analysis.models.steps import measure_steps
from gfxlens.analysis.run.attribution import has_launch_calls, parts, with_launches
from gfxlens.analysis.run.file_timeline import Attributed
from gfxlens.analysis.run.fill import work_out_fill
from gfxlens.analysis.run.filters import narrowed
from gfxlens.analysis.run.hotspots import find_hotspots
from gfxlens.analysis.run.records import Caller, Filters, RunSummary, Timeline, whole
from gfxlens.analysis.run.timeline import build_timeline
from gfxlens.analysis.selection import matches
from gfxlens.binaries.names import demangle
from gfxlens.errors import UsageError
from gfxlens.profiles.profile import Profile
from gfxlens.profiles.times import in_order
from gfxlens.wording import count

_MOST_UNTIMED_SHARE = 0.01  # of the dispatches. Totals leave these out, and with more they are unknown


def in_scope(profile: Profile, filters: Filters) -> Profile:
    """The profile as `summarise_run` takes it: narrowed, in order of time, and with each dispatch's launch or node."""
    profile = with_replays(replace(profile, dispatches=in_order(with_launches(profile))))
    return narrowed(profile if filters.window_ns == (None, None) else with_step_sizes(profile), filters)


def summarise_run(
    profile: Profile, filters: Filters, kernel: str | None = None, *, compares_steps: bool = False
) -> tuple[RunSummary, list[Caller], Attributed]:
    """Also returns the callers of the kernels that the pattern `kernel` may mean.

    The least duration narrows only the hotspots: shares and idle time remain those of the whole run.
    """
    notes, dispatches = list(profile.notes), profile.dispatches
    marked = mark_steps(profile)
    timeline, activities = build_timeline(profile, marked) if filters.range_name is None else (Timeline(), [])
    if filters.range_name is not None:
        notes.append("Wall time is not split, because other work runs between the ranges; use --window for that.")
    run_ns = _kernel_time_ns(dispatches, profile.totals)
    if run_ns is not None and dispatches["duration_ns"].has_nulls():
        notes.append("The total times leave out the dispatches that have no duration.")

    has_owners = len(profile.ranges) or len(profile.frames) or len(profile.stated_owners)
    owned = own(profile) if len(dispatches) and has_owners else None
    notes += shape_notes(profile, owned)
    if owned:
        dispatches = owned.dispatches
        if len(profile.ranges) and not has_launch_calls(profile):
            notes.append("With no HIP calls recorded, a kernel counts for the range that was open when it started.")
    steps, step_groups, periods = measure_steps(profile, marked, activities, dispatches if compares_steps else None)
    del activities
    attributed = Attributed(dispatches.with_columns(marked.of_dispatch), periods)
    if timeline.splits and (cut := len(cut_steps(profile, marked).unique("step"))):
        notes.append(f"The window holds only part of {count(cut, 'step')}, which the figures for steps leave out.")
    if filters.min_duration_ns:
        dispatches = dispatches.filter(pl.col("duration_ns") >= filters.min_duration_ns)
        if dispatches.is_empty():
            raise UsageError("no dispatch lasts as long as --min-duration")
    hotspots = find_hotspots(profile, dispatches, run_ns)
    instances = main_instances(dispatches, owned)
    for hotspot in hotspots:
        hotspot.instance = instances.get(hotspot.name)
        for launch in hotspot.launches:
            work_out_fill(launch)
    used = [profile.gpus[index] for index in dispatches["gpu"].unique().sort()] or profile.gpus
    summary = RunSummary(
        dispatches=sum(hotspot.calls for hotspot in hotspots),
        kernel_time_ns=whole(_kernel_time_ns(dispatches, profile.totals)),
        run_time_ns=whole(run_ns),
        hotspots=hotspots,
        format=profile.format,
        sources=profile.sources,
        devices=[gpu.description for gpu in used],
        timeline=timeline,
        ranges=parts(dispatches, "range"),
        operators=parts(dispatches, "operator"),
        steps=steps,
        step_groups=step_groups,
        shapes=find_shapes(owned, marked, profile.gpus) if owned else [],
        has_recorded_shapes=has_recorded_shapes(owned),
        modules=module_tree(parts(dispatches, "module")),
        patterns=find_patterns(profile.dispatches, owned),
        ownership=count_ownership(profile) if owned or profile.graphs else None,
        notes=notes,
    )
    return summary, [] if kernel is None else _callers(dispatches, profile.symbols, kernel), attributed


def _kernel_time_ns(dispatches: pl.DataFrame, totals: pl.DataFrame) -> float | None:
    times = (dispatches["duration_ns"], totals["total_ns"])
    if times[0].null_count() > _MOST_UNTIMED_SHARE * len(dispatches) or times[1].has_nulls():
        return None
    return round(sum(float(column.sum()) for column in times), 3)


def _callers(dispatches: pl.DataFrame, symbols: dict[str, str], pattern: str) -> list[Caller]:
    names = [name for name in dispatches["name"].unique() if matches(pattern, demangle(name), symbols.get(name, name))]
    by_kernel = dispatches.filter(pl.col("name").is_in(names)).partition_by("name", as_dict=True)
    return [
        Caller(str(name), column, part)
        for (name,), own in by_kernel.items()
        for column in ("range", "operator", "module")
        for part in parts(own, column)
    ]
