"""The registers that each instruction reads and writes, as bit sets.

Bit `r` is the low half of register `r`, and bit `REGISTERS + r` its high half.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from gfxlens.isa.code import FIRST_VGPR, REGISTERS
from gfxlens.isa.listing_flow import CALLS, SET_PC, Line
from gfxlens.isa.operand_text import (
    _ACCUMULATES,
    _KEEPS_SOME,
    _WRITES_HIGH,
    _WRITES_LOW,
    VCC,
    Operation,
    Span,
    operations,
    split_operands,
)

LOW = (1 << REGISTERS) - 1
_HIGH = LOW << REGISTERS
_DESTINATION_OP_SEL = re.compile(r"op_sel:\[([01,]+),1\]")
_DPP_SHIFT = re.compile(r" (row_sh[lr]|wave_sh[lr]|row_bcast):")
_DPP_MASK = re.compile(r"(row|bank)_mask:0x[0-9a-e]")
_HALF = re.compile(r"\bv(\d{1,3})\.([lh])\b")


class Effect(NamedTuple):
    reads: int
    writes: int
    kills: int
    """What is written in every active lane and every bit, so that its old value ends here."""


def bits(spans: Iterable[Span]) -> int:
    low = 0
    for first, length in spans:
        low |= (1 << length) - 1 << first
    return low | low << REGISTERS


ARGUMENTS = bits([(0, 30), (FIRST_VGPR, 32)])
"""Where arguments and results are passed (LLVM's AMDGPUUsage, "Calling Conventions")."""


def effects(lines: Sequence[Line], destinations: Sequence[int | None], wave_size: int) -> list[Effect]:
    """Calls, returns and indexed moves do not name what they read. They take what was written and not yet read."""
    found, unread = [], 0
    for line, destination in zip(lines, destinations, strict=True):
        effect = reads, writes, kills = _effect(line.text, wave_size) if line.mnemonic else Effect(0, 0, 0)
        if line.mnemonic in CALLS:
            effect = Effect(reads | unread & ARGUMENTS, writes, kills)
        elif line.mnemonic in SET_PC and destination is None:
            effect = Effect(reads | unread & ARGUMENTS & ~bits([(0, 30)]), writes, kills)
        elif line.mnemonic.startswith("v_movrels"):
            array = bits((first, 32) for first, _ in operations(line.text)[0].sources if first < REGISTERS - 32)
            effect = Effect(reads | unread & array, writes, kills)
        unread = unread & ~effect.reads | writes
        found.append(effect)
    return found


@lru_cache(maxsize=1 << 14)
def _effect(text: str, wave_size: int) -> Effect:
    reads = writes = kills = 0
    for operation in operations(text):
        mnemonic, sources, results = operation.mnemonic, bits(operation.sources), bits(operation.results)
        if ".l" in text or ".h" in text:
            operands = split_operands(operation.text)
            results &= ~_other_halves(operands[:1])
            sources &= ~_other_halves(operands[1:] if results and mnemonic != "v_swap_b16" else operands)
        results &= _halves_written(operation)
        if _ACCUMULATES.match(mnemonic):
            sources |= results
        if mnemonic.startswith(("s_cbranch_vcc", "v_div_fmas", "v_dual_cndmask")):
            sources |= bits([(VCC, wave_size // 32)])
        reads |= sources
        writes |= results
        kills |= 0 if _keeps_some(operation) else results
    return Effect(reads, writes, kills)


def _other_halves(operands: list[str]) -> int:
    """For `v1.l` and `v2.h`: the halves that are left out."""
    named = whole = 0
    for number, half in _HALF.findall(",".join(operands)):
        register = bits([(FIRST_VGPR + int(number), 1)])
        whole |= register
        named |= register & (LOW if half == "l" else _HIGH)
    return whole & ~named


def _halves_written(operation: Operation) -> int:
    mnemonic, text = operation.mnemonic, operation.text
    preserves = "UNUSED_PRESERVE" in text
    if _WRITES_HIGH.match(mnemonic) or (preserves and "dst_sel:WORD_1" in text):
        return _HIGH
    if _WRITES_LOW.match(mnemonic) or (preserves and "dst_sel:WORD_0" in text):
        return LOW
    selects = _DESTINATION_OP_SEL.search(text)  # one bit for each source, and then one for the destination
    if selects and selects[1].count(",") + 2 == len(split_operands(text)) and mnemonic.endswith("16"):
        return _HIGH
    return LOW | _HIGH


def _keeps_some(operation: Operation) -> bool:
    text = operation.text
    return bool(
        _KEEPS_SOME.match(operation.mnemonic)
        or ("dst_sel:BYTE" in text and "UNUSED_PRESERVE" in text)
        or _DPP_MASK.search(text)
        or (_DPP_SHIFT.search(text) and "bound_ctrl" not in text)
    )
