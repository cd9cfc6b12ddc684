"""Puts an instruction's text together from the pieces that `syntax` describes."""

import re
from functools import cache

import numpy as np
from numpy.typing import NDArray

from gfxlens.isa.decoder.syntax import FIRST_NUMBER_MARK, NAME_MARKS, Piece, read_syntax
from gfxlens.isa.decoder.tables import Table

_KEPT_TEXTS = 1 << 17
_NUMBER_MARK = re.compile(r"[^\0-\x7f]")
_Pieces = list[tuple[int, dict[int, str]]]


@cache
def unpacked(table_name: str, spellings: int) -> NDArray[np.int32]:
    return read_syntax(table_name).spellings[spellings].unpacked()


class _Spelled(dict[int, str]):
    """One piece's texts, by the instruction's bits under the piece's mask. Each is made when first asked for."""

    def __init__(self, table_name: str, piece: Piece) -> None:
        self._table_name, self._piece = table_name, piece
        self.mask = piece.mask

    def __missing__(self, bits: int) -> str:
        pattern, *numbers = unpacked(self._table_name, self._piece.spellings)[:, self._piece.index(bits)].tolist()
        self[bits] = read_syntax(self._table_name).patterns[pattern].format(*numbers)
        return self[bits]


class Printer:
    def __init__(self, table: Table, wave_size: int) -> None:
        self._table = table
        self._syntax = read_syntax(table.target.name)
        self._choices = self._syntax.choices_for(wave_size)
        self._spelled = [_Spelled(table.target.name, piece) for piece in self._syntax.pieces]
        self._forms: dict[int, list[tuple[int, int, _Pieces]]] = {}
        self.known: dict[bytes, str] = {}
        """Recent texts by their encoding."""

    def text(self, opcode: int, encoding: bytes) -> str:
        """The text of a decoded instruction, which is then in `known`."""
        if len(self.known) >= _KEPT_TEXTS:
            self.known.clear()
        text = self.known[encoding] = self.spell(opcode, int.from_bytes(encoding, "little"))
        return text

    def spell(self, opcode: int, instruction: int) -> str:
        for mask, value, pieces in self._forms.get(opcode) or self._prepare(opcode):
            if instruction & mask == value:
                text = "".join([spelled[instruction & bits] for bits, spelled in pieces])
                break
        else:
            text = self._table.mnemonics[opcode]
        while not text.isascii() and (mark := _NUMBER_MARK.search(text)):
            text = text.replace(mark[0], self._syntax.numbers[ord(mark[0]) - FIRST_NUMBER_MARK].spell(instruction))
        return text

    def _prepare(self, opcode: int) -> list[tuple[int, int, _Pieces]]:
        syntax = self._syntax
        names = str.maketrans(dict(zip(NAME_MARKS, self._table.mnemonics[opcode].split(" :: "), strict=False)))

        def prepared(piece: int) -> tuple[int, dict[int, str]]:
            spelled = self._spelled[piece]
            return (spelled.mask, spelled) if spelled.mask else (0, {0: spelled[0].translate(names)})

        forms = [syntax.forms[form] for form in syntax.choices[self._choices[opcode]]]
        self._forms[opcode] = [(form.mask, form.value, list(map(prepared, form.pieces))) for form in forms]
        return self._forms[opcode]


printer_for = cache(Printer)
