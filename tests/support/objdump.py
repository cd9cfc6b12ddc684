"""llvm-objdump's reading of machine code, and where the decoder's differs. The benchmarks use this too."""

import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple

from gfxlens.binaries import elf
from gfxlens.binaries.blob import Blob
from gfxlens.binaries.code_object import CodeObject
from gfxlens.binaries.program import branch_labels
from gfxlens.binaries.walk import HEAD_BYTES, walk_file
from gfxlens.files.finding import InputFile
from gfxlens.isa.code import NO_ADDRESS
from gfxlens.isa.decoder import decode
from gfxlens.isa.text_effects import text_effects

_LINE = re.compile(r"^\t(\S.*?) *// ([0-9A-F]+):[ 0-9A-F]*(?:<(.*?)(?:\+0x([0-9a-f]+))?>)?", re.MULTILINE)
_LABEL = re.compile(r"^([0-9a-f]{16}) <(.*)>:$", re.MULTILINE)
_SUFFIX = re.compile(r"(_e32|_e64|_dpp|_sdwa)+$")
_HALF = re.compile(r"\d\.[lh]\b")
_BRANCHES = ("s_branch", "s_cbranch", "s_call")


class Line(NamedTuple):
    address: int
    text: str
    destination: int


def code_objects(path):
    """Those of one binary, or of all in a folder."""
    paths = (
        sorted(one for one in path.rglob("*") if one.suffix in (".so", ".co", ".hsaco")) if path.is_dir() else [path]
    )
    found = []
    for one in paths:
        with one.open("rb") as stream:
            file = InputFile(one, path, stream.read(HEAD_BYTES), one.stat().st_size)
        found += [CodeObject(blob) for _, blob in walk_file(file) if isinstance(blob, Blob)]
    return found


def text_bytes(code_object):
    section = code_object.elf.named(".text")
    return section.size_bytes if section else 0


def decoded(code_object):
    section = code_object.elf.named(".text")
    table = code_object.elf.symbols(elf.SHT_SYMTAB, elf.SHT_DYNSYM)
    symbols = table.values()
    starts = [symbol[3] for symbol in symbols if symbol[1] & 0xF == elf.STT_FUNC]
    data = code_object.elf.content(section).data
    index = next((symbol[2] for symbol in symbols if symbol[1] & 0xF == elf.STT_FUNC), -1)
    return decode(data, section.address, code_object.constants, starts, branch_labels(table, index))


def disassemble(objdump, code_object, max_bytes=None):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "code.co")
        path.write_bytes(code_object.blob.data)
        stop = [f"--stop-address={code_object.elf.named('.text').address + max_bytes}"] if max_bytes else []
        command = [objdump, "-d", "--disassemble-zeroes", "--section=.text", *stop, path]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    labels = {name: symbol[3] for name, symbol in code_object.elf.symbols(elf.SHT_SYMTAB, elf.SHT_DYNSYM).items()}
    labels |= {name: int(address, 16) for address, name in _LABEL.findall(output)}
    lines = []
    for text, address, label, offset in _LINE.findall(output):
        destination = NO_ADDRESS
        if text.startswith(_BRANCHES):  # the operand is a label if there is one, else the comment has the place
            destination = labels[label or text.split()[-1]] + int(offset or "0", 16)
        lines.append(Line(int(address, 16), text, destination))
    return lines


def mnemonic(text):
    """As the decoder spells it, so empty for data."""
    return "" if text.startswith(".") else " :: ".join(_SUFFIX.sub("", half.split()[0]) for half in text.split("::"))


def effect_differences(code, wave_size, rows=None):
    """The texts of the rows whose effects, read from the bits, are not those of their text."""
    rows = np.arange(len(code)) if rows is None else rows
    texts = [code.operands.text(row, wave_size) for row in rows.tolist()]
    by_row = []
    for effects in (code.operands.effects(rows, wave_size), text_effects(texts, wave_size)):
        assert (np.diff(effects.index) >= 0).all()
        by_row.append(entries := [[] for _ in texts])
        for index, *entry in zip(*(column.tolist() for column in astuple(effects)), strict=True):
            entries[index].append(entry)
    return [
        f"{text}: {ours}, not {wanted}" for text, ours, wanted in zip(texts, *by_row, strict=True) if ours != wanted
    ]


def usual_wave_size(target):
    """The one that llvm-objdump assumes."""
    return 32 if target.wave32 else 64


def differences(code, lines):
    """By kind, a description of each line of objdump's that the decoder reads differently.

    `halves` is no fault: from gfx12 on, llvm-objdump 22 drops or rejects the `.l` and `.h` of VGPRs.
    """
    found, wave_size = defaultdict(list), usual_wave_size(code.target)
    rows = code.address.searchsorted([line.address for line in lines], side="right") - 1
    if (np.diff(rows) > 1).any():
        found["address"].append("a row has no line")
    columns = (column[rows].tolist() for column in (code.address, code.opcode, code.destination))
    for line, row, address, opcode, destination in zip(lines, rows.tolist(), *columns, strict=True):
        text = code.operands.text(row, wave_size)
        if text != line.text and code.target.generation >= 12 and _HALF.search(text):
            found["halves"].append(f"{line.text} | {text}")
            continue
        if address != line.address:
            found["address"].append(f"{line}: {address}")
            break
        if code.mnemonics[opcode] != mnemonic(line.text):
            found["mnemonic"].append(f"{line}: {code.mnemonics[opcode]}")
        elif destination != line.destination and "pc_" not in code.mnemonics[opcode]:
            found["destination"].append(f"{line}: {destination}")
        if text != line.text:
            found["text"].append(f"{line.text} | {text}")
    return dict(found)
