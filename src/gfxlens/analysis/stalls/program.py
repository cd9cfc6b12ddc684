"""A trace's listing as a program, and the targets that it may be for."""

from collections.abc import Iterator, Sequence
from functools import cache

from msgspec.structs import replace

from gfxlens.analysis.stalls.row_numbers import destinations
from gfxlens.binaries.assembly import dumped_kernels
from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.program import CodeSection
from gfxlens.hardware.target_id import TargetId, parse_target_id
from gfxlens.hardware.targets import TARGETS, Target
from gfxlens.isa.decoder.tables import TABLE_NAMES, read_stored
from gfxlens.isa.flow import Flow
from gfxlens.isa.listing import Line, listing_from_rows
from gfxlens.isa.statement import mnemonic_of
from gfxlens.profiles.samples.records import Trace

UNNAMED = "unnamed kernel"


@cache
def _mnemonics(table: str) -> frozenset[str]:
    """A dual-issue pair counts as its two halves."""
    return frozenset(half for mnemonic in read_stored(table).mnemonics for half in mnemonic.split(" :: "))


def fitting_targets(trace: Trace) -> list[Target]:
    """Oldest first, with one target standing for all that share its instructions."""
    used = {half for row in trace.rows for half in mnemonic_of(row.text).split(" :: ")}
    fitting = [TARGETS[table] for table in set(TABLE_NAMES.values()) if used <= _mnemonics(table)]
    return sorted(fitting, key=lambda target: (target.generation, target.name))


class TraceProgram:
    compiler = None

    def __init__(self, trace: Trace, target: Target) -> None:
        self.target = parse_target_id(target.name)
        self._source, self._has_row_numbers = trace.source, trace.has_row_numbers
        self._locations = {row.address: row.location for row in trace.rows}
        name = (trace.addresses[0], f"; {trace.symbol or UNNAMED}")
        self._listing = listing_from_rows([name, *((row.address or 0, row.text) for row in trace.rows)])
        if trace.has_row_numbers:
            hits = {row.address: row.cost.hits or 0 for row in trace.rows}
            lines = self._listing.lines
            self._listing.destinations = destinations(lines, [hits[line.address] for line in lines], target)
        self._code = self._listing.code(target)

    def flow(self) -> Flow:
        return Flow(self._code, [(self._listing.lines[0].address, 0)])

    def kernels(self, device: TargetId | None = None) -> list[Kernel]:
        listing = self._listing
        if self._has_row_numbers:  # rocprofv2 does not list the instruction that ends a wave
            last = listing.lines[-1]
            listing = replace(listing, lines=[*listing.lines, Line(last.address + 1, "s_endpgm", "s_endpgm")])
        return dumped_kernels(listing, self._source, (str(self.target), self.target.processor))

    def sections(self, symbols: set[str]) -> Iterator[CodeSection]:
        yield CodeSection(self._code, {name: (at, 0) for name, at in self._listing.functions.items()})

    def entry(self, symbol: str) -> None:
        """A trace has no descriptors."""

    def call_chains(self, addresses: Sequence[int]) -> list[tuple[str, ...]]:
        return [(location,) if location else () for location in self.locations(addresses)]

    def locations(self, addresses: Sequence[int]) -> list[str | None]:
        return [self._locations.get(address) for address in addresses]
