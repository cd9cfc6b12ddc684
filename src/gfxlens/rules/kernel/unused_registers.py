"""A kernel reserves far more registers than its instructions name."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from gfxlens.analysis.code import CodeMap
from gfxlens.hardware.models import total_vgprs
from gfxlens.hardware.occupancy import compute_occupancy
from gfxlens.isa.code import Rows
from gfxlens.isa.dataflow import registers_touched
from gfxlens.isa.flow import Flow
from gfxlens.isa.traits import Trait
from gfxlens.rules.rule import Explanation, Finding, Rule
from gfxlens.rules.subjects import CodeSubject
from gfxlens.wording import count, figure

EXPLANATION = Explanation(
    name="unused-registers",
    summary="Reserves far more VGPRs than it touches",
    what="The kernel declares at least 64 VGPRs, and its instructions name no more than three quarters of them. This "
    "happens in hand-written assembly. It is a warning when declaring the true count would double the resident waves, "
    "and is left out when it would gain none and more than half are used. Kernels that call functions or index "
    "registers at run time are not judged, nor is a compiler's output of 4 kB or more.",
    why="The hardware sets aside what the descriptor says, used or not.",
    fix="Set `.amdhsa_next_free_vgpr`, `.amdhsa_accum_offset` and `.vgpr_count` to what the code uses.",
    ignore="The reservation is there to keep other waves off the SIMD, as in a persistent or hand-scheduled kernel.",
)
_FEWEST_DECLARED, _MOST_USED_SHARE = 64, 0.75
_MOST_COMPILED_BYTES = 4096  # a compiler counts what its code names; only a short kernel of inline assembly differs
_STRIDES = (None, 17, 1)


def _survey(code_map: CodeMap) -> dict[int, list[int]]:
    flow, target = code_map.flow, code_map.flow.code.target
    opaque = flow.per_function(flow.rows(Trait.CALL | Trait.INDEXES_REGISTERS | Trait.UNDECODED))
    ceilings = {
        function: _MOST_USED_SHARE * (kernel.total_vgprs or 0)
        for function, kernel in code_map.kernels.items()
        if (kernel.total_vgprs or 0) >= _FEWEST_DECLARED and not opaque[function] and function not in flow.calls
        if kernel.producer != "compiler" or (kernel.code_bytes or 0) < _MOST_COMPILED_BYTES
    }
    touched: dict[int, int] = {}
    for stride in _STRIDES:  # a sample clears nearly every kernel, at a fraction of the cost
        if not ceilings:
            return {}
        rows = [_sample(flow, function, stride) for function in ceilings]
        starts = np.cumsum([0, *map(len, rows[:-1])])
        highest = (
            np.maximum.reduceat(one, starts).tolist() for one in registers_touched(flow.code, np.concatenate(rows))
        )
        touched = {function: total_vgprs(target, *used) for function, *used in zip(ceilings, *highest, strict=True)}
        ceilings = {function: ceiling for function, ceiling in ceilings.items() if touched[function] <= ceiling}
    return {function: [touched[function]] for function in ceilings}


def _sample(flow: Flow, function: int, stride: int | None) -> Rows:
    """Without a stride, its first row and its loads, which come in few forms and tend to fill the highest registers."""
    rows = flow.function_rows(function)
    return rows[::stride] if stride else np.append(rows[:1], flow.having(rows, Trait.LOAD | Trait.LDS))


def check(subject: CodeSubject) -> Iterator[Finding]:
    kernel, now = subject.kernel, subject.kernel.occupancy.waves_per_simd
    for touched in subject.code.hits(_survey):
        demand = kernel.demand()
        if demand is None or now is None:
            return
        possible = compute_occupancy(replace(demand, vgprs=touched)).waves_per_simd or 0
        if possible <= now and 2 * touched > demand.vgprs:
            return
        effect = (
            f"The true count would give {count(possible, 'wave')} per SIMD instead of {figure(now)}."
            if possible > now
            else "Other limits hold occupancy where it is, but the rest could go to other kernels."
        )
        if demand.may_need_more_lds:
            effect = "Its LDS is unknown, so the true count may or may not give more waves."
        yield Finding(
            severity="warning" if possible >= 2 * now > 0 and not demand.may_need_more_lds else "note",
            message=f"Reserves {demand.vgprs} VGPRs but touches only {touched}. {effect}",
            evidence={
                "allocated_vgprs": demand.vgprs,
                "touched_vgprs": touched,
                "unused_vgprs": demand.vgprs - touched,
                "waves_per_simd": now,
                "possible_waves_per_simd": possible,
            },
            advice=f"Declare {touched} VGPRs in the descriptor, unless the reservation is deliberate.",
        )


RULE = Rule(EXPLANATION, check, measure="unused_vgprs", covers=("occupancy-step",))
