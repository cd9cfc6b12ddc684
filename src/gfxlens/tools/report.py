"""The kernels that a page opens."""

from msgspec import Struct

from gfxlens.analysis.workload import KernelCase, Workload
from gfxlens.rules.ranking import folded
from gfxlens.tools.marking import read_only
from gfxlens.tools.show import KernelReport, report_on

_MOST_KERNELS, _MOST_TRACES = 8, 3


class Detail(Struct):
    case: KernelCase
    report: KernelReport | None
    """None without code."""


@read_only
def kernel_details(workload: Workload) -> list[Detail]:
    """The hottest kernels, those with the longest traces, and without a profile those with the worst findings."""
    cases = workload.cases
    traced = sorted((case for case in cases if case.traces and case.kernel), key=lambda case: -_longest_trace(case))
    if workload.run:
        chosen = [*(case for case in cases[:_MOST_KERNELS] if case.hotspot), *traced[:_MOST_TRACES]]
    else:
        case_of = {id(finding): case for case in cases for finding in case.findings}
        worst = [case_of[id(group[0])] for group in folded(workload.findings) if id(group[0]) in case_of]
        with_code = (case for case in cases if case.kernel)
        chosen = list(dict.fromkeys([*traced[:_MOST_TRACES], *worst, *with_code]))[:_MOST_KERNELS]
    return [
        Detail(case, report_on(case, workload.selection) if case.kernel else None) for case in dict.fromkeys(chosen)
    ]


def _longest_trace(case: KernelCase) -> int:
    return max(traced.summary.total.time for traced in case.traces)
