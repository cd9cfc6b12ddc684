"""What is wrong, and what to do first."""

from collections.abc import Sequence

from msgspec import Struct

from gfxlens.analysis.inventory import Inventory, holds_code
from gfxlens.analysis.run.next_step import next_recording
from gfxlens.analysis.run.records import Filters, RunSummary
from gfxlens.analysis.selection import Selection
from gfxlens.analysis.stalls.records import TraceSummary
from gfxlens.binaries.blob import Skipped
from gfxlens.files.paths import PathLike
from gfxlens.inputs.cluster import on_cluster
from gfxlens.rules.engine import apply, ranked
from gfxlens.rules.measured import check_run
from gfxlens.rules.registry import BUILD_RULES
from gfxlens.rules.rule import Finding
from gfxlens.rules.subjects import BuildSubject
from gfxlens.tools.devices import resolve_device
from gfxlens.tools.inputs import Inputs, read_inputs
from gfxlens.tools.kernels import Names, make_selection
from gfxlens.tools.marking import read_only


class BinarySummary(Struct):
    kernels: int
    code_objects: int
    instructions: int
    """A function that several kernels call counts once for each."""
    undecoded_bytes: int
    kernels_by_target: dict[str, int]
    targets: list[str]
    """All that the inputs hold, selected or not."""
    compilers: dict[str, int]
    unknown_targets: list[str]
    host_only_files: int
    other_files: int


class Analysis(Struct):
    findings: list[Finding]
    """Most important first."""
    summary: RunSummary | None
    """With a profile."""
    binaries: BinarySummary | None
    skipped: list[Skipped]
    traces: list[TraceSummary] = []
    """Thread traces and PC samples, longest first."""


class Examined(Struct):
    """An analysis, with what it was made from."""

    analysis: Analysis
    inputs: Inputs
    selection: Selection


@read_only
def analyze(
    *paths: PathLike,
    target: Names = None,
    device: str | None = None,
    kernel: str | None = None,
    workgroup_size: int | None = None,
    window_ns: tuple[float | None, float | None] = (None, None),
    range_name: str | None = None,
    gpu: int | str | None = None,
    min_duration_ns: float = 0,
    scheduler: str | None = None,
) -> Analysis:
    """Ranked findings for binaries and profiles, and the stalls in thread traces and PC samples.

    With `target` or `device`, only code that runs there is judged, and its absence is a finding. The window, range, GPU
    and least duration narrow a profile. `scheduler` is the address of a Dask cluster that does the reading.
    """
    narrowing = (window_ns, range_name, gpu, min_duration_ns)
    return examine(paths, target, device, kernel, workgroup_size, *narrowing, scheduler).analysis


def examine(
    paths: Sequence[PathLike],
    target: Names,
    device: str | None,
    kernel: str | None,
    workgroup_size: int | None,
    window_ns: tuple[float | None, float | None],
    range_name: str | None,
    gpu: int | str | None,
    min_duration_ns: float,
    scheduler: str | None,
    *,
    keep_profile: bool = False,
) -> Examined:
    selection = make_selection(target, device, kernel, workgroup_size)
    filters = Filters(window_ns, range_name, None if gpu is None else str(gpu), min_duration_ns)
    with on_cluster(scheduler):
        card = resolve_device(device) if device else None
        inputs = read_inputs(paths, selection, card, filters, with_traces=True, keep_profile=keep_profile)
    inventory, run = inputs.inventory, inputs.run
    findings = apply(BUILD_RULES, BuildSubject(inventory, selection.targets)) + inputs.kernel_findings()
    if run:
        findings += check_run(run) if kernel is None else []
        run.next_command_reason, run.next_command = next_recording(run)
    result = Analysis(ranked(findings), run, _summary(inventory) if holds_code(inventory) else None, inventory.skipped)
    if inputs.traces:
        from gfxlens.analysis.stalls.summary import summarise_trace

        traces = (summarise_trace(trace, inputs.trace_target(selection)) for trace in inputs.traces)
        result.traces = sorted(traces, key=lambda trace: -trace.total.time)
    return Examined(result, inputs, selection)


def _summary(inventory: Inventory) -> BinarySummary:
    by_target: dict[str, int] = {}
    for kernel in inventory.kernels:
        by_target[kernel.target] = by_target.get(kernel.target, 0) + 1
    summaries = [inspection.summary for inspection in inventory.inspections if inspection and inspection.summary]
    return BinarySummary(
        instructions=sum(summary.instructions for summary in summaries),
        undecoded_bytes=sum(summary.undecoded_bytes for summary in summaries),
        kernels=len(inventory.kernels),
        code_objects=inventory.code_objects,
        kernels_by_target=dict(sorted(by_target.items())),
        targets=inventory.targets,
        compilers=inventory.compilers,
        unknown_targets=sorted({kernel.target for kernel in inventory.kernels if kernel.constants is None}),
        host_only_files=inventory.host_only_files,
        other_files=inventory.other_files,
    )
