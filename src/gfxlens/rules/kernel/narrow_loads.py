"""A loop fetches its data one or two bytes at a time."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gfxlens.analysis.code import CodeMap
from gfxlens.rules.rule import Explanation, Finding, Rule
from gfxlens.rules.subjects import CodeSubject
from gfxlens.wording import count

EXPLANATION = Explanation(
    name="narrow-loads",
    summary="Many 1- and 2-byte loads in a loop",
    what="A loop has at least 8 loads from device memory of one or two bytes per lane, which are three quarters of its "
    "loads and 1 in 20 of its instructions. It is a warning from 16 such loads and 1 in 10.",
    why="A load takes an issue slot, an address calculation and a place in the wait queue whatever its width, and one "
    "instruction can fetch 16 bytes. The compiler merges loads only when it can prove that they are adjacent and "
    "aligned. Going from 128 narrow loads to 16 wide ones gained 11% (triton-lang/triton, pull request 10389).",
    fix="Give each thread consecutive elements and load them through a vector type, or state the alignment: "
    "`__builtin_assume_aligned` in HIP, and `tl.multiple_of` or strides divisible by 16 in Triton.",
    ignore="The elements are scattered, as in a gather, or the data format has no alignment to give.",
)
_NOTED, _WARNED = 8, 16


class NarrowLoop(NamedTuple):
    narrow: int
    narrow_bytes: int
    loads: int
    instructions: int
    address: int

    @property
    def is_heavy(self) -> bool:
        return self.narrow >= _WARNED and 10 * self.narrow >= self.instructions


def _survey(code_map: CodeMap) -> dict[int, list[NarrowLoop]]:
    flow, found = code_map.flow, defaultdict(list)
    widths = flow.traits.bytes_per_lane[flow.code.opcode[code_map.loads]]
    loads = flow.per_loop(code_map.loads)
    for function, loop, rows in code_map.by_loop(code_map.loads[(widths == 1) | (widths == 2)], at_least=_NOTED):
        if 4 * len(rows) >= 3 * loads[loop] and 20 * len(rows) >= flow.loop_instructions[loop]:
            total_bytes = int(flow.traits.bytes_per_lane[flow.code.opcode[rows]].sum())
            instructions = int(flow.loop_instructions[loop])
            found[function].append(
                NarrowLoop(len(rows), total_bytes, int(loads[loop]), instructions, code_map.address(rows[0]))
            )
    return found


def check(subject: CodeSubject) -> Iterator[Finding]:
    if loops := subject.code.hits(_survey):
        worst = max(loops, key=lambda one: (one.is_heavy, one))
        yield Finding(
            severity="warning" if worst.is_heavy else "note",
            message=f"{worst.narrow:,} of the {worst.loads:,} loads in a loop of {worst.instructions:,} instructions "
            f"fetch only 1 or 2 bytes per lane; {count(-(-worst.narrow_bytes // 16), 'full-width load')} would move as "
            "much.",
            evidence={"narrow_loads": worst.narrow, "loads": worst.loads, "loop_instructions": worst.instructions},
            advice="Make the innermost stride a constant 1 and the others multiples of 16, or state it with "
            "tl.multiple_of."
            if subject.kernel.producer == "triton"
            else "Give each thread consecutive elements, and load them through an aligned vector type.",
            address=worst.address,
        )


RULE = Rule(EXPLANATION, check, measure="narrow_loads")
