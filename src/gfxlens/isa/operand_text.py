"""The operands of instructions that are given as text."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gfxlens.hardware.targets import Target
from gfxlens.isa.code import FIRST_VGPR, OPERAND_SLOTS, VCC, Rows
from gfxlens.isa.effects import Effects, Use
from gfxlens.isa.statement import Operand, Statement, integer, parse
from gfxlens.isa.text_effects import operand_uses, text_effects

_NAMED_COUNT = re.compile(r"([a-z]+cnt)(?:_sat)?\((\w+)\)")
_NARROW_FORMAT = re.compile(r"\b(?:cbsz|blgp):[234]\b|\bmatrix_[ab]_fmt:MATRIX_FMT_[BF][FP][46]")
_GFX12_BITS = {"loadcnt": 6, "storecnt": 6, "samplecnt": 6, "bvhcnt": 3, "expcnt": 3, "dscnt": 6, "kmcnt": 5}
_GFX125_BITS = {"xcnt": 6, "asynccnt": 6, "tensorcnt": 6}


def _counter_bits(target: Target) -> dict[str, int]:
    """LLVM's `Utils/AMDGPUBaseInfo.cpp`. A count of all ones waits for nothing."""
    if target.generation >= 12:
        return _GFX12_BITS | (_GFX125_BITS if target.wave64 is None else {})
    if target.generation >= 10:
        return {"vmcnt": 6, "expcnt": 3, "lgkmcnt": 6, "vscnt": 6}
    return {"vmcnt": 6 if target.generation == 9 else 4, "expcnt": 3, "lgkmcnt": 4}


def _wait_counts(text: str, generation: int) -> dict[str, int]:
    statement = parse(text)[0]
    if not statement.mnemonic.startswith("s_wait"):
        return {}
    value, counters = statement.operands[-1].number if statement.operands else None, statement.mnemonic.split("_")[2:]
    if not isinstance(value, int):
        named = ((name, integer(count)) for name, count in _NAMED_COUNT.findall(text))
        return {name: count for name, count in named if count is not None}
    if counters:
        return dict(zip(counters, (value >> 8, value) if len(counters) == 2 else (value,), strict=False))
    if generation >= 11:
        return {"vmcnt": value >> 10, "lgkmcnt": value >> 4, "expcnt": value}
    return {"vmcnt": value & 15 | value >> 10 & 48, "lgkmcnt": value >> 8, "expcnt": value >> 4}


def _result(statement: Statement) -> Operand | None:
    return statement.operands[0] if statement.operands and operand_uses(statement)[0] & Use.WRITE else None


@lru_cache(maxsize=1 << 14)
def _vector_slots(text: str) -> tuple[tuple[int, int], ...]:
    """As the decoder fills them: an accumulator has one field, which counts as the destination."""
    slots = [(0, 0), (0, 0)]
    for half, statement in enumerate(parse(text)[:2]):
        result = _result(statement)
        if result and result.first >= FIRST_VGPR:
            slots[half] = result.first, result.length
        first_source = 1 if result and statement.mnemonic.startswith("v_") else 0
        named = list(zip(statement.operands, operand_uses(statement), strict=True))[first_source:]
        sources = (source for source, use in named if use & Use.READ and source.first >= FIRST_VGPR)
        slots += [(source.first, source.length) for source in sources]
    return (*slots, *[(0, 0)] * OPERAND_SLOTS)[:OPERAND_SLOTS]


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
        table = np.array(list(map(_vector_slots, self._at(rows))), np.int16).reshape(-1, OPERAND_SLOTS, 2)
        return table[..., 0], table[..., 1].astype(np.uint8)

    def buffer_resources(self, rows: Rows) -> NDArray[np.int16]:
        quads = (
            (named.first for named in parse(text)[0].operands if named.first < VCC and named.length == 4)
            for text in self._at(rows)
        )
        return np.array([next(quad, -1) for quad in quads], np.int16)

    def scalar_destinations(self, rows: Rows) -> NDArray[np.int16]:
        results = (_result(parse(text)[0]) for text in self._at(rows))
        return np.array([result.first if result else -1 for result in results], np.int16)

    def has_narrow_matrix_inputs(self, rows: Rows) -> NDArray[np.bool_]:
        return np.array([len(_NARROW_FORMAT.findall(text)) == 2 for text in self._at(rows)], np.bool_)
