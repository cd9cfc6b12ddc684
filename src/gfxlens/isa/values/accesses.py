"""Each access to LDS or device memory, with the addresses of its lanes in every scenario that matters."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gfxlens.isa.code import Rows
from gfxlens.isa.values.addresses import Addressing, addresses, addressing
from gfxlens.isa.values.evaluator import LATEST, Evaluator
from gfxlens.isa.values.patterns import Pattern, pattern_of
from gfxlens.isa.values.scenarios import Sample
from gfxlens.isa.values.step import Opaque, Step
from gfxlens.isa.values.value import ARGUMENT, DIVIDED, Lanes

_SAMPLES = len(Sample)
_HIGHEST = 2**63 - 1


class Seen(NamedTuple):
    """The first wave of one workgroup shape that makes the access, in each sample."""

    patterns: tuple[Pattern, ...]
    starts_bytes: tuple[int, ...]
    """The lowest addresses, without the instruction's offsets."""
    is_steady: bool
    """All samples have one pattern."""
    scenario: int
    """Its first sample's."""
    first_iteration: slice
    """The scenarios of all waves of the shape, in the first sample."""


class Base:
    """An address without the instruction's offsets. Accesses that differ only in those share one."""

    def __init__(self, addresses: NDArray[np.int64], lanes: Lanes, depends_on: int) -> None:
        self.addresses, self.lanes = addresses, lanes
        """By scenario and lane."""
        self.has_arguments = bool(depends_on & ARGUMENT)
        self._seen: dict[range, Seen | None] = {}

    def seen(self, rows: range) -> Seen | None:
        """For the scenarios of one shape. None if no wave of it gets here."""
        if rows not in self._seen:
            self._seen[rows] = _first_seen(self.addresses, self.lanes, rows)
        return self._seen[rows]

    def first_seen(self, shapes: Iterable[range]) -> Seen:
        return next(filter(None, map(self.seen, shapes)))


class Access(NamedTuple):
    row: int
    parts: Addressing | None
    base: Base | None
    """None if the address depends on loaded data, or on a division by an argument."""


def accesses(evaluator: Evaluator, rows: Rows) -> Iterator[Access]:
    """For those of the rows that control can reach."""
    graph, reaching = evaluator.graph, evaluator.reaching
    bases: dict[tuple[object, ...], Base | None] = {}
    for row in rows.tolist():
        block = graph.block_of(row)
        if graph.position[block] < 0:
            continue
        statement = reaching.statements(row)[0]
        parts = addressing(statement)
        if parts is None:
            yield Access(row, None, None)
            continue
        registers = [
            register
            for operand in (*parts.scalar, parts.vector)
            if operand
            for register in range(operand.first, operand.first + min(operand.length, 2))
        ]
        sites = (reaching.site(register, row, block) for register in registers)
        mask = evaluator.ask(partial(evaluator.mask, row, block, LATEST))
        key = mask, parts.scale, parts.scalar, *registers, *sites
        if key not in bases:
            bases[key] = evaluator.ask(partial(_base, Step(evaluator, statement, row, block, LATEST), mask.may, parts))
        yield Access(row, parts, bases[key])


def _base(step: Step, lanes: Lanes, parts: Addressing) -> Base | None:
    try:
        found = addresses(step, parts).view(np.int64)
    except Opaque:
        if np.count_nonzero(lanes, axis=1).max() != 1:
            return None
        found = np.zeros((1, 1), np.int64)  # wherever a lone lane goes, it goes to one place
    if step.depends_on & DIVIDED:
        return None
    if parts.vector and parts.vector.length == 1:  # an index may wrap below 0, and the offset bring it back
        found = found - (found - found[:, :1] + (1 << 31) >> 32 << 32)
    return Base(found if found.shape == lanes.shape else np.broadcast_to(found, lanes.shape), lanes, step.depends_on)


def _first_seen(found: NDArray[np.int64], lanes: Lanes, rows: range) -> Seen | None:
    first = next((row for row in rows[::_SAMPLES] if b"\1" in lanes[row].tobytes()), None)
    if first is None:
        return None
    own, active = found[first : first + _SAMPLES], lanes[first : first + _SAMPLES]
    starts = np.minimum.reduce(own, axis=1, where=active, initial=_HIGHEST)
    offsets = (own - starts[:, None]) * active
    present = [(sample, start) for sample, start in enumerate(starts.tolist()) if start != _HIGHEST or not sample]
    patterns = tuple(pattern_of(active[sample].tobytes(), offsets[sample].tobytes()) for sample, _ in present)
    is_steady = all(map(patterns[0].is_like, patterns))
    return Seen(
        patterns, tuple(start for _, start in present), is_steady, first, slice(rows.start, rows.stop, _SAMPLES)
    )
