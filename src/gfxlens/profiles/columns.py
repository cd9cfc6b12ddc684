"""Columns that are made piece by piece, without Polars and without a Python step for each row."""

from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import compress, count, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

NO_INTEGER = np.iinfo(np.int64).min


class Coded(NamedTuple):
    """A column whose values recur."""

    codes: NDArray[np.uint32]
    distinct: list[Any]

    def rows(self, is_kept: NDArray[np.bool_]) -> "Coded":
        """Numbered as if the other rows had never been there."""
        coder = Coder()
        coder.add(map(self.distinct.__getitem__, self.codes[is_kept].tolist()))
        return coder.coded()


Columns = dict[str, NDArray[Any] | Coded]


class Coder:
    def __init__(self) -> None:
        self._numbers, self._codes = _numbering(), list[int]()

    def add(self, values: Iterable[Hashable]) -> None:
        self._codes += map(self._numbers.__getitem__, values)

    def coded(self) -> Coded:
        return Coded(np.fromiter(self._codes, np.uint32, len(self._codes)), list(self._numbers))


def floats_among(values: Sequence[Any]) -> NDArray[np.float64]:
    """A value that is no number becomes NaN."""
    try:
        return np.frombuffer(array("d", values))
    except TypeError:
        return _among(values, float, np.nan)


def integers_among(values: Sequence[object]) -> NDArray[np.int64]:
    """Any other value becomes NO_INTEGER."""
    return _among(values, int, NO_INTEGER)


def _among(values: Sequence[object], kind: type, other: float) -> NDArray[Any]:
    fits, column = bytes(map(isinstance, values, repeat(kind))), np.full(len(values), other)
    column[np.frombuffer(fits, bool)] = np.fromiter(compress(values, fits), column.dtype)
    return column


class Stack:
    """Columns of the same names, each below the last."""

    def __init__(self) -> None:
        self._bytes: dict[str, bytearray] = defaultdict(bytearray)  # these grow in place, where arrays would be copied
        self._types: dict[str, np.dtype[Any]] = {}
        self._numbers: dict[str, dict[Hashable, int]] = defaultdict(_numbering)

    def add(self, columns: Columns) -> None:
        for name, column in columns.items():
            if isinstance(column, Coded):
                column = np.fromiter(map(self._numbers[name].__getitem__, column.distinct), np.uint32)[column.codes]
            self._bytes[name] += column.data
            self._types[name] = column.dtype

    def take(self, name: str) -> NDArray[Any]:
        return np.frombuffer(self._bytes.pop(name), self._types[name])

    def take_coded(self, name: str) -> Coded:
        return Coded(self.take(name), list(self._numbers.pop(name)))


def _numbering() -> dict[Hashable, int]:
    return defaultdict(count().__next__)
