"""The effects of instructions that are given as text."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from gfxlens.isa.code import EXEC, SCC, VCC
from gfxlens.isa.effects import Effects, Use
from gfxlens.isa.statement import Statement, parse

_SWAP = re.compile(r"v_(swap|permlane\d+_swap)")
_CARRY_OUT = re.compile(r"v_((add|sub|subrev)_co_|(addc|subb|subbrev)_|div_scale|mad_(co_)?[iu]64_)")
_LDS_RESULT = re.compile(r"_(read|load|rtn|swizzle|b?permute|append|consume|ordered)")
_RETURNS = re.compile(r"\b(glc|sc0)\b|TH_ATOMIC\w*_RETURN")
_NO_RESULT = re.compile(
    r"exp(ort)?$|tensor_|.*_(store|prefetch|load_lds|load_async)|"
    r"s_(cmp|bitcmp|c?branch|set|wait|sleep|rfe|dcache|atc|add_pc|alloc|barrier_(?!signal_isfirst)|sendmsg(?!_rtn))"
)
_ACCUMULATES = re.compile(r"v_(dual_|pk_)?(f?mac_|dot\d(c|acc)_)|v_(smfmac|swmmac|cvt_pkaccum)|s_(addk|mulk|fmac)")
_KEEPS_SOME = re.compile(
    r"v_(writelane|movreld|cvt_(scalef32_)?(sr_)?(pk_)?(fp8|bf8|fp4)_)|s_(cmov|bitset|movreld)|v_interp_p2_f32"
)
_WRITES_HIGH = re.compile(r"v_(fma|mad)_mixhi|.*_d16_hi")
_WRITES_LOW = re.compile(r"v_(fma|mad)_mixlo|.*_d16(_[ubi](8|16)|_x|_format_x)?$")
_WRITES_SCC = re.compile(
    r"s_(add|sub|min|max|abs|and|or|xor|nand|nor|xnor|not|lsh|ashr|bfe|bcnt|wqm|quadmask|cmp|bitcmp)(?!.*_(f\d\d|nc_u64|pc_i64)$)"
)
_READS_SCC = ("s_addc_", "s_subb_", "s_add_co_ci_", "s_sub_co_ci_", "s_cselect_", "s_cmov", "s_cbranch_scc")


def text_effects(texts: Sequence[str], wave_size: int) -> Effects:
    entries = [(index, *entry) for index, text in enumerate(texts) for entry in _entries(text, wave_size)]
    index, first, length, use = np.array(entries, np.intp).reshape(-1, 4).T
    return Effects(index, first.astype(np.int16), length.astype(np.uint8), use.astype(np.uint8))


@lru_cache(maxsize=1 << 16)
def _entries(text: str, wave_size: int) -> tuple[tuple[int, int, int], ...]:
    entries: list[tuple[int, int, int]] = []
    for statement in parse(text):
        named = zip(statement.operands, operand_uses(statement), strict=True)
        entries += [(operand.first, operand.length, use) for operand, use in named if operand.length]
        entries += implied_uses(statement, wave_size)
    return tuple(entries)


def operand_uses(statement: Statement) -> list[int]:
    """A `Use` for each operand. It depends on the mnemonic, the modifiers and `.l` or `.h`, not on the registers."""
    mnemonic, text = (
        statement.mnemonic,
        " ".join(["", *(f"{k}:{v}".rstrip(":") for k, v in statement.modifiers.items())]),
    )
    results, first_source = _roles(mnemonic, len(statement.operands), text)
    write = (
        Use.WRITE_HIGH if _WRITES_HIGH.match(mnemonic) else Use.WRITE_LOW if _WRITES_LOW.match(mnemonic) else Use.WRITE
    )
    write |= Use.KEEPS_SOME if _KEEPS_SOME.match(mnemonic) or "UNUSED_PRESERVE" in text else 0
    write |= Use.READ if _ACCUMULATES.match(mnemonic) else 0
    return [
        (write if position < results else 0) | (Use.READ if position >= first_source else 0)
        for position in range(len(statement.operands))
    ]


def implied_uses(statement: Statement, wave_size: int) -> Iterator[tuple[int, int, int]]:
    """The first register, length and `Use` of what the text does not name."""
    mnemonic, mask_registers = statement.mnemonic, wave_size // 32
    if _WRITES_SCC.match(mnemonic):
        yield SCC, 1, Use.WRITE
    if mnemonic.startswith(_READS_SCC):
        yield SCC, 1, Use.READ
    if "saveexec" in mnemonic or "wrexec" in mnemonic or mnemonic.startswith("v_cmpx"):
        yield EXEC, mask_registers, Use.READ | Use.WRITE
    if mnemonic.startswith(("s_cbranch_vcc", "v_div_fmas", "v_dual_cndmask")):
        yield VCC, mask_registers, Use.READ
    if mnemonic.startswith("s_cbranch_exec"):
        yield EXEC, mask_registers, Use.READ


def _roles(mnemonic: str, operands: int, text: str) -> tuple[int, int]:
    """How many leading operands are written, and the first that is read."""
    if mnemonic.startswith("v_"):
        if _SWAP.match(mnemonic):
            return 2, 0
        if mnemonic.startswith("v_cmp") and operands == 2:  # from gfx10 on, v_cmpx writes only EXEC
            return 0, 0
        gfx8_carry = operands == 4 and mnemonic in ("v_add_u32", "v_sub_u32", "v_subrev_u32")
        return (2, 2) if gfx8_carry or _CARRY_OUT.match(mnemonic) else (1, 1)
    if mnemonic.startswith("ds_"):
        return (1, 1) if _LDS_RESULT.search(mnemonic) else (0, 0)
    if "_atomic_" in mnemonic:
        if not _RETURNS.search(text):
            return 0, 0
        return (1, 1) if mnemonic.startswith(("global_", "flat_")) else (1, 0)  # the others return in place
    return (0, 0) if _NO_RESULT.match(mnemonic) or " lds " in f"{text} " else (1, 1)
