"""Where the branches and calls of a listing go, and which of its symbols start functions."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from msgspec import Struct

from gfxlens.isa.code import NO_ADDRESS, Rows
from gfxlens.isa.effects import Use
from gfxlens.isa.jumps import WITH_OFFSET, Transfer, signed, trace_jumps, transfer_of
from gfxlens.isa.statement import Statement, parse
from gfxlens.isa.text_effects import text_effects

PADDING = ("s_nop", "s_code_end", "")
_SYMBOL = re.compile(r'\(*(?:"([^"]+)"|([A-Za-z_.$][\w.$]*|\d+[bf]$))')
_LABEL_LIKE = re.compile(r"L\d+$|label_|\.L|L?BB\d+_\d+$|\d+$")
_KERNEL_ALIGNMENT = 256
_ADDRESSES = 1 << 62


class Line(Struct, gc=False):
    address: int
    mnemonic: str
    """Without an encoding suffix. A dual-issue pair is `x :: y`, and bytes that did not decode have none."""
    text: str
    location: str | None = None
    """`file:line`."""


class ListingFlow:
    """`labels` has the rows of each name: llvm-objdump's `L0` and the assembler's `1:` recur.

    It implements `gfxlens.isa.jumps.ScalarCode`.
    """

    def __init__(self, lines: Sequence[Line], labels: dict[str, list[int]], has_addresses: bool) -> None:
        self._lines, self._labels, self._has_addresses = lines, labels, has_addresses
        self._symbol_rows = sorted(row for name, rows in labels.items() if not _LABEL_LIKE.match(name) for row in rows)
        self.address = np.array([line.address for line in lines], np.int64)
        self.reach = range(_ADDRESSES if has_addresses else 0)
        self.destinations = self._destinations()

    def _destinations(self) -> dict[int, int]:
        transfers = np.array([transfer_of(line.mnemonic) for line in self._lines], np.uint8)
        destination = np.full(len(transfers), NO_ADDRESS, np.int64)
        for row in np.flatnonzero(np.isin(transfers, (*WITH_OFFSET, Transfer.ADD_PC))).tolist():
            if (address := self._branch(row)) is not None:
                destination[row] = max(address, NO_ADDRESS)
        entries = np.array([row for row in dict.fromkeys(self._symbol_rows) if not self._is_fallen_into(row)], np.intp)
        rows = np.flatnonzero(transfers)
        trace_jumps(self, rows, transfers[rows], entries, destination)
        known = np.flatnonzero(destination != NO_ADDRESS)
        return dict(zip(known.tolist(), destination[known].tolist(), strict=True))

    def sgprs_written(self, rows: Rows) -> tuple[Rows, Rows, Rows]:
        effects = text_effects([self._lines[row].text for row in rows.tolist()], 64)
        results = effects.use & Use.WRITE != 0
        first = effects.first[results].astype(np.intp)
        return rows[effects.index[results]], first, first + effects.length[results]

    def statement(self, row: int) -> Statement:
        return parse(self._lines[row].text)[0]

    def _branch(self, row: int) -> int | None:
        line, operands = self._lines[row], self.statement(row).operands
        if not operands or operands[-1].length:
            return None
        if not isinstance(offset := operands[-1].number, int):
            return self.label(operands[-1].text, row)
        if not self._has_addresses:  # an offset counts bytes, which assembly does not show
            return None
        if transfer_of(line.mnemonic) == Transfer.ADD_PC:
            return self._lines[row + 1].address + signed(offset, 32) if row + 1 < len(self._lines) else None
        return line.address + 4 + 4 * signed(offset, 16)

    def label(self, text: str, row: int) -> int | None:
        symbol = _SYMBOL.match(text)
        name = symbol[1] or symbol[2] if symbol else ""
        if name[:1].isdigit():
            rows = self._labels.get(name[:-1], [])
            index = bisect_right(rows, row) - (name[-1] == "b")
        else:
            rows = self._labels.get(name, [])
            symbols_before = bisect_right(self._symbol_rows, row)
            scope = self._symbol_rows[symbols_before - 1] if symbols_before else 0
            index = min(bisect_left(rows, scope), len(rows) - 1)
        return self._lines[rows[index]].address if 0 <= index < len(rows) else None

    def function_rows(self) -> list[tuple[int, str]]:
        """For text that does not declare its functions: the symbols that no branch crosses and nothing falls into."""
        lines = self._lines
        addresses = [line.address for line in lines]
        changes = [0] * (len(lines) + 2)
        called = set()
        for row, address in self.destinations.items():
            transfer = transfer_of(lines[row].mnemonic)
            if transfer in (Transfer.CALL, Transfer.SWAP_PC):
                called.add(address)
            elif transfer in (Transfer.BRANCH, Transfer.JUMP):
                low, high = sorted((row, bisect_left(addresses, address)))
                changes[low + 1] += 1
                changes[high + 1] -= 1
        crossings = list(accumulate(changes))
        return [
            (row, name)
            for name, rows in self._labels.items()
            if not _LABEL_LIKE.match(name)
            for row in rows
            if not crossings[row] and (addresses[row] in called or not self._is_fallen_into(row))
        ]

    def _is_fallen_into(self, row: int) -> bool:
        if self._has_addresses and self._lines[row].address % _KERNEL_ALIGNMENT == 0:
            return False
        earlier = (self._lines[index].mnemonic for index in range(row - 1, -1, -1))
        last = next((mnemonic for mnemonic in earlier if mnemonic not in PADDING), "s_endpgm")
        return last != "s_trap" and transfer_of(last) < Transfer.JUMP
