"""Writes the decoder's tables by asking LLVM 22's disassembler about every opcode of every encoding.

Usage: python -m scripts.generate_opcode_tables [TABLE...]
"""

import lzma
import sys
import zlib
from concurrent.futures import ProcessPoolExecutor

from msgspec import msgpack

from gfxlens.hardware.targets import TARGETS
from gfxlens.isa.decoder.syntax import syntax_path
from gfxlens.isa.decoder.tables import TABLE_NAMES, table_path
from scripts.decoder_tables.opcodes import find_entries, opcode_table
from scripts.decoder_tables.syntax import learn_syntax

TABLES = sorted(set(TABLE_NAMES.values()))


def write_tables(name: str) -> str:
    entries = find_entries(TARGETS[name])
    syntax = learn_syntax(TARGETS[name], entries)
    table_path(name).write_bytes(zlib.compress(msgpack.encode(opcode_table(TARGETS[name], entries)), 9))
    syntax_path(name).write_bytes(lzma.compress(msgpack.encode(syntax)))
    return f"{name}: {len(entries)} opcodes in {len(syntax.forms)} forms"


def main() -> None:
    with ProcessPoolExecutor() as pool:
        for summary in pool.map(write_tables, sys.argv[1:] or TABLES):
            print(summary, flush=True)


if __name__ == "__main__":
    main()
