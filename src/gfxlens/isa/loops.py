"""Nested loops as the true cycles of a graph. A backward branch alone proves nothing: LLVM also jumps back to blocks
that it laid out earlier.

Each strongly connected component is a loop. Cutting the edges back to its header uncovers the loops inside it. All
functions of a code object go through this together, one level at a time.
"""

from functools import cached_property
from itertools import chain

import numpy as np
from msgspec import Struct

from gfxlens.isa.code import Rows, distinct

NO_LOOP = -1
MAX_DEPTH = 32  # deeper nests are left merged, so that a corrupt file cannot take quadratic time


class LoopForest(Struct, dict=True):
    """Arrays by loop. An outer loop comes before those inside it."""

    header: Rows
    """The block at which it is entered; of several, the first."""
    parent: Rows
    depth: Rows
    """1 for an outermost loop."""
    of_block: Rows
    """By block: the innermost loop that holds it, or NO_LOOP."""
    merged: Rows
    """The loops of depth MAX_DEPTH that have more inside them, which were not told apart."""

    def __len__(self) -> int:
        return len(self.header)

    def with_nested(self, own: Rows) -> Rows:
        """Totals by loop that include the loops inside each."""
        totals = own.copy()
        for depth in range(int(self.depth.max(initial=0)), 1, -1):
            level = np.flatnonzero(self.depth == depth)
            np.add.at(totals, self.parent[level], totals[level])
        return totals

    def blocks(self, loop: int, *, nested: bool = False) -> Rows:
        """In ascending order. The time that this takes depends on the loop alone."""
        loops = [loop]
        for outer in loops if nested else ():
            loops += self._children.of(outer).tolist()
        return np.sort(np.concatenate([self._own_blocks.of(inner) for inner in loops]))

    @cached_property
    def _own_blocks(self) -> "_Members":
        return _Members(self.of_block, len(self))

    @cached_property
    def _children(self) -> "_Members":
        return _Members(self.parent, len(self))


class _Members:
    """The indices at which an array names each loop."""

    def __init__(self, owners: Rows, loops: int) -> None:
        owned = np.flatnonzero(owners != NO_LOOP)
        self._indices = owned[np.argsort(owners[owned], kind="stable")]
        self._starts = np.bincount(owners[owned] + 1, minlength=loops + 1).cumsum()

    def of(self, loop: int) -> Rows:
        return self._indices[self._starts[loop] : self._starts[loop + 1]]


def find_loops(blocks: int, sources: Rows, targets: Rows) -> LoopForest:
    of_block = np.full(blocks, NO_LOOP, np.intp)
    headers, parents, depths = ([np.empty(0, np.intp)] for _ in range(3))
    found, tails, heads = 0, sources, targets
    merged = np.empty(0, np.intp)
    for depth in range(1, MAX_DEPTH + 2):
        tails, heads = _under_backward_edges(blocks, tails, heads)
        if not len(tails):
            break
        component = _components(blocks, tails, heads)
        inside = component[tails] == component[heads]
        tails, heads = tails[inside], heads[inside]
        members = np.flatnonzero(np.bincount(tails, minlength=blocks))
        if depth > MAX_DEPTH:
            merged = distinct(of_block[members])
            break
        is_entry = np.zeros(blocks, np.bool_)
        is_entry[targets[component[sources] != component[targets]]] = True
        label, first = component[members], np.full(2 * blocks, 2 * blocks)
        np.minimum.at(first, label, np.where(is_entry[members], members, members + blocks))  # an entry if it has one
        labels = np.flatnonzero(first < 2 * blocks)
        header = first[labels] % blocks
        headers.append(header)
        parents.append(of_block[header])
        depths.append(np.full(len(header), depth))
        of_block[members] = found + labels.searchsorted(label)
        goes_on = heads != header[of_block[heads] - found]
        tails, heads, found = tails[goes_on], heads[goes_on], found + len(header)
    return LoopForest(np.concatenate(headers), np.concatenate(parents), np.concatenate(depths), of_block, merged)


def _under_backward_edges(blocks: int, tails: Rows, heads: Rows) -> tuple[Rows, Rows]:
    """Every block of a cycle lies under one of its backward edges, so the other edges can be dropped unseen."""
    backward = heads <= tails
    opened = np.bincount(heads[backward], minlength=blocks + 1) - np.bincount(tails[backward] + 1, minlength=blocks + 1)
    covered = opened.cumsum() > 0
    kept = covered[tails] & covered[heads]
    return tails[kept], heads[kept]


def _components(blocks: int, tails: Rows, heads: Rows) -> Rows:
    """A label by block. Blocks share one only if they are strongly connected.

    Most edges fall through, or skip blocks that do. Only the ends of the others go to the graph library.
    """
    import rustworkx  # a profile without binaries does without it

    is_cut = np.ones(blocks + 1, np.bool_)
    is_cut[heads[heads == tails + 1]] = False
    run = is_cut[:-1].cumsum()  # blocks of one run fall into each other
    is_turn = (heads <= tails) | (run[tails] != run[heads])
    tails, heads = tails[is_turn], heads[is_turn]
    is_end = np.zeros(blocks, np.bool_)
    is_end[tails] = is_end[heads] = True
    ends, number = np.flatnonzero(is_end), is_end.cumsum() - 1
    falling = np.flatnonzero(run[ends[:-1]] == run[ends[1:]])
    edges = zip(np.append(number[tails], falling).tolist(), np.append(number[heads], falling + 1).tolist(), strict=True)
    graph: rustworkx.PyDiGraph[None, None] = rustworkx.PyDiGraph()
    graph.extend_from_edge_list(list(edges))
    groups = rustworkx.strongly_connected_components(graph)
    of_end = np.full(len(ends) + 1, -1)
    grouped = np.fromiter(chain.from_iterable(groups), np.intp, len(ends))
    of_end[grouped] = np.repeat(np.arange(len(groups)), np.fromiter(map(len, groups), np.intp))
    goes_on = np.zeros(len(ends) + 1, np.bool_)
    goes_on[falling] = of_end[falling] == of_end[falling + 1]
    return np.where(is_end | goes_on[number], blocks + of_end[number], np.arange(blocks))
