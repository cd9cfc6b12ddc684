"""Reads a mix of binaries and profiles, and joins them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from gfxlens.analysis.inventory import Inventory, holds_code, narrow_to_kernel, require_gpu_code, take_inventory
from gfxlens.analysis.run.join import join, launched_kernels
from gfxlens.analysis.run.records import Filters, RunSummary
from gfxlens.analysis.selection import Selection, no_such_kernel, select
from gfxlens.binaries.blob import Skipped
from gfxlens.binaries.names import demangle
from gfxlens.errors import UsageError
from gfxlens.files.finding import InputFile, list_files
from gfxlens.files.paths import PathLike
from gfxlens.hardware.devices import Device
from gfxlens.hardware.target_id import parse_target_id
from gfxlens.hardware.targets import TARGETS, Target
from gfxlens.profiles.samples.load import LoadedTraces, load_traces
from gfxlens.profiles.samples.records import Trace
from gfxlens.rules.inspection import inspect_program
from gfxlens.rules.measured import check_hotspot
from gfxlens.rules.rule import Finding
from gfxlens.tools.runs import read_run
from gfxlens.wording import listing

if TYPE_CHECKING:
    from gfxlens.profiles.profile import Profile


class Inputs(Struct):
    files: list[InputFile]
    """Those that are not profiles."""
    inventory: Inventory
    """With a profile, only the kernels that may have run are inspected."""
    run: RunSummary | None = None
    matches: dict[str, int] = {}
    """By hotspot name, the index of its kernel in the inventory."""
    has_traces: bool = False
    traces: list[Trace] = []
    """Those of the selected kernels."""
    unnamed_traces: list[Trace] = []
    """Those that name no kernel, and so were passed over by --kernel."""
    profile: "Profile | None" = None
    """Only on request, since it is large."""

    def trace_target(self, selection: Selection) -> Target | None:
        """The one target that the user states, or else that the profile ran on."""
        stated = {target.processor for target in selection.targets}
        ran_on = {str(launch.target) for one in self.run.hotspots for launch in one.launches} if self.run else set()
        names = stated or {name.partition(":")[0] for name in ran_on}
        return TARGETS.get(names.pop()) if len(names) == 1 else None

    def kernel_findings(self) -> list[Finding]:
        inventory = self.inventory
        if self.run is None:
            return [finding for inspection in inventory.inspections for finding in inspection.findings]
        findings = []
        for hotspot in self.run.hotspots:
            index = self.matches.get(hotspot.name)
            if index is None:
                findings += check_hotspot(hotspot, None, [])
            else:
                findings += check_hotspot(hotspot, inventory.kernels[index], inventory.inspections[index].findings)
        return findings


def read_inputs(
    paths: Sequence[PathLike],
    selection: Selection,
    device: Device | None = None,
    filters: Filters | None = None,
    *,
    with_traces: bool = False,
    keep_profile: bool = False,
) -> Inputs:
    if not paths:
        raise UsageError("give at least one file or folder")
    files, failures = list_files(paths)
    traced = load_traces(files) if with_traces else LoadedTraces(other_files=files)
    loaded = read_run(traced.other_files, selection, device, filters or Filters())
    loaded.profile = loaded.profile if keep_profile else None
    failures += traced.failures
    run, symbols, wanted = loaded.summary, loaded.symbols, selection
    if run:
        ran_on = {launch.target for hotspot in run.hotspots for launch in hotspot.launches}
        targets = () if None in ran_on else tuple(parse_target_id(str(target), lenient=True) for target in ran_on)
        wanted = replace(selection, targets=selection.targets or targets, launched=launched_kernels(run, symbols))
    elif filters and filters != Filters():
        raise UsageError("--window, --range, --gpu and --min-duration need a profile")
    inventory = take_inventory(loaded.other_files, wanted, inspect_program)
    inventory.skipped += [Skipped(one.source, "unreadable", one.cause) for one in failures + loaded.failures]
    inputs = Inputs(loaded.other_files, inventory, run, profile=loaded.profile)
    _select_traces(inputs, traced.traces, selection.kernel)
    if run is None:
        if not traced.traces:
            require_gpu_code(inventory, paths)
        narrow_to_kernel(inventory, selection.kernel)
    elif holds_code(inventory):
        inputs.matches = join(run, symbols, inventory.kernels)
        if inventory.offers and not inventory.code_objects:
            ran, held = listing(map(str, wanted.targets)), listing(inventory.targets)
            run.notes.append(
                f"The binaries have code for {held}, but the profile is from {ran}, so nothing is matched."
            )
    return inputs


def _select_traces(inputs: Inputs, traces: list[Trace], pattern: str | None) -> None:
    inputs.traces, inputs.has_traces = traces, bool(traces)
    if pattern is None or not traces:
        return
    inputs.unnamed_traces = [trace for trace in traces if trace.symbol is None]
    named = [trace for trace in traces if trace.symbol]
    inputs.traces = select(named, pattern, lambda trace: (demangle(trace.symbol or ""), trace.symbol or ""))
    if not (inputs.traces or inputs.run or holds_code(inputs.inventory)):
        if not named:
            raise UsageError("the trace names no kernel; leave out --kernel")
        raise no_such_kernel(pattern, (demangle(trace.symbol or "") for trace in named))
