"""The registers that a piece of an instruction's text names, for all its spellings at once."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gfxlens.isa.decoder.printer import unpacked
from gfxlens.isa.decoder.syntax import IMMEDIATE, MODIFIER, read_syntax
from gfxlens.isa.statement import Operand, operand

_MOST_NUMBERS = 16


class PieceRegisters(NamedTuple):
    """By the piece's index."""

    packed: NDArray[np.int32]
    """`first << 8 | length`, or 0 where it names no register."""
    half: NDArray[np.int32]
    """A code for `.l`, `.h` or neither."""


@cache
def _reading(pattern: str) -> tuple[int, int, int, int]:
    """The packed registers when the pattern's numbers are 0, what each of its first two numbers adds, and the half."""
    text = pattern.lstrip(", [")
    if text.count("]") > text.count("["):  # the end of a list
        text = text[:-1]

    def read(*numbers: int) -> Operand:
        return operand(text.format(*numbers, *[0] * _MOST_NUMBERS))

    if not (lowest := read(0, 0)).length:
        return 0, 0, 0, 0
    is_numbered, is_range = read(1, 1).first > lowest.first, read(0, 1).length > lowest.length
    return lowest.first << 8 | lowest.length, (is_numbered << 8) - is_range, is_range, ord(lowest.half or "\0")


@cache
def piece_registers(table_name: str, spellings: int) -> PieceRegisters:
    pattern, *numbers = unpacked(table_name, spellings)
    patterns, used = read_syntax(table_name).patterns, np.flatnonzero(np.bincount(pattern))
    readings = np.array([_reading(patterns[place]) for place in used.tolist()], np.int32).T
    packed, *factors, half = readings.take(used.searchsorted(pattern), axis=1)
    for number, factor in zip(numbers, factors, strict=False):
        packed += number * factor
    return PieceRegisters(packed, half)


@cache
def plan_mask(table_name: str, place: int) -> int:
    """The bits of a piece that can change what an instruction does to registers, beyond a register's number."""
    syntax = read_syntax(table_name)
    piece = syntax.pieces[place]
    if piece.operand == IMMEDIATE or not piece.fields:
        return 0
    if piece.operand == MODIFIER:
        return piece.mask
    packed, half = piece_registers(table_name, piece.spellings)
    bits = [bit for first, size in piece.fields for bit in range(first, first + size)]
    number_bits = piece.fields[0][1]

    def changes(column: NDArray[np.int32], index_bit: int) -> bool:
        pairs = column.reshape(-1, 2, 1 << index_bit)
        return bool((pairs[:, 0] != pairs[:, 1]).any())

    has_halves = half.any()
    return sum(
        1 << bit
        for index_bit, bit in enumerate(bits)
        if (has_halves and changes(half, index_bit)) or (index_bit >= number_bits and changes(packed, index_bit))
    )
