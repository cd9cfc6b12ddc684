"""All that the profiles recorded, as one summary: ranks compared, counters attached, and separate runs added up."""

import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from gfxlens.analysis.models.ownership_account import ownership_notes
from gfxlens.analysis.ranks.records import Digest
from gfxlens.analysis.run.kinds import kinds_in
from gfxlens.analysis.run.merging import absorb, finish
from gfxlens.analysis.run.records import Caller, Filters, Launchers, RunOptions, RunSummary, Timeline
from gfxlens.analysis.run.reduction import MODULES, Reduced, Reduction, Scope, captures_in, reduce_profile
from gfxlens.errors import GfxlensError, UnknownNameError
from gfxlens.hardware.devices import Device
from gfxlens.inputs import names
from gfxlens.inputs.captures import report_unused, use_captures
from gfxlens.inputs.readings import FEW_PROFILES, Plan, Reading, read_again, read_profiles
from gfxlens.inputs.runs import Run, group_runs
from gfxlens.inputs.sources import Sources
from gfxlens.wording import listing

if TYPE_CHECKING:
    from gfxlens.analysis.run.file_timeline import FileTimeline

_SAMPLED_FILES = 8


class Recorded(Struct):
    summary: RunSummary
    symbols: dict[str, str]
    """Mangled names by hotspot, where a profile has both."""
    callers: list[Caller]
    timelines: "list[FileTimeline]"
    """On request, as are the launchers: one for each file, or for a sample of many."""
    launchers: Launchers


def read_recorded(sources: Sources, options: RunOptions, target: str | None, kernel: str | None) -> Recorded | None:
    """None if no profile has dispatches. `kernel` only says whose callers to keep: the workload applies it."""
    profiles = sources.with_role("profile")
    traces = sum(not names.is_side_file_name(source.file.path) for source in profiles)
    are_few = traces - sum(names.is_capture_name(source.file.path) for source in profiles) <= FEW_PROFILES
    keeps_timeline = options.keeps_timeline and are_few
    scope = Scope(options.filters, kernel, keeps_timeline, traces > 1, options.compares_steps, options.keeps_timeline)
    plan = Plan(options.device, target, kinds_in, captures_in, partial(reduce_profile, scope=scope), MODULES)
    readings = read_profiles(sources, plan)
    runs = group_runs(readings, sources, as_ranks=options.as_ranks)
    total, refusals = None, list[GfxlensError]()
    for run in runs:
        total = _add(total, _one_run(run, plan, options.filters, refusals, is_alone=len(runs) == 1))
    if total is None:
        if refusals:
            raise refusals[0]
        return None
    if options.keeps_timeline and not are_few:
        total.timelines = _sample(runs, total.summary, plan, replace(scope, keeps_timeline=True))
    report_unused(sources, readings)
    finish(total.summary)
    total.summary.notes += ownership_notes(total.summary)
    notes = [*sources.questions, *(note for run in runs for note in run.notes), *total.summary.notes]
    if sum(group.steps for group in total.summary.step_groups) > len(total.summary.steps):
        notes.append(f"JSON lists only {len(total.summary.steps):,} of the steps; `step_groups` covers them all.")
    total.summary.notes = list(dict.fromkeys(notes))
    return total


def _sample(runs: list[Run], summary: RunSummary, plan: Plan, scope: Scope) -> "list[FileTimeline]":
    """Reads a few of many files again. Only the comparison of all can tell which ranks are worth drawing."""
    plan = replace(plan, reduce=partial(reduce_profile, scope=scope))
    wanted = {None, *(rank.rank for rank in summary.ranks.extremes(_SAMPLED_FILES))} if summary.ranks else None
    timelines: list[FileTimeline] = []
    used_files = 0
    for run in sorted(runs, key=lambda run: run.ranks is None):
        used = [(file, rank) for file, rank in _by_rank(run) if file.source.use.is_used]
        used_files += len(used)
        chosen = [(file, rank) for file, rank in used if wanted is None or rank in wanted]
        if chosen := chosen[: _SAMPLED_FILES - len(timelines)]:
            ranks = [rank for _, rank in chosen if rank is not None] or None
            few = replace(run, timed=read_again([file for file, _ in chosen], plan), ranks=ranks, passes=[])
            again = _one_run(few, plan, scope.filters, [], is_alone=False)
            timelines += again.timelines if again else []
    return [replace(timeline, is_sample=len(timelines) < used_files) for timeline in timelines]


def _by_rank(run: Run) -> list[tuple[Reading, int | None]]:
    ranks: Sequence[int | None] = run.ranks or [None] * len(run.timed)
    return sorted(zip(run.timed, ranks, strict=True), key=lambda pair: pair[1] or 0)


