"""The part of a section's control flow that is one function, as lists to walk in Python."""

from bisect import bisect_right
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from gfxlens.isa.flow import Flow
from gfxlens.isa.loops import NO_LOOP


class FunctionGraph:
    """Blocks are numbered from 0 in address order. Rows and loops keep the section's numbers."""

    def __init__(self, flow: Flow, function: int, entry_row: int | None = None) -> None:
        self.flow, self.function = flow, function
        self.first_row, self.stop_row = flow.function_start[function : function + 2].tolist()
        first, stop = flow.block_start.searchsorted([self.first_row, self.stop_row]).tolist()
        self.first_block = first
        self.starts: list[int] = flow.block_start[first:stop].tolist()
        self.stops: list[int] = flow.block_stop[first:stop].tolist()
        self.loop_of: list[int] = flow.loops.of_block[first:stop].tolist()
        """By block, the innermost."""
        self.successors: list[list[int]] = [[] for _ in self.starts]
        """The block that follows in the code comes first, if control can fall into it."""
        tails, heads = flow.edges_by_tail
        own = slice(*tails.searchsorted([first, stop]))
        for tail, head in zip((tails[own] - first).tolist(), (heads[own] - first).tolist(), strict=True):
            self.successors[tail].append(head)
        entry = 0 if entry_row is None else self.block_of(entry_row)
        self.order = self._reverse_postorder(entry, set(range(len(self.starts))))
        """The blocks that can be reached, each before its successors unless a loop leads back."""
        self.position = [-1] * len(self.starts)
        """In `order`."""
        self.predecessors: list[list[int]] = [[] for _ in self.starts]
        """Those that can be reached."""
        for position, block in enumerate(self.order):
            self.position[block] = position
            for successor in dict.fromkeys(self.successors[block]):
                self.predecessors[successor].append(block)

    def block_of(self, row: int) -> int:
        return bisect_right(self.starts, row) - 1

    def is_back_edge(self, tail: int, head: int) -> bool:
        return self.position[tail] >= self.position[head]

    def loop_around(self, block: int, other: int) -> int:
        """The innermost loop that holds both blocks, or NO_LOOP."""
        forest, ours, theirs = self.flow.loops, self.loop_of[block], self.loop_of[other]
        while ours != theirs and NO_LOOP not in (ours, theirs):
            if forest.depth[ours] >= forest.depth[theirs]:
                ours = int(forest.parent[ours])
            else:
                theirs = int(forest.parent[theirs])
        return ours if ours == theirs else NO_LOOP

    @property
    def rows(self) -> np.ndarray:
        return np.arange(self.first_row, self.stop_row)

    def running_order(self, blocks: Iterable[int], first: int) -> list[int]:
        """Some blocks, as `order` has them from `first`: compilers move blocks out of line, so addresses mislead.

        Those that are reached only through a register have no edge, and follow in address order.
        """
        unseen = set(blocks)
        return [block for root in [first, *sorted(unseen)] for block in self._reverse_postorder(root, unseen)]

    def own(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        """Those of a section's ascending rows that lie in this function."""
        return rows[slice(*rows.searchsorted([self.first_row, self.stop_row]))]

    def is_reachable(self) -> NDArray[np.bool_]:
        """By row of the function."""
        return np.repeat(np.array(self.position) >= 0, np.subtract(self.stops, self.starts))

    def _reverse_postorder(self, entry: int, unseen: set[int]) -> list[int]:
        """It takes the blocks out of `unseen`. Where there is a choice, it keeps the order of the code."""
        if entry not in unseen:
            return []
        unseen.remove(entry)
        finished, stack = [], [(entry, sorted(self.successors[entry]))]
        while stack:
            waiting = stack[-1][1]
            if not waiting:
                finished.append(stack.pop()[0])
            elif (successor := waiting.pop()) in unseen:
                unseen.remove(successor)
                stack.append((successor, sorted(self.successors[successor])))
        return finished[::-1]
