"""A short hash of each kernel of a code object, which baselines store.

It must be the same in every release, so it is taken from raw bytes and uses nothing of the decoder. Do not change
what goes into it: that would make every kernel of every user count as changed.

It covers the target, the descriptor, the resources in the metadata, Triton's LDS, the kernel's instructions and those
of the functions that it may call. It leaves out where all these lie, and the values of constants and other data.
"""

import hashlib
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import msgspec
import numpy as np

from gfxlens.binaries import elf
from gfxlens.binaries.code_object import CodeObject

_DESCRIPTOR = struct.Struct("<16s8x40s")  # without the offset of the code
_DYNAMIC_STACK_BYTE, _DYNAMIC_STACK_BIT = 33, 8  # of the second part; LLVM sets it for indirect calls and recursion
_RESOURCES = attrgetter(
    "vgpr_count", "sgpr_count", "agpr_count", "vgpr_spill_count", "sgpr_spill_count", "group_segment_fixed_size",
    "private_segment_fixed_size", "max_flat_workgroup_size", "reqd_workgroup_size", "wavefront_size",
)  # fmt: skip
# Instruction words (LLVM's SOPInstructions.td). The opcodes are those of gfx9, gfx10, and gfx11 and later.
_IS_GET_PC = np.isin(range(256), (0x1C, 0x1F, 0x47))
_IS_SWAP_PC = np.isin(range(256), (0x1E, 0x21, 0x49))
_ADD_LITERAL, _ADD_CARRY_LITERAL, _ADD_LITERAL_64 = 0x8000FF00, 0x8200FF00, 0xA980FE00
_MOST_WORDS_TO_THE_ADD = 6  # gfx12 extends the sign and waits first
_PADDING = (0, 0xBF800000, 0xBF9F0000)  # s_nop and s_code_end
_WORD, _OFFSET = struct.Struct("<I"), struct.Struct("<i")


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class _Reference(NamedTuple):
    """An address that is formed from the program counter. All positions count bytes from the start of the file."""

    literals: list[int]
    register: int
    target: int | None
    """None if it is not code."""


class _Function(NamedTuple):
    digest: bytes
    referred: list[int]
    """The starts of the functions whose addresses it forms, in order."""
    has_indirect_call: bool


def object_hashes(program: CodeObject, symbols: Sequence[str]) -> list[str]:
    listed = {metadata.symbol.removesuffix(".kd"): metadata for metadata in program.metadata.kernels}
    exported = program.exported
    descriptors = program.elf.at_symbols(
        [exported[listed[symbol].symbol] for symbol in symbols], _DESCRIPTOR, "a descriptor"
    )
    text, common = _Text(program, list(listed)), (program.elf.flags, program.triton.shared)
    hashes = []
    for symbol, (sizes, settings) in zip(symbols, descriptors, strict=True):
        metadata = listed[symbol]
        is_hand_written = metadata.vgpr_spill_count is None
        may_call_any = is_hand_written or bool(settings[_DYNAMIC_STACK_BYTE] & _DYNAMIC_STACK_BIT)
        resources = msgspec.json.encode((common, _RESOURCES(metadata)))
        hashes.append(short_hash(resources + sizes + settings + text.digest(symbol, may_call_any=may_call_any)))
    return hashes


