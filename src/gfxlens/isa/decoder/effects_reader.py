"""The effects of many instructions at once, from the pieces that spell them.

Instructions that differ only in register numbers, constants and offsets have the same plan: for each operand, its
use, the field that selects it, and a table from that field to registers. A plan is made from one instruction's text by
the rules in `text_effects`, so that bits and text agree.
"""

from functools import cache
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gfxlens.isa.code import UNDECODED, Rows
from gfxlens.isa.decoder.boundaries import MAX_WORDS
from gfxlens.isa.decoder.piece_registers import piece_registers, plan_mask
from gfxlens.isa.decoder.printer import printer_for
from gfxlens.isa.decoder.stream import Stream
from gfxlens.isa.decoder.syntax import Form, Piece, read_syntax
from gfxlens.isa.decoder.tables import Table
from gfxlens.isa.effects import Effects
from gfxlens.isa.statement import parse
from gfxlens.isa.text_effects import implied_uses, operand_uses

_CHUNK_ROWS = 1 << 14  # keeps the temporaries in the processor's cache
_KEPT_PLANS = 1 << 16
_WORD_PAIR = (1 << 64) - 1
# Plans are found by a 64-bit hash. These are the odd constants of SplitMix64.
_MIX = tuple(map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)))


class _Step(NamedTuple):
    """An operand's registers are `registers[start + (word >> shift & mask)]`."""

    start: int
    word: int
    shift: int
    mask: int
    use: int


