"""Where branches go in rocprofv2's traces, which have no addresses and list instructions as they first ran.

A branch's offset counts words. So the rows are laid out in memory again, by trying which way each branch first went
until every offset meets an instruction and the hit counts agree.
"""

import heapq
from collections import Counter
from collections.abc import Sequence

from gfxlens.analysis.stalls.sizes import instruction_bytes
from gfxlens.hardware.targets import Target
from gfxlens.isa.jumps import Transfer, signed, transfer_of
from gfxlens.isa.listing import Line
from gfxlens.isa.statement import parse

_MOST_PLACED_ROWS = 200_000  # over all attempts
_Choices = dict[int, int]
"""By row: which of its possible places it takes, where that is not the first."""


def destinations(lines: Sequence[Line], hits: Sequence[int], target: Target) -> dict[int, int]:
    """By the row of each branch, the number of the line that it leads to. It is empty if no layout fits.

    The next row is one successor of a conditional branch, so the other is given, whichever of them the offset names.
    """
    words = [size_bytes // 4 for size_bytes in instruction_bytes(lines, target)]
    offsets = {}
    for row, line in enumerate(lines):
        if transfer_of(line.mnemonic) in (Transfer.BRANCH, Transfer.JUMP):
            operands = parse(line.text)[0].operands
            if not operands or not isinstance(offset := operands[-1].number, int):
                return {}
            offsets[row] = signed(offset, 16)
    ends = {row for row, line in enumerate(lines) if transfer_of(line.mnemonic) in (Transfer.JUMP, Transfer.END)}
    queue: list[tuple[int, int, list[tuple[int, int]]]] = [(0, 0, [])]
    budget, second_best = _MOST_PLACED_ROWS, dict[int, int]()
    while queue and budget > 0:
        *_, choices = heapq.heappop(queue)
        layout = _Layout(words, hits, offsets, ends)
        if layout.place(dict(choices)) and layout.explains_hits(above=hits[0]):
            found = {row: lines[head].address for row, head in layout.other_successors().items()}
            if ends & offsets.keys() <= found.keys() and layout.explains_hits(above=0):
                return found
            # Where a wave ends is not listed, so code that ran once may be misplaced. It must not close a loop.
            second_best = second_best or {
                row: number for row, number in found.items() if hits[row] > hits[0] or number > lines[row].address
            }
        budget -= len(layout.addresses) + len(layout.alternatives)
        for row, option in layout.alternatives:
            if not choices or row > choices[-1][0]:
                # Those that came furthest go first, changed in few places and at their latest choice.
                rank = -len(layout.addresses), len(choices) * len(lines) - row
                heapq.heappush(queue, (*rank, [*choices, (row, option)]))
    return second_best


class _Layout:
    """Addresses count words from the first row. No wave goes straight on from the `ends`."""

    def __init__(self, words: list[int], hits: Sequence[int], offsets: dict[int, int], ends: set[int]) -> None:
        self._words, self._hits, self._offsets, self._ends = words, hits, offsets, ends
        self.addresses: list[int] = []
        self.alternatives: list[tuple[int, int]] = []
        self._row_at: dict[int, int] = {}
        self._inside: set[int] = set()
        self._entries: dict[int, None] = {}  # the successors of branches, in order

    def place(self, choices: _Choices) -> bool:
        for row, words in enumerate(self._words):
            places = self._places(row)
            if len(places) <= choices.get(row, 0):
                return False
            self.alternatives += [(row, option) for option in range(1, len(places))]
            address = places[choices.get(row, 0)]
            rest = range(address + 1, address + words)
            if address in self._inside or any(word in self._row_at or word in self._entries for word in rest):
                return False
            self.addresses.append(address)
            self._row_at[address] = row
            self._inside.update(rest)
            if row in self._offsets:
                self._entries |= dict.fromkeys(self._successors(row))
                if not self._inside.isdisjoint(self._successors(row)):
                    return False
        return True

    def _successors(self, row: int) -> list[int]:
        following = self.addresses[row] + self._words[row]
        successors = [] if row in self._ends else [following]
        return [*successors, following + self._offsets[row]] if row in self._offsets else successors

    def _places(self, row: int) -> list[int]:
        """A wave goes on from the row before. If it met listed code or ended, it left an earlier branch another way."""
        if row == 0:
            return [0]
        has_ended = row - 1 not in self._offsets and self._hits[row] < self._hits[row - 1]
        onward = [address for address in self._successors(row - 1) if address not in self._row_at]
        if onward and not has_ended:
            return onward
        return [address for address in reversed(self._entries) if address not in self._row_at]

    def explains_hits(self, above: int) -> bool:
        """Whether the hits of each instruction that has more than `above` can have come in and gone on.

        Code that repeats must also flow from row to row, since a branch can be given only one other successor.
        """
        waves = self._hits[0]
        least_in, most_in, most_out = Counter[int](), Counter({0: waves}), Counter[int]()
        for row, hits in enumerate(self._hits):
            heads = self._heads(row)
            elsewhere = set(heads) - {row + 1}
            if hits > waves and len(elsewhere) > (1 if row in self._offsets else 0):
                return False
            for head in heads:
                least_in[head] += hits if len(self._successors(row)) == 1 else 0
                most_in[head] += hits
                most_out[row] += self._hits[head]
        # A wave's last instruction is not listed.
        judged = ((row, hits) for row, hits in enumerate(self._hits) if hits > above)
        return all(least_in[row] <= hits <= min(most_in[row], most_out[row] + waves) for row, hits in judged)

    def _heads(self, row: int) -> list[int]:
        return [self._row_at[address] for address in self._successors(row) if address in self._row_at]

    def other_successors(self) -> dict[int, int]:
        others = {}
        for row in self._offsets:
            if heads := self._heads(row):
                others[row] = min(heads, key=lambda head: (head == row + 1, head))
        return others
