"""Lays a trace over a kernel's listing."""

from msgspec.structs import replace

from gfxlens.analysis.kernel_detail import ListedInstruction
from gfxlens.analysis.stalls.records import TraceSummary
from gfxlens.profiles.samples.records import Trace


def aligned(trace: Trace, symbol: str, addresses: list[int], locations: list[str | None]) -> Trace:
    """The trace under the name, and at the addresses and source lines, of the kernel that has its instructions."""
    places = zip(trace.rows, addresses, locations, strict=False)  # padding may follow
    rows = [replace(row, address=address, location=location or row.location) for row, address, location in places]
    return replace(trace, symbol=symbol, rows=rows)


def annotate(instructions: list[ListedInstruction], trace: Trace, summary: TraceSummary) -> None:
    """`trace` is aligned."""
    waits = {wait.address: [op.address for op in wait.waits_for if op.address is not None] for wait in summary.waits}
    rows = {row.address: row for row in trace.rows}
    for instruction in instructions:
        if row := rows.get(instruction.address):
            instruction.cost, instruction.location = row.cost, row.location
            instruction.waits_for = waits.get(instruction.address)
