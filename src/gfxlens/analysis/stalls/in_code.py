"""What needs the control flow: the cost of loops, and the operations that each wait is for."""

from collections import defaultdict

import numpy as np

from gfxlens.analysis.stalls.records import TracedLoop
from gfxlens.isa.code import NO_ADDRESS, Rows
from gfxlens.isa.flow import Flow
from gfxlens.isa.graph import FunctionGraph
from gfxlens.isa.loop_cost import describe_loops
from gfxlens.isa.waits import Wait, WaitQueues
from gfxlens.profiles.samples.records import Row, Trace, total


class TracedCode:
    def __init__(self, trace: Trace, flow: Flow) -> None:
        self.flow = flow
        rows = flow.row_at(np.array(trace.addresses, np.int64))
        self._graph = FunctionGraph(flow, int(flow.function_of(rows[:1])[0]))
        self._by_row = dict(zip(rows.tolist(), trace.rows, strict=True))
        # Samples miss most of what ran, so there every instruction counts.
        ran = {row for row, traced in self._by_row.items() if traced.cost.hits != 0}
        self._skipped = set(self._graph.rows.tolist()) - ran
        self._waves = trace.rows[0].cost.hits
        headers = flow.block_start[flow.loops.header].tolist()
        self._headers = {loop: header for loop, header in enumerate(headers) if header in ran}

    def _that_ran(self, rows: Rows) -> Rows:
        return np.array([row for row in rows.tolist() if row not in self._skipped], np.intp)

    def _body(self, loop: int) -> Rows:
        return self._that_ran(self.flow.block_rows(self.flow.loop_blocks(loop, nested=True)))

    def loops(self, lost: int) -> list[TracedLoop]:
        """Those that ran, costliest first."""
        loops = []
        bounds = describe_loops(self._graph, np.empty(0, np.intp), self.flow.code.target.default_wave_size)
        for loop, header in self._headers.items():
            body = self._body(loop)
            cost = total([self._by_row[row].cost for row in body.tolist()])
            bound = bounds[loop]
            own = body[self.flow.loop_of(body) == loop]
            branches = own[self.flow.code.destination[own] != NO_ADDRESS].tolist()
            iterations = self._by_row[header].cost.hits
            # A wave can leave in the middle of its last pass, so the bound holds only for a loop that really repeats.
            repeats = iterations and iterations > 1.5 * (self._waves or 0)
            traced = TracedLoop(
                address=bound.address,
                location=self._by_row[branches[-1] if branches else header].location,
                depth=bound.depth,
                share=cost.lost / (lost or 1),
                cost=cost,
                iterations=iterations,
                cycles_per_iteration=cost.time / iterations if iterations and repeats else None,
                min_cycles=bound.min_cycles,
                bound_by=bound.bound_by,
            )
            loops += [traced] if cost.time else []
        return sorted(loops, key=lambda loop: -loop.share)

    def waited_for(self) -> dict[int | None, list[Row]]:
        """By the wait's address. In a loop that repeats it is the steady state; code that never ran is passed over."""
        ran = self._that_ran(self._graph.rows)
        if not len(ran):
            return {}
        queues, block_of = WaitQueues(self._graph), self._graph.block_of

        def run(rows: Rows, first: int, *, repeats: bool) -> list[Wait]:
            return queues.run(map(block_of, rows.tolist()), block_of(first), repeats=repeats, skipped=self._skipped)

        passes = [run(ran, int(ran[0]), repeats=False)]
        for loop, header in self._headers.items():  # outer loops come first
            if self._waves is None or (self._by_row[header].cost.hits or 0) > self._waves:
                passes.append(run(self._body(loop), header, repeats=True))
        by_address = {row.address: row for row in self._by_row.values()}
        waited: dict[int | None, list[Row]] = {}
        for waits in passes:
            found: dict[int | None, list[int]] = defaultdict(list)
            for wait in waits:
                found[wait.address] += wait.waits_for
            waited |= {at: [*map(by_address.__getitem__, dict.fromkeys(ends))] for at, ends in found.items() if ends}
        return waited
