"""The committed tables against LLVM's disassembler."""

import random
from functools import cache
from itertools import accumulate

import numpy as np
import pytest
from support.objdump import effect_differences, mnemonic, usual_wave_size
from support.toolchain import NEWER_THAN_LLVM

from gfxlens.hardware.targets import TARGETS
from gfxlens.isa.decoder import decode, mnemonics
from gfxlens.isa.decoder.boundaries import LITERAL, SDWA, extension_codes
from gfxlens.isa.decoder.encodings import Extra, encodings
from gfxlens.isa.decoder.syntax import read_syntax, syntax_path
from gfxlens.isa.decoder.tables import DATA, TABLE_NAMES, read_stored, table_path
from scripts.decoder_tables.disassembler import Disassembler, Llvm
from scripts.decoder_tables.opcodes import find_entries, opcode_table
from scripts.decoder_tables.syntax import learn_syntax
from scripts.decoder_tables.variants import crashes_llvm
from scripts.generate_opcode_tables import TABLES

DROPPED_BY_LLVM = ("gfx940", "gfx941")
S_NOP = bytes.fromhex("000080bf")
LITERAL_WORDS = 0x40490FDB_4048F5C3


@pytest.fixture(autouse=True)
def _needs_llvm(llvm):
    llvm("clang")


@cache
def entries(table):
    return find_entries(TARGETS[table])


def read_by_both(target, llvm, instructions):
    """Our code and LLVM's texts for those that LLVM takes, and the row of each."""
    answers = [(instruction, *llvm.read(instruction)) for instruction in instructions]
    known = [(value.to_bytes(32, "little")[: 4 * words], text) for value, text, words in answers if words]
    # A prefix with matrix scales would join a matrix instruction that came next.
    known = [(encoding + S_NOP if "_ld_scale" in text else encoding, text) for encoding, text in known]
    starts = [0, *accumulate(len(encoding) for encoding, _ in known)]
    code = decode(b"".join(encoding for encoding, _ in known), 0, target, starts)
    return code, [text for _, text in known], code.address.searchsorted(starts[:-1])


@pytest.mark.parametrize("table", TABLES)
def test_opcodes_are_current(table):
    assert opcode_table(TARGETS[table], entries(table)) == read_stored(table), "run scripts/generate_opcode_tables.py"


def test_syntax_is_current():
    """One target stands for all, which take minutes."""
    assert learn_syntax(TARGETS["gfx942"], entries("gfx942")) == read_syntax("gfx942")


def test_no_table_is_left_over():
    assert set(DATA.iterdir()) == {path(table) for table in TABLES for path in (table_path, syntax_path)}


@pytest.mark.parametrize("name", [name for name in TARGETS if name not in {*DROPPED_BY_LLVM, *NEWER_THAN_LLVM}])
def test_every_entry_reads_as_in_llvm(name):
    target, formats = TARGETS[name], encodings(TARGETS[name])
    wave_size = usual_wave_size(target)
    instructions = [
        entry.instruction | LITERAL_WORDS << 32 * formats[entry.encoding].words for entry in entries(TABLE_NAMES[name])
    ]
    code, texts, rows = read_by_both(target, Disassembler(target, wave_size), instructions)
    assert len(texts) > 0.9 * len(instructions) if target.is_generic else len(texts) == len(instructions)
    assert [code.mnemonics[opcode] for opcode in code.opcode[rows]] == [mnemonic(text) for text in texts]
    assert [code.operands.text(row, wave_size) for row in rows.tolist()] == texts
    assert code.mnemonics is mnemonics(target)


def with_random_fields(table, chance):
    """Each opcode four times, with a quarter of the other bits flipped. Some get a literal, DPP or SDWA."""
    target = TARGETS[table]
    for entry in entries(table) * 4:
        encoding = encodings(target)[entry.encoding]
        size = 32 * encoding.words
        fixed = encoding.template(-1) | (1 << len(encoding.prefix)) - 1 << 32 - len(encoding.prefix)
        instruction = entry.instruction ^ chance.getrandbits(size) & chance.getrandbits(size) & ~fixed
        if encoding.extra & (Extra.VECTOR0 | Extra.SECOND_WORD0) and chance.random() < 0.5:
            code = chance.choice([LITERAL, *extension_codes(target.generation)])
            instruction = instruction & ~(0x1FF << size - 32) | code << size - 32
        instruction |= chance.getrandbits(96) << size
        if instruction & 0x1FF != SDWA or not crashes_llvm(instruction, encoding):
            yield instruction


@pytest.mark.parametrize(
    ("table", "wave_size"),
    [
        *((table, 64) for table in ("gfx803", "gfx908", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1200")),
        *((table, 32) for table in ("gfx1010", "gfx1150", "gfx1200", "gfx1250")),
    ],
)
def test_random_operands(table, wave_size):
    """Many of these are illegal in ways that docs/decoder.md lists, so a few differ."""
    target, llvm = TARGETS[table], Llvm(table, f"+wavefrontsize{wave_size}")
    code, texts, rows = read_by_both(target, llvm, with_random_fields(table, random.Random(0)))
    legal = [(row, text) for row, text in zip(rows.tolist(), texts, strict=True) if "/*" not in text]
    different = [(text, ours) for row, text in legal if (ours := code.operands.text(row, wave_size)) != text]
    assert len(legal) > 1500
    assert len(different) < 0.03 * len(legal), different[:10]
    # The address list of an image instruction that does not fit its modifiers may lack its closing bracket.
    closed = [row for row, _ in legal if (ours := code.operands.text(row, wave_size)).count("[") == ours.count("]")]
    assert effect_differences(code, wave_size, np.array(closed)) == []
