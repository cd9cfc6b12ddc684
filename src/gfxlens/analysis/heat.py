"""How much of a kernel's time some of its instructions probably take, and in which loop."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gfxlens.analysis.code import CodeMap, KernelCode
from gfxlens.isa.code import Rows, without
from gfxlens.isa.graph import FunctionGraph
from gfxlens.isa.loops import NO_LOOP
from gfxlens.isa.timing.costs import opcode_cycles
from gfxlens.isa.traits import Trait
from gfxlens.isa.weights import Runs, Weights, failing_blocks, loop_runs, retry_loops
from gfxlens.wording import count, percent

_LEAST_SHARE_OF_A_MAIN_LOOP = 0.15
_FEWEST_OF_A_LONG_SEQUENCE = 20
# Device memory feeds a SIMD about this much: MI300X has 5.3 TB/s for 1,216 SIMDs at 2.1 GHz. The RX 7900 XTX has as
# much, 960 GB/s for 192 at 2.5 GHz, and its Infinity Cache at least doubles that.
_BYTES_PER_CYCLE = {False: 2, True: 4}  # by whether the target has workgroup processors


class Loss(NamedTuple):
    """Some instructions, in the loop where they take longest. With NO_LOOP, that is the whole kernel."""

    loop: int
    rows: Rows
    """Those that lie there."""
    addresses: tuple[int, ...]
    instructions: int
    """Of the loop."""
    cycles: int
    """Their issue cycles in one iteration."""
    share: float
    """Of the loop's time."""
    is_main: bool
    """Whether much of the kernel's time goes to the loop, apart from those inside it."""
    code_share: float
    """Of the kernel's time, with those in other loops."""

    @property
    def address(self) -> int:
        return self.addresses[0]

    @property
    def is_repeated(self) -> bool:
        return self.loop != NO_LOOP

    @property
    def place(self) -> str:
        return f"{'a loop' if self.is_repeated else 'a kernel'} of {count(self.instructions, 'instruction')}"

    @property
    def share_text(self) -> str:
        return f"{percent(self.share)} of the issue cycles of {self.place}"

    @property
    def time_text(self) -> str:
        """For a share that counts more than issue cycles."""
        return f"{percent(self.share)} of the time of {self.place}"

    @property
    def evidence(self) -> dict[str, float]:
        return {"share_of_loop": round(self.share, 3), "loop_instructions": self.instructions}


