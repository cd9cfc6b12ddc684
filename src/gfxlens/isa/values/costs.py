"""What an access costs one wave, where all samples and all plausible workgroup shapes agree."""

from typing import NamedTuple

import numpy as np

from gfxlens.hardware.cache_lines import Footprint
from gfxlens.hardware.lds_banks import BANK_BYTES, BankRules, LdsCycles, lds_cycles
from gfxlens.isa.values.accesses import Base, Seen
from gfxlens.isa.values.addresses import Addressing


class ShapeRows(NamedTuple):
    """The scenarios of each shape."""

    plausible: list[range]
    all: list[range]


class LdsCost(NamedTuple):
    exact: LdsCycles | None
    """None if it changes with the shape or the iteration."""
    least: LdsCycles
    """In any shape or iteration that was tried, and under any rival bank rules. Only this may raise a warning."""


class MemoryCost(NamedTuple):
    exact: Footprint | None
    least: Footprint


def lds_cost(base: Base, parts: Addressing, rules: BankRules, shapes: ShapeRows) -> LdsCost | None:
    by_shape = [_lds_by_sample(seen, parts, rules) if seen else [] for seen in map(base.seen, shapes.plausible)]
    if any(base.has_arguments and len({cycles.conflict for cycles in own}) > 1 for own in by_shape):
        return None
    plausible = [cycles for own in by_shape for cycles in own]
    if not plausible:
        return None
    exact = plausible[0] if len({cycles.conflict for cycles in plausible}) == 1 else None
    least = min(plausible, key=_conflict)
    for seen in filter(None, map(base.seen, shapes.all)) if least.conflict else ():
        least = min([least, *_lds_by_sample(seen, parts, rules), *_rivals(seen, parts, rules)], key=_conflict)
    return LdsCost(exact, least)


def _conflict(cycles: LdsCycles) -> int:
    return cycles.conflict


def _lds_by_sample(seen: Seen, parts: Addressing, rules: BankRules) -> list[LdsCycles]:
    """An instruction with two addresses counts as two accesses."""
    start_bytes, times = seen.starts_bytes[0] + parts.offsets[0], len(parts.offsets)
    patterns = dict.fromkeys(seen.patterns)
    once = (pattern.cycles(rules.usual, parts.width_bytes, start_bytes) for pattern in patterns)
    return [LdsCycles(times * cycles.active, times * cycles.conflict, cycles.ways) for cycles in once]


def _rivals(seen: Seen, parts: Addressing, rules: BankRules) -> list[LdsCycles]:
    pattern, start_bytes = seen.patterns[0], seen.starts_bytes[0] + parts.offsets[0]
    found = [pattern.cycles(banking, parts.width_bytes, start_bytes) for banking in rules.rivals]
    if len(parts.offsets) == 2:  # nobody has measured these; they may be served as one access of twice the width
        found = [LdsCycles(2 * cycles.active, 2 * cycles.conflict, cycles.ways) for cycles in found]
        lanes_at_once = rules.usual.banks * BANK_BYTES // (2 * parts.width_bytes)
        groups = tuple(lane // lanes_at_once for lane in range(len(rules.usual.group_of_lane)))
        both = np.concatenate([pattern.offsets_bytes + offset for offset in parts.offsets])
        banking = rules.usual._replace(group_of_lane=groups)
        found.append(lds_cycles(banking, np.tile(pattern.lanes, 2), both, parts.width_bytes))
    return found


def memory_cost(base: Base, parts: Addressing, line_bytes: int, shapes: ShapeRows) -> MemoryCost | None:
    plausible = []
    for seen in filter(None, map(base.seen, shapes.plausible)):
        if (own := _footprints(seen, parts, line_bytes, has_arguments=base.has_arguments)) is None:
            return None
        plausible += own
    if not plausible:
        return None
    least = min(plausible)
    for seen in filter(None, map(base.seen, shapes.all)) if least.used_bytes < least.lines * line_bytes // 2 else ():
        least = min(least, *_footprints(seen, parts, line_bytes, has_arguments=base.has_arguments) or [Footprint(0, 0)])
    return MemoryCost(plausible[0] if len(set(plausible)) == 1 else None, least)


def _footprints(seen: Seen, parts: Addressing, line_bytes: int, *, has_arguments: bool) -> list[Footprint] | None:
    """Where its place in a line depends on an argument or the iteration, the lowest address is taken to start one."""
    places = {(start + parts.offsets[0]) % line_bytes for start in seen.starts_bytes}
    start_bytes = places.pop() if len(places) == 1 else 0
    if seen.is_steady:
        return [seen.patterns[0].footprint(line_bytes, parts.width_bytes, start_bytes)]
    if not has_arguments:
        return [pattern.footprint(line_bytes, parts.width_bytes, start_bytes) for pattern in seen.patterns]
    # An argument sets how far apart runs of lanes lie. That is all one if each run fills its lines.
    first, *others = (pattern.footprint(line_bytes, parts.width_bytes, 0) for pattern in seen.patterns)
    is_full = first.used_bytes == first.lines * line_bytes
    return [first] if is_full and all(other.used_bytes == first.used_bytes for other in others) else None
