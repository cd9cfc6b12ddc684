"""What is kept of one profile. This runs in the worker that read it."""

from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from gfxlens.analysis.ranks.records import Digest
from gfxlens.analysis.run.records import Caller, Filters, Launchers, RunSummary
from gfxlens.errors import GfxlensError, InputError
from gfxlens.hardware.devices import Device
from gfxlens.inputs.identity import rank_in
from gfxlens.profiles.captures import Capture

if TYPE_CHECKING:
    from gfxlens.analysis.run.file_timeline import FileTimeline
    from gfxlens.profiles.profile import Profile

MODULES = ("gfxlens.analysis.run.summary", "gfxlens.analysis.run.file_timeline")
"""What reducing imports, and a process that only merges the results does without."""


class Scope(Struct, frozen=True):
    filters: Filters
    kernel: str | None
    keeps_timeline: bool
    has_peers: bool
    """Whether other files may turn out to be further ranks."""
    compares_steps: bool = False
    keeps_launchers: bool = False


class Reduced(Struct):
    summary: RunSummary
    symbols: dict[str, str]
    gpus: list[tuple[str, str | None, Device | None]]
    """The label, target and card of each."""
    digests: list[Digest]
    """For each rank that the file states, or else for each GPU."""
    callers: list[Caller]
    """Of the kernels that `Scope.kernel` may mean."""
    timeline: "FileTimeline | None"
    launchers: Launchers


class Reduction(Struct):
    own: Reduced | GfxlensError
    """The error says why the filters leave nothing."""
    as_rank: Reduced | GfxlensError | None = None
    """With --gpu, for a file that may be the rank of that number: the same without that filter."""


def reduce_profile(profile: "Profile", scope: Scope) -> Reduction:
    reduction = Reduction(_reduced(profile, scope, scope.filters))
    if (
        scope.has_peers
        and scope.filters.gpu is not None
        and not any(rank_in(gpu.label) is not None for gpu in profile.gpus)
    ):
        reduction.as_rank = _reduced(profile, scope, replace(scope.filters, gpu=None))
    return reduction


def _reduced(whole: "Profile", scope: Scope, filters: Filters) -> Reduced | GfxlensError:
    from gfxlens.analysis.run.file_timeline import file_timeline, launchers_of
    from gfxlens.analysis.run.summary import in_scope, summarise_run

    try:
        profile = in_scope(whole, filters)
        summary, callers, attributed = summarise_run(
            profile, filters, scope.kernel, compares_steps=scope.compares_steps
        )
    except InputError:
        raise
    except GfxlensError as error:
        return error
    gpus = [(gpu.label, gpu.target, gpu.device) for gpu in profile.gpus]
    digests = _digests(profile, summary) if scope.has_peers or len(summary.timeline.splits) > 1 else []
    timeline = file_timeline(whole, profile, attributed) if scope.keeps_timeline else None
    launchers = launchers_of(attributed.dispatches, filters.min_duration_ns) if scope.keeps_launchers else {}
    return Reduced(summary, profile.symbols, gpus, digests, callers, timeline, launchers)


def captures_in(profile: "Profile", source: str) -> list[Capture]:
    from gfxlens.analysis.models.graphs import packed_captures

    return packed_captures(profile, source)


def _digests(profile: "Profile", summary: RunSummary) -> list[Digest]:
    """GPUs that state no rank are numbered for now. Only the other files can show whether they are ranks."""
    from gfxlens.analysis.ranks.digest import digest_ranks

    timeline = summary.timeline
    if not any(rank_in(gpu.label) is not None for gpu in profile.gpus):
        used = [split.gpu for split in timeline.splits]
        labels = {label: f"rank {position}" for position, label in enumerate(used)}
        profile = replace(profile, gpus=[replace(gpu, label=labels.get(gpu.label, gpu.label)) for gpu in profile.gpus])
        timeline = replace(timeline, splits=[replace(split, gpu=labels[split.gpu]) for split in timeline.splits])
    return digest_ranks(profile, timeline)
