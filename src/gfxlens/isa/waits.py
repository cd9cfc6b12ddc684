"""Which memory operations are in flight at each wait, and which of them it waits for."""

from collections import defaultdict, deque
from collections.abc import Container, Iterable

from msgspec import Struct

from gfxlens.isa.facts import Instruction
from gfxlens.isa.graph import FunctionGraph
from gfxlens.isa.traits import Trait

_LARGEST_COUNT = 64  # a wave stalls when a counter is full, so no more can be in flight


class Wait(Struct):
    address: int
    counter: str
    allowed: int
    """How many operations may stay outstanding."""
    in_flight: int
    loads_in_flight: int
    waits_for: list[int]
    """The addresses of the operations that must finish."""


class WaitQueues:
    """The waits and memory operations of one function, ready to be run in any part of it."""

    def __init__(self, graph: FunctionGraph) -> None:
        self._graph = graph
        code, traits, rows = graph.flow.code, graph.flow.traits, graph.rows
        wait_rows = rows[traits.bits[code.opcode[rows]] & Trait.WAIT != 0]
        self._limits: dict[int, list[tuple[str, int]]] = {row: [] for row in wait_rows.tolist()}
        for counter, counts in code.operands.waits(wait_rows).items():
            for row, allowed in zip(wait_rows[counts >= 0].tolist(), counts[counts >= 0].tolist(), strict=True):
                self._limits[row].append((counter, allowed))
        opcodes = code.opcode[rows].tolist()
        facts = {opcode: traits.facts(opcode) for opcode in set(opcodes)}
        self._steps: list[list[tuple[int, int, Instruction]]] = [[] for _ in graph.starts]
        for row, address, opcode in zip(rows.tolist(), code.address[rows].tolist(), opcodes, strict=True):
            if row in self._limits or facts[opcode].counters:
                self._steps[graph.block_of(row)].append((row, address, facts[opcode]))

    def run(self, blocks: Iterable[int], first: int, *, repeats: bool, skipped: Container[int] = ()) -> list[Wait]:
        """Follows the graph through all these blocks, without the skipped rows. If they repeat, to the steady state.

        Operations are taken to finish in order. Scalar loads do not, but compilers then wait for all of them.
        """
        order = self._graph.running_order(blocks, first)
        steps = [step for block in order for step in self._steps[block] if step[0] not in skipped]
        queues: dict[str, deque[tuple[int, bool]]] = defaultdict(lambda: deque(maxlen=_LARGEST_COUNT))
        waits: list[Wait] = []
        for _ in range(3 if repeats else 1):
            waits = []
            for row, address, facts in steps:
                for counter in facts.counters:
                    queues[counter].append((address, facts.reads_memory))
                for counter, allowed in self._limits.get(row, ()):
                    queue = queues[counter]
                    in_flight, loads = len(queue), sum(is_load for _, is_load in queue)
                    finished = [queue.popleft()[0] for _ in range(in_flight - allowed)]
                    waits.append(Wait(address, counter, allowed, in_flight, loads, finished))
        return waits
