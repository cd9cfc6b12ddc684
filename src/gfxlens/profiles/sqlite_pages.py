"""The rows of an SQLite table, straight from its pages: https://sqlite.org/fileformat.html, 1.6.

SQLite takes each value through its virtual machine. Here one numpy step reads a column of thousands of rows, which is
several times faster. A row that is at all unusual is only marked, so that SQLite can be asked for it.
"""

from collections.abc import Callable, Collection
from sqlite3 import DatabaseError

import numpy as np

from gfxlens.profiles.sqlite_records import Bytes, Integers, Records, big_endian, read_records, varints

_INTERIOR, _LEAF = 5, 13
_HEADER_BYTES = {_INTERIOR: 12, _LEAF: 8}
_RESERVED_BYTES_AT = 20  # in the file's header
_LEAST_CELL_BYTES = 6  # with its pointer
_MOST_LEVELS = 20  # BTCURSOR_MAX_DEPTH in btreeInt.h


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
            cells = self._cells(pages, _INTERIOR, np.arange(len(pages)))
            last_children = np.arange(len(pages)) * self.page_bytes + 8
            places = np.insert(cells, cells.searchsorted(last_children - 8 + self.page_bytes), last_children)
            level = big_endian(pages.ravel(), places + 4, 4) & 0xFFFFFFFF
            if not np.diff(np.sort(level)).all():
                break
        raise DatabaseError("a table's pages are linked in a circle")

    def _copied(self, numbers: Integers) -> Bytes:
        content = self._content()
        pages = content[: len(content) - len(content) % self.page_bytes].reshape(-1, self.page_bytes)
        if numbers.min() < 2 or numbers.max() > len(pages):  # the first holds the schema
            raise DatabaseError("a table refers to a page that the file does not have")
        return np.asarray(pages).take(numbers - 1, axis=0)

    def _cells(self, pages: Bytes, kind: int, places: Integers) -> Integers:
        """Where each cell starts in a run of pages, in which these have those places."""
        header_bytes, counts = _HEADER_BYTES[kind], pages[:, 3].astype(np.int64) << 8 | pages[:, 4]
        most = counts.max()
        if (pages[:, 0] != kind).any() or header_bytes + most * _LEAST_CELL_BYTES > self._usable_bytes:
            raise DatabaseError("a table has a page of another kind")
        pointers = pages[:, header_bytes : header_bytes + 2 * most].view(">u2")[np.arange(most) < counts[:, None]]
        if ((pointers < (header_bytes + 2 * counts).repeat(counts)) | (pointers > self._usable_bytes - 4)).any():
            raise DatabaseError("a row lies outside its page")
        return np.asarray(pointers + (places * self.page_bytes).repeat(counts), np.int64)

    def records(self, leaves: Integers, positions: Collection[int]) -> Records:
        # A page is filled from its end. With the pages reversed too, rows are read in one direction, twice as fast.
        pages = self._copied(np.append(leaves[::-1], leaves[0]))  # and a spare one
        data, cursor = pages.ravel(), self._cells(pages[-2::-1], _LEAF, np.arange(len(leaves))[::-1])
        page_ends = (cursor & -self.page_bytes) + self._usable_bytes
        whole_bytes, ids = (varints(data, cursor).astype(np.int64, copy=False) for _ in range(2))
        local_bytes = self._local_bytes(whole_bytes)
        if local_bytes.min(initial=0) < 0 or (cursor + local_bytes > page_ends).any():
            raise DatabaseError("a row lies outside its page")
        require_order(ids)
        return read_records(data, ids, cursor, whole_bytes, local_bytes, positions)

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
