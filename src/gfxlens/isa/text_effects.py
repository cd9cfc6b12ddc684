"""What each instruction reads, writes and kills, from its text. The decoder applies the same rules to each form.

The source is LLVM 22's instruction descriptions: their results, tied operands and implicit registers. Left out are the
offset that M0 adds to an indexed register, M0 as the bound of LDS on gfx8, the ray that `image_bvh8` and
`image_bvh_dual` update, and the old value that a lane keeps when the lane that it would copy from is switched off.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from gfxlens.isa.code import EXEC, M0, SCC, VCC
from gfxlens.isa.effects import Effects, Use
from gfxlens.isa.statement import Operand, Statement, operand, parse

# Plain numbers, because arithmetic on flags is slow.
_READ, _WRITE, _KEEPS = int(Use.READ), int(Use.WRITE), int(Use.KEEPS_SOME)
_LOW, _HIGH = int(Use.READ_LOW | Use.WRITE_LOW), int(Use.READ_HIGH | Use.WRITE_HIGH)
_WHOLE = _LOW | _HIGH
_NAMED_HALVES = {"l": _LOW, "h": _HIGH}
_SDWA_HALVES = {"BYTE_0": _LOW, "BYTE_1": _LOW, "WORD_0": _LOW, "BYTE_2": _HIGH, "BYTE_3": _HIGH, "WORD_1": _HIGH}

_LEADING_USES = {
    re.compile(pattern): uses
    for pattern, uses in {
        r"v_swaprel": (_READ | _WRITE | _KEEPS, _READ | _WRITE | _KEEPS),
        r"v_(swap|permlane\d+_swap)": (_READ | _WRITE, _READ | _WRITE),
        r"v_((add|sub|subrev)_co_|(addc|subb|subbrev)_|div_scale|mad_(co_)?[iu]64_)": (_WRITE, _WRITE),
        r"v_(dual_|pk_)?(f?mac_|dot\d(c|acc)_)|v_(smfmac|swmmac|cvt_pkaccum|interp_p2_f32$)": (_READ | _WRITE,),
        r"s_(addk|mulk|fmac|subvector_loop)": (_READ | _WRITE,),
        r"v_(writelane|movreld|movrelsd)|s_(cmov|bitset|movreld|movrelsd)|.*_load_block": (_WRITE | _KEEPS,),
        # These write one byte.
        r"v_cvt_(sr_[fb][fp]8|scalef32_(sr_[fb][fp]8|(sr_)?pk_fp4))_": (_WRITE | _KEEPS,),
        r"ds_bvh_stack": (_WRITE, _READ | _WRITE),
        r"ds_.*(read|load|rtn|swizzle|permute|append|consume|ordered)": (_WRITE,),
        r"ds_|exp|tensor_|.*_(store|prefetch|load_lds|load_async)": (),
        r"s_(cmp|bitcmp|c?branch|set|wait|wakeup|(monitor_)?sleep|rfe|dcache|atc|add_pc|alloc|barrier)": (),
        r"s_sendmsg(?!_rtn)|v_(mfma|wmma)_ld_scale": (),
    }.items()
}
"""By the first pattern that fits the mnemonic; with none, the first operand is written. The other operands are read."""

_GFX8_CARRIES = ("v_add_u32", "v_sub_u32", "v_subrev_u32")
_WRITES_HIGH = re.compile(r"v_(fma|mad)_mixhi|.*(load|read).*_d16_hi")
_WRITES_LOW = re.compile(
    r"v_(fma|mad)_mixlo|.*(load|read).*_d16(_[ubi](8|16))?$|.*load_d16_format_x$"
    r"|v_cvt_((scalef32_)?pk_[fb][fp]8_|scalef32_f16_|sr_b?f16_)"
)
_STORES_A_HALF = re.compile(r".*_(store|write)_(byte|short|b8|b16|.*d16_hi)")
_READS_HALVES = re.compile(
    r"v_(add|sub|subrev|mul|mul_lo|(min|max|med)3?|fma|f?mac|mad|l?a?sh[lr]rev|exp|log|rcp|rsq|sqrt|cvt_f32|pack_b32"
    r"|cmpx?_[a-z]+)(_nc|_num)?_[fiub]16$"
)
_LISTED_VGPRS = re.compile(r"\bv(?:\d+|\[\d+:\d+\])")
_DPP_SHIFTS = frozenset(("row_shl", "row_shr", "wave_shl", "wave_shr", "row_bcast"))

_WRITES_SCC = re.compile(
    r"s_(add|sub|min|max)(?!.*_(f\d\d|nc_u64|pc_i64)$|vector)"
    r"|s_(abs|n?and|n?or|xn?or|not|lsh|ashr|bfe|bcnt|wqm|quadmask|cmp|bitcmp)"
    r"|s_(alloc_vgpr|barrier_leave|barrier_signal_isfirst|setvskip)"
)
_READS_SCC = ("s_addc_", "s_subb_", "s_add_co_ci_", "s_sub_co_ci_", "s_cselect_", "s_cmov", "s_cbranch_scc")
_READS_M0 = re.compile(
    r"[sv]_movrel|v_swaprel|s_sendmsg(?!_rtn)|s_ttracedata$|v_interp|lds_|.*_(load|store)_(lds|block)"
    r"|ds_(.*_addtid|gws|append|consume|ordered|direct|param)|cluster_load|s_barrier_init"
)


def text_effects(texts: Sequence[str], wave_size: int) -> Effects:
    entries = [(index, *entry) for index, text in enumerate(texts) for entry in _entries(text, wave_size)]
    index, first, length, use = np.array(entries, np.intp).reshape(-1, 4).T
    return Effects(index, first.astype(np.int16), length.astype(np.uint8), use.astype(np.uint8))


@lru_cache(maxsize=1 << 16)
def _entries(text: str, wave_size: int) -> tuple[tuple[int, int, int], ...]:
    entries: list[tuple[int, int, int]] = []
    for statement in parse(text):
        named = list(zip(statement.operands, operand_uses(statement), strict=True))
        if statement.mnemonic.startswith("exp"):  # no comma follows its target, so its first source seems a modifier
            named[1:1] = [(operand(name), _READ) for name in statement.modifiers]
        entries += [(part.first, part.length, use) for whole, use in named for part in _parts(whole) if part.length]
        entries += implied_uses(statement, wave_size)
    return tuple(entries)


def _parts(whole: Operand) -> Sequence[Operand]:
    """An image's address can be a list, such as `[v4, v9, v[2:3]]`."""
    is_listed = not whole.length and (whole.text.startswith("[") or whole.text.endswith("]"))
    return list(map(operand, _LISTED_VGPRS.findall(whole.text))) if is_listed else (whole,)


