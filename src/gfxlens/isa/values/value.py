"""A register's content in every scenario at once."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[Any]
"""Unsigned 32 bits, which numpy's stubs lose track of in arithmetic with Python's integers."""
Lanes = NDArray[np.bool_]

ARGUMENT = 1
"""It depends on an argument, the workgroup's id, or loaded data that is the same for all lanes."""
DATA = 2
"""It depends on data that differs by lane, or on an instruction that is not followed. Its bits mean nothing."""
ITERATION = 4
"""It changes from one iteration of a loop to the next."""
DIVIDED = 8
"""Something that differs by lane was divided by an argument, which large samples would hide."""
UNKNOWN = ARGUMENT | DATA

ONES = np.full((1, 1), 0xFFFFFFFF, np.uint32)
ZEROS = np.zeros((1, 1), np.uint32)


class Value:
    """`bits` has a row for each scenario and a column for each lane. Either has length 1 where all are alike."""

    __slots__ = ("bits", "bounds", "depends_on")

    def __init__(self, bits: Bits, depends_on: int = 0, bounds: tuple[Bits, Bits] | None = None) -> None:
        self.bits = bits
        self.depends_on = depends_on
        self.bounds = bounds
        """For a mask that depends on something unknown: the bits that must be set, and those that may be."""

    @property
    def must(self) -> Bits:
        return self.bounds[0] if self.bounds else ZEROS if self.depends_on & UNKNOWN else self.bits

    @property
    def may(self) -> Bits:
        return self.bounds[1] if self.bounds else ONES if self.depends_on & UNKNOWN else self.bits

    @property
    def is_uniform(self) -> bool:
        return not self.depends_on & DATA and (self.bits.shape[1] == 1 or bool((self.bits == self.bits[:, :1]).all()))


OPAQUE = Value(ZEROS, DATA)


@cache
def constant(bits: int) -> Value:
    return Value(np.full((1, 1), bits, np.uint32))


def with_bounds(bits: Bits, depends_on: int, must: Bits, may: Bits) -> Value:
    """A mask whose bounds meet is known, whatever went into it. So a restored EXEC forgets what narrowed it."""
    if (must == may).all():
        return Value(bits, depends_on & ITERATION)
    return Value(bits, depends_on, (must, may))


def packed(lanes: Lanes) -> Bits:
    """A column for each 32 lanes."""
    return np.packbits(lanes, axis=1, bitorder="little").view("<u4")


def unpacked(words: list[Bits]) -> Lanes:
    joined = words[0] if len(words) == 1 else np.concatenate(np.broadcast_arrays(*words), axis=1)
    return np.unpackbits(np.ascontiguousarray(joined, "<u4").view(np.uint8), axis=1, bitorder="little").view(np.bool_)
