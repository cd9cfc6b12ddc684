"""Why the compiler could not bound a kernel's stack."""

from typing import Literal, NamedTuple

import numpy as np

from gfxlens.analysis.code import CodeMap, KernelCode
from gfxlens.patterns import on_demand

Cause = Literal["recursion", "indirect call", "alloca", "error paths", "plain calls"]
"""The last two leave the stack bounded after all: it serves only printf and assertions, or calls that all return."""

_SETS_STACK_POINTER = on_demand(r"(?:s_(?:mov|add|add_co)_[biu]32|v_readfirstlane_b32) s32, (.*)")
_FIXED_FRAME = on_demand(r"(s3[234](, |$))?(-?\d+|0x[0-9a-f]+)?")  # the stack, frame or base pointer, and a constant
_MOST_INSTRUCTIONS_BEFORE_A_TRAP = 3


class StackCause(NamedTuple):
    cause: Cause
    address: int | None = None
    function: str | None = None
    """The symbol of the one that recurses, if it was kept."""


def stack_cause(code: KernelCode, wave_size: int) -> StackCause:
    code_map, calls = code.map, code.map.flow.calls
    indirect, has_error_path = None, False
    path, finished = {code.function: iter(calls.get(code.function, ()))}, set()
    while path:  # depth first, without entering error paths
        caller = next(reversed(path))
        for row, callee, _ in path[caller]:
            if callee in path and callee is not None:
                start = code_map.address(code_map.flow.function_start[callee])
                return StackCause("recursion", code_map.address(row), code_map.names.get(start))
            if _never_returns(code_map, row) if callee is None else code_map.is_error_path(callee):
                has_error_path = True
            elif callee is None:
                indirect = indirect or StackCause("indirect call", code_map.address(row))
            elif callee not in finished:
                path[callee] = iter(calls.get(callee, ()))
                break
        else:
            finished.add(path.popitem()[0])
    if indirect:
        return indirect
    for function in sorted(finished):
        if (growing := _growing_row(code_map, function, wave_size)) is not None:
            return StackCause("alloca", code_map.address(growing))
    if code.function not in calls:  # nothing else is left, however the code spells it
        return StackCause("alloca")
    return StackCause("error paths" if has_error_path else "plain calls")


def _never_returns(code_map: CodeMap, row: int) -> bool:
    """For a call out of the code object, as to `__assert_fail` before linking: nothing but a trap follows it."""
    flow = code_map.flow
    stop = int(flow.block_stop[flow.block_of(np.array([row]))[0]])
    after = flow.code.opcode[row + 1 : min(stop, row + 1 + _MOST_INSTRUCTIONS_BEFORE_A_TRAP)].tolist()
    is_last = row + 1 in flow.function_start and flow.traits.facts(flow.code.opcode[row]).flow == "call"
    return is_last or any(flow.code.mnemonics[opcode] == "s_trap" for opcode in after)


def _growing_row(code_map: CodeMap, function: int, wave_size: int) -> int | None:
    """Where the stack pointer moves by an amount that is not a constant."""
    code = code_map.flow.code
    for row in code_map.flow.function_rows(function).tolist():
        if code.mnemonics[code.opcode[row]].startswith(("s_mov", "s_add", "v_readfirstlane")):
            written = _SETS_STACK_POINTER.match(code.operands.text(row, wave_size))
            if written and not _FIXED_FRAME.fullmatch(written[1]):
                return int(row)
    return None
