"""The calls that one compilation unit's code was inlined through (DWARF 5, section 3.3.8)."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from gfxlens.binaries.dwarf.cursor import (
    ADDRESS_BYTES,
    FORM_ADDR,
    FORM_ADDRX,
    FORM_DATA4,
    FORM_IMPLICIT_CONST,
    FORM_RNGLISTX,
    Cursor,
)

Calls = tuple[str, ...]
"""`path:line` of each, outermost last."""

_INLINED_SUBROUTINE, _SUBPROGRAM = 0x1D, 0x2E
_LOW_PC, _HIGH_PC, _RANGES, _CALL_FILE, _CALL_LINE = 0x11, 0x12, 0x55, 0x58, 0x59
_BASE_ADDRESSX, _STARTX_ENDX, _STARTX_LENGTH, _OFFSET_PAIR, _BASE_ADDRESS, _START_END, _START_LENGTH = range(1, 8)
_SELECTS_BASE = (1 << 64) - 1
_ADDRESS_PATTERNS = {FORM_ADDR: rb".{8}", FORM_ADDRX: rb"[\x80-\xff]{0,4}[\x00-\x7f]"}


class Sections(NamedTuple):
    """Each is named as in the file, after `.debug_`."""

    info: bytes
    abbrev: bytes
    addr: bytes
    ranges: bytes
    rnglists: bytes


class _Abbreviation(NamedTuple):
    encoded_code: bytes
    tag: int
    has_children: bool
    forms: dict[int, int]
    """By attribute, in the order of their values."""
    constants: dict[int, int]


class Inlining:
    def __init__(
        self, sections: Sections, unit: Any, functions: Mapping[int, int], location: Callable[[int, int], str]
    ) -> None:
        """`unit` is the `CompileUnit` of pyelftools, and `functions` has each symbol's size by its address."""
        self._sections, self._location = sections, location
        self._version, self._offset_bytes = unit["version"], unit.structs.dwarf_format // 8
        self._top = {name: attribute.value for name, attribute in unit.get_top_DIE().attributes.items()}
        self._abbreviations = dict(_abbreviations(Cursor(sections.abbrev, unit["debug_abbrev_offset"])))
        self._offsets = dict(self._functions(unit.cu_die_offset, unit.cu_offset + unit.size, functions))
        self._starts = sorted(self._offsets)
        self._spans: dict[int, tuple[list[int], list[Calls]]] = {}

    def calls(self, address: int) -> Calls:
        if not (after := bisect_right(self._starts, address)):
            return ()
        if (start := self._starts[after - 1]) not in self._spans:
            self._spans[start] = self._flattened(self._offsets[start])
        boundaries, calls = self._spans[start]
        return calls[bisect_right(boundaries, address)]

    def _functions(self, start: int, stop: int, sizes: Mapping[int, int]) -> Iterator[tuple[int, int]]:
        """The address of each function and the offset of its entry.

        LLVM links no siblings, so a walk would read every type and variable of the unit. But it opens a function's
        entry with the address and the size, which can be searched for and then checked against the symbol table.
        """
        for abbreviation in self._abbreviations.values():
            form = abbreviation.forms.get(_LOW_PC, 0)
            opening = list(abbreviation.forms.items())[:2]
            if abbreviation.tag != _SUBPROGRAM or opening != [(_LOW_PC, form), (_HIGH_PC, FORM_DATA4)]:
                continue
            pattern = re.escape(abbreviation.encoded_code) + b"(?=(" + _ADDRESS_PATTERNS[form] + rb")(...\x00))"
            for found in re.compile(pattern, re.DOTALL).finditer(self._sections.info, start, stop):
                try:
                    address = self._address(form, Cursor(found[1], 0).value(form))
                except IndexError:
                    continue
                if sizes.get(address) == int.from_bytes(found[2], "little") > 0:
                    yield address, found.start()

    def _flattened(self, offset: int) -> tuple[list[int], list[Calls]]:
        """The addresses at which a function's calls change, and the calls before, between and after them."""
        spans = list(self._inlined_spans(offset))
        boundaries = sorted({address for start, stop, _ in spans for address in (start, stop)})
        flat: list[Calls] = [()] * (len(boundaries) + 1)
        for start, stop, calls in spans:  # an inner call comes after the outer ones, and replaces them
            first, last = bisect_left(boundaries, start) + 1, bisect_left(boundaries, stop) + 1
            flat[first:last] = [calls] * (last - first)
        return boundaries, flat

    def _inlined_spans(self, offset: int) -> Iterator[tuple[int, int, Calls]]:
        cursor = Cursor(self._sections.info, offset, self._offset_bytes)
        enclosing: list[Calls] = []
        while True:
            if code := cursor.unsigned():
                _, tag, has_children, forms, constants = self._abbreviations[code]
                values = {attribute: cursor.value(form) for attribute, form in forms.items()} | constants
                calls = enclosing[-1] if enclosing else ()
                if tag == _INLINED_SUBROUTINE:
                    if line := values.get(_CALL_LINE):  # calls that the compiler merged have none
                        calls = (self._location(values[_CALL_FILE], line), *calls)
                    yield from ((start, stop, calls) for start, stop in self._ranges(forms, values))
                if has_children:
                    enclosing.append(calls)
            else:
                enclosing.pop()
            if not enclosing:
                return

    def _address(self, form: int, value: int) -> int:
        return value if form == FORM_ADDR else self._indexed(value)

    def _indexed(self, index: int) -> int:
        return Cursor(self._sections.addr, self._top["DW_AT_addr_base"] + index * ADDRESS_BYTES).fixed(ADDRESS_BYTES)

    def _ranges(self, forms: dict[int, int], values: dict[int, int]) -> Iterator[tuple[int, int]]:
        if _HIGH_PC in values:
            start = self._address(forms[_LOW_PC], values[_LOW_PC])
            yield start, values[_HIGH_PC] + (0 if forms[_HIGH_PC] == FORM_ADDR else start)
        elif (offset := values.get(_RANGES)) is not None:
            base = self._top.get("DW_AT_low_pc", 0)
            if self._version < 5:
                yield from _range_pairs(Cursor(self._sections.ranges, offset), base)
                return
            if forms[_RANGES] == FORM_RNGLISTX:
                table = self._top["DW_AT_rnglists_base"]
                slot = Cursor(self._sections.rnglists, table + offset * self._offset_bytes)
                offset = table + slot.fixed(self._offset_bytes)
            yield from self._range_list(Cursor(self._sections.rnglists, offset), base)

    def _range_list(self, cursor: Cursor, base: int) -> Iterator[tuple[int, int]]:
        """Section 2.17.3."""
        while kind := cursor.fixed(1):
            if kind == _OFFSET_PAIR:
                yield base + cursor.unsigned(), base + cursor.unsigned()
                continue
            form = FORM_ADDRX if kind < _OFFSET_PAIR else FORM_ADDR
            start = self._address(form, cursor.value(form))
            if kind in (_BASE_ADDRESSX, _BASE_ADDRESS):
                base = start
            elif kind in (_STARTX_LENGTH, _START_LENGTH):
                yield start, start + cursor.unsigned()
            elif kind in (_STARTX_ENDX, _START_END):
                yield start, self._address(form, cursor.value(form))
            else:
                raise ValueError(kind)


def _range_pairs(cursor: Cursor, base: int) -> Iterator[tuple[int, int]]:
    """The range list of DWARF 4."""
    while True:
        start, stop = cursor.fixed(ADDRESS_BYTES), cursor.fixed(ADDRESS_BYTES)
        if start == _SELECTS_BASE:
            base = stop
        elif start or stop:
            yield base + start, base + stop
        else:
            return


def _abbreviations(cursor: Cursor) -> Iterator[tuple[int, _Abbreviation]]:
    start = cursor.position
    while code := cursor.unsigned():
        encoded_code = cursor.data[start : cursor.position]
        abbreviation = _Abbreviation(encoded_code, cursor.unsigned(), bool(cursor.fixed(1)), {}, {})
        while any(specification := (cursor.unsigned(), cursor.unsigned())):
            attribute, form = specification
            abbreviation.forms[attribute] = form
            if form == FORM_IMPLICIT_CONST:
                abbreviation.constants[attribute] = cursor.signed()
        yield code, abbreviation
        start = cursor.position
