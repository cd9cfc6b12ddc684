"""Which lanes and waves get to each instruction, and whether a branch splits a wave."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gfxlens.isa.code import EXEC
from gfxlens.isa.values.evaluator import LATEST, Evaluator
from gfxlens.isa.values.mask import Mask
from gfxlens.isa.values.scenarios import Sample
from gfxlens.isa.values.value import ITERATION


class Reach(NamedTuple):
    """The most that the thread's id allows, in one shape. Arguments and data may switch off more."""

    lanes: int
    """In the wave that has the most."""
    waves: int


class Reaches:
    def __init__(self, evaluator: Evaluator, rows: range) -> None:
        """`rows` are the scenarios of one shape."""
        self._evaluator = evaluator
        self._rows = rows
        self.waves = len(self._rows) // len(Sample)
        self._known: dict[tuple[int, Mask], Reach] = {}

    def at(self, row: int) -> Reach:
        evaluator = self._evaluator
        block = evaluator.graph.block_of(row)
        if evaluator.graph.position[block] < 0:
            return Reach(0, 0)
        mask = self._mask(row, block)
        if (block, mask) not in self._known:
            lanes = mask.may & evaluator.ask(partial(evaluator.paths.is_possible, block))
            by_wave = lanes[self._rows].sum(axis=1).reshape(self.waves, -1).max(axis=1)
            reach = Reach(int(by_wave.max()), int(np.count_nonzero(by_wave)))
            if mask.depends_on & ITERATION and not reach.waves:  # a later iteration than those that were tried
                reach = Reach(evaluator.scenarios.wave_size, self.waves)
            self._known[block, mask] = reach
        return self._known[block, mask]

    def is_uniform(self, row: int) -> bool | None:
        """For a conditional branch: whether a wave's lanes all go one way. None if arguments decide that."""
        evaluator = self._evaluator
        graph, reaching = evaluator.graph, evaluator.reaching
        block = graph.block_of(row)
        if graph.position[block] < 0:
            return None
        if "exec" not in reaching.statements(row)[0].mnemonic:
            return True
        narrowing = reaching.site(EXEC, row, block)
        if narrowing < 0:
            return None
        after, before = self._mask(row, block), self._mask(narrowing, graph.block_of(narrowing))
        rows = self._rows
        for were_on, are_on in ((before.may[rows], after.may[rows]), (before.actual[rows], after.actual[rows])):
            if np.any(are_on.any(axis=1) & (were_on & ~are_on).any(axis=1)):
                return False
        is_decided = (after.must == after.may & before.must)[rows].all() and before.must[rows].any()
        return True if is_decided and not after.depends_on & ITERATION else None

    def _mask(self, row: int, block: int) -> Mask:
        return self._evaluator.ask(partial(self._evaluator.mask, row, block, LATEST))
