"""Operands in the forms that the rules need, from the table of effects."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gfxlens.isa.code import FIRST_AGPR, FIRST_VGPR, VCC, Code, Rows, distinct
from gfxlens.isa.effects import Effects, Use

_NARROW_FORMAT = re.compile(r"\b(?:cbsz|blgp):[234]\b|\bmatrix_[ab]_fmt:MATRIX_FMT_[BF][FP][46]")
_RESOURCE_SGPRS = 4


def _wave_size(code: Code) -> int:
    """Apart from lane masks, only WMMA's operands depend on it. They are widest in the smallest wave."""
    return 32 if code.target.wave32 else 64


def _effects(code: Code, rows: Rows) -> Effects:
    return code.operands.effects(rows, _wave_size(code))


def register_masks(code: Code, rows: Rows) -> Iterator[tuple[int, int]]:
    """For each row, the vector registers that it writes and those that it reads, a bit for each."""
    effects = _effects(code, rows)
    # Few operands are distinct, so each one's mask is made once, and numpy does the rest on Python's long integers.
    keys = np.maximum(effects.first.astype(np.intp) - FIRST_VGPR << 8 | effects.length, 0)
    known = distinct(keys)
    table = np.array([(1 << key % 256) - 1 << key // 256 for key in known.tolist()], object)
    place = np.empty(keys.max(initial=0) + 1, np.intp)
    place[known] = np.arange(len(known))

    def merged(use: Use) -> list[int]:
        masks, at = np.zeros(len(rows), object), np.flatnonzero((effects.use & int(use) != 0) & (keys != 0))
        index = effects.index[at]
        starts = np.flatnonzero(np.diff(index, prepend=-1))
        masks[index[starts]] = np.bitwise_or.reduceat(table[place[keys[at]]], starts)
        by_row: list[int] = masks.tolist()
        return by_row

    return zip(merged(Use.WRITE), merged(Use.READ), strict=True)


def registers_touched(code: Code, rows: Rows) -> tuple[Rows, Rows]:
    """For each row, one more than the highest VGPR and than the highest AGPR that it names."""
    effects = _effects(code, rows)
    end, is_agpr = effects.first.astype(np.intp) + effects.length, effects.first >= FIRST_AGPR
    highest = np.zeros(2 * len(rows), np.intp)
    np.maximum.at(highest, 2 * effects.index + is_agpr, end - np.where(is_agpr, FIRST_AGPR, FIRST_VGPR))
    return highest[0::2], highest[1::2]


def buffer_resources(code: Code, rows: Rows) -> NDArray[np.int16]:
    """For `buffer_*` instructions: the first SGPR of the resource descriptor, or -1."""
    effects, resources = _effects(code, rows), np.full(len(rows), -1, np.int16)
    is_resource = (effects.first < VCC) & (effects.length == _RESOURCE_SGPRS)
    resources[effects.index[is_resource]] = effects.first[is_resource]
    return resources


def written_sgprs(code: Code, rows: Rows) -> list[int]:
    """The first SGPR of each run that these rows write, in their order."""
    effects = _effects(code, rows)
    return list(map(int, effects.first[(effects.first < VCC) & (effects.use & int(Use.WRITE) != 0)]))


def has_narrow_matrix_inputs(code: Code, rows: Rows) -> NDArray[np.bool_]:
    """For `f8f6f4` matrix instructions: whether both inputs have 4 or 6 bits, which halves the cycles."""
    texts = (code.operands.text(row, _wave_size(code)) for row in rows.tolist())
    return np.array([len(_NARROW_FORMAT.findall(text)) == 2 for text in texts], np.bool_)
