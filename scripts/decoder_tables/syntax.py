"""Learns a target's `Syntax`. Most opcodes answer a few probes as an earlier one did, and take its forms."""

import lzma
import random
import re
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import TypeVar

import numpy as np
from msgspec import msgpack

from gfxlens.hardware.targets import Target
from gfxlens.isa.decoder.boundaries import LITERAL, LITERAL64
from gfxlens.isa.decoder.encodings import Extra, encodings
from gfxlens.isa.decoder.syntax import FIRST_NUMBER_MARK, ILLEGAL, PACKING, Form, Number, Piece, Spellings, Syntax
from scripts.decoder_tables import images, numbers
from scripts.decoder_tables.dependence import MAX_INDEX_BITS, piece_masks
from scripts.decoder_tables.disassembler import Disassembler
from scripts.decoder_tables.opcodes import Entry, fillings
from scripts.decoder_tables.subject import Subject
from scripts.decoder_tables.tokens import role
from scripts.decoder_tables.variants import variants

_Record = TypeVar("_Record")
Fields = tuple[tuple[int, int], ...]
_WIDE_BITS = 12
# An SGPR, VCC, M0 or null, EXEC, 0, -1, 1.0, 1/(2 pi) and literals: operands of different types differ in these.
_TELLING_CODES = (2, 106, 124, 125, 126, 128, 193, 242, 248, LITERAL64, LITERAL)
_NUMBER = re.compile(r"(?<=0x)([1-9a-f][0-9a-f]{0,6}|0)|([1-9]\d{0,8}|0)")


class _Pool(dict[_Record, int]):
    """Gives each distinct record its place in a list."""

    def __missing__(self, record: _Record) -> int:
        self[record] = len(self)
        return self[record]


def _fields(mask: int) -> Fields:
    """The longest comes first, so that operands with their flags in different places share their spellings."""
    words = [(bit, f"{mask >> bit & 0xFFFFFFFF:b}"[::-1]) for bit in range(0, mask.bit_length(), 32)]
    runs = [(bit + run.start(), len(run[0])) for bit, word in words for run in re.finditer("1+", word)]
    return tuple(sorted(runs, key=lambda run: -run[1]))


def _with_index(instruction: int, fields: Fields, index: int) -> int:
    for bit, bits in fields:
        ones = (1 << bits) - 1
        instruction = instruction & ~(ones << bit) | (index & ones) << bit
        index >>= bits
    return instruction


@cache
def _telling_indices(bits: int) -> list[int]:
    chance = random.Random(0)
    indices = {0, *(1 << bit for bit in range(bits)), *(chance.getrandbits(bits) for _ in range(12))}
    if bits >= 7:
        indices |= {*_TELLING_CODES, *(0x102 | 1 << bit for bit in range(9, bits))}
    return list(range(1 << bits)) if bits <= 4 else sorted({index & (1 << bits) - 1 for index in indices})


def _answers(subject: Subject) -> Hashable:
    """What tells one form from another: each bit's effect, and the types of the sources."""
    base, encoding = subject.base, subject.encoding
    texts = [subject.read(base), *(subject.read(base ^ 1 << bit) for bit in subject.free_bits)]
    sources = [(bit, 9) for bit in subject.vector_sources]
    sources += [(bit, 8) for bit, extra in ((0, Extra.SCALAR0), (8, Extra.SCALAR1)) if encoding.extra & extra]
    for source in sources:
        texts += [subject.read(_with_index(base, (source,), code)) for code in (2, 242, 248, 0x102)]
        base = changed if subject.read(changed := _with_index(base, (source,), LITERAL))[1] else base
    texts += [subject.read(base, literal) for literal in (0x12345678, *numbers.TELLING_LITERALS)]
    return subject.variant, encoding, tuple(texts)


@cache
def _pattern(text: str) -> tuple[str, list[int]]:
    values = [int(hexadecimal, 16) if hexadecimal else int(decimal) for hexadecimal, decimal in _NUMBER.findall(text)]
    return _NUMBER.sub(lambda match: "{:x}" if match[1] else "{}", text), values