def _one_run(
    run: Run, plan: Plan, filters: Filters, refusals: list[GfxlensError], *, is_alone: bool
) -> Recorded | None:
    from gfxlens.analysis.ranks.comparison import Comparison

    total, comparison, gpus = None, Comparison(), list[tuple[str, str | None, Device | None]]()
    for reading, rank in _by_rank(run):
        reduced = _chosen(reading.reduced(plan), rank, filters, run)
        if isinstance(reduced, GfxlensError):
            refusals.append(reduced)
            for source in (reading.source, *reading.companions):
                source.pass_over("the filters leave nothing of it")
            continue
        gpus = gpus or reduced.gpus
        for digest in _digests(reduced, reading, rank, is_only_file=len(run.timed) == 1) if run.has_true_gaps else ():
            comparison.add(digest)
        _label(reduced, reading, rank, is_only_file=is_alone and len(run.timed) == 1)
        use_captures(reading, reduced.summary.ownership.captures if reduced.summary.ownership else ())
        reduced.summary.sources = _sources(reading)
        if not run.has_true_gaps:
            reduced.summary.timeline, reduced.summary.steps, reduced.summary.step_groups = Timeline(), [], []
            if reduced.timeline:
                reduced.timeline.profile.is_counter_pass = True
        timelines = [reduced.timeline] if reduced.timeline else []
        total = _add(total, Recorded(reduced.summary, reduced.symbols, reduced.callers, timelines, reduced.launchers))
    if (
        total
        and len(comparison)
        and len(comparison) + len(run.unreadable_ranks) > 1
        and not (run.ranks and filters.gpu)
    ):
        total.summary.ranks = comparison.report(run.unreadable_ranks)
    if total and run.passes:
        _add_counters(total.summary, run, gpus)
    return total


def _chosen(reduction: Reduction, rank: int | None, filters: Filters, run: Run) -> Reduced | GfxlensError:
    """Where the files are ranks, --gpu names a file."""
    if rank is None or reduction.as_rank is None:
        return reduction.own
    if re.fullmatch(rf"(?i)(rank )?{rank}", filters.gpu or ""):
        return reduction.as_rank
    known = listing((f"rank {number}" for number in sorted(run.ranks or ())), most=8)
    return UnknownNameError(f"no kernel ran on GPU {filters.gpu}; the profile has {known}")


def _digests(reduced: Reduced, reading: Reading, rank: int | None, *, is_only_file: bool) -> list[Digest]:
    if reading.identity.stated_ranks:
        return reduced.digests if is_only_file or rank is not None else []
    if rank is None:  # GPUs that run collectives are the ranks of a program that drives them all
        return reduced.digests if is_only_file and any(digest.collective_ns for digest in reduced.digests) else []
    # A rank may touch another GPU in passing; its own is the one that it keeps busy.
    return [replace(digest, rank=rank) for digest in sorted(reduced.digests, key=lambda one: -one.compute_ns)[:1]]


def _label(reduced: Reduced, reading: Reading, rank: int | None, *, is_only_file: bool) -> None:
    """The numbers of GPUs mean nothing across files."""
    if is_only_file or (rank is not None and reading.identity.stated_ranks):
        return
    labels = {}
    for index, (label, *_) in enumerate(reduced.gpus):
        of_rank = f"rank {rank} GPU {index}" if len(reduced.gpus) > 1 else f"rank {rank}"
        labels[label] = f"{label} of {reading.source.short_name}" if rank is None else of_rank
    for split in reduced.summary.timeline.splits:
        split.gpu = labels[split.gpu]
    for step in reduced.summary.steps:
        step.gpu = labels[step.gpu]
    if timeline := reduced.timeline:
        timeline.profile.gpus = [replace(gpu, label=labels[gpu.label]) for gpu in timeline.profile.gpus]


def _sources(reading: Reading) -> list[str]:
    return [source.name for source in (reading.source, *reading.companions)]


def _add(total: Recorded | None, other: Recorded | None) -> Recorded | None:
    if total and other:
        absorb(total.summary, other.summary)
        total.symbols |= other.symbols
        total.callers += other.callers
        total.timelines += other.timelines
        for launcher, (time_ns, calls) in other.launchers.items():
            known_ns, known_calls = total.launchers.get(launcher, (0, 0))
            total.launchers[launcher] = known_ns + time_ns, known_calls + calls
    return total or other


def _add_counters(summary: RunSummary, run: Run, gpus: list[tuple[str, str | None, Device | None]]) -> None:
    from gfxlens.analysis.run.counters import add_metrics
    from gfxlens.inputs.passes import counters_of
    from gfxlens.profiles.profile import Gpu

    counters = counters_of(run)
    if not any(gpu.target for gpu in counters.gpus):
        counters.gpus = [Gpu(*gpu) for gpu in gpus]
    finish(summary)
    summary.notes += add_metrics(counters, summary.hotspots)
    read = (name for files in run.passes for file in files for name in _sources(file))
    summary.sources = list(dict.fromkeys([*summary.sources, *read]))
