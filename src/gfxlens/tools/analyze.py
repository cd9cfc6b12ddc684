"""What is wrong, and what to do first."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from gfxlens.analysis.depth import has_code
from gfxlens.analysis.finding import Finding
from gfxlens.analysis.gaps import not_judged
from gfxlens.analysis.loading import passed_over
from gfxlens.analysis.models.headline import headline
from gfxlens.analysis.run.next_step import next_recording
from gfxlens.analysis.run.records import Filters, RunOptions, RunSummary
from gfxlens.analysis.stalls.records import TraceSummary
from gfxlens.analysis.workload import Workload
from gfxlens.binaries.blob import Skipped
from gfxlens.files.paths import PathLike
from gfxlens.inputs.cluster import on_cluster
from gfxlens.inputs.sources import FileUse
from gfxlens.tools.devices import resolve_device
from gfxlens.tools.judged import judged_workload
from gfxlens.tools.kernels import Names, WorkgroupSize, make_selection
from gfxlens.tools.marking import read_only


class BinarySummary(Struct):
    kernels: int
    judged_kernels: int
    """With a profile or a thread trace, only those that ran."""
    code_objects: int
    instructions: int
    """A function that several kernels call counts once for each."""
    undecoded_bytes: int
    kernels_by_target: dict[str, int]
    targets: list[str]
    """All that the inputs hold, selected or not."""
    compilers: dict[str, int]
    unknown_targets: list[str]
    kernels_with_unknown_lds: int
    """Of those judged: Triton kernels without their JSON."""
    host_only_files: int
    other_files: int
    quick_kernels: int = 0
    """Of those judged, the ones whose lane addresses were not followed, to save time."""


class Analysis(Struct):
    findings: list[Finding]
    """Most important first."""
    summary: RunSummary | None
    """With a profile."""
    binaries: BinarySummary | None
    skipped: list[Skipped]
    traces: list[TraceSummary] = []
    """Thread traces and PC samples, longest first."""
    files: list[FileUse] = []
    """Every input file, used or not."""
    not_judged: list[str] = []
    """What these inputs cannot show, each with the input that would."""


@read_only
def analyze(
    *paths: PathLike,
    target: Names = None,
    device: str | None = None,
    kernel: str | None = None,
    workgroup_size: WorkgroupSize = None,
    window_ns: tuple[float | None, float | None] = (None, None),
    range_name: str | None = None,
    gpu: int | str | None = None,
    min_duration_ns: float = 0,
    scheduler: str | None = None,
    as_ranks: bool = False,
    deep: bool = False,
) -> Analysis:
    """Ranked findings for binaries and profiles, and the stalls in thread traces and PC samples.

    With `target` or `device`, only code that runs there is judged, and its absence is a finding. The window, range, GPU
    and least duration narrow a profile. `scheduler` is the address of a Dask cluster that does the reading.
    `as_ranks` says that the profiles are the ranks of one job, where the files do not show it. `deep` follows the
    lanes' addresses in every kernel, and not only in those that are few, hot or named.
    """
    narrowing = (window_ns, range_name, gpu, min_duration_ns)
    return analysis_of(examine(paths, target, device, kernel, workgroup_size, *narrowing, scheduler, as_ranks, deep))


def examine(
    paths: Sequence[PathLike],
    target: Names,
    device: str | None,
    kernel: str | None,
    workgroup_size: WorkgroupSize,
    window_ns: tuple[float | None, float | None],
    range_name: str | None,
    gpu: int | str | None,
    min_duration_ns: float,
    scheduler: str | None,
    as_ranks: bool,
    deep: bool,
    *,
    keeps_timeline: bool = False,
) -> Workload:
    selection = make_selection(target, device, kernel, workgroup_size)
    filters = Filters(window_ns, range_name, None if gpu is None else str(gpu), min_duration_ns)
    with on_cluster(scheduler):
        card = resolve_device(device) if device else None
        return judged_workload(
            paths, selection, RunOptions(card, filters, as_ranks, keeps_timeline), depth="deep" if deep else "default"
        )


def analysis_of(workload: Workload) -> Analysis:
    run, sources = workload.run, workload.sources
    if run:
        run.headline = headline(run) if run.is_of_model else ""
        run.next_command_reason, run.next_command = next_recording(run)
    binaries = _summary(workload) if workload.inventory.has_code else None
    return Analysis(
        workload.findings, run, binaries, sources.skipped, workload.traces, sources.files, not_judged(workload)
    )


def _summary(workload: Workload) -> BinarySummary:
    inventory, kernels = workload.inventory, workload.built_kernels
    cases = [case for case in workload.cases if case.has_binary]
    inspections = [case.inspection for case in cases if case.inspection]
    on_each_target = {(kernel.target, kernel.processor): kernel for kernel in kernels}.values()
    summaries = [inspection.summary for inspection in inspections if inspection.summary]
    host_only_files, other_files = passed_over(workload.sources)
    return BinarySummary(
        instructions=sum(summary.instructions for summary in summaries),
        undecoded_bytes=sum(summary.undecoded_bytes for summary in summaries),
        kernels=len(kernels),
        judged_kernels=len(inspections),
        code_objects=inventory.code_objects,
        kernels_by_target=dict(sorted(Counter(kernel.target for kernel in kernels).items())),
        targets=inventory.targets,
        compilers=inventory.compilers,
        unknown_targets=sorted({kernel.target for kernel in on_each_target if kernel.constants is None}),
        kernels_with_unknown_lds=sum(case.kernel.occupancy.is_upper_bound for case in cases if case.kernel),
        host_only_files=host_only_files,
        other_files=other_files,
        quick_kernels=sum(not case.is_deep for case in filter(has_code, cases)),
    )
