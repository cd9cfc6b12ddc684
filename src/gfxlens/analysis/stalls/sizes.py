"""The size of each instruction, worked out from its text."""

import re
from collections.abc import Sequence

from gfxlens.hardware.targets import Target
from gfxlens.isa.decoder.tables import table_for
from gfxlens.isa.listing import Line
from gfxlens.isa.statement import parse

# LLVM prints a literal in hexadecimal, and a constant that fits the instruction itself in decimal.
_LITERAL = re.compile(r"[-|]*(\w+\()?0x")
_NAMED_SIZE = re.compile(r"_(e64_dpp|e64|dpp|sdwa)$")


def instruction_bytes(lines: Sequence[Line], target: Target) -> list[int]:
    table = table_for(target)
    shortest: dict[str, tuple[int, bool]] = {}
    for mnemonic, index, words in zip(table.mnemonics[1:], table.encoding[1:], table.words[1:].tolist(), strict=True):
        encoding = table.formats[index]
        form = words, bool(encoding.extra) and words == encoding.words
        shortest[mnemonic] = min(shortest.get(mnemonic, form), form)
    sizes, rows_since_pc = [], 3
    for line in lines:
        words, takes_literal = shortest.get(line.mnemonic, (1, False))
        if suffix := _NAMED_SIZE.search(line.text.partition(" ")[0]):
            words = 3 if suffix[1] == "e64_dpp" else 2
        operands = [operand.text for half in parse(line.text) for operand in half.operands]
        # The linker fills in both halves of an offset from the program counter, so even -1 is a literal there.
        is_linked = rows_since_pc < 2 and line.mnemonic in ("s_add_u32", "s_addc_u32")
        is_linked = is_linked and bool(operands) and not operands[-1].startswith("s")
        sizes.append(4 * words + (4 if is_linked or (takes_literal and any(map(_LITERAL.match, operands))) else 0))
        rows_since_pc = 0 if line.mnemonic == "s_getpc_b64" else rows_since_pc + (line.mnemonic != "s_sext_i32_i16")
    return sizes
