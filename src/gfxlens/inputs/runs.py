"""Groups the profiles into runs, each with its ranks and its counter passes, so that everything counts once."""

import math
from collections import defaultdict

from msgspec import Struct

from gfxlens.inputs import names
from gfxlens.inputs.identity import Identity
from gfxlens.inputs.ranks import are_peers, number_ranks, stated_ranks
from gfxlens.inputs.readings import Reading
from gfxlens.inputs.sources import Source, Sources
from gfxlens.wording import count, listing


class Run(Struct):
    """One execution of a program, and the reruns that measured its counters."""

    timed: list[Reading]
    """The files whose times add up: one, or one for each process."""
    passes: list[list[Reading]] = []
    """The files of each counter pass. The first may be `timed` itself."""
    ranks: list[int] | None = None
    """Of each timed file, if they are the ranks of a job and can be told apart."""
    unreadable_ranks: list[int] = []
    has_true_gaps: bool = True
    """False for a trace that was recorded along with counters, which run the kernels one at a time."""
    notes: list[str] = []


def group_runs(readings: list[Reading], sources: Sources, *, as_ranks: bool = False) -> list[Run]:
    """`as_ranks` is the user's word that the traces are of one job."""
    distinct, counted = _without_copies(_without_beginnings(_without_merged_parts(readings, sources), sources), sources)
    traces = [one for one in distinct if not (one.identity.is_summary or one.identity.is_counter_pass)]
    traces = _without_captures(traces, sources)
    runs = _jobs([trace for trace in traces if trace not in counted], as_ranks)
    if as_ranks or len(runs) == 1 or sum(len(run.timed) > 1 for run in runs) == 1:
        for run in runs:
            _number(run, runs, sources)
    for files in _passes([one for one in distinct if one.identity.counters or one.identity.is_counter_pass]):
        _add_pass(runs, files, {twin: trace for trace, twin in counted.items()}, sources)
    for trace in counted:
        if not any(trace in run.timed for run in runs):
            trace.source.pass_over(f"has the same dispatches as {counted[trace].source.name}")
    for summary in (one for one in distinct if one.identity.is_summary):
        _add_summary(runs, summary, sources)
    for number, run in enumerate(runs):
        _mark_used(run, number)
    for reading in readings:
        for companion in reading.companions:
            if not companion.use.is_used:
                companion.pass_over(f"belongs to {reading.source.name}, which is not used")
    if len(runs) > 1:
        sources.questions.append(_question(runs))
    return runs


def _without_merged_parts(readings: list[Reading], sources: Sources) -> list[Reading]:
    """`rocpd merge` copies whole recordings, with their GUIDs, into one file."""
    dropped: set[Reading] = set()
    for merged in sorted(readings, key=lambda reading: -len(reading.identity.guids)):
        guids = merged.identity.guids
        if len(guids) < 2 or merged in dropped:
            continue
        for part in readings:
            if part not in dropped and part.identity.guids != guids and not part.identity.guids.isdisjoint(guids):
                dropped.add(part)
                if part.identity.guids < guids:
                    sources.skip(part.source, "copy", f"is part of {merged.source.name}, and counts once")
                else:
                    reason = f"shares some of its processes with {merged.source.name}, which would count twice"
                    sources.skip(part.source, "left-out", reason)
    return [reading for reading in readings if reading not in dropped]


def _without_beginnings(readings: list[Reading], sources: Sources) -> list[Reading]:
    by_start = defaultdict(list)
    for reading in readings:
        by_start[reading.identity.span_ns and reading.identity.span_ns[0]].append(reading)
    kept = []
    for reading in readings:
        others = by_start[reading.identity.span_ns[0]] if reading.identity.span_ns else []
        if whole := next(
            (one for one in others if reading.identity.is_start_of(one.identity) and _may_repeat(reading, one)), None
        ):
            sources.skip(reading.source, "copy", f"repeats the first rows of {whole.source.name}, which count once")
        else:
            kept.append(reading)
    return kept


