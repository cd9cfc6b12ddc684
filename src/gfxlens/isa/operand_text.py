"""What the operands of an instruction's text say: registers, which of them are written, and wait counts."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gfxlens.hardware.targets import Target
from gfxlens.isa.code import FIRST_AGPR, FIRST_VGPR, OPERAND_SLOTS, REGISTERS, Rows
from gfxlens.isa.effects import Effects
from gfxlens.isa.text_effects import text_effects

VCC = 106
Span = tuple[int, int]
"""The first register, in the numbering of `code`, and how many there are."""

_SUFFIX = re.compile(r"(_e32|_e64)?(_dpp|_sdwa)?$")
_COMMA = re.compile(r",(?![^\[(]{0,200}[\])])")  # without a bound, a line of commas takes quadratic time
_REGISTER = re.compile(r"(?<![\w.$@])(?:(v|s|acc|a)(?:(\d{1,4})|\[(\d{1,4})(?::(\d{1,4}))?\])|(vcc\w*))(?![\w@])")
_FILES = {"s": (0, VCC), "v": (FIRST_VGPR, FIRST_AGPR), "a": (FIRST_AGPR, REGISTERS), "acc": (FIRST_AGPR, REGISTERS)}
_VCC_SPANS = {"vcc": (VCC, 2), "vcc_lo": (VCC, 1), "vcc_hi": (VCC + 1, 1)}
_NAMED_COUNT = re.compile(r"([a-z]+cnt)(?:_sat)?\((\w+)\)")
_NARROW_FORMAT = re.compile(r"\b(?:cbsz|blgp):[234]\b|\bmatrix_[ab]_fmt:MATRIX_FMT_[BF][FP][46]")
_GFX12_BITS = {"loadcnt": 6, "storecnt": 6, "samplecnt": 6, "bvhcnt": 3, "expcnt": 3, "dscnt": 6, "kmcnt": 5}
_GFX125_BITS = {"xcnt": 6, "asynccnt": 6, "tensorcnt": 6}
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


class Operation(NamedTuple):
    """One instruction, or half of a dual-issue pair, with the registers that its text names."""

    mnemonic: str
    results: tuple[Span, ...]
    sources: tuple[Span, ...]
    text: str


@lru_cache(maxsize=1 << 12)
def without_suffix(word: str) -> str:
    return _SUFFIX.sub("", word.lower(), count=1)


def mnemonic_of(text: str) -> str:
    return " :: ".join(without_suffix(half.strip().partition(" ")[0]) for half in text.split("::"))


def split_operands(text: str) -> list[str]:
    """Modifiers stay with the last operand."""
    rest = text.partition(" ")[2]
    return [operand.strip() for operand in _COMMA.split(rest)] if rest else []


def integer(text: str) -> int | None:
    try:
        return int(text.removeprefix("lit64(").removeprefix("lit(").removesuffix(")"), 0)
    except ValueError:
        return None


@lru_cache(maxsize=1 << 14)
def registers(operand: str) -> tuple[Span, ...]:
    spans = []
    for file, single, low, high, vcc in _REGISTER.findall(operand):
        if vcc in _VCC_SPANS:
            spans.append(_VCC_SPANS[vcc])
        elif file:
            base, end = _FILES[file]
            first, last = base + int(single or low), base + int(single or high or low)
            if first <= last < min(end, first + 255):
                spans.append((first, last - first + 1))
    return tuple(spans)


@lru_cache(maxsize=1 << 14)
def operations(text: str) -> tuple[Operation, ...]:
    return tuple(_operation(half.strip()) for half in text.split("::"))


def _operation(text: str) -> Operation:
    mnemonic, operands = mnemonic_of(text), split_operands(text)
    results, first_source = _roles(mnemonic, len(operands), text)
    return Operation(
        mnemonic,
        tuple(span for operand in operands[:results] for span in registers(operand)),
        tuple(span for operand in operands[first_source:] for span in registers(operand)),
        text,
    )


def _counter_bits(target: Target) -> dict[str, int]:
    """LLVM's `Utils/AMDGPUBaseInfo.cpp`. A count of all ones waits for nothing."""
    if target.generation >= 12:
        return _GFX12_BITS | (_GFX125_BITS if target.wave64 is None else {})
    if target.generation >= 10:
        return {"vmcnt": 6, "expcnt": 3, "lgkmcnt": 6, "vscnt": 6}
    return {"vmcnt": 6 if target.generation == 9 else 4, "expcnt": 3, "lgkmcnt": 4}


def _wait_counts(text: str, generation: int) -> dict[str, int]:
    mnemonic, operands = mnemonic_of(text), split_operands(text)
    if not mnemonic.startswith("s_wait") or not operands:
        return {}
    value, counters = integer(operands[-1]), mnemonic.split("_")[2:]
    if value is None:
        named = ((name, integer(count)) for name, count in _NAMED_COUNT.findall(text))
        return {name: count for name, count in named if count is not None}
    if counters:
        return dict(zip(counters, (value >> 8, value) if len(counters) == 2 else (value,), strict=False))
    if generation >= 11:
        return {"vmcnt": value >> 10, "lgkmcnt": value >> 4, "expcnt": value}
    return {"vmcnt": value & 15 | value >> 10 & 48, "lgkmcnt": value >> 8, "expcnt": value >> 4}


class TextOperands:
    """The `Operands` of a listing."""

    def __init__(self, texts: Sequence[str], target: Target) -> None:
        self._texts = texts
        self._target = target

    def _at(self, rows: Rows) -> list[str]:
        return [self._texts[row] for row in rows]

    def text(self, row: int, wave_size: int) -> str:
        return self._texts[row]

    def effects(self, rows: Rows, wave_size: int) -> Effects:

        return text_effects(self._at(rows), wave_size)

    def waits(self, rows: Rows) -> dict[str, NDArray[np.int16]]:
        counts = [_wait_counts(text, self._target.generation) for text in self._at(rows)]
        columns = {}
        for counter, bits in _counter_bits(self._target).items():
            ones = (1 << bits) - 1
            columns[counter] = column = np.array([count.get(counter, ones) & ones for count in counts], np.int16)
            column[column == ones] = -1
        return columns

    def vector_registers(self, rows: Rows) -> tuple[NDArray[np.int16], NDArray[np.uint8]]:
        table = np.zeros((len(rows), OPERAND_SLOTS, 2), np.int16)
        for slots, text in zip(table, self._at(rows), strict=True):
            halves = operations(text)
            results = [span for half in halves for span in half.results[:1]]
            sources = [span for half in halves for span in half.sources if span[0] >= FIRST_VGPR]
            for slot, span in (*enumerate(results[:2]), *enumerate(sources[: OPERAND_SLOTS - 2], 2)):
                if span[0] >= FIRST_VGPR:
                    slots[slot] = span
        return table[..., 0], table[..., 1].astype(np.uint8)

    def buffer_resources(self, rows: Rows) -> NDArray[np.int16]:
        quads = (
            (first for first, length in operations(text)[0].sources if first < VCC and length == 4)
            for text in self._at(rows)
        )
        return np.array([next(quad, -1) for quad in quads], np.int16)

    def scalar_destinations(self, rows: Rows) -> NDArray[np.int16]:
        results = (operations(text)[0].results for text in self._at(rows))
        return np.array([written[0][0] if written else -1 for written in results], np.int16)

    def has_narrow_matrix_inputs(self, rows: Rows) -> NDArray[np.bool_]:
        return np.array([len(_NARROW_FORMAT.findall(text)) == 2 for text in self._at(rows)], np.bool_)
