"""Integer columns straight from the pages of an SQLite table: https://sqlite.org/fileformat.html, 1.6 and 2.1.

SQLite takes each value through its virtual machine. Here one numpy step reads a column of thousands of rows, which is
several times faster. A row that is at all unusual is only marked, so that SQLite can be asked for it.
"""

from collections.abc import Callable, Collection
from sqlite3 import DatabaseError
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_INTERIOR, _LEAF = 5, 13
_HEADER_BYTES = {_INTERIOR: 12, _LEAF: 8}
_RESERVED_BYTES_AT = 20  # in the file's header
_LEAST_CELL_BYTES = 6  # with its pointer
_MOST_LEVELS = 20  # BTCURSOR_MAX_DEPTH in btreeInt.h
_NULL, _FLOAT, _ONE, _FIRST_BLOB, _EMPTY_TEXT = 0, 7, 9, 12, 13  # serial types
_SIZES_BYTES = np.array([0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0])  # of those below _FIRST_BLOB


class Column(NamedTuple):
    values: Integers
    is_null: Flags
    """Also for an empty text, which is what rocmProfileData writes for no number."""


class Rows(NamedTuple):
    ids: Integers
    columns: dict[int, Column]
    """By position in the record."""
    is_unusual: Flags
    """One of those columns is no integer, or lies on an overflow page, or was added to the table after the row."""


class Pages:
    def __init__(self, content: Callable[[], Bytes], page_bytes: int) -> None:
        """`content` is called for each batch, so that a mapped file does not pile up in memory."""
        self._content, self.page_bytes = content, page_bytes
        self._usable_bytes = page_bytes - int(content()[_RESERVED_BYTES_AT])

    def leaves(self, root: int) -> Integers:
        """The numbers of the pages that hold a table's rows, in order. They all lie at one depth of its tree."""
        level = np.array([root])
        for _ in range(_MOST_LEVELS):
            if self._copied(level[:1])[0, 0] == _LEAF:
                return level
            pages = self._copied(level)
            cells = self._cells(pages, _INTERIOR)
            last_children = np.arange(len(pages)) * self.page_bytes + 8
            places = np.insert(cells, cells.searchsorted(last_children - 8 + self.page_bytes), last_children)
            level = _integers(pages.ravel(), places + 4, 4) & 0xFFFFFFFF
            if not np.diff(np.sort(level)).all():
                break
        raise DatabaseError("a table's pages are linked in a circle")

    def _copied(self, numbers: Integers) -> Bytes:
        content = self._content()
        pages = content[: len(content) - len(content) % self.page_bytes].reshape(-1, self.page_bytes)
        if numbers.min() < 2 or numbers.max() > len(pages):  # the first holds the schema
            raise DatabaseError("a table refers to a page that the file does not have")
        return np.asarray(pages).take(numbers - 1, axis=0)

    def _cells(self, pages: Bytes, kind: int) -> Integers:
        """Where each cell starts, counted from the start of the first page."""
        header_bytes, counts = _HEADER_BYTES[kind], pages[:, 3].astype(np.int64) << 8 | pages[:, 4]
        most = counts.max()
        if (pages[:, 0] != kind).any() or header_bytes + most * _LEAST_CELL_BYTES > self._usable_bytes:
            raise DatabaseError("a table has a page of another kind")
        pointers = pages[:, header_bytes : header_bytes + 2 * most].view(">u2")[np.arange(most) < counts[:, None]]
        if ((pointers < (header_bytes + 2 * counts).repeat(counts)) | (pointers > self._usable_bytes - 4)).any():
            raise DatabaseError("a row lies outside its page")
        return np.asarray(pointers + (np.arange(len(pages)) * self.page_bytes).repeat(counts), np.int64)

    def rows(self, leaves: Integers, positions: Collection[int]) -> Rows:
        pages = self._copied(leaves)
        data, cursor = pages.ravel(), self._cells(pages, _LEAF)
        page_ends = (cursor & -self.page_bytes) + self._usable_bytes
        record_bytes, ids = _varints(data, cursor), _varints(data, cursor).astype(np.int64)
        local_ends, record_starts = cursor + self._local_bytes(record_bytes.astype(np.int64)), cursor.copy()
        if ((local_ends > page_ends) | (local_ends < cursor)).any():
            raise DatabaseError("a row lies outside its page")
        require_order(ids)
        header_ends = record_starts + _varints(data, cursor)
        ends, columns, is_unusual = header_ends.copy(), {}, header_ends > local_ends
        for position in range(max(positions, default=-1) + 1):
            types = _varints(data, cursor)
            sizes_bytes = _sizes_bytes(types)
            ends += sizes_bytes
            if position in positions:
                is_null = (types == _NULL) | (types == _EMPTY_TEXT)
                is_unusual |= (types == _FLOAT) | ((types > _ONE) & ~is_null)
                columns[position] = Column(_integers(data, ends, sizes_bytes) + (types == _ONE), is_null)
        is_unusual |= (cursor == header_ends) & (ends != record_starts + record_bytes)  # the sizes do not add up
        return Rows(ids, columns, is_unusual | (cursor > header_ends) | (ends > local_ends))

    def _local_bytes(self, record_bytes: Integers) -> Integers:
        """How much of each record lies on its own page."""
        most, least = self._usable_bytes - 35, (self._usable_bytes - 12) * 32 // 255 - 23
        if record_bytes.max(initial=0) <= most:
            return record_bytes
        rest = least + (record_bytes - least) % (self._usable_bytes - 4)
        return np.where(record_bytes <= most, record_bytes, np.where(rest <= most, rest, least))


def require_order(ids: Integers) -> None:
    if (ids[1:] <= ids[:-1]).any():
        raise DatabaseError("a table's rows are out of order")


def _varints(data: Bytes, cursor: Integers) -> Bytes | Integers:
    """Moves the cursor past them. Each has up to eight bytes of seven bits, and then one of eight."""
    first = data.take(cursor, mode="clip")
    cursor += 1
    if first.max(initial=0) < 0x80:
        return first
    values, goes_on = (first & 0x7F).astype(np.int64), first >= 0x80
    for bits in (7, 7, 7, 7, 7, 7, 7, 8):
        byte = data.take(cursor, mode="clip")
        np.copyto(values, values << bits | byte & ((1 << bits) - 1), where=goes_on)
        cursor += goes_on
        goes_on &= byte >= 0x80
        if not goes_on.any():
            break
    return values


def _sizes_bytes(types: Bytes | Integers) -> Integers:
    if len(types) > 1 and types.min() == types.max():  # as in most columns
        types = types[:1]
    if types.dtype == np.uint8 and types.max(initial=0) < _FIRST_BLOB:
        return _SIZES_BYTES.take(types)
    wide = types.astype(np.int64) & 0xFFFFFFFF  # SQLite too reads 32 bits
    return np.where(wide < _FIRST_BLOB, _SIZES_BYTES.take(wide, mode="clip"), (wide - _FIRST_BLOB) >> 1)


def _integers(data: Bytes, ends: Integers, sizes_bytes: Integers | int) -> Integers:
    """The big-endian, signed numbers that end at these places."""
    if (widest_bytes := np.max(sizes_bytes, initial=0)) <= 1:
        return data.view(np.int8).take(ends - 1, mode="clip") * sizes_bytes if widest_bytes else np.zeros_like(ends)
    windows = np.ndarray(len(data) - 7, ">i8", data, strides=(1,))
    values = windows[np.minimum(ends - 8, len(windows) - 1)].astype(np.int64)
    spare_bits = 64 - 8 * sizes_bytes
    values <<= spare_bits
    values >>= spare_bits
    return values
