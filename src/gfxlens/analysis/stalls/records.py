"""The stalls of one trace. Each `share` is of the trace's stalls, or of its time if stalls were not recorded."""

from msgspec import Struct

from gfxlens.profiles.samples.records import Cost, Kind, Trace


class Group(Struct):
    name: str
    share: float
    cost: Cost


class Operation(Struct):
    address: int | None
    text: str
    location: str | None


class Stall(Operation):
    share: float
    cost: Cost
    waits_for: list[Operation]
    """For a wait, the memory operations that must finish, oldest first."""


class TracedLoop(Struct):
    address: int
    location: str | None
    depth: int
    share: float
    cost: Cost
    """Inner loops included."""
    iterations: int | None
    """Summed over the traced waves."""
    cycles_per_iteration: float | None
    min_cycles: int
    bound_by: str


class TraceSummary(Struct, kw_only=True):
    source: str
    kind: Kind
    kernel: str | None
    symbol: str | None
    binary: str | None = None
    """The code object that it was joined to, whose addresses it then has."""
    targets: list[str]
    """The one that is known, or all that have its instructions."""
    target_is_assumed: bool
    verdict: str
    instructions: int
    dispatches_sampled: int | None
    total: Cost
    by_class: list[Group]
    by_line: list[Group]
    stall_reasons: dict[str, int]
    loops: list[TracedLoop]
    top_instructions: list[Stall]
    waits: list[Stall]
    """Every wait that stalled and whose operations are known, longest first."""
    notes: list[str]


class Traced(Struct):
    """One dispatch of a kernel."""

    trace: Trace
    summary: TraceSummary
