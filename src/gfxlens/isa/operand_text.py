"""The operands of instructions that are given as text."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gfxlens.hardware.targets import Target
from gfxlens.isa.code import Rows
from gfxlens.isa.effects import Effects
from gfxlens.isa.statement import integer, parse
from gfxlens.isa.text_effects import text_effects

_NAMED_COUNT = re.compile(r"([a-z]+cnt)(?:_sat)?\((\w+)\)")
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
