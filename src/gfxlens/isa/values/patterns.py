"""How the addresses of a wave's lanes lie relative to each other. Accesses are many and patterns few."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gfxlens.hardware.cache_lines import Footprint, footprint
from gfxlens.hardware.lds_banks import Banking, LdsCycles, lds_cycles


class Pattern:
    """Equal patterns are mostly one object, which remembers what it costs."""

    def __init__(self, lanes: NDArray[np.intp], offsets_bytes: NDArray[np.int64]) -> None:
        self.lanes = lanes
        self.offsets_bytes = offsets_bytes
        """For each of `lanes`, from the lowest address."""
        self._cycles: dict[tuple[Banking, int, int], LdsCycles] = {}
        self._footprints: dict[tuple[int, int, int], Footprint] = {}

    def is_like(self, other: "Pattern") -> bool:
        return self is other or self.offsets_bytes.tobytes() == other.offsets_bytes.tobytes()

    def cycles(self, banking: Banking, width_bytes: int, start_bytes: int) -> LdsCycles:
        key = banking, width_bytes, start_bytes % 4
        if key not in self._cycles:
            self._cycles[key] = lds_cycles(banking, self.lanes, self.offsets_bytes + key[2], width_bytes)
        return self._cycles[key]

    def footprint(self, line_bytes: int, width_bytes: int, start_bytes: int) -> Footprint:
        key = line_bytes, width_bytes, start_bytes % line_bytes
        if key not in self._footprints:
            self._footprints[key] = footprint(self.offsets_bytes + key[2], width_bytes, line_bytes)
        return self._footprints[key]


@lru_cache(maxsize=1 << 13)
def pattern_of(is_active: bytes, offsets: bytes) -> Pattern:
    """Takes a row of booleans and one of 64-bit offsets, with an element for every lane."""
    lanes = np.flatnonzero(np.frombuffer(is_active, np.bool_))
    return Pattern(lanes, np.frombuffer(offsets, np.int64)[lanes])
