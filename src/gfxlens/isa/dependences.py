"""A function's instructions as a graph: each has an edge to those whose results it reads."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from gfxlens.isa.effects import Use
from gfxlens.isa.reaching import AT_ENTRY, Reaching, Site

Node = int
"""A row, or a negative number for a register at a block where paths meet."""


class Dependences:
    """A reload depends on the spill that filled its slot, and on nothing else."""

    def __init__(self, reaching: Reaching) -> None:
        self.reaching = reaching
        self._merges: dict[tuple[Site, int], Node] = {}
        self._unresolved: list[tuple[Site, int]] = []
        self.sources: dict[Node, list[Node]] = {}
        graph, slots = reaching.graph, reaching.slots
        for block in graph.order:
            for row in range(graph.starts[block], graph.stops[block]):
                registers = slots.loads.get(row) or reaching.registers(row, Use.READ)
                self.sources[row] = self._nodes(registers, row, block)
        self._resolve_merges()

    def writers(self, registers: Iterable[int], row: int) -> list[Node]:
        """Of these registers, as the instruction at `row` sees them."""
        nodes = self._nodes(registers, row, self.reaching.graph.block_of(row))
        self._resolve_merges()
        return nodes

    @cached_property
    def users(self) -> dict[Node, list[Node]]:
        users = defaultdict(list)
        for node, sources in self.sources.items():
            for source in sources:
                users[source].append(node)
        return users

    def behind(self, starts: Iterable[Node], passes: Callable[[int], bool]) -> set[Node]:
        """The starts and what they are made from, as far as the rows pass."""
        return _closure(starts, self.sources, passes)

    def ahead(self, starts: Iterable[Node], passes: Callable[[int], bool]) -> set[Node]:
        """What is made from the starts, as far as the rows pass."""
        return _closure((user for start in starts for user in self.users.get(start, ())), self.users, passes)

    def _nodes(self, registers: Iterable[int], row: int, block: int) -> list[Node]:
        site = self.reaching.site
        return self._of_sites((site(register, row, block), register) for register in registers)

    def _of_sites(self, sites: Iterable[tuple[Site, int]]) -> list[Node]:
        nodes: dict[Node, None] = {}
        for key in sites:
            if key[0] >= 0:
                nodes[key[0]] = None
            elif key[0] != AT_ENTRY:
                if key not in self._merges:
                    self._merges[key] = -1 - len(self._merges)
                    self._unresolved.append(key)
                nodes[self._merges[key]] = None
        return list(nodes)

    def _resolve_merges(self) -> None:
        while self._unresolved:
            site, register = key = self._unresolved.pop()
            arrivals = ((own, register) for _, own in self.reaching.merged(register, site))
            self.sources[self._merges[key]] = self._of_sites(arrivals)


def _closure(starts: Iterable[Node], edges: dict[Node, list[Node]], passes: Callable[[int], bool]) -> set[Node]:
    found, waiting = set(), list(starts)
    while waiting:
        node = waiting.pop()
        if node not in found and (node < 0 or passes(node)):
            found.add(node)
            waiting += edges.get(node, ())
    return found
