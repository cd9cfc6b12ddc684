"""llvm-objdump's reading of machine code, and where the decoder's differs. The benchmarks use this too."""

import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gfxlens.binaries import elf
from gfxlens.binaries.blob import Blob
from gfxlens.binaries.code_object import CodeObject
from gfxlens.binaries.walk import HEAD_BYTES, walk_file
from gfxlens.files.finding import InputFile
from gfxlens.isa.code import FIRST_AGPR, FIRST_VGPR, NO_ADDRESS, OPERAND_SLOTS
from gfxlens.isa.decoder import decode

_LINE = re.compile(r"^\t(\S.*?) *// ([0-9A-F]+):[ 0-9A-F]*(?:<(.*?)(?:\+0x([0-9a-f]+))?>)?", re.MULTILINE)
_LABEL = re.compile(r"^([0-9a-f]{16}) <(.*)>:$", re.MULTILINE)
_SUFFIX = re.compile(r"(_e32|_e64|_dpp|_sdwa)+$")
_REGISTER = re.compile(r"(?<![\w.])([va])(?:(\d+)\b|\[(\d+):(\d+)\])")
_COMMENT = re.compile(r"/\*.*?\*/")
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
    symbols = code_object.elf.symbols(elf.SHT_SYMTAB, elf.SHT_DYNSYM).values()
    starts = [symbol[3] for symbol in symbols if symbol[1] & 0xF == elf.STT_FUNC]
    return decode(code_object.elf.content(section).data, section.address, code_object.constants, starts)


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


def named_registers(text):
    """Each vector operand as (first, length), in order."""
    return [
        ((FIRST_VGPR if file == "v" else FIRST_AGPR) + int(only or low), 1 if only else int(high) - int(low) + 1)
        for file, only, low, high in _REGISTER.findall(_COMMENT.sub("", text))
    ]


def register_differences(code, texts):
    """The rows whose vector operands are not those of their text. Image instructions are left out."""
    firsts, lengths = code.operands.vector_registers(np.arange(len(texts)))
    for row, (text, first, length) in enumerate(zip(texts, firsts.tolist(), lengths.tolist(), strict=True)):
        ours, named = [one for one in zip(first, length, strict=True) if one[1]], named_registers(text)
        if text.startswith("image_"):
            continue
        is_full = all(length[2:OPERAND_SLOTS]) and set(ours) < set(named)
        same = max(map(sum, ours)) == max(map(sum, named)) if is_full else set(ours) == set(named)
        if not same or (length[0] and ours[0] != named[0]):
            yield row, f"{text}: {ours}"


def differences(code, lines, *, operands=False):
    """By kind, a description of each line of objdump's that the decoder reads differently."""
    found = defaultdict(list)
    count = len(lines)
    rows = zip(code.address[:count].tolist(), code.opcode[:count].tolist(), code.destination.tolist(), strict=False)
    if len(code) < count:
        found["address"].append(f"{len(code)} rows for {count} lines")
    for line, (address, opcode, destination) in zip(lines, rows, strict=False):
        if address != line.address:
            found["address"].append(f"{line}: {address}")
            break
        if code.mnemonics[opcode] != mnemonic(line.text):
            found["mnemonic"].append(f"{line}: {code.mnemonics[opcode]}")
        elif destination != line.destination and "pc_" not in code.mnemonics[opcode]:
            found["destination"].append(f"{line}: {destination}")
    if operands and not found:
        for _, description in register_differences(code, [line.text for line in lines]):
            found["registers"].append(description)
    return dict(found)
