"""How LDS serves a wave: in groups of lanes, each of which costs as many clocks as its busiest bank has words.

Sources: nod-ai/amd-shark-ai `docs/empirical-lds/lds_summary.md` (reads), HipKittens `analysis/paper_experiments/phases`
(gfx950), triton-lang/triton pull request 11365 (8-byte writes) and Composable Kernel's page on bank conflicts.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gfxlens.hardware.targets import Target

BANK_BYTES = 4
_Quads = tuple[tuple[int, ...], ...]
"""The groups within each 32 lanes. Quad 5 is lanes 20 to 23."""
_BY_32: _Quads = (tuple(range(8)),)
_BY_16: _Quads = ((0, 1, 2, 3), (4, 5, 6, 7))
_BY_8: _Quads = ((0, 1), (2, 3), (4, 5), (6, 7))
_CROSSED_8: _Quads = ((0, 5), (1, 4), (2, 7), (3, 6))
_CROSSED_16: _Quads = ((0, 3, 5, 6), (1, 2, 4, 7))
_WHOLE_WAVE: _Quads = ()

# By whether it is a write and the words for each lane: the banks and the groups.
_CDNA3 = {
    (False, 1): (32, _BY_32),
    (False, 2): (32, _BY_16),
    (False, 4): (32, _CROSSED_8),
    (True, 1): (32, _BY_32),
    (True, 2): (32, _BY_16),
    (True, 4): (32, _BY_8),
}
_MEASURED = {
    "CDNA3": _CDNA3,
    "CDNA4": {
        (False, 2): (64, _BY_32),
        (False, 3): (32, _CROSSED_8),
        (False, 4): (64, _CROSSED_16),
        (True, 2): (32, _BY_16),
        (True, 4): (32, _BY_8),
    },
    "RDNA3": {key: rule for key, rule in _CDNA3.items() if not key[0]},
    "RDNA4": {(False, 1): (32, _BY_32), (False, 2): (32, _BY_16), (False, 4): (32, _BY_8)},
}


class Banking(NamedTuple):
    banks: int
    group_of_lane: tuple[int, ...]


class BankRules(NamedTuple):
    usual: Banking
    rivals: tuple[Banking, ...]
    """What else the hardware may do, where sources disagree or are silent."""
    has_source: bool


class LdsCycles(NamedTuple):
    """For one wave, as the counters SQ_LDS_IDX_ACTIVE and SQ_LDS_BANK_CONFLICT count them."""

    active: int
    conflict: int
    ways: int
    """What the dearest group costs."""


@cache
def bank_rules(target: Target, wave_size: int, width_bytes: int, *, is_write: bool) -> BankRules | None:
    """What has no source is taken to be as on gfx942. None for gfx125x, whose LDS is of another design."""
    if target.wave64 is None:
        return None
    words = -(-width_bytes // BANK_BYTES)
    measured = _MEASURED.get(target.architecture, {}) if wave_size == target.default_wave_size else {}
    if rule := measured.get((is_write, words)):
        return BankRules(_banking(*rule, wave_size), (), has_source=True)
    rivals = [(32, _BY_8), (32, _CROSSED_8)] if words > 2 else []
    if target.architecture == "CDNA4" and words == 1:
        rivals = [(64, _WHOLE_WAVE)]
    usual = _CDNA3[is_write, 4 if words > 2 else words]
    others = tuple(_banking(*rival, wave_size) for rival in rivals if rival != usual)
    return BankRules(_banking(*usual, wave_size), others, has_source=False)


def _banking(banks: int, quads: _Quads, wave_size: int) -> Banking:
    group_of_quad = {quad: group for group, own in enumerate(quads) for quad in own}
    groups = (lane // 32 * len(quads) + group_of_quad[lane % 32 // 4] if quads else 0 for lane in range(wave_size))
    return Banking(banks, tuple(groups))


def lds_cycles(banking: Banking, lanes: NDArray[np.intp], addresses: NDArray[np.int64], width_bytes: int) -> LdsCycles:
    """`addresses` has one for each of `lanes`. Lanes that ask for the same word share it."""
    words = (addresses[:, None] // BANK_BYTES + np.arange(-(-width_bytes // BANK_BYTES))) & 0xFFFFFFFF
    groups = np.array(banking.group_of_lane)[lanes]
    asked = np.unique(groups[:, None] << 32 | words)
    slots = (asked >> 32) * banking.banks + asked % banking.banks
    by_bank = np.bincount(slots, minlength=(int(groups.max()) + 1) * banking.banks)
    costs = by_bank.reshape(-1, banking.banks).max(axis=1)
    active = int(costs.sum())
    return LdsCycles(active, active - int(np.count_nonzero(costs)), int(costs.max()))
