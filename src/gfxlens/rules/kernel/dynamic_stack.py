"""The compiler could not bound the kernel's stack."""

from collections.abc import Iterator

from gfxlens.rules.rule import Explanation, Finding, Rule
from gfxlens.rules.subjects import KernelSubject
from gfxlens.wording import size

EXPLANATION = Explanation(
    name="dynamic-stack",
    summary="Stack size unknown at compile time",
    what="The metadata says that the kernel uses a dynamic stack: it recurses, calls through a pointer or a virtual "
    "function, or uses `alloca`.",
    why="The scratch size in the binary is then only a minimum. HIP gives each thread `hipLimitStackSize` bytes, "
    "1,024 by default, and a deeper stack faults or corrupts memory. Such calls also save registers to scratch.",
    fix="Turn the recursion into a loop, and indirect calls into templates or a `switch`. Otherwise set "
    "`hipDeviceSetLimit(hipLimitStackSize, ...)` for the deepest call.",
    ignore="The depth is small and known, or the call is on a cold path such as an assertion.",
)


def check(subject: KernelSubject) -> Iterator[Finding]:
    kernel = subject.kernel
    if kernel.uses_dynamic_stack:
        yield Finding(
            severity="warning",
            message="Recursion, an indirect call or alloca leaves the stack unbounded; the "
            f"{size(kernel.scratch_bytes or 0)} of scratch per thread is only a minimum.",
            evidence={"scratch_bytes": kernel.scratch_bytes or 0},
            advice="Replace the recursion or indirect call, or set hipLimitStackSize for the deepest call.",
        )


RULE = Rule(EXPLANATION, check, measure="scratch_bytes", covers=("scratch-use",))
