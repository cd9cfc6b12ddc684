"""Scratch is read or written inside a loop."""

from collections.abc import Iterator

from gfxlens.rules.rule import Explanation, Finding, Rule, Stakes
from gfxlens.rules.spills import memory_spills, private_array_advice, spill_advice
from gfxlens.rules.subjects import KernelSubject
from gfxlens.wording import count

EXPLANATION = Explanation(
    name="scratch-in-loop",
    summary="Scratch traffic inside a loop",
    what="A loop, or a function called from one, loads or stores scratch: `scratch_*` instructions, or `buffer_*` ones "
    "on the scratch resource before gfx940 and gfx11. It is a warning when they are at least 1 in 100 of the loop's "
    "instructions. Spills to VGPR lanes or AGPRs are register moves and do not count.",
    why="Each access is a trip to the vector cache on every iteration, and its wait also drains the loads that were "
    "issued ahead. One GEMM lost half its speed to 48 such accesses with occupancy unchanged (triton-lang/triton, pull "
    "request 11763).",
    fix="For spills, lift the register cap that the finding names, or keep fewer values live across the loop. For a "
    "local array, make every index a constant or move it to LDS.",
    ignore="The loop runs only a few times, or the accesses lie on a branch that is rarely taken.",
)


def check(subject: KernelSubject) -> Iterator[Finding]:
    kernel, worst = subject.kernel, subject.scratch_traffic
    if worst is None or subject.summary is None:
        return
    in_loops = subject.summary.scratch_accesses_in_loops
    spills = memory_spills(kernel)
    kinds = f"{count(worst.accesses - worst.stores, 'load')}, {count(worst.stores, 'store')}"
    elsewhere = f", and {in_loops - worst.accesses:,} more in other loops" if in_loops > worst.accesses else ""
    message = (
        f"{count(worst.accesses, 'scratch access', 'scratch accesses')} ({kinds}) in a loop of "
        f"{count(worst.instructions, 'instruction')}{elsewhere}."
    )
    if worst.is_in_callee:
        message += " They are in a function that the loop calls."
        advice = "Inline the function, or move the call out of the loop."
    elif spills:
        message += f" The kernel spills {count(spills, 'VGPR')}."
        advice = spill_advice(kernel)
    else:
        message += " Nothing is spilled, so this is a local array." if kernel.vgpr_spills == 0 else ""
        advice = private_array_advice()
    yield Finding(
        severity="warning" if worst.is_heavy else "note",
        message=message,
        evidence={
            "scratch_accesses": in_loops,
            "loop_scratch_loads": worst.accesses - worst.stores,
            "loop_scratch_stores": worst.stores,
            "loop_instructions": worst.instructions,
            "loop_depth": worst.depth,
        }
        | ({} if kernel.vgpr_spills is None else {"vgpr_spills": spills}),
        advice=advice,
        address=worst.address,
    )


RULE = Rule(EXPLANATION, check, measure="scratch_accesses", stakes=Stakes.SEVERALFOLD, covers=("scratch-use",))
