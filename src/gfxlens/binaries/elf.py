"""The parts of 64-bit little-endian ELF that hosts and code objects need: sections, symbols and notes."""

import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import Any

from msgspec import Struct

from gfxlens.binaries.blob import Blob, text_at

MAGIC = b"\x7fELF"
ELF64_LITTLE = MAGIC + b"\x02\x01"
EM_AMDGPU = 224
ET_REL = 1
SHT_SYMTAB, SHT_NOTE, SHT_NOBITS, SHT_DYNSYM = 2, 7, 8, 11
SHF_EXECINSTR = 4
STT_OBJECT, STT_FUNC = 1, 2
_SHN_XINDEX = 0xFFFF
_SECTION = struct.Struct("<IIQQQQI20x")
_SYMBOL = struct.Struct("<IBxHQQ")


class Section(Struct, frozen=True, gc=False):
    name: str
    type: int
    flags: int
    address: int
    offset: int
    size_bytes: int
    link: int


# Name offset, type and binding, section, address, size. A plain tuple, because a library has hundreds of thousands.
Symbol = tuple[int, int, int, int, int]
NO_SYMBOL: Symbol = (0, 0, 0, 0, 0)


def is_code_object(head: bytes) -> bool:
    return head.startswith(ELF64_LITTLE) and head[18:20] == EM_AMDGPU.to_bytes(2, "little")


@lru_cache(maxsize=4)  # the code objects of one bundle follow each other and have the same names
def _strings(table: bytes) -> "_StringTable":
    return _StringTable(table)


class _StringTable(dict[int, str]):
    """By offset. A linker may let one name be the tail of another, which is looked up when it is asked for."""

    def __init__(self, table: bytes) -> None:
        self._table = table
        if table.isascii():
            texts = table.decode().split("\0")
            self.update(zip(accumulate([len(text) + 1 for text in texts], initial=0), texts, strict=False))

    def __missing__(self, offset: int) -> str:
        return text_at(self._table, offset)


_section_names = lru_cache(maxsize=4)(_StringTable)  # one linker gives all its code objects the same


class Elf:
    def __init__(self, blob: Blob) -> None:
        self.blob = blob
        self.os_abi, self.abi_version, self.type, table, self.flags, entry_bytes, number, names = blob.fields(
            "<7xBB7xH22xQI6xHHH", 0, "the ELF header"
        )
        self.sections = self._sections(table, entry_bytes, number, names) if table else []

    def _sections(self, table: int, entry_bytes: int, number: int, names_index: int) -> list[Section]:
        if entry_bytes != _SECTION.size:
            raise self.blob.error(f"corrupt: section headers of {entry_bytes} bytes")
        # With 65,280 sections or more, the first header holds the true count and string table index.
        first = self.blob.fields(_SECTION.format, table, "the section table")
        number = number or first[5]
        names_index = first[6] if names_index == _SHN_XINDEX else names_index
        rows = list(_SECTION.iter_unpack(self.blob.view(table, number * entry_bytes, "the section table")))
        if names_index >= len(rows):
            raise self.blob.error("corrupt: the table of section names does not exist")
        if len(rows) > 1 and not any(rows[-1]):
            raise self.blob.error("corrupt: the section table ends in zeros")
        names = _section_names(bytes(self.blob.view(rows[names_index][4], rows[names_index][5], "the section names")))
        return [
            Section(names[name], kind, flags, address, offset, size, link)
            for name, kind, flags, address, offset, size, link in rows
        ]

    def section(self, index: int) -> Section:
        if not 0 < index < len(self.sections):
            raise self.blob.error(f"corrupt: a reference to section {index}, which does not exist")
        return self.sections[index]

    def named(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def content(self, section: Section) -> Blob:
        return self.blob.part(section.offset, section.size_bytes, f"section {section.name}")

    def symbols(self, *preferred_tables: int) -> dict[str, Symbol]:
        """The first of these symbol tables that exists, by name."""
        table = next((one for kind in preferred_tables for one in self.sections if one.type == kind), None)
        if table is None:
            return {}
        names = _strings(bytes(self.content(self.section(table.link)).data))
        rows = self.blob.view(table.offset, table.size_bytes - table.size_bytes % _SYMBOL.size, "the symbol table")
        return {names[row[0]]: row for row in _SYMBOL.iter_unpack(rows)}

    def at_symbols(self, symbols: Iterable[Symbol], layout: struct.Struct, what: str) -> list[tuple[Any, ...]]:
        """The record that lies at each symbol."""
        shifts = [section.offset - section.address for section in self.sections]
        data, unpack = self.blob.data, layout.unpack_from
        try:
            offsets = [shifts[symbol[2]] + symbol[3] for symbol in symbols]
            if min(offsets, default=0) >= 0:
                return [unpack(data, offset) for offset in offsets]
        except (IndexError, OverflowError, struct.error):
            pass
        raise self.blob.error(f"cut off or corrupt: {what} lies outside the file")

    def notes(self) -> Iterator[tuple[bytes, int, memoryview]]:
        """The owner, type and content of each note."""
        for section in self.sections:
            if section.type != SHT_NOTE:
                continue
            notes, position = self.content(section), 0
            while position < len(notes):
                owner_bytes, content_bytes, kind = notes.fields("<III", position, "a note header")
                owner = bytes(notes.view(position + 12, owner_bytes, "a note's name")).rstrip(b"\0")
                position += 12 + (owner_bytes + 3 & ~3)
                yield owner, kind, notes.view(position, content_bytes, "a note")
                position += content_bytes + 3 & ~3
