"""The opcode tables that scripts/generate_opcode_tables.py writes, and the lookup arrays made from them."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from msgspec import Struct, msgpack
from numpy.typing import NDArray

from gfxlens.hardware.targets import TARGETS, Target
from gfxlens.isa.decoder.encodings import Encoding, Extra, by_top_bits, encodings

DATA = Path(__file__).with_name("data")

# Processors with the same instructions share a table. A generic target has a subset of its table's instructions.
_SHARED = {
    "gfx803": "gfx801 gfx802 gfx805",
    "gfx900": "gfx902 gfx909 gfx90c gfx9-generic",
    "gfx942": "gfx940 gfx941 gfx9-4-generic",
    "gfx1010": "gfx10-1-generic",
    "gfx1011": "gfx1012",
    "gfx1030": "gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx10-3-generic",
    "gfx1100": "gfx1101 gfx1102 gfx1103 gfx11-generic",
    "gfx1150": "gfx1151 gfx1152 gfx1153 gfx1154",
    "gfx1200": "gfx1201 gfx12-generic",
    "gfx1250": "gfx12-5-generic",
}
_UNSHARED = ("gfx810", "gfx904", "gfx906", "gfx908", "gfx90a", "gfx950", "gfx1013", "gfx1251")
TABLE_NAMES = {name: name for name in (*_SHARED, *_UNSHARED)} | {
    name: table for table, names in _SHARED.items() for name in names.split()
}
"""By processor. The code of one that is not here is not decoded."""


class Stored(Struct, frozen=True, array_like=True):
    """Columns by opcode. Row 0 stands for what is no instruction."""

    mnemonics: tuple[str, ...]
    encoding: bytes
    operation: bytes
    """The value of the encoding's opcode bits, as little-endian 16-bit numbers."""
    words: bytes


def table_path(name: str) -> Path:
    return DATA / f"{name}.msgpack.zlib"


def read_stored(name: str) -> Stored:
    return msgpack.decode(zlib.decompress(table_path(name).read_bytes()), type=Stored)


class Table:
    def __init__(self, name: str) -> None:
        stored = read_stored(name)
        self.target = TARGETS[name]
        self.formats = encodings(self.target)
        self.mnemonics = stored.mnemonics
        self.encoding = np.frombuffer(stored.encoding, np.uint8)
        self.operation = np.frombuffer(stored.operation, "<u2")
        self.words = np.frombuffer(stored.words, np.uint8)
        # An instruction that always has a literal, such as v_fmaak_f32, shares it with its sources.
        usual_words, extra = np.array([(one.words, one.extra) for one in self.formats] + [(1, Extra.NONE)], np.uint8).T
        self._extra = np.where(self.words == usual_words[self.encoding], extra[self.encoding], 0)
        self.rare = [(one, self._by_operation(index)) for index, one in enumerate(self.formats) if one.is_rare]
        self._build_lookup()

    def _by_operation(self, index: int) -> NDArray[np.uint16]:
        opcodes = np.zeros(1 << len(self.formats[index].opcode_bits), np.uint16)
        members = np.flatnonzero(self.encoding == index)
        opcodes[self.operation[members]] = members
        return opcodes

    def _build_lookup(self) -> None:
        """A word's entry is `lookup[base + (word >> shift & mask)]`, with the window chosen by its leading bits.

        Gathering costs more than shifting, so windows are packed as `base << 17 | mask << 5 | shift`, and entries as
        `extra << 24 | words << 16 | opcode`.
        """
        parts, size = [np.zeros(1, np.uint16)], 1
        windows: dict[int | None, int] = {None: 0}
        for index, one in enumerate(self.formats):
            if one.is_rare:
                continue
            shift = min(one.opcode_bits, default=0)
            window = np.arange(1 << max(one.opcode_bits, default=-1) + 1 - shift)
            operation = np.zeros_like(window)
            for place, bit in enumerate(one.opcode_bits):
                operation |= (window >> bit - shift & 1) << place
            parts.append(self._by_operation(index)[operation])
            windows[index] = size << 17 | len(window) - 1 << 5 | shift
            size += len(window)
        entries = self._extra.astype(np.uint32) << 24 | self.words.astype(np.uint32) << 16
        self.lookup = (entries | np.arange(len(entries), dtype=np.uint32))[np.concatenate(parts)]
        self.windows = np.array([windows[owner] for owner in by_top_bits(self.formats)], np.uint32)

    @cache  # noqa: B019  (tables live as long as the program)
    def named(self, *prefixes: str) -> NDArray[np.bool_]:
        """By opcode: whether the mnemonic starts with one of these."""
        return np.array([name.startswith(prefixes) for name in self.mnemonics])

    @cache  # noqa: B019
    def containing(self, text: str) -> NDArray[np.bool_]:
        return np.array([text in name for name in self.mnemonics])

    @cache  # noqa: B019
    def derived(self, rule: Callable[[str, Encoding], int]) -> NDArray[np.uint8]:
        """By opcode: what a rule says of the mnemonic and its encoding."""
        pairs = zip(self.mnemonics[1:], self.encoding[1:].tolist(), strict=True)
        return np.array([0] + [rule(name, self.formats[index]) for name, index in pairs], np.uint8)


_load = cache(Table)


def table_for(target: Target) -> Table:
    return _load(TABLE_NAMES[target.name])
