"""The line table of one compilation unit (DWARF 5, section 6.2)."""

import posixpath
import re
from array import array
from typing import Any, NamedTuple

from gfxlens.binaries.dwarf.cursor import ADDRESS_BYTES, Cursor

# DW_LNE_set_address with its operand, or DW_LNE_end_sequence.
_MARKER = re.compile(rb"\x00\x09\x02(.{8})|\x00\x01\x01", re.DOTALL)
_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _CONST_ADD_PC, _FIXED_ADVANCE_PC = 0, 1, 2, 3, 4, 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2


class Rows(NamedTuple):
    addresses: "array[int]"
    files: "array[int]"
    lines: "array[int]"
    """0 where the compiler gave the code no line."""
    end_address: int


class LineTable:
    def __init__(self, section: bytes, program: Any, compiled_in: bytes) -> None:
        """`program` is the `LineProgram` of pyelftools."""
        self._section, self._program, self._compiled_in = section, program, compiled_in
        self._rows: dict[int, Rows] = {}
        self._paths: dict[int, str] = {}

    def sequences(self) -> list[tuple[int, int]]:
        """The first address and the offset of each sequence, found without running the program.

        Each template instance has a sequence of its own, and a sequence starts from a fresh state.
        """
        found = []
        boundary: int | None = self._program.program_start_offset
        for marker in _MARKER.finditer(self._section, boundary or 0, self._program.program_end_offset):
            if marker[1] is None:
                boundary = marker.end()
            elif boundary is not None:
                found.append((int.from_bytes(marker[1], "little"), boundary))
                boundary = None
        return found

    def rows(self, offset: int) -> Rows:
        if offset not in self._rows:
            self._rows[offset] = self._run(Cursor(self._section, offset))
        return self._rows[offset]

    def _run(self, cursor: Cursor) -> Rows:
        header, section = self._program.header, self._section
        first_special, line_base, line_range = header.opcode_base, header.line_base, header.line_range
        step_bytes, operand_counts = header.minimum_instruction_length, header.standard_opcode_lengths
        addresses, files, lines = array("Q"), array("q"), array("q")
        address, file, line = 0, 1, 1
        while True:
            opcode = section[cursor.position]
            cursor.position += 1
            if opcode >= first_special or opcode == _COPY:
                if opcode != _COPY:
                    steps, line_step = divmod(opcode - first_special, line_range)
                    address, line = address + steps * step_bytes, line + line_base + line_step
                addresses.append(address)
                files.append(file)
                lines.append(line)
            elif opcode == _ADVANCE_LINE:
                line += cursor.signed()
            elif opcode == _ADVANCE_PC:
                address += cursor.unsigned() * step_bytes
            elif opcode == _SET_FILE:
                file = cursor.unsigned()
            elif opcode == _CONST_ADD_PC:
                address += (255 - first_special) // line_range * step_bytes
            elif opcode == _FIXED_ADVANCE_PC:
                address += cursor.fixed(2)
            elif opcode == _EXTENDED:
                stop = cursor.unsigned() + cursor.position
                if (extended := cursor.fixed(1)) == _END_SEQUENCE:
                    return Rows(addresses, files, lines, address)
                address = cursor.fixed(ADDRESS_BYTES) if extended == _SET_ADDRESS else address
                cursor.position = stop
            else:
                for _ in range(operand_counts[opcode - 1]):
                    cursor.unsigned()

    def location(self, file: int, line: int) -> str:
        if file not in self._paths:
            self._paths[file] = self._path(file)
        return f"{self._paths[file]}:{line}"

    def _path(self, file: int) -> str:
        header, root = self._program.header, self._compiled_in
        if header.version >= 5:
            entry = header.file_entry[file]
            folder = header.include_directory[entry.dir_index]
            root = root if entry.dir_index else b""
        else:  # counted from 1, with folder 0 for that of the compilation
            entry = header.file_entry[file - 1]
            folder = header.include_directory[entry.dir_index - 1] if entry.dir_index else b""
        path: bytes = posixpath.join(root, folder, entry.name)
        return path.decode(errors="replace")
