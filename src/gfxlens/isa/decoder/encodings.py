"""Where each instruction format keeps its opcode, from the "Microcode Formats" chapters of AMD's ISA guides.

Bits are numbered through the whole instruction, so bit 32 is the lowest bit of the second word.
"""

from enum import IntFlag
from functools import cache

from msgspec import Struct

from gfxlens.hardware.targets import Target

TOP_BITS = 9
"""This many leading bits tell all the common formats apart."""


class Extra(IntFlag):
    """The source fields that can call for a literal, DPP or SDWA word after the instruction."""

    NONE = 0
    SCALAR0 = 1
    SCALAR1 = 2
    VECTOR0 = 4
    SECOND_WORD0 = 8
    SECOND_WORD12 = 16


class Encoding(Struct, frozen=True, kw_only=True):
    name: str
    prefix: str
    """The leading bits of the first word. The longest prefix that fits wins."""
    opcode_bits: tuple[int, ...]
    """Least significant first."""
    words: int = 1
    extra: Extra = Extra.NONE
    third_word_prefix: str = ""

    @property
    def is_rare(self) -> bool:
        """Whether it takes more than one short window of the first word to find the opcode."""
        return len(self.prefix) > TOP_BITS or any(not 8 <= bit < 32 for bit in self.opcode_bits)

    def template(self, operation: int) -> int:
        """The instruction with all its operand fields zero."""
        value = int(self.prefix.ljust(32, "0"), 2) | int(self.third_word_prefix.ljust(32, "0"), 2) << 64
        return value | sum((operation >> place & 1) << bit for place, bit in enumerate(self.opcode_bits))


def _format(
    name: str,
    prefix: str,
    opcode: range | tuple[int, ...],
    words: int,
    *,
    extra: Extra = Extra.NONE,
    third: str = "",
) -> Encoding:
    return Encoding(
        name=name,
        prefix=prefix,
        opcode_bits=tuple(opcode),
        words=words,
        extra=extra,
        third_word_prefix=third,
    )


@cache
def encodings(target: Target) -> tuple[Encoding, ...]:
    memory = _memory_gfx12() if target.generation >= 12 else _memory(target)
    return (*_one_word(target), *_vector(target), *memory)


def is_gfx125(target: Target) -> bool:
    return target.architecture == "GFX12.5"


def by_top_bits(formats: tuple[Encoding, ...]) -> list[int | None]:
    """For each value of the leading bits, the index of its format. Rare formats are left out."""
    owners: list[int | None] = [None] * (1 << TOP_BITS)
    for index, one in sorted(enumerate(formats), key=lambda pair: len(pair[1].prefix)):
        if not one.is_rare:
            first, count = int(one.prefix.ljust(TOP_BITS, "0"), 2), 1 << TOP_BITS - len(one.prefix)
            owners[first : first + count] = [index] * count
    return owners


def _one_word(target: Target) -> list[Encoding]:
    both = Extra.SCALAR0 | Extra.SCALAR1
    formats = [
        _format("SOP2", "10", range(23, 30), 1, extra=both),
        _format("SOPK", "1011", range(23, 28), 1),
        _format("SOP1", "101111101", range(8, 16), 1, extra=Extra.SCALAR0),
        _format("SOPC", "101111110", range(16, 23), 1, extra=both),
        _format("SOPP", "101111111", range(16, 23), 1),
        _format("VOP2", "0", range(25, 31), 1, extra=Extra.VECTOR0),
        _format("VOP1", "0111111", range(9, 17), 1, extra=Extra.VECTOR0),
        _format("VOPC", "0111110", range(17, 25), 1, extra=Extra.VECTOR0),
    ]
    if target.generation >= 10:
        formats.append(_format("ZERO", "0" * 32, (), 1))
    if target.generation >= 11:
        return [*formats, _format("LDSDIR", "11001110", range(20, 22), 1)]
    return [*formats, _format("VINTRP", "110010" if target.generation == 10 else "110101", range(16, 18), 1)]


def _vector(target: Target) -> list[Encoding]:
    if target.generation <= 9:
        formats = [
            _format("VOP3", "110100", range(16, 26), 2),
            _format("VOP3P", "110100111", range(16, 23), 2),
            _format("EXP", "110001", (), 2),
        ]
        if target.architecture == "CDNA4":
            formats.append(_format("SCALED", f"{0xD3AC:b}", range(80, 87), 4, third="110100111"))
        return formats
    extra = Extra.SECOND_WORD0 | Extra.SECOND_WORD12
    formats = [
        _format("VOP3", "110101", range(16, 26), 2, extra=extra),
        _format("VOP3P", "11001100", range(16, 24), 2, extra=extra),
        _format("EXP", "111110", (), 2),
    ]
    if target.generation >= 11:
        formats += [
            _format("VINTERP", "11001101", range(16, 23), 2),
            _format("VOPD", "110010", range(17, 26), 2, extra=Extra.VECTOR0 | Extra.SECOND_WORD0),
        ]
    if is_gfx125(target):
        formats += [
            _format("VOPD3", "11001111", range(12, 24), 3),
            _format("SCALED", f"{0xCC35:b}", range(80, 88), 4, third="11001100"),
            _format("SCALED", f"{0xCC3A:b}", range(80, 88), 4, third="11001100"),
        ]
    return formats


def _memory(target: Target) -> list[Encoding]:
    generation = target.generation
    segment = () if generation == 8 else (16, 17) if generation == 11 else (14, 15)
    image_opcode = (*range(18, 25), 0) if generation == 10 else range(18, 26 if generation == 11 else 25)
    return [
        _format("SMEM", "110000" if generation <= 9 else "111101", range(18, 26), 2),
        _format("DS", "110110", range(17, 25) if generation <= 9 else range(18, 26), 2),
        _format("FLAT", "110111", (*range(18, 25), *segment), 2),
        _format("BUFFER", "111000", range(18, 25 if generation <= 9 else 26), 2),
        _format("BUFFER", "111010", (16, 17, 18, 53) if generation == 10 else range(15, 19), 2),
        _format("IMAGE", "111100", image_opcode, 2),
    ]


def _memory_gfx12() -> list[Encoding]:
    return [
        _format("SMEM", "111101", range(13, 21), 2),
        _format("DS", "110110", range(18, 26), 2),
        _format("FLAT", "111011", (*range(14, 22), 24, 25), 3),
        _format("BUFFER", "110001", range(14, 22), 3),
        _format("IMAGE", "110100", range(14, 22), 3),
        _format("IMAGE", "111001", range(14, 22), 3),
    ]
