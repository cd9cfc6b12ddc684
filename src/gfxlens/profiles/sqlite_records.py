"""The integers in SQLite's records: https://sqlite.org/fileformat.html, 2.1.

A record's header gives the type and so the size of each value. A big table has few distinct headers, so each is
worked out once, as a layout.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gfxlens.profiles.grouping import Groups, Words, grouped

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_MOST_COMPARED_BYTES = 256
_NULL, _FLOAT, _ONE, _FIRST_BLOB, _EMPTY_TEXT = 0, 7, 9, 12, 13  # serial types
_SIZES_BYTES = np.array([0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0])  # of those below _FIRST_BLOB
_LOW_BYTES = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)


class Column(NamedTuple):
    values: NDArray[np.integer[Any]]
    is_null: Flags | None
    """None if no layout has a null. An empty text counts, since that is what rocmProfileData writes for no number."""

    def nulls(self) -> Flags:
        return np.zeros(len(self.values), np.bool_) if self.is_null is None else self.is_null


class _Field(NamedTuple):
    """One column, by layout. Its place is counted from the start of the record."""

    types: Integers
    starts: Integers
    ends: Integers

    @property
    def is_null(self) -> Flags:
        return np.asarray((self.types == _NULL) | (self.types == _EMPTY_TEXT))


class Records(NamedTuple):
    data: Bytes
    fields: dict[int, _Field]
    """By position in the record."""
    ids: Integers
    starts: Integers
    layouts: Integers
    is_unusual: Flags
    """One of the fields is no integer, or lies on an overflow page, or was added to the table after the row."""

    def only(self, rows: Integers | Flags) -> Self:
        by_row = ("ids", "starts", "layouts", "is_unusual")
        return self._replace(**{name: getattr(self, name)[rows] for name in by_row})

    def column(self, position: int) -> Column:
        field = self.fields[position]
        sizes_bytes = field.ends - field.starts
        if sizes_bytes.any():
            values = big_endian(
                self.data, self.starts + _by_row(field.ends, self.layouts), _by_row(sizes_bytes, self.layouts)
            )
        else:
            values = np.zeros(len(self.ids), np.int64)
        if (is_one := field.types == _ONE).any():
            values += is_one.take(self.layouts)
        return Column(values, field.is_null.take(self.layouts) if field.is_null.any() else None)

    def alike(self, positions: Collection[int]) -> Groups:
        """The rows of a group agree in these fields. That is seen from their bytes, and some that agree are apart."""
        if not len(self.ids):
            return Groups(self.ids, self.ids)
        words = [np.where(self.is_unusual, -1 - np.arange(len(self.ids)), self.layouts).view(np.uint64)]
        for first, last in _runs(sorted(positions)):
            starts, ends = self.fields[first].starts, self.fields[last].ends
            words += _words(self.data, self.starts + _by_row(starts, self.layouts), ends - starts, self.layouts)
        return grouped(words)


def read_records(
    data: Bytes,
    ids: Integers,
    starts: Integers,
    whole_bytes: Integers,
    local_bytes: Integers,
    positions: Collection[int],
) -> Records:
    """`local_bytes` is how much of each record lies at its start, and not on overflow pages.

    The data must go on for 256 bytes after the last record.
    """
    header_bytes = np.minimum(varints(data, starts.copy()).astype(np.uint64), _MOST_COMPARED_BYTES).view(np.int64)
    layouts, examples = grouped(_words(data, starts, np.arange(header_bytes.max(initial=0) + 1).clip(1), header_bytes))
    cursor = starts[examples]
    header_ends = starts[examples] + (ends := varints(data, cursor).astype(np.int64))
    fields, is_odd = {}, (ends < 0) | (ends > _MOST_COMPARED_BYTES)
    for position in range(max(positions, default=-1) + 1):
        types = varints(data, cursor).astype(np.int64) & 0xFFFFFFFF  # SQLite too reads 32 bits
        sizes_bytes = np.where(types < _FIRST_BLOB, _SIZES_BYTES.take(types, mode="clip"), types - _FIRST_BLOB >> 1)
        field = _Field(types, ends, ends := ends + sizes_bytes)
        if position in positions:
            is_odd |= (types == _FLOAT) | ((types > _ONE) & (types != _EMPTY_TEXT))
            fields[position] = field
    is_odd |= cursor > header_ends
    is_unusual = np.where(is_odd, np.iinfo(np.int64).max, ends).take(layouts, mode="wrap") > local_bytes
    if (is_read_whole := cursor == header_ends).any():  # then the sizes must add up
        is_unusual |= is_read_whole.take(layouts) & (ends.take(layouts) != whole_bytes)
    return Records(data, fields, ids, starts, layouts, is_unusual)


def varints(data: Bytes, cursor: Integers) -> Bytes | Integers:
    """Moves the cursor past them. Each has up to eight bytes of seven bits, and then one of eight."""
    byte = data.take(cursor, mode="clip")
    cursor += 1
    if byte.max(initial=0) < 0x80:
        return byte
    values, goes_on = (byte & 0x7F).astype(np.int64), byte >= 0x80
    for bits in (7, 7, 7, 7, 7, 7, 7, 8):
        byte = data.take(cursor, mode="clip")
        step = 1 if goes_on.all() else goes_on.view(np.uint8)
        values <<= bits * step
        values |= (byte & (1 << bits) - 1) * step
        cursor += step
        goes_on &= byte >= 0x80
        if not goes_on.any():
            break
    return values


def big_endian(data: Bytes, ends: Integers, sizes_bytes: Integers | int) -> Integers:
    """The signed numbers that end at these places."""
    values = _pieces(data, ends - 8, 8).view(">i8").astype(np.int64)
    spare_bits = 64 - 8 * sizes_bytes
    values <<= spare_bits
    values >>= spare_bits
    return values


def _words(data: Bytes, starts: Integers, lengths_bytes: Integers, length_of_row: Integers) -> list[Words]:
    """The bytes from each start, as columns of eight. `length_of_row` is an index into `lengths_bytes`."""
    count = -(-int(lengths_bytes.max(initial=0).clip(1, _MOST_COMPARED_BYTES)) // 8)
    words = _pieces(data, starts, 8 * count).view("<u8").reshape(-1, count).T
    masks = _LOW_BYTES[(lengths_bytes - 8 * np.arange(count)[:, None]).clip(0, 8)]
    return [word & _by_row(mask, length_of_row) for word, mask in zip(words, masks, strict=True)]


def _pieces(data: Bytes, starts: Integers, length_bytes: int) -> NDArray[np.void]:
    """A long piece costs no more than a short one. A start outside the data, as in an unusual row, gives any bytes."""
    windows = np.ndarray(len(data) - length_bytes + 1, f"V{length_bytes}", data, strides=(1,))
    is_inside = starts.min(initial=0) >= 0 and starts.max(initial=0) < len(windows)
    return windows[starts if is_inside else starts.clip(0, len(windows) - 1)]


def _by_row(values: NDArray[Any], index_of_row: Integers) -> NDArray[Any]:
    """A single value if they are all the same."""
    return values[:1] if values.min() == values.max() else values.take(index_of_row, mode="wrap")


def _runs(positions: Sequence[int]) -> list[tuple[int, int]]:
    """The first and last of each stretch of neighbours that is short enough to compare."""
    runs: list[tuple[int, int]] = []
    for position in positions:
        if runs and position == runs[-1][1] + 1 and 8 * (position - runs[-1][0]) < _MOST_COMPARED_BYTES:
            runs[-1] = runs[-1][0], position
        else:
            runs.append((position, position))
    return runs