def _without_copies(readings: list[Reading], sources: Sources) -> tuple[list[Reading], dict[Reading, Reading]]:
    """Also returns, for each trace that was recorded along with counters, the file that holds those."""
    kept, counted = [], {}
    by_total: dict[int, list[Reading]] = defaultdict(list)
    # Of equals, the one that knows its GPU: a copy in another folder has lost its companions.
    for reading in sorted(readings, key=lambda one: (*_yields(one.identity), not one.identity.targets)):
        identity = reading.identity
        bucket = round(1e5 * math.log1p(max(identity.total_ns, 0)))
        near = (other for offset in (0, -1, 1) for other in by_total.get(bucket + offset, ()))
        twins = [other for other in near if identity.has_same_times(other.identity) and _may_repeat(reading, other)]
        if twin := next(
            (one for one in twins if not identity.counters or identity.has_same_counters(one.identity)), None
        ):
            if identity.format == twin.identity.format:
                sources.skip(reading.source, "copy", f"repeats {twin.source.name}, and counts once")
            else:
                reading.source.pass_over(f"the same run as {twin.source.name}")
            continue
        if twins and identity.is_counter_pass and not twins[0].identity.is_counter_pass:
            counted[twins[0]] = reading
        kept.append(reading)
        by_total[bucket].append(reading)
    return kept, counted


def _yields(identity: Identity) -> tuple[bool, bool]:
    """Counter passes rerun the program, and a summary repeats a trace, so both yield to a trace."""
    return identity.is_summary, identity.is_counter_pass


def _may_repeat(reading: Reading, other: Reading) -> bool:
    """Ranks can be alike to the nanosecond only if they were made up, but then their numbers tell them apart."""
    ours, theirs = stated_ranks(reading), stated_ranks(other)
    return not (ours and theirs and ours.isdisjoint(theirs))


def _without_captures(traces: list[Reading], sources: Sources) -> list[Reading]:
    """The kernels in the trace of a graph's capture are warm-up, not part of the run that replays the graph.

    What is captured does not run, so the two traces need have no kernel in common.
    """
    replays = [trace for trace in traces if trace.identity.replays_graphs and not trace.identity.captures_graphs]
    kept = []
    for trace in traces:
        replay = None
        if trace.identity.captures_graphs and not trace.identity.replays_graphs:
            replay = next((replay for replay in replays if trace.identity.fits_gpu(replay.identity)), None)
        if replay:
            reason = f"captures the graphs that {replay.source.file.path.name} replays, so its kernels are warm-up"
            sources.skip(trace.source, "left-out", reason)
        else:
            kept.append(trace)
    return kept


def _jobs(traces: list[Reading], as_ranks: bool) -> list[Run]:
    runs: list[Run] = []
    for trace in sorted(traces, key=lambda trace: trace.source.name):
        job = next((run for run in runs if as_ranks or _belongs(trace, run)), None)
        if job:
            job.timed.append(trace)
        else:
            runs.append(Run([trace]))
    return runs


def _belongs(trace: Reading, run: Run) -> bool:
    """Pipeline stages differ, so the latest member may be a peer where the first is not."""
    return are_peers(run.timed[0], trace) or are_peers(run.timed[-1], trace)


def _number(run: Run, runs: list[Run], sources: Sources) -> None:
    """Files that cannot be read keep their places among the ranks."""
    patterns = {names.without_numbers(reading.source.file.path) for reading in run.timed}
    unreadable = {skipped.source for skipped in sources.skipped if skipped.kind == "unreadable"}
    broken: list[Source] = [
        source
        for source in sources.with_role("profile")
        if source.name in unreadable and names.without_numbers(source.file.path) in patterns
    ]
    if len(run.timed) == 1 and not (broken and len(runs) == 1 and run.timed[0].identity.gpus_in_collectives == 1):
        return
    numbering = number_ranks([source.file.path for source in (*(one.source for one in run.timed), *broken)])
    claims = [one.identity.stated_ranks or {rank} for one, rank in zip(run.timed, numbering.ranks, strict=False)]
    claimed = {rank for claim in claims for rank in claim}
    rivals = (one for other in runs if other is not run for one in other.timed if one.identity.collectives)
    if len(claimed) < sum(map(len, claims)) or any(
        claimed & one.identity.stated_ranks and one.identity.is_same_program(run.timed[0].identity) for one in rivals
    ):
        run.notes.append(
            "Several files claim the same rank, so they are added up but not compared. Give the files of one job."
        )
        return
    run.ranks = [min(claim) for claim in claims]
    is_stated_inside = all(reading.identity.stated_ranks for reading in run.timed)
    if numbering.is_stated or not is_stated_inside:
        run.unreadable_ranks = numbering.ranks[len(run.timed) :]
    if not (numbering.is_stated or is_stated_inside):
        run.notes.append(
            f"The files do not state their ranks, so the {count(len(run.timed), 'rank')} are numbered in the order of "
            "their names."
        )


