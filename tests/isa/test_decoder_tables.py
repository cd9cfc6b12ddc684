"""The committed tables against LLVM's disassembler."""

from functools import cache

import pytest
from support.objdump import mnemonic, register_differences
from support.toolchain import NEWER_THAN_LLVM

from gfxlens.hardware.targets import TARGETS
from gfxlens.isa.decoder import decode, mnemonics
from gfxlens.isa.decoder.encodings import encodings
from gfxlens.isa.decoder.syntax import syntax_path
from gfxlens.isa.decoder.tables import DATA, TABLE_NAMES, read_stored, table_for, table_path
from scripts.decoder_tables.opcodes import ask, find_entries, generate, with_register
from scripts.generate_opcode_tables import TABLES

DROPPED_BY_LLVM = ("gfx940", "gfx941")
S_NOP = 0xBF800000


@pytest.fixture(autouse=True)
def _needs_llvm(llvm):
    llvm("llvm-mc")


@cache
def examples(table):
    """An instruction for each opcode, with another register in each vector operand."""
    target = TARGETS[table]
    formats, found = encodings(target), []
    for entry, shapes in zip(find_entries(target), table_for(target).shapes[1:], strict=True):
        instruction = entry.instruction
        for place, field in enumerate(formats[entry.encoding].fields):
            instruction = with_register(instruction, field, 8 + 16 * place) if shapes[place] else instruction
        found.append((instruction, formats[entry.encoding].words))
        if "_ld_scale" in entry.answer.text:  # it would join a matrix instruction that came next
            found.append((S_NOP, 1))
    return found


@pytest.mark.parametrize("table", TABLES)
def test_table_is_current(table):
    assert generate(table) == read_stored(table), "run scripts/generate_opcode_tables.py"


def test_no_table_is_left_over():
    assert set(DATA.iterdir()) == {path(table) for table in TABLES for path in (table_path, syntax_path)}


@pytest.mark.parametrize("name", [name for name in TARGETS if name not in {*DROPPED_BY_LLVM, *NEWER_THAN_LLVM}])
def test_every_entry_reads_as_in_llvm(name):
    target, probes = TARGETS[name], examples(TABLE_NAMES[name])
    known = [(value, answer) for (value, _), answer in zip(probes, ask(name, probes), strict=True) if answer]
    assert len(known) > 0.9 * len(probes) if target.is_generic else len(known) == len(probes)
    code = decode(b"".join(value.to_bytes(4 * answer.words, "little") for value, answer in known), 0, target)
    texts = [answer.text for _, answer in known]
    assert [code.mnemonics[opcode] for opcode in code.opcode] == [mnemonic(text) for text in texts]
    assert code.mnemonics is mnemonics(target)
    if name in TABLES:
        assert list(register_differences(code, texts)) == []
