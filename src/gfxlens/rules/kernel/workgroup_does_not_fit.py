"""One workgroup needs more registers than a compute unit has."""

from collections.abc import Iterator

from gfxlens.hardware.occupancy import ANY_GAIN, largest_allowed, only
from gfxlens.rules.rule import Explanation, Finding, Rule, Stakes
from gfxlens.rules.subjects import KernelSubject
from gfxlens.wording import count

EXPLANATION = Explanation(
    name="workgroup-does-not-fit",
    summary="A workgroup does not fit the register file",
    what="At the workgroup size that the kernel declares, its waves together need more VGPRs than one CU (or WGP) has.",
    why="All waves of a workgroup must be resident at once. The launch passes HIP's checks, then aborts the queue with "
    "`HSA_STATUS_ERROR_INVALID_ISA` or `HSA_STATUS_ERROR_OUT_OF_REGISTERS`.",
    fix="Launch fewer threads per workgroup and declare that bound, or bring the registers down.",
    ignore="The kernel is only ever launched with the smaller size that the finding names. Hand-written kernels often "
    "declare a bound that they never use, so for them this is a note unless the size is required.",
)


def check(subject: KernelSubject) -> Iterator[Finding]:
    kernel = subject.kernel
    if kernel.occupancy.workgroups != 0 or (demand := kernel.demand()) is None:
        return
    threads = demand.workgroup_size
    fitting = demand.waves_by_vgprs * demand.unit.simds * demand.wave_size
    if fitting >= threads:
        return
    budget = largest_allowed(only(demand, "vgprs"), "vgprs", ANY_GAIN)
    only_a_bound = kernel.producer == "assembly" and subject.launch_size is None
    yield Finding(
        severity="note" if only_a_bound else "error",
        message=f"A workgroup of {count(threads, 'thread')} does not fit: at {demand.vgprs} VGPRs a "
        f"{demand.unit.name} holds {count(fitting, 'thread')}.",
        evidence={
            "workgroup_size": threads,
            "allocated_vgprs": demand.vgprs,
            "largest_workgroup_size": fitting,
            "excess_threads": threads - fitting,
        },
        advice=f"Launch at most {count(fitting, 'thread')} per workgroup"
        + (f", or use at most {budget} VGPRs." if budget > 0 else "."),
    )


RULE = Rule(EXPLANATION, check, measure="excess_threads", stakes=Stakes.FAILURE)
