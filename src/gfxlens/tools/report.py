"""An analysis with what a page or a trace viewer can show beyond it."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from gfxlens.analysis.run.records import Hotspot
from gfxlens.analysis.selection import Selection
from gfxlens.binaries.kernel import Kernel
from gfxlens.errors import UsageError
from gfxlens.files.paths import PathLike
from gfxlens.rules.engine import folded
from gfxlens.tools.analyze import Analysis, Examined
from gfxlens.tools.marking import read_only
from gfxlens.tools.show import KernelReport, report_on, show_kernel

_MOST_KERNELS, _MOST_TRACES = 8, 3


class Details(Struct):
    """The kernels that matter most."""

    hotspots: list[tuple[Hotspot, KernelReport | None]] = []
    others: list[KernelReport] = []


@read_only
def kernel_details(paths: Sequence[PathLike], examined: Examined) -> Details:
    analysis, inputs = examined.analysis, examined.inputs
    kernels = inputs.inventory.kernels
    traced = _traced(paths, analysis, examined.selection)

    def report(kernel: Kernel, hotspot: Hotspot | None) -> KernelReport:
        return traced.pop((kernel.source, kernel.symbol), None) or _describe(examined, kernel, hotspot)

    details = Details()
    if inputs.run:
        for hotspot in inputs.run.hotspots[:_MOST_KERNELS]:
            index = inputs.matches.get(hotspot.name)
            details.hotspots.append((hotspot, None if index is None else report(kernels[index], hotspot)))
    else:
        by_key = {(kernel.source, kernel.symbol): kernel for kernel in kernels}
        worst = [(group[0].source or "", group[0].symbol or "") for group in folded(analysis.findings)]
        chosen = [by_key[key] for key in dict.fromkeys([*traced, *worst, *by_key]) if key in by_key]
        details.others = [report(kernel, None) for kernel in chosen[:_MOST_KERNELS]]
    details.others += traced.values()
    return details


def _traced(paths: Sequence[PathLike], analysis: Analysis, selection: Selection) -> dict[tuple[str, str], KernelReport]:
    reports = {}
    for symbol in dict.fromkeys(trace.symbol for trace in analysis.traces[:_MOST_TRACES]):
        with suppress(UsageError):  # no one listing fits, and the analysis has summed the trace up already
            report = show_kernel(paths, replace(selection, kernel=symbol or selection.kernel))
            reports[report.kernel.source, report.kernel.symbol] = report
    return reports


def _describe(examined: Examined, kernel: Kernel, hotspot: Hotspot | None) -> KernelReport:
    inputs = replace(examined.inputs, traces=[], unnamed_traces=[], has_traces=False)  # they have their own section
    return report_on(kernel, hotspot, examined.analysis.findings, inputs, examined.selection)