class EffectsReader:
    def __init__(self, table: Table, wave_size: int) -> None:
        self._table, self._wave_size = table, wave_size
        self._syntax = syntax = read_syntax(table.target.name)
        self._choice = np.array(syntax.choices_for(wave_size), np.intp)
        # Every choice ends with a form that fits anything and has no pieces.
        self._forms = (*syntax.forms, Form(0, 0, ()))
        width = max(map(len, syntax.choices)) + 1
        self._options = np.array([[*forms, *[len(syntax.forms)] * width][:width] for forms in syntax.choices])
        conditions = np.array([(form.mask, form.value) for form in self._forms], np.uint64)
        self._masks, self._values = conditions[self._options.T].transpose(2, 0, 1).copy()
        self._plan_masks = np.zeros((2, len(self._forms)), np.uint64)
        self._has_plan_mask = np.zeros(len(self._forms), np.bool_)
        self._lock = Lock()
        self._forget_plans()

    def _forget_plans(self) -> None:
        self._keys = np.array([_WORD_PAIR], np.uint64)
        """Ascending. The last stands for no plan, so that every search lands on a key."""
        self._first_step, self._step_count = np.zeros((2, 1), np.intp)
        self._steps = np.zeros((len(_Step._fields), 0), np.uint32)
        self._registers = np.zeros(0, np.int32)
        self._starts: dict[tuple[int, ...], int] = {}

    def effects(self, stream: Stream, rows: Rows) -> Effects:
        with self._lock:
            chunks = [self._chunk(stream, rows, first) for first in range(0, max(len(rows), 1), _CHUNK_ROWS)]
        return Effects(*(chunks[0] if len(chunks) == 1 else map(np.concatenate, zip(*chunks, strict=True))))

    def _chunk(
        self, stream: Stream, all_rows: Rows, first_row: int
    ) -> tuple[Rows, NDArray[np.int16], NDArray[np.uint8], NDArray[np.uint8]]:
        rows = all_rows[first_row : first_row + _CHUNK_ROWS]
        first_word = stream.address[rows] - stream.first_address >> 2
        plan = self._plans(stream.words, first_word, stream.opcode[rows])
        counts = self._step_count.take(plan)
        index = np.arange(len(rows)).repeat(counts)
        step = (self._first_step.take(plan) - counts.cumsum() + counts).take(index) + np.arange(len(index))
        start, word, shift, mask, use = self._steps.take(step, axis=1)
        registers = self._registers.take(start + (stream.words.take(first_word.take(index) + word) >> shift & mask))
        named = np.flatnonzero(registers)
        registers = registers.take(named)
        first, length = (registers >> 8).astype(np.int16), registers.astype(np.uint8)
        return index.take(named) + first_row, first, length, use.take(named).astype(np.uint8)

    def _plans(self, words: NDArray[np.uint32], first_word: Rows, opcode: NDArray[np.uint16]) -> Rows:
        """Each instruction's place in `_keys`."""
        pairs = np.ndarray(len(words) - 1, "<u8", words, strides=(4,))
        low, high = pairs[first_word], pairs[first_word + 2]
        form = self._form(low, opcode)
        if not (has_mask := self._has_plan_mask.take(form)).all():
            for new in set(form[~has_mask].tolist()):
                self._set_plan_mask(new)
        key = (form << 16 | opcode).view(np.uint64) * _MIX[0]
        for pair, masks, factor in zip((low, high), self._plan_masks, _MIX[1:], strict=True):
            key ^= pair & masks.take(form)
            key ^= key >> 32
            key *= factor
        if len(self._keys) > _KEPT_PLANS:
            self._forget_plans()
        plan = self._keys.searchsorted(key)
        if len(unknown := np.flatnonzero(self._keys.take(plan) != key)):
            keys, places = np.unique(key[unknown], return_index=True)
            examples = unknown[places]
            encodings = [words[at : at + MAX_WORDS].tobytes() for at in first_word[examples].tolist()]
            self._add_plans(keys, opcode[examples].tolist(), form[examples].tolist(), encodings)
            plan = self._keys.searchsorted(key)
        return plan

    def _form(self, low: NDArray[np.uint64], opcode: NDArray[np.uint16]) -> Rows:
        choice = self._choice.take(opcode)
        fits = low & self._masks.take(choice, axis=1) == self._values.take(choice, axis=1)
        form: Rows = self._options[choice, fits.argmax(axis=0)]
        return form

    def _set_plan_mask(self, form: int) -> None:
        mask = 0
        for piece in self._forms[form].pieces:
            mask |= plan_mask(self._table.target.name, piece)
        self._plan_masks[:, form], self._has_plan_mask[form] = (mask & _WORD_PAIR, mask >> 64 & _WORD_PAIR), True

    def _add_plans(
        self, keys: NDArray[np.uint64], opcodes: list[int], forms: list[int], encodings: list[bytes]
    ) -> None:
        tables = [self._registers]
        plans = [self._plan(*example, tables) for example in zip(opcodes, forms, encodings, strict=True)]
        counts = np.array(list(map(len, plans)))
        places = self._keys.searchsorted(keys)
        self._keys = np.insert(self._keys, places, keys)
        self._first_step = np.insert(self._first_step, places, self._steps.shape[1] + counts.cumsum() - counts)
        self._step_count = np.insert(self._step_count, places, counts)
        steps = np.array([step for plan in plans for step in plan], np.uint32).reshape(-1, len(_Step._fields))
        self._steps = np.concatenate([self._steps, steps.T], axis=1)
        self._registers = np.concatenate(tables)

    def _plan(self, opcode: int, form: int, encoding: bytes, tables: list[NDArray[np.int32]]) -> list[_Step]:
        """Adds what it needs to `tables`, the parts of the next `_registers`."""
        if opcode == UNDECODED:
            return []

        def start(key: tuple[int, ...], registers: NDArray[np.int32]) -> int:
            if key not in self._starts:
                self._starts[key] = sum(map(len, tables))
                tables.append(registers)
            return self._starts[key]

        def step(piece: Piece, use: int) -> _Step:
            bit, bits = piece.fields[0] if piece.fields else (0, 0)
            first = piece.index(instruction) >> bits << bits
            registers = piece_registers(self._table.target.name, piece.spellings).packed[first : first + (1 << bits)]
            return _Step(start((piece.spellings, first, bits), registers), *divmod(bit, 32), (1 << bits) - 1, use)

        instruction, steps, before = int.from_bytes(encoding, "little"), list[_Step](), 0
        pieces = [self._syntax.pieces[piece] for piece in self._forms[form].pieces]
        for statement in parse(printer_for(self._table, self._wave_size).spell(opcode, instruction)):
            uses = dict(enumerate(operand_uses(statement), before))
            steps += [step(piece, uses[piece.operand]) for piece in pieces if piece.operand in uses]
            for first, length, use in implied_uses(statement, self._wave_size):
                steps.append(_Step(start((first, length), np.array([first << 8 | length], np.int32)), 0, 0, 0, use))
            before += len(uses)
        return steps


effects_reader_for = cache(EffectsReader)
