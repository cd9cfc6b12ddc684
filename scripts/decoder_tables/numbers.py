"""Learns how a literal or a wide offset is spelled."""

import math
import random
import re
import struct
from collections.abc import Callable

from msgspec.structs import replace

from gfxlens.isa.decoder.syntax import Number

Spell = Callable[[int], str | None]
"""The piece's text for a value of the field, or None if LLVM rejects it."""

_FLOATS = [*(sign * size for sign in (1, -1) for size in (0.5, 1, 2, 4)), 1 / (2 * math.pi)]
_HALF, _SINGLE, _DOUBLE = (
    [int.from_bytes(struct.pack(f"<{code}", value), "little") for value in _FLOATS] for code in "efd"
)
# A literal that an inline constant could have stood for may be spelled as that constant.
_INLINE = [
    *range(-16, 65),
    *range(0xFFF0, 0x10000),
    *_HALF,
    *_SINGLE,
    *_DOUBLE,
    *(bits >> 16 for bits in _SINGLE),
    *(bits >> 32 for bits in _DOUBLE),
]
TELLING_LITERALS = (4, 0xFFFFFFFF, 0xFFFF, 0x3C00, 0x3F80, 0x3F800000, 0x3FF00000, 0x12345678 << 32)
"""Operands of different types spell some of these differently."""
_LITERAL = re.compile(r"0x(2abcdef1)?(1234)?5678")
_PLAIN_VALUE = 0x5A5
_MAX_EXCEPTIONS = 200


def has_literal(text: str) -> bool:
    return bool(_LITERAL.search(text))


def literal(text: str, bit: int, spell: Spell) -> Number:
    """`text` is the piece with the mark for a literal."""
    match = _LITERAL.search(text)
    assert match
    bits = 64 if match[1] else 32 if match[2] else 16
    formats = [(0, 0, text.replace(match[0], "{:#x}"))]
    if bits == 64:  # if one word would have held it, it is marked, or only that word is shown
        for mask, value in ((0xFFFFFFFF << 32, 0x12345678), (0xFFFFFFFF, 0x12345678 << 32)):
            short = spell(value) or ""
            shift = 0 if hex(value) in short else 32
            formats.insert(0, (mask, shift, short.replace(hex(value >> shift), "{:#x}")))
    return _with_exceptions(Number(bit, bits, False, tuple(formats), {}), _INLINE, spell)


def wide_field(bit: int, bits: int, spell: Spell) -> Number | None:
    """None if the piece is no plain number."""
    text = spell(_PLAIN_VALUE) or ""
    pattern = text.replace(hex(_PLAIN_VALUE), "{:#x}").replace(str(_PLAIN_VALUE), "{}")
    number = Number(bit, bits, "-" in (spell(_PLAIN_VALUE | 1 << bits - 1) or ""), ((0, 0, pattern),), {})
    number = _with_exceptions(number, [*range(1024), *_INLINE], spell)
    chance = random.Random(0)
    values = [chance.getrandbits(bits) for _ in range(64)]
    is_right = all(spell(value) in (None, number.spell(value << bit)) for value in values)
    return number if is_right and len(number.exceptions) <= _MAX_EXCEPTIONS else None


def _with_exceptions(number: Number, values: list[int], spell: Spell) -> Number:
    texts = {value: spell(value) for value in sorted({value & (1 << number.bits) - 1 for value in values})}
    odd = {value: text for value, text in texts.items() if text not in (None, number.spell(value << number.bit))}
    return replace(number, exceptions=odd)