def operand_uses(statement: Statement) -> list[int]:
    """A `Use` for each operand. It depends on the mnemonic, the modifiers and `.l` or `.h`, not on the registers."""
    count = len(statement.operands)
    uses = [*_leading_uses(statement), *[_READ] * count][:count]
    if uses and uses[0] & _WRITE and _keeps_some(statement):
        uses[0] |= _KEEPS
    halves = _halves(statement, uses)
    return [
        use & (_NAMED_HALVES.get(named.half) or halves.get(position, _WHOLE)) | use & _KEEPS
        for position, (named, use) in enumerate(zip(statement.operands, uses, strict=True))
    ]


def implied_uses(statement: Statement, wave_size: int) -> Iterator[tuple[int, int, int]]:
    """The first register, length and `Use` of what the text does not name."""
    mnemonic, count, mask_registers = statement.mnemonic, len(statement.operands), wave_size // 32
    if mnemonic.startswith(_READS_SCC):
        yield SCC, 1, _READ
    if _WRITES_SCC.match(mnemonic):
        yield SCC, 1, _WRITE
    if "saveexec" in mnemonic or "wrexec" in mnemonic:
        yield EXEC, 2 if mnemonic.endswith("64") else 1, _READ | _WRITE
    elif mnemonic.startswith(("v_cmpx", "s_subvector_loop")):
        yield EXEC, mask_registers, _READ | _WRITE
    elif mnemonic.startswith("s_cbranch_exec"):
        yield EXEC, mask_registers, _READ
    elif mnemonic.startswith("v_cmp") and count == 2:  # the assembler lets VCC be left out
        yield VCC, mask_registers, _WRITE
    elif mnemonic.startswith(("s_cbranch_vcc", "v_div_fmas")) or ("_cndmask_" in mnemonic and count == 3):
        yield VCC, mask_registers, _READ
    elif mnemonic.startswith("s_set_gpr_idx") and not mnemonic.endswith("off"):
        yield M0, 1, _READ | _WRITE
    elif _READS_M0.match(mnemonic) or "lds" in statement.modifiers or "gds" in statement.modifiers:
        yield M0, 1, _READ


