"""All that the inputs say, kernel by kernel. Every command and every format is a view of this."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from gfxlens.analysis.finding import Finding
from gfxlens.analysis.selection import Selection
from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.names import demangle
from gfxlens.binaries.program import Program
from gfxlens.inputs.inventory import Inventory
from gfxlens.inputs.shelf import Shelf
from gfxlens.inputs.sources import Sources

if TYPE_CHECKING:  # listing kernels does without these, some of which load numpy or Polars
    from gfxlens.analysis.access.records import AccessReport
    from gfxlens.analysis.code import KernelCode
    from gfxlens.analysis.code_summary import CodeSummary
    from gfxlens.analysis.compare.loops import PricedLoop
    from gfxlens.analysis.kernel_values import MainAccount
    from gfxlens.analysis.run.file_timeline import FileTimeline
    from gfxlens.analysis.run.records import Hotspot, Launchers, RunSummary
    from gfxlens.analysis.stalls.records import Traced, TraceSummary


class Inspection(Struct, gc=False):
    """What the rules made of one kernel's resources and code."""

    findings: list[Finding]
    summary: "CodeSummary | None"


class KernelCase(Struct, eq=False, gc=False):
    """One kernel with its code, its time and its traces, as far as the inputs have each."""

    kernel: Kernel | None = None
    """From a binary, or else from the listing in a thread trace."""
    home: Shelf | Program | None = None
    """Where its code is."""
    inspection: Inspection | None = None
    is_deep: bool = False
    """Whether it got the deeper look."""
    accesses: "AccessReport | None" = None
    """From that, unless it was screened out or is too large to follow."""
    main_account: "MainAccount | None" = None
    """From that too, for a kernel of a profile."""
    loops: "Sequence[PricedLoop]" = ()
    """From that too, for a comparison of builds. The main one comes first."""
    hotspot: "Hotspot | None" = None
    traces: "tuple[Traced, ...]" = ()
    """One for each traced dispatch."""
    findings: tuple[Finding, ...] = ()
    """All that concern it, once it has been judged."""
    remarks: tuple[str, ...] = ()
    """What could not be joined to it, and why."""
    on_oldest_target: "KernelCase | None" = None
    """If several targets fit its trace, this case assumes the newest, and that one the oldest."""
    _code: "KernelCode | None" = None

    @property
    def has_binary(self) -> bool:
        return isinstance(self.home, Shelf)

    @property
    def is_target_assumed(self) -> bool:
        return self.on_oldest_target is not None

    @property
    def built(self) -> Kernel | None:
        """The kernel, if a binary states its resources."""
        return self.kernel if self.has_binary else None

    @property
    def name(self) -> str | None:
        """None for samples that name no kernel."""
        if self.built:
            return self.built.name
        named = self.hotspot.name if self.hotspot else self.traces[0].trace.symbol
        return named and demangle(named)

    @property
    def program(self) -> Program:
        assert self.kernel and self.home
        return self.home.program(self.kernel.source) if isinstance(self.home, Shelf) else self.home

    @property
    def code(self) -> "KernelCode | None":
        """Decoded on first use. None without a kernel, or where its target is unknown."""
        if self._code is None and self.kernel:
            from gfxlens.analysis.code import map_code

            (self._code,) = map_code(self.program, [self.kernel])
        return self._code


class Workload(Struct):
    selection: Selection
    sources: Sources
    inventory: Inventory
    cases: list[KernelCase]
    """With a profile or a thread trace, what ran, and otherwise every kernel. --kernel has been applied."""
    run: "RunSummary | None" = None
    timelines: "list[FileTimeline]" = []
    """The spans of each profile, on request, as are the launchers."""
    launchers: "Launchers" = {}
    is_what_ran: bool = False
    findings: list[Finding] = []
    """Those of the cases, the run and the build, most important first, once it has been judged."""

    @property
    def built_kernels(self) -> list[Kernel]:
        """Those of the binaries that --kernel selects, or all if it is the run that it narrows."""
        return self.inventory.kernels if self.is_what_ran else [built for case in self.cases if (built := case.built)]

    @property
    def traces(self) -> "list[TraceSummary]":
        """Longest first."""
        summaries = (traced.summary for case in self.cases for traced in case.traces)
        return sorted(summaries, key=lambda summary: -summary.total.time)
