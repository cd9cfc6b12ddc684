"""The padding of an LDS array that removes most of its bank conflicts, found by trying it on the lanes' addresses."""

from collections import Counter
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gfxlens.analysis.access.records import Padding
from gfxlens.analysis.lanes import KernelLanes
from gfxlens.hardware.lds_banks import BANK_BYTES, Banking, lds_cycles
from gfxlens.isa.values.accesses import Access

_LEAST_ROW_BYTES, _MOST_PADDING_BYTES = 32, 64
_ROW_CANDIDATES, _MOST_PATTERNS = 3, 16
_WORTH_HAVING, _ENOUGH = 0.5, 0.8  # of the conflicts removed


class _Wave(NamedTuple):
    banking: Banking
    lanes: NDArray[np.intp]
    addresses: NDArray[np.int64]
    width_bytes: int

    def conflict(self, start: int = 0, row_bytes: int = 1, padding_bytes: int = 0) -> int:
        padded = self.addresses + (self.addresses - start) // row_bytes * padding_bytes
        return lds_cycles(self.banking, self.lanes, padded, self.width_bytes).conflict


def find_padding(lanes: KernelLanes, worst: Access) -> Padding | None:
    """The least that helps most over all accesses to the array, and keeps each of them aligned."""
    start, stop = _extent(lanes, worst)
    accesses = _accesses_within(lanes, start, stop)
    waves = [(_first_wave(lanes, access), runs) for access, runs in accesses]
    own = _first_wave(lanes, worst)
    start = min([start, *(_extent(lanes, access)[0] for access, _ in accesses)])
    step_bytes = 1 << (max(BANK_BYTES, own.width_bytes, *(wave.width_bytes for wave, _ in waves)) - 1).bit_length()
    before = sum(runs * wave.conflict() for wave, runs in waves)

    def best_of(row_lengths: list[int], *, is_row: bool) -> Padding | None:
        best, least = None, (1 - _WORTH_HAVING) * before
        for padding_bytes, row_bytes in product(range(step_bytes, _MOST_PADDING_BYTES + 1, step_bytes), row_lengths):
            left = sum(runs * wave.conflict(start, row_bytes, padding_bytes) for wave, runs in waves)
            if left < least and 2 * padding_bytes <= row_bytes:
                rows, removed_share = -(-(stop - start) // row_bytes), 1 - left / before
                best, least = Padding(row_bytes, padding_bytes, rows, removed_share, is_row), left
                if not left:
                    break
        return best

    # A longer row is one constant to change. Gaps need new indexing, but also suit an array that has no rows.
    by_rows = best_of(_steps(own.addresses), is_row=True)
    if by_rows and by_rows.removed_share >= _ENOUGH:
        return by_rows
    by_gaps = best_of([own.banking.banks * BANK_BYTES], is_row=False)
    return max(filter(None, (by_rows, by_gaps)), key=lambda padding: padding.removed_share, default=None)


def _accesses_within(lanes: KernelLanes, start: int, stop: int) -> list[tuple[Access, float]]:
    """One for each pattern of addresses, with how often that runs. Those with conflicts come first."""
    extents: dict[object, tuple[int, int]] = {}
    first_of: dict[object, Access] = {}
    runs: dict[object, float] = {}
    for access, cost in sorted(lanes.lds, key=lambda pair: not (pair[1] and pair[1].least.conflict)):
        if cost and access.base and access.parts:
            if (place := (access.base, access.parts.offsets)) not in extents:
                extents[place] = _extent(lanes, access)
            if extents[place][0] < stop and start < extents[place][1]:
                pattern = access.base.first_seen(lanes.shape_rows.plausible).patterns[0]
                key = pattern, id(lanes.bank_rules(access)), access.parts.width_bytes
                first_of.setdefault(key, access)
                runs[key] = runs.get(key, 0) + lanes.weights.runs_of(access.row) * len(access.parts.offsets)
    return [(access, runs[key]) for key, access in first_of.items()][:_MOST_PATTERNS]


def _first_wave(lanes: KernelLanes, access: Access) -> _Wave:
    rules = lanes.bank_rules(access)
    assert access.base and access.parts and rules
    seen = access.base.first_seen(lanes.shape_rows.plausible)
    pattern, start = seen.patterns[0], seen.starts_bytes[0] + access.parts.offsets[0]
    return _Wave(rules.usual, pattern.lanes, pattern.offsets_bytes + _wrapped(start), access.parts.width_bytes)


def _extent(lanes: KernelLanes, access: Access) -> tuple[int, int]:
    """Of the waves of the first shape that gets there, in the first iteration."""
    base, parts = access.base, access.parts
    assert base and parts
    rows = base.first_seen(lanes.shape_rows.plausible).first_iteration
    reached = base.addresses[rows][base.lanes[rows]]
    start = _wrapped(int(reached.min()) + min(parts.offsets))
    return start, start + int(np.ptp(reached)) + max(parts.offsets) - min(parts.offsets) + parts.width_bytes


def _wrapped(address: int) -> int:
    return address & 0xFFFFFFFF


def _steps(addresses: NDArray[np.int64]) -> list[int]:
    """The commonest from a lane to the next. Lanes that conflict mostly walk down a column."""
    steps = np.abs(np.diff(addresses))
    return [step for step, _ in Counter(steps[steps >= _LEAST_ROW_BYTES].tolist()).most_common(_ROW_CANDIDATES)]