def _leading_uses(statement: Statement) -> tuple[int, ...]:
    mnemonic, modifiers, count = statement.mnemonic, statement.modifiers, len(statement.operands)
    if "_atomic_" in mnemonic and not mnemonic.startswith("ds_"):
        if not ("glc" in modifiers or "sc0" in modifiers or modifiers.get("th", "").endswith("_RETURN")):
            return ()
        if mnemonic.startswith(("global_", "flat_")):
            return (_WRITE,)
        # The others return in place. The value that is compared with stays.
        return (_READ | _WRITE | (_KEEPS if "cmpswap" in mnemonic else 0),)
    if "lds" in modifiers or (mnemonic.startswith("v_cmp") and count == 2):  # from gfx10 on, v_cmpx writes only EXEC
        return ()
    if mnemonic in _GFX8_CARRIES and count == 4:
        return _WRITE, _WRITE
    return _by_mnemonic(mnemonic)


@lru_cache(maxsize=1 << 12)
def _by_mnemonic(mnemonic: str) -> tuple[int, ...]:
    return next((uses for pattern, uses in _LEADING_USES.items() if pattern.match(mnemonic)), (_WRITE,))


def _keeps_some(statement: Statement) -> bool:
    """Whether SDWA keeps some bytes of the destination, or DPP some lanes."""
    modifiers = statement.modifiers
    if not modifiers or statement.mnemonic.startswith("v_cmp"):
        return False
    if _preserves(statement):
        return modifiers.get("dst_sel", "").startswith("BYTE")
    is_masked = statement.integer("row_mask", 15) & statement.integer("bank_mask", 15) != 15
    return is_masked or ("bound_ctrl" not in modifiers and not _DPP_SHIFTS.isdisjoint(modifiers))


def _preserves(statement: Statement) -> bool:
    """The assembler takes UNUSED_PRESERVE as the default."""
    return "dst_sel" in statement.modifiers and statement.modifiers.get("dst_unused") not in (
        "UNUSED_PAD",
        "UNUSED_SEXT",
    )


def _halves(statement: Statement, uses: list[int]) -> dict[int, int]:
    """By position, for the operands of which the mnemonic or a modifier picks one half."""
    mnemonic, modifiers = statement.mnemonic, statement.modifiers
    if _STORES_A_HALF.match(mnemonic):
        is_first = mnemonic.startswith(("buffer_", "tbuffer_"))
        return {0 if is_first else 1: _HIGH if "d16_hi" in mnemonic else _LOW}
    halves = {0: _HIGH} if _WRITES_HIGH.match(mnemonic) else {0: _LOW} if _WRITES_LOW.match(mnemonic) else {}
    # op_sel has a bit for each source. Unless the instruction is packed, one for the destination follows.
    selects = modifiers.get("op_sel", "").strip("[]").replace(" ", "").split(",")
    if len(selects) >= len(uses) and selects[-1] == "1":
        halves[0] = _HIGH
    if _preserves(statement):
        halves[0] = _SDWA_HALVES.get(modifiers["dst_sel"], _WHOLE)
    sources = [position for position, use in enumerate(uses) if use == _READ]
    has_narrow_sources = _READS_HALVES.match(mnemonic)
    for source, position in enumerate(sources):
        if (selected := modifiers.get(f"src{source}_sel")) in _SDWA_HALVES:
            halves[position] = _SDWA_HALVES[selected]
        elif has_narrow_sources:
            halves[position] = _HIGH if selects[source : source + 1] == ["1"] else _LOW
    return halves
