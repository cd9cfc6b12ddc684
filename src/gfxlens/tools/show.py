"""Everything about one kernel."""

from collections.abc import Sequence

from msgspec import Struct

from gfxlens.analysis.code import KernelCode, map_code
from gfxlens.analysis.inventory import holds_code, reopen
from gfxlens.analysis.kernel_detail import CodeDetail, ListedInstruction, LivePeak, describe_code
from gfxlens.analysis.run.records import Hotspot
from gfxlens.analysis.selection import Selection
from gfxlens.analysis.stalls.overlay import aligned, annotate
from gfxlens.analysis.stalls.program import TraceProgram, fitting_targets
from gfxlens.analysis.stalls.records import TraceSummary
from gfxlens.analysis.stalls.summary import summarise_trace
from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.names import brief_name
from gfxlens.errors import InputError, UsageError
from gfxlens.files.paths import PathLike
from gfxlens.hardware.devices import Device
from gfxlens.isa.loop_cost import Loop
from gfxlens.profiles.samples.records import Trace
from gfxlens.rules.engine import ranked
from gfxlens.rules.inspection import inspect_program, locate
from gfxlens.rules.rule import Finding
from gfxlens.tools.calculator import OccupancyReport, explain_occupancy
from gfxlens.tools.inputs import Inputs, read_inputs
from gfxlens.tools.kernels import one_kernel
from gfxlens.tools.marking import read_only
from gfxlens.wording import count, listing


class KernelReport(Struct):
    kernel: Kernel
    compiler: str | None
    occupancy: OccupancyReport | None
    findings: list[Finding]
    hotspot: Hotspot | None
    """Its time and launches, with a profile."""
    loops: list[Loop]
    live_peak: LivePeak | None
    instructions: list[ListedInstruction]
    """The kernel's own."""
    called_functions: dict[str, list[ListedInstruction]]
    undecoded_bytes: int
    other_builds: list[str]
    """Where else the inputs hold this kernel."""
    missing: list[str]
    """What could not be shown, and why."""
    trace: TraceSummary | None = None


@read_only
def show_kernel(paths: Sequence[PathLike], selection: Selection, device: Device | None = None) -> KernelReport:
    """Resources, occupancy, findings, loops and the listing. Of several builds of the kernel, the first."""
    inputs = read_inputs(paths, selection, device, with_traces=True)
    inventory, run = inputs.inventory, inputs.run
    if inputs.traces and not holds_code(inventory):
        return _show_trace(_one_trace(inputs.traces), inputs, selection)
    kernels = inventory.kernels if run is None else [inventory.kernels[index] for index in inputs.matches.values()]
    if run and not kernels:
        problem = (
            "several kernels in the binaries fit it" if run.join and run.join.ambiguous else "no binary given has it"
        )
        raise UsageError(f"the kernel is in the profile, but {problem}; `gfxlens analyze -k NAME` shows its launches")
    kernel, *others = one_kernel(kernels, selection, inventory.targets)
    hotspot = next((one for one in run.hotspots if one.source == kernel.source), None) if run else None
    report = report_on(kernel, hotspot, inputs.kernel_findings(), inputs, selection)
    report.other_builds = [other.source for other in others]
    return report


def report_on(
    kernel: Kernel, hotspot: Hotspot | None, every_finding: list[Finding], inputs: Inputs, selection: Selection
) -> KernelReport:
    program = reopen(inputs.files, kernel.source, selection)
    (code,) = map_code(program, [kernel])
    findings = [one for one in every_finding if (one.source, one.symbol) == (kernel.source, kernel.symbol)]
    locate(program, findings)
    no_code = CodeDetail(missing=[f"The code is not shown: gfxlens cannot decode {kernel.target}."])
    detail = describe_code(program, kernel, code) if code else no_code
    allocated, used = kernel.demand(), kernel.demand(allocated=False)
    if allocated is None and code:
        detail.missing.append("Resources and occupancy are unknown: a disassembly does not state them.")
    trace = _lay_over(inputs, kernel, code, detail) if code else None
    report = _code_report(kernel, detail, findings, trace)
    report.compiler = program.compiler
    report.occupancy = explain_occupancy(allocated, used, kernel.next_step()) if allocated and used else None
    report.hotspot = hotspot
    return report


def _show_trace(trace: Trace, inputs: Inputs, selection: Selection) -> KernelReport:
    if not trace.has_addresses:
        raise UsageError("these samples have no addresses, so there is no listing; `gfxlens analyze` sums them up")
    stated = inputs.trace_target(selection)
    targets = [stated] if stated else fitting_targets(trace)
    if not targets:
        raise UsageError("no known target has all the instructions of this trace; give --target")
    program = TraceProgram(trace, targets[-1])
    kernels = program.kernels()
    if not kernels:
        raise InputError(trace.source, "cut off, or not a kernel: its code has no s_endpgm")
    (code,) = map_code(program, kernels)
    assert code
    detail = describe_code(program, kernels[0], code)
    summary = summarise_trace(trace, stated)
    for listed in (detail.instructions, *detail.called_functions.values()):
        annotate(listed, trace, summary)
    detail.missing.append("Resources and occupancy are unknown: a trace does not state them. Add the binary.")
    if len(targets) > 1:
        detail.missing.append("The code is not checked for faults, which depend on the target: give --target.")
    findings = inspect_program(program, kernels, selection)[0].findings if len(targets) == 1 else []
    return _code_report(kernels[0], detail, findings, summary)


def _code_report(
    kernel: Kernel, detail: CodeDetail, findings: list[Finding], trace: TraceSummary | None
) -> KernelReport:
    """The part of a report that needs only the code, which is all that a trace has."""
    return KernelReport(
        kernel=kernel,
        compiler=None,
        occupancy=None,
        findings=ranked(findings),
        hotspot=None,
        loops=detail.loops,
        live_peak=detail.live_peak,
        instructions=detail.instructions,
        called_functions=detail.called_functions,
        undecoded_bytes=detail.undecoded_bytes,
        other_builds=[],
        missing=detail.missing,
        trace=trace,
    )


def _lay_over(inputs: Inputs, kernel: Kernel, code: KernelCode, detail: CodeDetail) -> TraceSummary | None:
    offered = inputs.traces + inputs.unnamed_traces
    own = [trace for trace in offered if trace.has_addresses and trace.symbol in (None, kernel.symbol)]
    agreeing = [moved for trace in own if (moved := aligned(trace, detail.instructions))]
    if agreeing:
        trace = _one_trace(agreeing)
        summary = summarise_trace(trace, kernel.constants, code.map.flow)
        annotate(detail.instructions, trace, summary)
        return summary
    if own:
        detail.missing.append("The trace is not shown: its instructions differ, so it is of another build or kernel.")
    elif inputs.has_traces:
        detail.missing.append("No stalls are shown: no trace given has the addresses of this kernel.")
    return None


def _one_trace(traces: list[Trace]) -> Trace:
    if len(traces) == 1:
        return traces[0]
    names = [brief_name(trace.symbol) for trace in traces if trace.symbol]
    by_name = (
        f"choose with --kernel ({listing(map(repr, names), most=3, last='or')}) or " if len(set(names)) > 1 else ""
    )
    raise UsageError(f"{count(len(traces), 'trace')} match; {by_name}name one file, such as {traces[0].source}")


def loops_of(inputs: Inputs, kernel: Kernel, selection: Selection) -> list[Loop]:
    program = reopen(inputs.files, kernel.source, selection)
    (code,) = map_code(program, [kernel])
    return describe_code(program, kernel, code, with_text=False).loops if code else []