def _passes(readings: list[Reading]) -> list[list[Reading]]:
    """The processes of one pass measure the same counters, at one time or into one folder under their own IDs."""
    passes: list[list[Reading]] = []
    # The first pass gives the times, so it should have them, and for all kernels.
    for reading in sorted(readings, key=lambda one: (not one.identity.total_ns, -len(one.identity.kernels))):
        files = next((files for files in passes if _is_same_pass(files[0], reading)), None)
        if files:
            files.append(reading)
        else:
            passes.append([reading])
    return passes


def _is_same_pass(first: Reading, other: Reading) -> bool:
    ours, theirs = first.identity, other.identity
    if (ours.format, ours.counters) != (theirs.format, theirs.counters) or not ours.fits_gpu(theirs):
        return False
    paths = first.source.file.path, other.source.file.path
    are_processes = paths[0].parent == paths[1].parent and all(path.name[0].isdigit() for path in paths)
    return are_processes or are_peers(first, other)


def _add_pass(runs: list[Run], files: list[Reading], traces: dict[Reading, Reading], sources: Sources) -> None:
    """`traces` has, for a counter file, the trace that was recorded along with it."""
    identity = files[0].identity
    run = next((run for run in runs if any(_is_rerun(identity, one.identity) for one in _members(run))), None)
    if run is None:
        runs.append(Run([traces.get(file, file) for file in files], [files], has_true_gaps=False))
    elif files[0] in run.timed:
        run.passes.append(files)
    elif earlier := next((other[0] for other in run.passes if _adds_nothing(identity, other[0].identity)), None):
        for file in files:
            reason = f"measures what {earlier.source.name} does, so it is another run; `gfxlens diff` compares the two"
            sources.skip(file.source, "left-out", reason)
    else:
        run.passes.append(files)


def _is_rerun(identity: Identity, other: Identity) -> bool:
    """A pass may have been limited to a few kernels, and a trace to a part of the run."""
    return identity.is_within(other) or (
        not other.is_counter_pass and other.kernels <= identity.kernels and other.is_within(identity)
    )


def _members(run: Run) -> list[Reading]:
    return [*run.timed, *(files[0] for files in run.passes)]


def _adds_nothing(identity: Identity, other: Identity) -> bool:
    return identity.counters <= other.counters and identity.kernels <= other.kernels


def _add_summary(runs: list[Run], summary: Reading, sources: Sources) -> None:
    traces = (one for run in runs for one in run.timed if not one.identity.is_summary)
    if trace := next((trace for trace in traces if summary.identity.is_within(trace.identity)), None):
        reason = f"sums up the same kernels as {trace.source.name}, but with other totals, so it is not added"
        sources.skip(summary.source, "left-out", reason)
    else:
        runs.append(Run([summary]))


def _mark_used(run: Run, number: int) -> None:
    for reading in (*run.timed, *(file for files in run.passes for file in files)):
        reading.source.use.format = reading.identity.format
        for source in (reading.source, *reading.companions):
            source.mark_used()
            source.use.run = number
    for reading, rank in zip(run.timed, run.ranks or (), strict=False):
        reading.source.use.rank = rank
    reruns = [files for files in run.passes if not files[0].identity.has_same_times(run.timed[0].identity)]
    if reruns:
        others = count(len(reruns), "other counter pass", "other counter passes")
        first = run.timed[0].source.short_name
        run.notes.append(f"Times are from {first}. Those of {others} of the same kernels are not added.")


def _question(runs: list[Run]) -> str:
    firsts = listing((run.timed[0].source.short_name for run in runs), most=3)
    traces = sum(run.has_true_gaps and not run.timed[0].identity.is_summary for run in runs)
    if_ranks = " If they are the ranks of one job, give --as-ranks." if traces > 1 else ""
    return (
        f"Nothing shows that {firsts} belong together, so they are added up as {len(runs):,} separate runs. Give one "
        f"at a time, or compare two with `gfxlens diff`.{if_ranks}"
    )
