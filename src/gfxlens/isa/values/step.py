"""One instruction that is being evaluated: its sources as values."""

from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np

from gfxlens.isa.reaching import Reaching
from gfxlens.isa.statement import Operand, Statement
from gfxlens.isa.values.arithmetic import extended
from gfxlens.isa.values.mask import Mask
from gfxlens.isa.values.scenarios import Scenarios
from gfxlens.isa.values.value import ARGUMENT, DATA, Value

Results = dict[int, Value]
"""By register."""
_PARTS = {**{f"BYTE_{index}": (8 * index, 8) for index in range(4)}, "WORD_0": (0, 16), "WORD_1": (16, 16)}
_WORD_BITS = np.uint64(32)
_SIGN = np.uint32(1 << 31)


class Machine(Protocol):
    reaching: Reaching
    scenarios: Scenarios
    mask_words: int

    def read(self, register: int, row: int, block: int, age: int) -> Value: ...

    def source(self, operand: Operand, row: int, block: int, age: int, dword: int = 0) -> Value: ...

    def mask(self, row: int, block: int, age: int) -> Mask: ...


class Opaque(Exception):
    """A source is data that differs by lane, so the result is too. The other sources need not be worked out."""


class Step:
    __slots__ = ("age", "block", "depends_on", "machine", "operands", "row", "statement")

    def __init__(self, machine: Machine, statement: Statement, row: int, block: int, age: int) -> None:
        self.machine, self.statement, self.operands = machine, statement, statement.operands
        self.row, self.block, self.age = row, block, age
        self.depends_on = 0
        """All that the sources fetched so far depend on."""

    @property
    def mask(self) -> Mask:
        return self.machine.mask(self.row, self.block, self.age)

    def register(self, register: int) -> Value:
        return self._noted(self.machine.read(register, self.row, self.block, self.age))

    def value(self, operand: Operand, dword: int = 0) -> Value:
        return self._noted(self.machine.source(operand, self.row, self.block, self.age, dword))

    def words(self, operands: Iterable[Operand]) -> list[Any]:
        """Each as 32 bits, with the selections and the float modifiers applied."""
        modifiers, sources = self.statement.modifiers, []
        for position, operand in enumerate(operands):
            bits = self.value(operand).bits
            if operand.half == "h" or (modifiers and self.is_high_half(position)):
                bits = bits >> 16
            elif modifiers and (part := _PARTS.get(modifiers.get(f"src{position}_sel", ""))):
                bits = bits >> part[0] & (1 << part[1]) - 1
                bits = extended(bits, part[1]).view(np.uint32) if operand.is_sign_extended else bits
            if operand.is_absolute:
                bits = bits & ~_SIGN
            sources.append(bits ^ _SIGN if operand.is_negated else bits)
        return sources

    def is_high_half(self, position: int) -> bool:
        return self.statement.modifiers.get("op_sel", "")[1 + 2 * position : 2 + 2 * position] == "1"

    def long(self, operand: Operand) -> Any:
        low = self.value(operand).bits
        if operand.length == 1 or (isinstance(operand.number, int) and 0 <= operand.number < 1 << 32):
            return low.astype(np.uint64)
        return self.value(operand, 1).bits.astype(np.uint64) << _WORD_BITS | low

    def result(self, bits: Any) -> Results:
        """For the first operand, of which the instruction may write only a part."""
        target, modifiers = self.operands[0], self.statement.modifiers
        bits = bits.view(np.uint32)
        part = (16, 16) if target.half == "h" else (0, 16) if target.half else _PARTS.get(modifiers.get("dst_sel", ""))
        if modifiers and self.is_high_half(len(self.operands) - 1):
            part = 16, 16
        if part:
            shift, ones = part[0], (1 << part[1]) - 1
            bits = (bits & ones) << shift
            if modifiers.get("dst_unused", "UNUSED_PRESERVE") == "UNUSED_PRESERVE":
                bits = bits | self._old_bits(target.first) & (0xFFFFFFFF ^ ones << shift)
        return {target.first: Value(bits, self.depends_on)}

    def long_result(self, bits: Any) -> Results:
        first, bits = self.operands[0].first, bits.view(np.uint64)
        low, high = bits.astype(np.uint32), (bits >> _WORD_BITS).astype(np.uint32)
        return {first: Value(low, self.depends_on), first + 1: Value(high, self.depends_on)}

    def uniform_unknown(self, register: int) -> Value:
        return Value(self.machine.scenarios.word(self.row * 1543 + register), self.depends_on | ARGUMENT)

    def _old_bits(self, register: int) -> Any:
        """The other half is usually a leftover. If it is data, noise stands for it, on which no answers agree."""
        old = self.machine.read(register, self.row, self.block, self.age)
        return self.machine.scenarios.noise(self.row) if old.depends_on & DATA else self._noted(old).bits

    def _noted(self, value: Value) -> Value:
        if value.depends_on & DATA:
            raise Opaque
        self.depends_on |= value.depends_on
        return value
