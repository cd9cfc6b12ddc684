"""Common steps on one column, done in numpy. Each Polars query has a fixed cost, and a short run takes hundreds."""

import re
from operator import itemgetter

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gfxlens.profiles.grouping import Indices, grouped

NO_ROW = -1


class Names:
    """A categorical column, in which each distinct name is looked at once."""

    def __init__(self, column: pl.Series) -> None:
        codes = column.to_physical()
        self._codes = numbers(codes) if codes.has_nulls() else codes.to_numpy()
        rows = np.full(int(self._codes.max(initial=0)) + 2, NO_ROW)  # the last is for null
        rows[self._codes] = np.arange(len(column), dtype=np.uint32)
        self._size, self._used = len(rows), np.flatnonzero(rows[:-1] != NO_ROW)
        self.distinct: list[str] = column[rows[self._used].tolist()].to_list()

    def among(self, wanted: list[str]) -> NDArray[np.bool_]:
        is_wanted = np.zeros(self._size, np.bool_)
        is_wanted[self._used] = list(map(set(wanted).__contains__, self.distinct))
        return is_wanted[self._codes]

    def found(self, pattern: str) -> list[str]:
        return list(filter(re.compile(pattern).search, self.distinct))

    def matching(self, pattern: str) -> NDArray[np.bool_]:
        """For each row, whether the pattern occurs in its name."""
        return self.among(self.found(pattern))


def rows_by(frame: pl.DataFrame, keys: list[str]) -> dict[tuple[int | None, ...], Indices]:
    """The rows that have each value of some columns of small integers, in order of first appearance."""
    if not keys or frame.is_empty():
        return {(): np.arange(len(frame))} if len(frame) else {}
    of_row, examples = grouped([frame[key].to_numpy().astype(float).view(np.uint64) for key in keys])  # null is NaN
    order = of_row.astype(np.min_scalar_type(len(examples))).argsort(kind="stable")
    groups = sorted(np.split(order, np.bincount(of_row).cumsum()[:-1]), key=itemgetter(0))
    return {tuple(frame[key][int(rows[0])] for key in keys): rows for rows in groups}


def numbers(rows: pl.Series) -> NDArray[np.int64]:
    """Row numbers, with NO_ROW for null."""
    return np.asarray(np.fmax(rows.to_numpy(), NO_ROW, dtype=float), np.int64)  # null has become NaN


def nullable(rows: NDArray[np.integer], name: str = "") -> pl.Series:
    """The reverse of `numbers`."""
    return pl.Series(name, rows.astype(np.uint32)).set(pl.Series(rows == NO_ROW), None)
