"""The run that a set of files records: one profile, or one for each rank."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from gfxlens.analysis.ranks.files import rank_files
from gfxlens.analysis.run.records import Filters, RunSummary, whole
from gfxlens.analysis.selection import Selection, no_such_kernel, select
from gfxlens.binaries.names import demangle
from gfxlens.errors import InputError
from gfxlens.files.finding import InputFile
from gfxlens.hardware.devices import Device
from gfxlens.profiles.formats import candidates
from gfxlens.profiles.load import load_profiles
from gfxlens.profiles.source import ProfileFile

if TYPE_CHECKING:
    from gfxlens.profiles.profile import Profile


class ReadRun(Struct):
    summary: RunSummary | None
    symbols: dict[str, str]
    other_files: list[InputFile]
    failures: list[InputError]
    profile: "Profile | None" = None
    """Unless workers read it, rank by rank."""


def read_run(files: Sequence[InputFile], selection: Selection, device: Device | None, filters: Filters) -> ReadRun:
    target = str(selection.only_target) if selection.only_target else None
    if ranks := rank_files(files):
        from gfxlens.analysis.ranks.reduction import Scope, merge_ranks

        merged = merge_ranks(ranks, Scope(filters, device, target))
        if merged and merged.summary:
            _narrow(merged.summary, selection.kernel, merged.symbols)
            if any(b"Counter_Name" in file.head for file in files):
                merged.summary.notes.append("Counter files are not read beside many traces; analyse them on their own.")
            others = [file for file in files if not candidates(ProfileFile.of(file))]
            return ReadRun(merged.summary, merged.symbols, others, merged.failures)
    loaded = load_profiles(files, target)
    if loaded.profile is None:
        return ReadRun(None, {}, loaded.other_files, loaded.failures)
    from gfxlens.analysis.ranks.comparison import Comparison
    from gfxlens.analysis.ranks.digest import digest_ranks
    from gfxlens.analysis.run.summary import in_scope, summarise_run
    from gfxlens.inputs.corrections import on_device

    profile = in_scope(on_device(loaded.profile, device, target), filters)
    summary = summarise_run(profile, filters, selection.kernel)
    if len(summary.timeline.splits) > 1:
        comparison = Comparison()
        for digest in digest_ranks(profile, summary.timeline):
            comparison.add(digest)
        summary.ranks = comparison.report([]) if len(comparison) > 1 else None
    return ReadRun(summary, profile.symbols, loaded.other_files, loaded.failures, profile)


def _narrow(summary: RunSummary, pattern: str | None, symbols: dict[str, str]) -> None:
    """After merging, since a rank need not have run the kernel."""
    if pattern is None:
        return
    chosen = select(summary.hotspots, pattern, lambda one: (demangle(one.name), symbols.get(one.name, one.name)))
    if not chosen:
        raise no_such_kernel(pattern, (demangle(one.name) for one in summary.hotspots))
    summary.hotspots, summary.ranges, summary.operators = chosen, [], []
    summary.dispatches = sum(one.calls for one in chosen)
    summary.kernel_time_ns = summary.kernel_time_ns and whole(sum(one.total_ns or 0 for one in chosen))
