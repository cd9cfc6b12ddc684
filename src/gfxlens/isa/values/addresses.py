"""The address that each lane of a memory instruction asks for."""

import re
from typing import Any, NamedTuple

import numpy as np

from gfxlens.isa.code import FIRST_VGPR
from gfxlens.isa.facts.operation import classify, has_two_addresses
from gfxlens.isa.statement import Operand, Statement
from gfxlens.isa.values.step import Opaque, Step

_LDS_RESULT = re.compile(r"_(read|load|rtn)")
_RETURNS = ("glc", "sc0")
_OUT_OF_BOUNDS = 0x7FFFFFF0  # Triton and Composable Kernel mask a buffer access with an offset from here on


class Addressing(NamedTuple):
    """An address is `vector + scalar + offset`, with one offset for each access that the instruction makes."""

    vector: Operand | None
    scalar: tuple[Operand, ...]
    offsets: tuple[int, ...]
    width_bytes: int
    scale: int = 1


def addressing(statement: Statement) -> Addressing | None:
    """None where the operands do not give the address: images, indexed buffers and the like."""
    mnemonic, operands, facts = statement.mnemonic, statement.operands, classify(statement.mnemonic)
    width_bytes, offset = facts.bytes_per_lane, statement.integer("offset")
    if (
        not width_bytes
        or not operands
        or "addtid" in mnemonic
        or {"idxen", "addr64", "gds"} & statement.modifiers.keys()
    ):
        return None
    if facts.space == "lds":
        vector = operands[min(bool(_LDS_RESULT.search(mnemonic)), len(operands) - 1)]
        if not has_two_addresses(mnemonic):
            return Addressing(vector, (), (offset,), width_bytes)
        unit_bytes = width_bytes // 2 * (64 if "st64" in mnemonic or "stride64" in mnemonic else 1)
        offsets = statement.integer("offset0") * unit_bytes, statement.integer("offset1") * unit_bytes
        return Addressing(vector, (), offsets, width_bytes // 2)
    if facts.space == "scalar":
        return Addressing(None, operands[1:3], (offset,), width_bytes)
    if facts.space == "buffer":
        at = next((at for at, one in enumerate(operands) if one.length == 4 and one.first < FIRST_VGPR), 0)
        lanes = operands[at - 1] if "offen" in statement.modifiers else None
        return Addressing(lanes, operands[at : at + 2], (offset,), width_bytes) if at else None
    if facts.space not in ("global", "flat"):
        return None
    if facts.is_atomic:
        has_result = any(name in _RETURNS or "RETURN" in value for name, value in statement.modifiers.items())
    else:
        has_result = facts.reads_memory and "load_lds" not in mnemonic and "lds" not in statement.modifiers
    base = operands[-1:] if operands[-1].length == 2 and operands[-1].first < FIRST_VGPR else ()
    scale = width_bytes if "scale_offset" in statement.modifiers else 1
    return Addressing(operands[min(has_result, len(operands) - 1)], base, (offset,), width_bytes, scale)


def addresses(step: Step, parts: Addressing) -> Any:
    """Without the offsets, as 64 bits. Raises Opaque."""
    total = step.long(parts.vector) * np.uint64(parts.scale) if parts.vector else np.zeros((1, 1), np.uint64)
    if step.statement.mnemonic.startswith(("buffer", "tbuffer")) and total.shape[1] > 1:
        # The masked lanes touch nothing, which comes to the same as repeating another lane.
        inside = np.where(total < _OUT_OF_BOUNDS, total, total.min(axis=1, keepdims=True))
        total = np.where(total.min(axis=1, keepdims=True) < _OUT_OF_BOUNDS, inside, total)
    for position, operand in enumerate(parts.scalar):
        try:
            total = (
                total + step.long(operand) if position == 0 or operand.length else total + np.uint64(operand.bits or 0)
            )
        except Opaque:  # it is in a scalar register, so it is the same for all lanes
            total = total + step.uniform_unknown(operand.first).bits
            step.depends_on |= step.uniform_unknown(operand.first).depends_on
    return total
