"""Numbers the distinct rows of a long table that has few. `np.unique` would sort them all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]
Indices = NDArray[np.intp]
_MOST_SLOT_BITS = 16  # so that the slots stay in the processor's cache
_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio (Knuth, volume 3, section 6.4)


class Groups(NamedTuple):
    of_row: Indices
    examples: Indices
    """A row of each group, in ascending order."""


def grouped(columns: Sequence[Words]) -> Groups:
    """Rows are in one group if they are equal in every column."""
    rows = np.arange(len(columns[0]))
    example, waiting = _share_slots(columns, rows, 0)
    while len(waiting):
        found, unlike = _share_slots([column[waiting] for column in columns], rows[: len(waiting)], len(waiting))
        example[waiting], waiting = waiting[found], waiting[unlike]
    examples = np.flatnonzero(example == rows)
    rows[examples] = np.arange(len(examples))
    return Groups(rows.take(example, mode="wrap"), examples)  # "wrap" spares the bounds checks


def _share_slots(columns: Sequence[Words], rows: Indices, seed: int) -> tuple[Indices, Indices]:
    """Each row's slot in a hash table goes to one row. Returns that one, and the rows that differ from theirs."""
    hashes = columns[0] + np.uint64(seed)
    hashes *= _SPREAD
    for column in columns[1:]:
        hashes ^= hashes >> np.uint64(32)
        hashes += column
        hashes *= _SPREAD
    bits = len(rows).bit_length() + 1
    bits = bits if seed else min(bits, _MOST_SLOT_BITS)
    hashes >>= np.uint64(64 - bits)
    slots, owners = hashes.view(np.intp), np.empty(1 << bits, np.intp)
    owners[slots] = rows
    owner = owners.take(slots, mode="wrap")
    is_unlike = np.zeros(len(rows), np.bool_)
    for column in columns:
        is_unlike |= column.take(owner, mode="wrap") != column
    return owner, np.flatnonzero(is_unlike)
