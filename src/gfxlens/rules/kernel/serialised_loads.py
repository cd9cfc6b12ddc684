"""A loop waits for each load before it issues the next, although they do not depend on each other."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gfxlens.analysis.code import CodeMap
from gfxlens.isa.code import Rows
from gfxlens.isa.dataflow import register_masks
from gfxlens.isa.flow import Flow
from gfxlens.isa.traits import Trait
from gfxlens.rules.rule import Explanation, Finding, Rule, Stakes
from gfxlens.rules.subjects import CodeSubject

EXPLANATION = Explanation(
    name="serialised-loads",
    summary="Loads in a loop that run one at a time",
    what="At least 4 loads of a loop, and half of all its loads, are each the only one in flight at a full wait, "
    "although they do not depend on the load before. Loops with over 50 instructions for each are left out. "
    "It is a warning from 8 such loads.",
    why="A load takes hundreds of cycles, and a wave hides that only by having several in flight. A bounds check "
    "around each load, or a store between them that might alias, makes the compiler wait every time. Removing such "
    "waits gained about 6% on a grouped GEMM (llvm/llvm-project, pull request 221115).",
    fix="Load everything first and use it afterwards. Clamp an index instead of branching round the load, and declare "
    "pointers `__restrict__`.",
    ignore="Occupancy is high enough for other waves to hide the latency, or the loads lie on branches that exclude "
    "each other.",
)
_NOTED, _WARNED, _MOST_INSTRUCTIONS_EACH = 4, 8, 50


class SerialLoop(NamedTuple):
    alone: int
    loads: int
    instructions: int
    is_branchy: bool
    address: int

    @property
    def is_heavy(self) -> bool:
        return self.alone >= _WARNED


def _survey(code_map: CodeMap) -> dict[int, list[SerialLoop]]:
    flow, found = code_map.flow, defaultdict(list)
    loads = flow.per_loop(code_map.loads)
    suspects = [
        (function, loop, rows, _leading_to(flow, loop, rows))
        for function, loop, rows in code_map.by_loop(_alone_in_flight(code_map), at_least=_NOTED)
        if 2 * len(rows) >= loads[loop] and flow.loop_instructions[loop] <= _MOST_INSTRUCTIONS_EACH * len(rows)
    ]
    if not suspects:
        return {}
    masks = register_masks(flow.code, np.concatenate([body for *_, body in suspects]))
    for function, loop, rows, body in suspects:
        alone = np.setdiff1d(rows, _chasing(flow, body, masks), assume_unique=True)
        if len(alone) >= _NOTED and 2 * len(alone) >= loads[loop]:
            is_branchy = 2 * len(set(flow.block_of(alone).tolist())) > len(alone)
            instructions = int(flow.loop_instructions[loop])
            found[function].append(
                SerialLoop(len(alone), int(loads[loop]), instructions, is_branchy, code_map.address(alone[0]))
            )
    return found


def _alone_in_flight(code_map: CodeMap) -> Rows:
    """The loads that are the only one between two full waits."""
    flow = code_map.flow
    waits = flow.rows(Trait.WAIT)
    counts = flow.code.operands.waits(waits).get("loadcnt" if flow.code.target.generation >= 12 else "vmcnt")
    if counts is None:
        return waits[:0]
    loads_before = code_map.loads.searchsorted(waits[counts == 0])
    alone: Rows = code_map.loads[loads_before[np.diff(loads_before, prepend=0) == 1] - 1]
    return alone


def _leading_to(flow: Flow, loop: int, loads: Rows) -> Rows:
    """The loop's instructions with vector operands, up to the last of these loads."""
    body = flow.block_rows(flow.loop_blocks(loop))
    return body.compress((body <= loads[-1]) & flow.traits.is_vector[flow.code.opcode[body]])


def _chasing(flow: Flow, body: Rows, masks: Iterator[tuple[int, int]]) -> Rows:
    """The loads that need what the load before fetched: for their address, or to know whether they run at all.

    Takes the body's share of `masks`.
    """
    is_load = (flow.traits.bits[flow.code.opcode[body]] & Trait.LOAD).tolist()
    rows = zip(is_load, flow.code.opcode[body].tolist(), flow.block_of(body).tolist(), masks, strict=False)
    derived, tested_in, dependent = 0, None, []
    for index, (loads, opcode, block, (written, read)) in enumerate(rows):
        if loads:
            dependent += [index] * bool(read & derived or tested_in not in (None, block))
            derived, tested_in = written, None
        elif read & derived:
            derived |= written
            if not written and flow.code.mnemonics[opcode].startswith(("v_cmp", "v_readfirstlane")):
                tested_in = block
        else:
            derived &= ~written
    return body.take(np.array(dependent, np.intp))


def check(subject: CodeSubject) -> Iterator[Finding]:
    if loops := subject.code.hits(_survey):
        worst = max(loops, key=lambda one: (one.is_heavy, one))
        cause = " Each sits behind its own branch." if worst.is_branchy else ""
        yield Finding(
            severity="warning" if worst.is_heavy else "note",
            message=f"{worst.alone:,} of the {worst.loads:,} loads in a loop of {worst.instructions:,} instructions "
            f"are waited for one at a time, with no other in flight.{cause}",
            evidence={"serialised_loads": worst.alone, "loads": worst.loads, "loop_instructions": worst.instructions},
            advice="Clamp the index instead of branching round each load, and use the values after the last one."
            if worst.is_branchy
            else "Load everything before the first store or use, and declare the pointers __restrict__.",
            address=worst.address,
        )


RULE = Rule(EXPLANATION, check, measure="serialised_loads", stakes=Stakes.SMALL)
