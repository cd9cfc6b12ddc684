"""How instructions are spelled, as scripts/generate_opcode_tables.py learns it from LLVM.

An instruction's text is a row of pieces, such as one operand or one modifier. Each piece depends on a few of the
instruction's bits, which index a list of spellings. Bits are numbered as in `encodings`.
"""

import lzma
from functools import cache
from pathlib import Path

import numpy as np
from msgspec import Struct, msgpack
from numpy.typing import NDArray

from gfxlens.isa.decoder.tables import DATA

NAME_MARKS = ("\x01", "\x02")
"""In a spelling, these stand for the mnemonic, and for the second one of a dual-issue pair."""
FIRST_NUMBER_MARK = 0x100
"""In a spelling, the character with this code stands for the first of `Syntax.numbers`, and so on."""
ILLEGAL = "?"
"""The spelling of an operand code that LLVM rejects."""
MODIFIER, IMMEDIATE = -1, -2
PACKING = ({"id": lzma.FILTER_LZMA2, "dict_size": 1 << 19, "lc": 0, "lp": 2},)


class Number(Struct, frozen=True, array_like=True):
    """A piece whose field is too wide to list its spellings: a literal or an offset."""

    bit: int
    bits: int
    is_signed: bool
    formats: tuple[tuple[int, int, str], ...]
    """A mask, a right shift and a format string. The first applies whose mask has no bit in common with the field."""
    exceptions: dict[int, str]

    def spell(self, instruction: int) -> str:
        field = instruction >> self.bit & (1 << self.bits) - 1
        if field in self.exceptions:
            return self.exceptions[field]
        value = field - (field >> self.bits - 1 << self.bits) if self.is_signed else field
        for mask, shift, pattern in self.formats:
            if not field & mask:
                return pattern.format(value >> shift)
        return ILLEGAL


class Spellings(Struct, frozen=True, array_like=True):
    """A list of texts, each kept as a pattern and the numbers in it, because those columns compress well."""

    columns: int
    differences: bytes
    """Column after column, each entry less the one before it, as compressed little-endian 32-bit numbers."""

    def unpacked(self) -> NDArray[np.int32]:
        """Row 0 has each text's place in `Syntax.patterns`, and the other rows have its numbers."""
        differences = np.frombuffer(lzma.decompress(self.differences, lzma.FORMAT_RAW, filters=PACKING), "<i4")
        return differences.reshape(self.columns, -1).cumsum(axis=1, dtype=np.int32)


class Piece(Struct, frozen=True, array_like=True):
    fields: tuple[tuple[int, int], ...]
    """The first bit and the size of each part of the index, least significant first."""
    spellings: int
    operand: int
    """The position of the operand that it is a part of. Else IMMEDIATE for a mere number, or MODIFIER."""

    @property
    def mask(self) -> int:
        return sum((1 << bits) - 1 << bit for bit, bits in self.fields)

    def index(self, instruction: int) -> int:
        index = 0
        for bit, bits in reversed(self.fields):
            index = index << bits | instruction >> bit & (1 << bits) - 1
        return index


class Form(Struct, frozen=True, array_like=True):
    """The pieces of an instruction whose first two words, under `mask`, equal `value`."""

    mask: int
    value: int
    pieces: tuple[int, ...]


class Syntax(Struct, frozen=True, array_like=True):
    """Records refer to each other by their places in these lists."""

    patterns: tuple[str, ...]
    numbers: tuple[Number, ...]
    spellings: tuple[Spellings, ...]
    pieces: tuple[Piece, ...]
    forms: tuple[Form, ...]
    choices: tuple[tuple[int, ...], ...]
    """Forms, of which the first that fits applies."""
    choice_by_opcode: dict[int, tuple[int, ...]]
    """By wave size."""

    def choices_for(self, wave_size: int) -> tuple[int, ...]:
        """By opcode. A target that has one wave size ignores the other, as LLVM does."""
        return self.choice_by_opcode.get(wave_size) or next(iter(self.choice_by_opcode.values()))


def syntax_path(name: str) -> Path:
    return DATA / f"{name}.syntax.msgpack.xz"


@cache
def read_syntax(name: str) -> Syntax:
    return msgpack.decode(lzma.decompress(syntax_path(name).read_bytes()), type=Syntax)