class _Text:
    """The executable sections, cut into functions."""

    def __init__(self, program: CodeObject, kernels: list[str]) -> None:
        self._file, self._data = program.elf, program.blob.data
        self._sections = {
            index: section
            for index, section in enumerate(self._file.sections)
            if section.flags & elf.SHF_EXECINSTR and section.type != elf.SHT_NOBITS
        }
        self._references: dict[int, _Reference] = {}
        self._calls: dict[int, int] = {}
        for section in self._sections.values():
            self._scan(section)
        self._sites = sorted(self._references.keys() | self._calls.keys())
        self._sizes: dict[int, int] = {}
        self._kernels = {name: self._place(program.exported.get(name, elf.NO_SYMBOL)) for name in kernels}
        for symbol in self._file.symbols(elf.SHT_SYMTAB, elf.SHT_DYNSYM).values():
            if symbol[1] & 15 == elf.STT_FUNC:
                self._place(symbol)
        self._edges = self._find_edges()
        self._functions: dict[int, _Function] = {}

    def digest(self, kernel: str, *, may_call_any: bool) -> bytes:
        start = self._kernels[kernel]
        if start is None:
            return b""
        reached, numbers, parts = [start], {start: 0}, []
        for caller in reached:
            function = self._function(caller)
            may_call_any |= function.has_indirect_call
            parts.append(function.digest)
            for callee in function.referred:
                if callee not in numbers:
                    numbers[callee] = len(reached)
                    reached.append(callee)
                parts.append(_WORD.pack(numbers[callee]))
        return b"".join(parts) + (self._every_function if may_call_any else b"")

    @cached_property
    def _every_function(self) -> bytes:
        """All code that is not a kernel, in whatever order it lies."""
        kernels = set(self._kernels.values())
        starts = (start for start in self._edges if start not in kernels and self._stop(start) > start)
        return hashlib.sha256(b"".join(sorted(self._function(start).digest for start in starts))).digest()

    def _place(self, symbol: elf.Symbol) -> int | None:
        _, _, home, address, size_bytes = symbol
        section = self._sections.get(home)
        if section is None or not 0 <= address - section.address < section.size_bytes:
            return None
        start = address - section.address + section.offset
        self._sizes[start] = min(size_bytes, section.offset + section.size_bytes - start)
        return start

    def _find_edges(self) -> list[int]:
        """Stripping drops the symbols of device functions, so an address outside all functions starts one too."""
        named = sorted(self._sizes)
        edges = {*named, *(start + size_bytes for start, size_bytes in self._sizes.items())}
        for section in self._sections.values():
            edges |= {section.offset, section.offset + section.size_bytes}
        for target in {reference.target for reference in self._references.values()}:
            if target is not None:
                before = bisect_right(named, target) - 1
                if before < 0 or 0 < self._sizes[named[before]] <= target - named[before]:
                    edges.add(target)
        return sorted(edges)

    def _stop(self, start: int) -> int:
        """Code without a stated size runs to the next edge, less the padding."""
        if size_bytes := self._sizes.get(start):
            return start + size_bytes
        if not any(0 <= start - section.offset < section.size_bytes for section in self._sections.values()):
            return start
        stop = self._edges[bisect_right(self._edges, start)]
        while stop - 4 >= start and _WORD.unpack_from(self._data, stop - 4)[0] in _PADDING:
            stop -= 4
        return stop

    def _function(self, start: int) -> _Function:
        if start not in self._functions:
            self._functions[start] = self._read_function(start, self._stop(start))
        return self._functions[start]

    def _read_function(self, start: int, stop: int) -> _Function:
        sites = self._sites[bisect_right(self._sites, start - 1) : bisect_right(self._sites, stop - 1)]
        if not sites:
            return _Function(hashlib.sha256(self._data[start:stop]).digest(), [], False)
        code, referred, holding_code, called = bytearray(self._data[start:stop]), [], set(), set()
        for site in sites:
            if site in self._calls:
                called.add(self._calls[site])
                continue
            literals, register, target = self._references[site]
            if literals[-1] + 4 > stop or (target is not None and start < target < stop):  # a long branch
                continue
            for literal in literals:
                _WORD.pack_into(code, literal - start, 0)
            if target is not None:
                callee = self._edges[bisect_right(self._edges, target) - 1]
                _WORD.pack_into(code, literals[0] - start, target - callee)
                referred.append(callee)
                holding_code.add(register)
        return _Function(hashlib.sha256(code).digest(), referred, not called <= holding_code)

    def _scan(self, section: elf.Section) -> None:
        content = self._file.content(section).data
        words = np.frombuffer(content, "<u4", len(content) // 4)
        rows = np.flatnonzero(np.frombuffer(content, "<u2", 2 * len(words))[1::2] >> 7 == 0xBE80 >> 7)  # SOP1
        found = words[rows]
        opcodes, sources = found >> 8 & 0xFF, found & 0xFF
        is_call = _IS_SWAP_PC.take(opcodes)
        is_call &= found >> 16 & 0x7F == 30  # the return address; on other targets these opcodes are not calls
        self._calls |= zip((section.offset + 4 * rows[is_call]).tolist(), sources[is_call].tolist(), strict=True)
        for row in rows[(sources == 0) & _IS_GET_PC.take(opcodes)].tolist():
            following = words[row : row + 2 * _MOST_WORDS_TO_THE_ADD].tolist()
            site, register = section.offset + 4 * row, following[0] >> 16 & 0x7F
            if literals := [site + 4 * index for index in _literal_words(following, register)]:
                (distance,) = _OFFSET.unpack_from(self._data, literals[0])
                target = self._code_at(section, section.address + 4 * row + 4 + distance)
                self._references[site] = _Reference(literals, register, target)

    def _code_at(self, origin: elf.Section, address: int) -> int | None:
        """Before linking, every section has the address 0."""
        for section in [origin] if self._file.type == elf.ET_REL else self._sections.values():
            if 0 <= address - section.address < section.size_bytes:
                return address - section.address + section.offset
        return None


def _literal_words(words: list[int], register: int) -> Iterator[int]:
    """Where the halves of the distance lie, in the additions that follow an `s_getpc_b64` at `words[0]`."""
    low, high = register * 0x10001, (register + 1) * 0x10001  # as destination and first source
    for index, word in enumerate(words[: min(_MOST_WORDS_TO_THE_ADD, len(words) - 2)]):
        if word == _ADD_LITERAL_64 | low:
            yield from (index + 1, index + 2)
            return
        if word == _ADD_LITERAL | low:
            yield index + 1
            if _ADD_CARRY_LITERAL | high in words[index + 2 : -1]:
                yield words.index(_ADD_CARRY_LITERAL | high, index + 2) + 1
            return
