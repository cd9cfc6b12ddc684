"""The lines of the vector cache that a wave's access touches."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gfxlens.hardware.targets import Target


class Footprint(NamedTuple):
    lines: int
    used_bytes: int


def line_bytes(target: Target) -> int:
    """Of the first-level vector cache (Linux's `kfd_crat.c`, and rocprof-compute's formulas)."""
    return 64 if target.architecture in ("GCN3", "GCN5", "CDNA1", "CDNA2") else 128


def footprint(addresses: NDArray[np.int64], width_bytes: int, line_size_bytes: int) -> Footprint:
    starts = np.unique(addresses)
    lines = np.union1d(starts // line_size_bytes, (starts + width_bytes - 1) // line_size_bytes)
    return Footprint(len(lines), int(np.minimum(np.diff(starts), width_bytes).sum()) + width_bytes)
