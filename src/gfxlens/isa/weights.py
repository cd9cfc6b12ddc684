"""What each instruction of a function costs to issue, and a rough guess at how often it runs."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gfxlens.isa.code import Rows
from gfxlens.isa.dataflow import has_narrow_matrix_inputs
from gfxlens.isa.graph import FunctionGraph
from gfxlens.isa.loops import NO_LOOP
from gfxlens.isa.statement import parse
from gfxlens.isa.traits import Trait

# Trip counts are mostly arguments. A loop that streams data or multiplies tiles runs long, and a reduction does not.
_STREAMING_TRIPS, _OTHER_TRIPS = 32.0, 6.0
_DEEPEST_WEIGHED = 3
_FREE = ("s_delay_alu", "s_wait_alu", "s_waitcnt_depctr")  # RDNA consumes these beside the next instruction


def issue_cycles(graph: FunctionGraph, wave_size: int) -> Rows:
    """By row, the clocks for which it holds its unit, or the wave if that is longer. Dead code costs nothing."""
    flow, rows = graph.flow, graph.rows
    code, slot = flow.code, 4 if flow.code.target.generation < 10 else 1
    opcodes, inverse = np.unique(code.opcode[rows], return_inverse=True)
    passes = wave_size // code.target.default_wave_size or 1
    facts = [flow.traits.facts(opcode) for opcode in opcodes.tolist()]
    names = [code.mnemonics[opcode] for opcode in opcodes.tolist()]
    by_opcode = [
        0 if names[index] in _FREE else max(one.issue_cycles, slot) * (passes if one.is_vector else 1)
        for index, one in enumerate(facts)
    ]
    cycles = np.array(by_opcode, np.intp)[inverse]
    for index, one in enumerate(facts):
        if names[index] == "s_nop":
            at = np.flatnonzero(inverse == index)
            cycles[at] = [slot * (_nop_count(code.operands.text(row, wave_size)) + 1) for row in rows[at].tolist()]
        elif one.matrix and one.matrix.cycles_fp6_fp4:
            at = np.flatnonzero(inverse == index)
            cycles[at[has_narrow_matrix_inputs(code, rows[at])]] = one.matrix.cycles_fp6_fp4
    return cycles * graph.is_reachable()


def _nop_count(text: str) -> int:
    operands = parse(text)[0].operands
    return (operands[0].bits or 0) & 15 if operands else 0


class Weights:
    def __init__(self, graph: FunctionGraph, wave_size: int) -> None:
        self._graph, self._flow, self._wave_size = graph, graph.flow, wave_size
        self.rows = graph.rows
        self._loops = graph.flow.loop_of(self.rows)

    @cached_property
    def cycles(self) -> Rows:
        return issue_cycles(self._graph, self._wave_size)

    @cached_property
    def runs(self) -> NDArray[np.float64]:
        """By row of the function, for each wave."""
        flow, forest = self._flow, self._flow.loops
        is_streaming = flow.traits.bits[flow.code.opcode[self.rows]] & (Trait.LOAD | Trait.STORE | Trait.MATRIX) != 0
        streaming = set(self._loops[is_streaming].tolist())
        loops, inverse = np.unique(self._loops, return_inverse=True)
        for loop in loops[::-1].tolist():  # an outer loop comes before those inside it
            if loop != NO_LOOP and loop in streaming:
                streaming.add(int(forest.parent[loop]))
        runs = {NO_LOOP: 1.0}
        for loop in loops[loops != NO_LOOP].tolist():
            trips = _STREAMING_TRIPS if loop in streaming else _OTHER_TRIPS
            runs[loop] = runs.get(int(forest.parent[loop]), 1) * (
                trips if forest.depth[loop] <= _DEEPEST_WEIGHED else 1
            )
        return np.array([runs[loop] for loop in loops.tolist()])[inverse]

    @cached_property
    def total_cycles(self) -> float:
        return float(self.runs @ self.cycles) or 1

    def runs_of(self, row: int) -> float:
        runs: float = self.runs.item(row - self.rows.item(0))
        return runs

    @cached_property
    def main_loop(self) -> int:
        """The loop whose own instructions probably take longest, or NO_LOOP if those outside any loop do."""
        loops, inverse = np.unique(self._loops, return_inverse=True)
        return int(loops[np.bincount(inverse, self.runs * self.cycles).argmax()])