class Heat:
    """Of a kernel and the functions that it calls. Paths that end in an error weigh nothing.

    `own_cycles` is by row of the kernel's own code, where more is known than its mnemonics say.
    """

    def __init__(self, code: KernelCode, wave_size: int, own_cycles: Rows | None = None) -> None:
        self._code, self.flow, self._wave_size, self._own_cycles = code, code.map.flow, wave_size, own_cycles
        self.function = code.function
        self._weights: dict[int, Weights] = {}
        self._callees_first: list[int] = []
        self._entered: set[int] = set()
        self._skipped = np.zeros(0, np.intp)

    def without(self, rows: Rows) -> "Heat":
        """As if these rows of the kernel's own code did not run."""
        own = self.weights(self.function)
        cycles = self._cycles(self.function)
        cycles[rows - own.first_row] = 0
        heat = Heat(self._code, self._wave_size, cycles)
        heat._skipped = rows
        return heat

    def weights(self, function: int) -> Weights:
        """A call costs what its callee does."""
        self._weigh_all()
        return self._weights[function]

    @cached_property
    def calls(self) -> dict[int, float]:
        """By function that is no error path, how often a wave enters it."""
        self._weigh_all()
        calls = dict.fromkeys(self._callees_first[::-1], 0.0) | {self._code.function: 1.0}
        done = set()
        for caller in calls:
            done.add(caller)
            for row, callee, _ in self.flow.calls.get(caller, ()):
                if callee in calls and callee not in done:
                    calls[callee] += calls[caller] * self._weights[caller].runs_of(row)
        return calls

    @property
    def total_cycles(self) -> float:
        return self.weights(self._code.function).total_cycles

    @property
    def has_main_loop(self) -> bool:
        """Whether loops may take enough of the time for a loss in one to matter. A callee's may."""
        outside_cycles = self.weights(self.function).own_cycles(NO_LOOP)
        return len(self.calls) > 1 or outside_cycles <= (1 - _LEAST_SHARE_OF_A_MAIN_LOOP) * self.total_cycles

    def named(self, pattern: str) -> Rows:
        """The rows that can run without an error, of those whose mnemonic starts with this regular expression."""
        rows, opcodes = self._running
        return rows.compress(self.flow.traits.matching(pattern).take(opcodes))

    @cached_property
    def _running(self) -> tuple[Rows, Rows]:
        """The rows that can run without an error, and their opcodes."""
        rows = np.concatenate([self.flow.function_rows(function) for function in sorted(self.calls)])
        rows = rows.compress(self.runs(rows) > 0)
        return rows, self.flow.code.opcode[rows].astype(np.intp)

    def among(self, section_rows: Rows) -> Rows:
        """Those of a section's ascending rows that can run here without an error."""
        starts = self.flow.function_start
        own = [section_rows[slice(*section_rows.searchsorted(starts[at : at + 2]))] for at in sorted(self.calls)]
        rows = np.concatenate(own)
        return rows[self.runs(rows) > 0]

    def is_scratch(self, row: int) -> bool:
        return row in self._code.map.scratch

    def runs(self, rows: Rows) -> Runs:
        return self._by_row(rows)[0]

    def is_retry(self, loop: int) -> bool:
        return bool(self._code.map.surveyed(_retry_loops)[loop])

    def loops(self, rows: Rows) -> Rows:
        """The innermost loop that repeats each, which may be a caller's. One that only retries is passed over."""
        flow = self.flow
        loops = flow.loop_of(rows)
        is_retried = self._code.map.surveyed(_retry_loops)[loops]
        loops[is_retried] = flow.loops.parent[loops[is_retried]]
        if len(self.calls) > 1:
            from_loop = [self._code.reached[function] for function in flow.function_of(rows).tolist()]
            loops = np.where(loops == NO_LOOP, from_loop, loops)
        return loops

    def loss(self, rows: Rows | Iterable[int], extra_slots: int = 0, *, of_callees: bool = True) -> Loss | None:
        """None if they never run. Each may cost the time of `extra_slots` plain instructions beyond its own.

        A call costs what its callee does, unless that is switched off.
        """
        flow, rows = self.flow, rows if isinstance(rows, np.ndarray) else np.array(sorted(set(rows)), np.intp)
        runs, cycles = self._by_row(rows)
        cycles = cycles if of_callees else flow.traits.cycles[flow.code.opcode[rows]]
        extra = runs * (extra_slots * flow.traits.slot_cycles)
        lost = runs * cycles + extra
        if not lost.any():
            return None
        loops = self.loops(rows)
        lowest = int(loops.min())
        loop = lowest + int(np.bincount(loops - lowest, lost).argmax())
        is_there = (loops == loop) & (runs > 0)
        loop_cycles, own_cycles, instructions = self._extent(loop)
        extra_there, extra_in_all = float(extra[is_there].sum()), float(extra.sum())
        return Loss(
            loop,
            rows[is_there],
            self._code.map.addresses(rows[is_there]),
            instructions,
            int(cycles[is_there].sum()),
            min(float(lost[is_there].sum()) / (loop_cycles + extra_there), 1),
            own_cycles + extra_there >= _LEAST_SHARE_OF_A_MAIN_LOOP * (self.total_cycles + extra_in_all),
            round(min(float(lost.sum()) / (self.total_cycles + extra_in_all), 1), 3),
        )

    def is_hidden_by_memory(self, loss: Loss, *, is_exact_cure: bool) -> bool:
        """Whether moving the data takes so much longer than issuing that a cure is not worth a warning.

        Data may be cached, and overlap is never perfect. So the bar is low for a cure that costs no precision, and for
        one that spares most of a long loop.
        """
        is_long = len(loss.rows) >= _FEWEST_OF_A_LONG_SEQUENCE
        is_easy = is_exact_cure or (is_long and loss.share >= 1 / 2)
        return self._issue_to_memory(loss.loop) < (1 / 3 if is_easy else 2 / 3)

    def _issue_to_memory(self, loop: int) -> float:
        """A loop's issue cycles, over the time that its loads and stores take if each lane has bytes of its own."""
        flow = self.flow
        rows = self.among(self._code.map.surveyed(_transfers))
        if loop != NO_LOOP:
            rows = rows[np.isin(flow.block_of(rows), flow.loops.blocks(loop, nested=True))]
        moved_bytes = self._wave_size * float(self.runs(rows) @ flow.traits.bytes_per_lane[flow.code.opcode[rows]])
        return self._extent(loop)[0] * _BYTES_PER_CYCLE[flow.code.target.has_wgp] / max(moved_bytes, 1)

    def _extent(self, loop: int) -> tuple[float, float, int]:
        """Its cycles in all, those outside the loops inside it, and its instructions."""
        flow = self.flow
        function = self._code.function if loop == NO_LOOP else int(flow.loop_function[loop])
        weights, calls = self.weights(function), self.calls.get(function, 0)
        if loop == NO_LOOP:
            return weights.total_cycles, weights.own_cycles(loop), int(np.count_nonzero(weights.cycles))
        instructions = int(flow.loop_instructions[loop])
        instructions -= (
            int(np.isin(flow.block_of(self._skipped), flow.loops.blocks(loop, nested=True)).sum())
            if len(self._skipped)
            else 0
        )
        return calls * weights.loop_cycles(loop), calls * weights.own_cycles(loop), instructions

    def _by_row(self, rows: Rows) -> tuple[Runs, Rows]:
        if len(self.calls) == 1:
            weights = self._weights[self.function]
            return weights.runs_at(rows), weights.cycles[rows - weights.first_row]
        runs, cycles = np.zeros(len(rows)), np.zeros(len(rows), np.intp)
        for function, calls in self.calls.items():
            weights = self._weights[function]
            is_own = (rows >= weights.first_row) & (rows < weights.first_row + len(weights.cycles))
            own = rows[is_own] - weights.first_row
            runs[is_own], cycles[is_own] = calls * weights.runs_at(rows[is_own]), weights.cycles[own]
        return runs, cycles

    def _weigh_all(self) -> None:
        """Callees before their callers. A recursive call counts as nothing."""
        waiting = [] if self._entered else [(self._code.function, False)]
        while waiting:
            function, has_callees = waiting.pop()
            if has_callees:
                self._weights[function] = self._weigh(function)
                self._callees_first.append(function)
            elif function not in self._entered:
                self._entered.add(function)
                waiting.append((function, True))
                callees = (callee for _, callee, _ in self.flow.calls.get(function, ()) if callee is not None)
                waiting += ((callee, False) for callee in callees if not self._code.map.is_error_path(callee))

    def _cycles(self, function: int) -> Rows:
        if function == self.function and self._own_cycles is not None:
            return self._own_cycles.copy()
        first, stop = self.flow.function_start[function : function + 2].tolist()
        return opcode_cycles(self.flow, self.flow.code.opcode[first:stop], self._wave_size)

    def _weigh(self, function: int) -> Weights:
        flow, code_map = self.flow, self._code.map
        cycles = self._cycles(function)
        failures = flow.named(function, "s_trap").tolist()
        for row, callee, _ in flow.calls.get(function, ()):
            if callee in self._weights:
                cycles[row - flow.function_start[function]] += min(int(self._weights[callee].total_cycles), 1 << 40)
            elif callee is not None and code_map.is_error_path(callee):
                failures.append(row)
        cold = failing_blocks(FunctionGraph(flow, function), failures) if failures else ()
        return Weights(flow, function, cycles, code_map.surveyed(_loop_runs), cold)


def _loop_runs(code_map: CodeMap) -> Runs:
    return loop_runs(code_map.flow, code_map.surveyed(_retry_loops)[:-1])


def _retry_loops(code_map: CodeMap) -> NDArray[np.bool_]:
    """By loop, with a last element for NO_LOOP."""
    return np.append(retry_loops(code_map.flow), False)


def _transfers(code_map: CodeMap) -> Rows:
    rows = code_map.flow.rows(Trait.LOAD | Trait.STORE, but_not=Trait.SCRATCH)
    return without(rows, code_map.scratch)
