"""Decoded rows together with the words that they came from."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from gfxlens.isa.code import Rows
from gfxlens.isa.decoder.tables import Table

Numbers = NDArray[np.int64]


class Stream(Struct, frozen=True):
    table: Table
    words: NDArray[np.uint32]
    """Padded, so that a field past the last instruction reads as zero."""
    first_address: int
    address: Numbers
    opcode: NDArray[np.uint16]


class Selection:
    """Some rows of a stream, whose words are fetched as their fields are read."""

    def __init__(self, stream: Stream, rows: Rows) -> None:
        self.table = stream.table
        self.opcode = stream.opcode[rows].astype(np.intp)
        self._all_words = stream.words
        self._first = stream.address[rows] - stream.first_address >> 2
        self._words: dict[int, Numbers] = {}

    def word(self, index: int) -> Numbers:
        if index not in self._words:
            self._words[index] = self._all_words[index:].take(self._first).astype(np.int64)
        return self._words[index]

    def field(self, bit: int, bits: int = 1) -> Numbers:
        return self.word(bit // 32) >> bit % 32 & (1 << bits) - 1

    def named(self, *prefixes: str) -> NDArray[np.bool_]:
        return self.table.named(*prefixes)[self.opcode]

    def containing(self, text: str) -> NDArray[np.bool_]:
        return self.table.containing(text)[self.opcode]
