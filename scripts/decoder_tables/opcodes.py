"""Finds every opcode of every encoding."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from gfxlens.hardware.targets import Target
from gfxlens.isa.decoder.encodings import TOP_BITS, Encoding, by_top_bits, encodings
from gfxlens.isa.decoder.tables import Stored
from gfxlens.isa.statement import mnemonic_of
from scripts.decoder_tables.disassembler import Disassembler

_TWO_NOPS = 0xBF801234_BF801234


class Entry(NamedTuple):
    encoding: int
    operation: int
    instruction: int
    """A legal one."""
    mnemonic: str
    words: int


def fillings(encoding: Encoding, target: Target) -> list[int]:
    """Values for the other fields, since LLVM accepts many opcodes only with certain ones. The first that works is
    kept, so those that show the most operands come first."""
    generation = target.generation
    sources = [0, 1 << 40, 1 << 40 | 1 << 49, 1 << 40 | 1 << 49 | 1 << 58]
    high_halves = 1 << 14 | 3 << 59
    match encoding.name:
        case "SOP1":
            return [0, 0x7D, 0x80]
        case "VOP1":
            return [0x100, 0]
        case "VOP2" | "VOPC":
            return [0x100]
        case "VOP3":
            return [*sources, 0x7E]
        case "VINTERP":
            return sources[-1:]
        case "VOP3P":
            return [used | more for more in (0, high_halves, 3 << 59, 1 << 14) for used in sources]
        case "SCALED":
            return [(sources[-1] | more) << 64 | used for more in (0, 1 << 11, high_halves) for used in sources[-2:]]
        case "SMEM":
            return [0, 1 << 17] if generation <= 9 else [0]
        case "DS":
            return [0, 1 << (16 if generation <= 9 else 17)]
        case "EXP":
            return [0xF]
        case "FLAT":
            returns = 1 << {11: 14, 12: 52}.get(generation, 16)
            no_base = {8: 0, 9: 0x7F << 48, 10: 0x7D << 48, 11: 0x7C << 48, 12: 0x7C}[generation]
            has_offset = 1 << {11: 55, 12: 49}.get(generation, 13)
            offsets = (has_offset, 0) if generation >= 11 or target.architecture in ("CDNA3", "CDNA4") else (0,)
            bases = (no_base, 0) if generation == 9 else (no_base,)
            return [result | base | offset for result in (returns, 0) for offset in offsets for base in bases]
        case "BUFFER":
            has_offset = 1 << {11: 54, 12: 62}.get(generation, 12)
            returns = 1 << (52 if generation >= 12 else 14)
            return [has_offset, has_offset | returns, 0, 1 << 55 if generation >= 12 else 1 << 16]
        case "IMAGE" if generation >= 12:
            tensor = 0x7C7C0400_7C000000_00400001
            return [1 << 22, 3 << 22, 15 << 22 | 1 << 4, 1 << 22 | 6, tensor]
        case "IMAGE":
            normalised = 1 << (7 if generation == 11 else 12)
            return [0x100 | normalised, 0x300 | normalised, 0x8F00 | normalised]
    return [0]


def find_entries(target: Target) -> list[Entry]:
    formats, llvm = encodings(target), Disassembler(target, 32 if target.wave32 else 64)
    owners, entries = by_top_bits(formats), []
    for index, encoding in enumerate(formats):
        for operation in range(1 << len(encoding.opcode_bits)):
            template = encoding.template(operation)
            if not encoding.is_rare and owners[(template & 0xFFFFFFFF) >> 32 - TOP_BITS] != index:
                continue
            for filling in fillings(encoding, target):
                text, words = llvm.read(template | filling | _TWO_NOPS << 32 * encoding.words)
                if text and (encoding.name != "SCALED" or "_ld_scale" not in text):
                    entries.append(Entry(index, operation, template | filling, mnemonic_of(text), words))
                    break
    return entries


def opcode_table(target: Target, entries: Sequence[Entry]) -> Stored:
    return Stored(
        mnemonics=("", *(entry.mnemonic for entry in entries)),
        encoding=bytes([len(encodings(target)), *(entry.encoding for entry in entries)]),
        operation=struct.pack(f"<{len(entries) + 1}H", 0, *(entry.operation for entry in entries)),
        words=bytes([1, *(entry.words for entry in entries)]),
    )
