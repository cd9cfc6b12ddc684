"""Finds every opcode of every encoding by asking llvm-mc."""

import re
import shutil
import struct
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from gfxlens.hardware.targets import TARGETS, Target
from gfxlens.isa.decoder.encodings import TOP_BITS, Encoding, Field, by_top_bits, encodings
from gfxlens.isa.decoder.tables import ALWAYS_AGPR, HALF, MAX_FIELDS, Stored

_PADDING, _SEPARATOR = 0xBF801234, 0xBF804321  # two s_nop that no probe equals
_SUFFIX = re.compile(r"(_e32|_e64|_dpp|_sdwa)+$")
_PADDING_WORDS = 2
# In some 16-bit operands bit 7 picks the upper half of a register, so that they cannot name the high mark.
_LOW_MARK, _HIGH_MARK = 32, 160


class Answer(NamedTuple):
    text: str
    words: int


class Entry(NamedTuple):
    encoding: int
    operation: int
    instruction: int
    answer: Answer


def mnemonic(text: str) -> str:
    return " :: ".join(_SUFFIX.sub("", half.split()[0]) for half in text.split("::"))


def ask(processor: str, probes: Sequence[tuple[int, int]]) -> list[Answer | None]:
    """What LLVM makes of each instruction, given with its length in words. It may take more words."""

    def block(value: int, words: int) -> str:
        return "[0x" + value.to_bytes(4 * words, "little").hex(" ").replace(" ", " 0x") + "]\n"

    # llvm-mc drops the rest of a bracketed block after an invalid instruction.
    separator = block(_SEPARATOR, 1)
    padding = sum(_PADDING << 32 * place for place in range(_PADDING_WORDS))
    text = "".join(block(value | padding << 32 * words, words + _PADDING_WORDS) + separator for value, words in probes)
    tool = shutil.which("llvm-mc", path="/usr/lib/llvm-22/bin") or "llvm-mc-22"
    command = [tool, "-triple=amdgcn-amd-amdhsa", f"-mcpu={processor}", "--disassemble"]
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    *outputs, _ = done.stdout.split("\ts_nop 0x4321\n")
    if len(outputs) != len(probes):
        raise RuntimeError(f"llvm-mc answered {len(outputs)} of {len(probes)} probes for {processor}")
    answers: list[Answer | None] = []
    for output, (_, words) in zip(outputs, probes, strict=True):
        lines = [line.strip() for line in output.splitlines() if line.strip() not in ("", ".text")]
        answers.append(Answer(lines[0], words + _PADDING_WORDS + 1 - len(lines)) if lines else None)
    return answers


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
            return [one | more for more in (0, high_halves, 3 << 59, 1 << 14) for one in sources]
        case "SCALED":
            return [(sources[-1] | more) << 64 | one for more in (0, 1 << 11, high_halves) for one in sources[-2:]]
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
            return [one | base | offset for one in (returns, 0) for offset in offsets for base in bases]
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
    formats = encodings(target)
    owners = by_top_bits(formats)
    pending = [
        (index, operation, template, choices)
        for index, encoding in enumerate(formats)
        for choices in [fillings(encoding, target)]
        for operation in range(1 << len(encoding.opcode_bits))
        for template in [encoding.template(operation)]
        if encoding.is_rare or owners[(template & 0xFFFFFFFF) >> 32 - TOP_BITS] == index
    ]
    entries = []
    for stage in (slice(0, 1), slice(1, None)):  # most opcodes that exist take the first filling
        tries = [(index, op, template | one) for index, op, template, choices in pending for one in choices[stage]]
        answers = ask(target.name, [(instruction, formats[index].words) for index, _, instruction in tries])
        found: dict[tuple[int, int], Entry] = {}
        for (index, operation, instruction), answer in zip(tries, answers, strict=True):
            if answer and (formats[index].name != "SCALED" or "_ld_scale" not in answer.text):
                found.setdefault((index, operation), Entry(index, operation, instruction, answer))
        entries += found.values()
        pending = [one for one in pending if one[:2] not in found]
    return sorted(entries)


def with_register(instruction: int, field: Field, register: int) -> int:
    value = {7: register >> 1, 8: register, 9: 256 + register}[field.bits]
    return instruction & ~((1 << field.bits) - 1 << field.bit) | value << field.bit


def shape(answer: Answer | None, register: int) -> int:
    """The shape of the operand that starts at a register, or 0 if there is none."""
    match = answer and re.search(rf"\b([va])(?:{register}|{register + 1}|\[{register}:(\d+)\])(?!\d)", answer.text)
    if not match:
        return 0
    return (int(match[2]) - register + 1 if match[2] else 1) | ALWAYS_AGPR * (match[1] == "a")


def generate(name: str) -> Stored:
    target = TARGETS[name]
    formats, entries = encodings(target), find_entries(target)
    fields = [(entry, field) for entry in entries for field in formats[entry.encoding].fields]

    def shapes_at(register: int) -> list[int]:
        probes = [
            (with_register(one.instruction, field, register), formats[one.encoding].words) for one, field in fields
        ]
        return [shape(answer, register) for answer in ask(name, probes)]

    pairs = zip(shapes_at(_LOW_MARK), shapes_at(_HIGH_MARK), strict=True)
    found = (low | HALF * (low == 1 and not high) for low, high in pairs)
    shapes = [bytes(next(found) for _ in formats[entry.encoding].fields) for entry in entries]
    return Stored(
        mnemonics=("", *(mnemonic(entry.answer.text) for entry in entries)),
        encoding=bytes([len(formats), *(entry.encoding for entry in entries)]),
        operation=struct.pack(f"<{len(entries) + 1}H", 0, *(entry.operation for entry in entries)),
        words=bytes([1, *(entry.answer.words for entry in entries)]),
        shapes=b"".join(one.ljust(MAX_FIELDS, b"\0") for one in [b"", *shapes]),
    )
