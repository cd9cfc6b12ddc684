"""Where each value of EXEC was first made. Compilers nest its changes, which shows without evaluating any test."""

from gfxlens.isa.code import EXEC
from gfxlens.isa.reaching import AT_ENTRY, Reaching, Site

Sites = tuple[Site, Site]
"""Of the low and the high word."""
_MOST_NESTED = 16


class ExecSites:
    def __init__(self, reaching: Reaching) -> None:
        self._reaching, self._graph = reaching, reaching.graph
        self._by_row: dict[int, Sites] = {}
        self._restored: dict[Site, Sites | None] = {}

    def at(self, row: int, block: int) -> Sites:
        """Before `row`. What the end of an `if` restores counts as what its start saved."""
        key = row if row < self._graph.stops[block] else -1 - block
        if key not in self._by_row:
            sites, passed = self._written(row, block), []
            while sites[0] == sites[1] and sites[0] not in self._restored and sites[0] not in passed:
                saving = self._saving_row(sites[0])
                if saving is None:
                    self._restored[sites[0]] = None
                    break
                passed.append(sites[0])
                sites = self._written(saving, self._graph.block_of(saving))
            sites = (sites[0] == sites[1] and self._restored.get(sites[0])) or sites
            self._restored |= dict.fromkeys(passed, sites)
            self._by_row[key] = sites
        return self._by_row[key]

    def encloses(self, writer_row: int, row: int, block: int) -> bool:
        """Whether the lanes that are on at `row` were surely all on at the writer."""
        outer, inner = self.at(writer_row, self._graph.block_of(writer_row)), self.at(row, block)
        if outer == (AT_ENTRY, AT_ENTRY):
            return True
        for _ in range(_MOST_NESTED):
            if inner == outer or inner[0] < 0 or not self._is(inner[0], "s_and_saveexec"):
                break
            inner = self.at(inner[0], self._graph.block_of(inner[0]))
        return inner == outer

    def _written(self, row: int, block: int) -> Sites:
        low = self._reaching.site(EXEC, row, block)
        return low, self._reaching.site(EXEC + 1, row, block) if self._reaching.wave_size == 64 else low

    def _is(self, row: int, start: str) -> bool:
        return self._reaching.statements(row)[0].mnemonic.startswith(start)

    def _saving_row(self, site: Site) -> int | None:
        """For `s_or exec, exec, saved`."""
        if site < 0 or not self._is(site, "s_or_b"):
            return None
        operands = self._reaching.statements(site)[0].operands
        if len(operands) != 3 or operands[1].first != EXEC:
            return None
        saved, block = operands[2], self._graph.block_of(site)
        rows = {self._reaching.site(saved.first + word, site, block) for word in range(saved.length)}
        row = rows.pop() if len(rows) == 1 else AT_ENTRY
        return row if row >= 0 and self._is(row, "s_and_saveexec") else None
