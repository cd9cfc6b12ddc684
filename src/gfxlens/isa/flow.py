"""Functions, basic blocks, calls and loops of a whole code section at once."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gfxlens.isa.code import NO_ADDRESS, Code, Rows, distinct
from gfxlens.isa.loops import NO_LOOP, find_loops
from gfxlens.isa.traits import Trait, traits_of


class Flow:
    """Functions and blocks are numbered in address order, and cover every row.

    `extents` has the address and size of each known function. One of size 0 runs up to the next. A call into code
    outside them all starts a function too, since stripping drops the symbols of device functions.
    """

    def __init__(self, code: Code, extents: Iterable[tuple[int, int]]) -> None:
        self.code = code
        self.traits = traits_of(code)
        self._notable, self._notable_bits = self.traits.notable(code)
        self._present_bits = int(np.bitwise_or.reduce(self._notable_bits))
        self._rows: dict[tuple[int, int], Rows] = {}
        self.function_start = self._function_starts(np.array(sorted(extents), np.int64).reshape(-1, 2))
        branches = self.rows(Trait.BRANCH)
        landings = self.row_at(code.destination[branches])
        local = (landings >= 0) & (self.function_of(landings) == self.function_of(branches))
        self._tail_calls = branches[(landings >= 0) & ~local]
        branches, landings = branches[local], landings[local]

        stops = self.rows(Trait.NO_FALL_THROUGH)
        starts = distinct(self.function_start, landings, branches + 1, stops + 1)
        self.block_start, self.block_stop = starts[:-1], starts[1:]
        block_at = np.empty(len(code) + 1, np.intp)  # set only where one starts. That is faster than a search
        block_at[starts] = np.arange(len(starts))
        is_fallen_into = np.ones(len(starts), np.bool_)
        is_fallen_into[block_at[stops + 1]] = is_fallen_into[block_at[self.function_start]] = False
        falling = np.flatnonzero(is_fallen_into) - 1
        self.edge_from = np.concatenate([falling, block_at[branches + 1] - 1])
        self.edge_to = np.concatenate([falling + 1, block_at[landings]])
        self.loops = find_loops(len(starts) - 1, self.edge_from, self.edge_to)

    def rows(self, any_of: int, *, but_not: int = 0) -> Rows:
        """The rows with any of these traits."""
        if (any_of, but_not) not in self._rows:
            if not self._present_bits & any_of:
                return self._notable[:0]
            chosen = (self._notable_bits & np.uint16(any_of)) != 0
            if but_not:
                chosen &= (self._notable_bits & np.uint16(but_not)) == 0
            self._rows[any_of, but_not] = self._notable.compress(chosen)
        return self._rows[any_of, but_not]

    def named(self, function: int, pattern: str) -> Rows:
        """The rows of a function whose mnemonic starts with this regular expression."""
        first, stop = self.function_start[function : function + 2].tolist()
        rows: Rows = self.traits.matching(pattern).take(self.code.opcode[first:stop]).nonzero()[0] + first
        return rows

    def having(self, rows: Rows, any_of: int) -> Rows:
        """Those of these rows that have any of these traits."""
        return rows.compress(self.traits.bits[self.code.opcode[rows]] & np.uint16(any_of))

    def mnemonic(self, row: int) -> str:
        return self.code.mnemonics[self.code.opcode.item(row)]

    def row_at(self, addresses: NDArray[np.int64]) -> Rows:
        """-1 where no instruction starts."""
        if not len(self.code):
            return np.full(len(addresses), -1)
        rows = np.minimum(self.code.address.searchsorted(addresses), len(self.code) - 1)
        return np.where(self.code.address[rows] == addresses, rows, -1)

    def function_of(self, rows: Rows) -> Rows:
        return self.function_start.searchsorted(rows, side="right") - 1

    def block_of(self, rows: Rows) -> Rows:
        return self.block_start.searchsorted(rows, side="right") - 1

    def loop_of(self, rows: Rows) -> Rows:
        """The innermost loop, or NO_LOOP."""
        return self.loops.of_block[self.block_of(rows)]

    def per_function(self, rows: Rows) -> Rows:
        """How many of these ascending rows each function has."""
        return np.diff(rows.searchsorted(self.function_start))

    def per_loop(self, rows: Rows) -> Rows:
        """How many of these rows each loop has, apart from the loops inside it."""
        return np.bincount(self.loop_of(rows) + 1, minlength=len(self.loops) + 1)[1:]

    def function_rows(self, function: int) -> Rows:
        return np.arange(self.function_start[function], self.function_start[function + 1])

    def loop_blocks(self, loop: int, *, nested: bool = False) -> Rows:
        return self.loops.blocks(loop, nested=nested)

    def loop_rows(self, loop: int) -> Rows:
        """Without those of the loops inside it."""
        return self.block_rows(self.loops.blocks(loop))

    def block_rows(self, blocks: Rows) -> Rows:
        lengths = self.block_stop[blocks] - self.block_start[blocks]
        rows: Rows = np.repeat(self.block_stop[blocks] - lengths.cumsum(), lengths) + np.arange(lengths.sum())
        return rows

    @cached_property
    def edges_by_tail(self) -> tuple[Rows, Rows]:
        """The tails in ascending order, and their heads. A fall-through comes before a branch."""
        order = np.argsort(self.edge_from, kind="stable")
        return self.edge_from[order], self.edge_to[order]

    @cached_property
    def loop_function(self) -> Rows:
        return self.function_of(self.block_start[self.loops.header])

    @cached_property
    def loop_own_instructions(self) -> Rows:
        sizes = np.bincount(self.loops.of_block + 1, self.block_stop - self.block_start, len(self.loops) + 1)
        return sizes[1:].astype(np.intp)

    @cached_property
    def loop_instructions(self) -> Rows:
        return self.loops.with_nested(self.loop_own_instructions)

    @cached_property
    def calls(self) -> dict[int, list[tuple[int, int | None, int]]]:
        """By caller: each call's row, its callee if that is known, and the loop that it lies in."""
        rows = np.concatenate([self.rows(Trait.CALL), self._tail_calls])
        landings = self.row_at(self.code.destination[rows])
        columns = (self.function_of(rows), rows, self.function_of(landings), self.loop_of(rows))
        calls = defaultdict(list)
        for caller, row, callee, loop in zip(*(column.tolist() for column in columns), strict=True):
            calls[caller].append((row, callee if callee >= 0 else None, loop))
        return dict(calls)

    def reached_from(self, function: int) -> dict[int, int]:
        """The function and all that it calls, each with a loop from which it is called, or NO_LOOP."""
        reached, pending = {function: NO_LOOP}, [function]
        while pending:
            caller = pending.pop()
            for _, callee, loop in self.calls.get(caller, ()):
                loop = reached[caller] if loop == NO_LOOP else loop
                is_news = callee not in reached or (reached[callee] == NO_LOOP != loop and callee != function)
                if callee is not None and is_news:
                    reached[callee] = loop
                    pending.append(callee)
        return reached

    def _function_starts(self, extents: NDArray[np.int64]) -> Rows:
        """With the number of rows as a last element."""
        starts, sizes = extents[:, 0], extents[:, 1]
        callees = distinct(self.code.destination[self.rows(Trait.CALL)])
        callees = callees[callees != NO_ADDRESS]
        if len(starts):
            before = starts.searchsorted(callees, side="right") - 1
            callees = callees[(before < 0) | ((sizes[before] > 0) & (callees >= (starts + sizes)[before]))]
        edges = self.code.address.searchsorted(np.concatenate([starts, starts + sizes, callees]))
        return distinct(np.array([0, len(self.code)]), edges)
