"""A few counts that describe a kernel's machine code."""

import numpy as np
from msgspec import Struct

from gfxlens.analysis.code import CodeMap, KernelCode
from gfxlens.isa.loops import NO_LOOP
from gfxlens.isa.traits import Trait

LOAD_WIDTHS = (1, 2, 4, 8, 12, 16)


class CodeSummary(Struct, array_like=True, gc=False):
    """Static counts over the kernel and the functions that it calls."""

    instructions: int
    undecoded_bytes: int
    loops: int
    scratch_accesses: int
    scratch_accesses_in_loops: int
    lds_accesses: int
    matrix_instructions: int
    loads_by_width: tuple[int, ...]
    """For each of LOAD_WIDTHS, in bytes per lane."""


def summarise(code: KernelCode) -> CodeSummary:
    table = code.map.surveyed(_count)
    if len(code.reached) == 1:
        counts = table[code.function]
    else:
        counts = list(map(sum, zip(*map(table.__getitem__, code.reached), strict=True)))
        counts[4] = sum(table[function][4 if loop == NO_LOOP else 3] for function, loop in code.reached.items())
    return CodeSummary(*counts[:7], tuple(counts[7:]))  # type: ignore[arg-type, call-arg]


def _count(code_map: CodeMap) -> list[list[int]]:
    """The fields of CodeSummary, by function."""
    flow, scratch, loads = code_map.flow, code_map.scratch, code_map.loads
    widths = flow.traits.bytes_per_lane[flow.code.opcode[loads]]
    columns = [
        np.diff(flow.function_start),
        4 * flow.per_function(flow.rows(Trait.UNDECODED)),
        np.bincount(flow.loop_function, minlength=len(flow.function_start) - 1),
        flow.per_function(scratch),
        flow.per_function(scratch[flow.loop_of(scratch) != NO_LOOP]),
        flow.per_function(flow.rows(Trait.LDS)),
        flow.per_function(flow.rows(Trait.MATRIX)),
        *(flow.per_function(loads[widths == width]) for width in LOAD_WIDTHS),
    ]
    table: list[list[int]] = np.column_stack(columns).tolist()
    return table