class _Learner:
    def __init__(self) -> None:
        self.patterns, self.numbers, self.spellings = _Pool[str](), _Pool[bytes](), _Pool[Spellings]()
        self.pieces, self.forms = _Pool[Piece](), _Pool[Form]()
        self._learnt: dict[Hashable, int] = {}

    def _once(self, answers: Hashable, learn: Callable[[], int]) -> int:
        if answers not in self._learnt:
            self._learnt[answers] = learn()
        return self._learnt[answers]

    def form(self, subject: Subject) -> int:
        def learn() -> int:
            pieces = tuple(self._piece(subject, name, mask) for name, mask in piece_masks(subject).items())
            return self.forms[Form(subject.variant.mask, subject.variant.value, pieces)]

        return self._once(_answers(subject), learn)

    def _piece(self, subject: Subject, name: str, mask: int) -> int:
        fields, bits = _fields(mask), mask.bit_count()
        base_text, base_words = subject.read(subject.base)
        usual = subject.split(base_text).get(name, "")
        illegal = usual[: len(usual) - len(usual.lstrip(", "))] + ILLEGAL if name.isdigit() else ""

        def spell(index: int) -> str | None:
            instruction = _with_index(subject.base, fields, index)
            text, words = subject.read(instruction)
            if not text or (words > base_words and subject.encoding.extra == Extra.NONE):  # the format has no literal
                return None
            token = subject.split(text).get(name, "")
            is_literal = words > subject.words and numbers.has_literal(token)
            return self._literal(subject, name, instruction, token) if is_literal else token

        def learn() -> int:
            if bits >= _WIDE_BITS and len(fields) == 1 and (number := numbers.wide_field(*fields[0], spell)):
                return self.pieces[Piece((), self._packed([self._mark(number)]), role(name))]
            if bits > MAX_INDEX_BITS:
                raise ValueError(f"{name} of {base_text!r} depends on too many bits: {fields}")
            return self.pieces[Piece(fields, self._once((bits, illegal, answers), list_all), role(name))]

        def list_all() -> int:
            return self._packed([illegal if text is None else text for text in map(spell, range(1 << bits))])

        answers = tuple(map(spell, _telling_indices(bits)))
        return self._once((fields, name, answers), learn)

    def _literal(self, subject: Subject, name: str, instruction: int, token: str) -> str:
        def spell(value: int) -> str | None:
            return subject.tokens(instruction, value).get(name)

        answers = subject.words, token, *map(spell, numbers.TELLING_LITERALS)
        return chr(self._once(answers, lambda: ord(self._mark(numbers.literal(token, 32 * subject.words, spell)))))

    def _mark(self, number: Number) -> str:
        return chr(FIRST_NUMBER_MARK + self.numbers[msgpack.encode(number)])

    def _packed(self, texts: list[str]) -> int:
        rows = [[self.patterns[pattern], *values] for pattern, values in map(_pattern, texts)]
        width = max(map(len, rows))
        columns = np.array([row + [0] * (width - len(row)) for row in rows]).T
        differences = np.diff(columns, prepend=0).astype("<i4").tobytes()
        return self.spellings[Spellings(width, lzma.compress(differences, lzma.FORMAT_RAW, filters=PACKING))]


def learn_syntax(target: Target, entries: Sequence[Entry]) -> Syntax:
    formats, learner, choices = encodings(target), _Learner(), _Pool[tuple[int, ...]]()

    def forms(llvm: Disassembler, entry: Entry) -> tuple[int, ...]:
        encoding, name = formats[entry.encoding], entry.mnemonic
        template, options = encoding.template(entry.operation), variants(encoding, name, target)
        candidates = [entry.instruction, *(template | filling for filling in fillings(encoding, target)), template]
        subjects = [Subject(llvm, encoding, name, variant, options[:place]) for place, variant in enumerate(options)]
        subjects = [subject for subject in subjects if subject.find_base(candidates)]
        if encoding.name == "IMAGE" and target.generation in (10, 11):
            for subject in subjects:
                images.fit_dimension(subject, target.generation)
        return tuple(map(learner.form, subjects))

    by_opcode = {}
    for wave_size in [size for size, has in ((32, target.wave32), (64, target.wave64)) if has]:
        llvm = Disassembler(target, wave_size)
        by_opcode[wave_size] = (choices[()], *(choices[forms(llvm, entry)] for entry in entries))
    return Syntax(
        patterns=tuple(learner.patterns),
        numbers=tuple(msgpack.decode(number, type=Number) for number in learner.numbers),
        spellings=tuple(learner.spellings),
        pieces=tuple(learner.pieces),
        forms=tuple(learner.forms),
        choices=tuple(choices),
        choice_by_opcode=by_opcode,
    )
