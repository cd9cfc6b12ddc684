"""From paths to a Workload. This is the only join of binaries, profiles and traces, and the only use of --kernel."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import chain, compress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from gfxlens.analysis.selection import Selection, no_such_kernel, select
from gfxlens.analysis.workload import Inspection, KernelCase, Workload
from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.names import demangle
from gfxlens.binaries.program import Chosen
from gfxlens.errors import InputError, UsageError
from gfxlens.files.paths import PathLike, path_text
from gfxlens.hardware.target_id import parse_target_id
from gfxlens.inputs.classify import FOR_ANALYZE, JAX_EXPORT, MISNAMED, classify
from gfxlens.inputs.inventory import NO_GPU_CODE, Inventory, take_inventory
from gfxlens.inputs.names import is_wave_name
from gfxlens.inputs.sources import Role, Sources
from gfxlens.wording import count, listing

if TYPE_CHECKING:  # listing kernels loads none of the code for recordings
    from gfxlens.analysis.run.recorded import Recorded
    from gfxlens.analysis.run.records import RunOptions
    from gfxlens.profiles.samples.records import Trace

Inspector = Callable[[list[Chosen], Selection], list[list[Inspection]]]


def load_workload(
    paths: Sequence[PathLike],
    selection: Selection,
    *,
    recordings: Collection[Role] = ("profile", "samples"),
    options: "RunOptions | None" = None,
    inspector: Callable[[], Inspector] | None = None,
) -> Workload:
    """What `inspector` returns runs beside the reading, in the workers, on the kernels that may be wanted.

    It is called only if there is code, and before the workers start, so that they inherit what it imports.
    """
    from gfxlens.analysis.run.records import Filters, RunOptions

    sources, options = classify(paths, recordings), options or RunOptions()
    traces, recorded = _read_traces(sources), _read_profiles(sources, options, selection)
    if recorded is None and options.filters != Filters():
        raise UsageError("--window, --range, --gpu and --min-duration need a profile")
    is_what_ran = bool(recorded) or any(trace.has_addresses for trace in traces)
    wanted = _what_may_have_run(selection, recorded, has_traces=bool(traces)) if is_what_ran else selection
    inspect = inspector() if inspector and sources.with_role("binary", "listing") else None
    inventory = _read_binaries(sources, wanted, inspect)
    if not (recorded or traces):
        require_gpu_code(inventory, sources, paths)
    workload = Workload(selection, sources, inventory, [], is_what_ran=is_what_ran)
    if traces:
        from gfxlens.analysis.stalls.joining import traced_cases

        workload.cases = traced_cases(traces, workload, recorded.summary if recorded else None)
    if recorded:
        from gfxlens.analysis.run import join

        workload.run, workload.timelines = recorded.summary, recorded.timelines
        workload.launchers = recorded.launchers
        workload.cases = join.with_hotspots(workload, recorded.symbols)
    if is_what_ran:
        _pass_over_what_did_not_run(workload)
    else:
        workload.cases += _built_cases(inventory)
    if selection.kernel is not None:
        _apply_kernel(workload, selection.kernel, recorded)
    if workload.run and inventory.has_code:
        join.report(workload, wanted.targets)
    return workload


def load_binaries(paths: Sequence[PathLike], selection: Selection) -> tuple[Sources, Inventory]:
    """For listing every kernel, which needs no cases and leaves the kernels encoded."""
    sources = classify(paths, recordings=())
    inventory = _read_binaries(sources, selection, None)
    require_gpu_code(inventory, sources, paths)
    return sources, inventory


def require_gpu_code(inventory: Inventory, sources: Sources, paths: Sequence[PathLike]) -> None:
    if inventory.has_code:
        return
    if broken := [skipped for skipped in sources.skipped if skipped.kind not in ("no-gpu-code", "not-a-file")]:
        others = f" ({count(len(broken) - 1, 'more file')} failed too)" if len(broken) > 1 else ""
        raise InputError(broken[0].source, broken[0].reason + others)
    for use in sources.files:
        if use.reason and use.reason.startswith((FOR_ANALYZE, JAX_EXPORT, MISNAMED)):
            raise InputError(use.path, use.reason)
        if is_wave_name(use.path.rpartition("/")[2]) and not sources.with_role("samples"):
            raise InputError(use.path, "a wave file is read only with the code.json of its folder; give that folder")
    hosts, others_number = passed_over(sources)
    kinds = [count(hosts, "intact host binary or archive", "intact host binaries or archives")] if hosts else []
    kinds += [count(others_number, "other file")] if others_number else []
    raise InputError(
        listing(map(path_text, paths), most=3), f"no AMD GPU code in {listing(kinds) or 'an empty folder'}"
    )


def passed_over(sources: Sources) -> tuple[int, int]:
    """How many host binaries hold no GPU code, and how many files are no binaries or recordings at all."""
    hosts = sum(use.reason == NO_GPU_CODE for use in sources.files)
    reported = {skipped.source for skipped in sources.skipped}
    unused = (use for use in sources.files if not use.is_used and use.path not in reported)
    return hosts, sum(use.role in ("other", "companion") for use in unused)


def _read_traces(sources: Sources) -> "list[Trace]":
    if not sources.with_role("samples"):
        return []
    from gfxlens.inputs.samples import read_samples

    return [trace for own in read_samples(sources).values() for trace in own]


def _read_profiles(sources: Sources, options: "RunOptions", selection: Selection) -> "Recorded | None":
    if not sources.with_role("profile"):
        return None
    from gfxlens.analysis.run.recorded import read_recorded

    return read_recorded(
        sources, options, str(selection.only_target) if selection.only_target else None, selection.kernel
    )


def _what_may_have_run(selection: Selection, recorded: "Recorded | None", *, has_traces: bool) -> Selection:
    if recorded is None:
        return replace(selection, launched={})
    from gfxlens.analysis.run.join import launched_kernels

    ran_on = {launch.target for hotspot in recorded.summary.hotspots for launch in hotspot.launches}
    targets = () if None in ran_on or has_traces else tuple(parse_target_id(str(one), lenient=True) for one in ran_on)
    launched = launched_kernels(recorded.summary, recorded.symbols)
    return replace(selection, targets=selection.targets or targets, launched=launched)


def _read_binaries(sources: Sources, wanted: Selection, inspect: Inspector | None) -> Inventory:
    visit = partial(_visit, selection=wanted, inspect=inspect)
    return take_inventory(
        sources, wanted.targets, visit if inspect or wanted.workgroup_size or wanted.launched else None
    )


def _visit(programs: list[Chosen], selection: Selection, inspect: Inspector | None) -> list[list[Inspection | None]]:
    if selection.workgroup_size or selection.launched:
        for kernel in chain.from_iterable(kernels for _, kernels in programs):
            _set_as_launched(kernel, selection)
    if inspect is None:
        return [[] for _ in programs]
    masks = [list(map(selection.wants, kernels)) for _, kernels in programs]
    wanted = [
        Chosen(program, list(compress(kernels, mask)))
        for (program, kernels), mask in zip(programs, masks, strict=True)
        if any(mask)
    ]
    results = chain.from_iterable(inspect(wanted, selection))
    return [[next(results) if is_wanted else None for is_wanted in mask] for mask in masks]


def _set_as_launched(kernel: Kernel, selection: Selection) -> None:
    is_stated = kernel.producer == "triton" and kernel.lds_bytes is not None  # a namesake may have used more
    if (launched := selection.launch_of(kernel)) and launched.lds_bytes is not None and not is_stated:
        kernel.lds_bytes = max(launched.lds_bytes, kernel.static_lds_bytes or 0)
    if threads := selection.launch_size(kernel):
        kernel.occupancy = kernel.occupancy_at(threads)


def _built_cases(inventory: Inventory) -> list[KernelCase]:
    inspections = inventory.visits or [None] * len(inventory.kernels)
    shelf = inventory.shelf
    return [KernelCase(kernel, shelf, found) for kernel, found in zip(inventory.kernels, inspections, strict=True)]


def _pass_over_what_did_not_run(workload: Workload) -> None:
    shelf = workload.inventory.shelf
    joined = {shelf.file_of(case.built.source) for case in workload.cases if case.built}
    for source in workload.sources.with_role("binary", "listing"):
        if source.use.is_used and source not in joined:
            source.pass_over("none of its kernels is known to have run")


def _apply_kernel(workload: Workload, pattern: str, recorded: "Recorded | None") -> None:
    symbols = recorded.symbols if recorded else {}
    chosen = _named(workload.cases, pattern, symbols)
    candidates = workload.cases
    if not chosen and workload.is_what_ran and recorded is None:  # the user asks for a kernel that was not traced
        candidates = [*candidates, *_built_cases(workload.inventory)]
        chosen, workload.is_what_ran = _named(candidates, pattern, symbols), False
        for case in chosen:
            workload.inventory.shelf.file_of(case.kernel.source if case.kernel else "").mark_used()
            case.remarks += ("No stalls are shown: no trace given has the instructions of this kernel.",)
    if not chosen and candidates:
        if names := [name for case in candidates if (name := case.name)]:
            raise no_such_kernel(pattern, names)
        raise UsageError("the trace names no kernel; leave out --kernel")
    workload.cases = chosen
    if recorded:
        _narrow_run(workload, recorded)


def _named(cases: list[KernelCase], pattern: str, symbols: dict[str, str]) -> list[KernelCase]:
    """A profiler may have kept less of a name than the binary, or more than the trace, and any of them will do."""
    names: list[tuple[str, str, KernelCase]] = []
    for case in cases:
        if kernel := case.built:
            names.append((kernel.name, kernel.symbol, case))
        if hotspot := case.hotspot:
            names.append((demangle(hotspot.name), symbols.get(hotspot.name, hotspot.name), case))
        if case.traces and (symbol := case.traces[0].trace.symbol):
            names.append((demangle(symbol), symbol, case))
    return list(dict.fromkeys(case for *_, case in select(names, pattern, lambda named: named[:2])))


def _narrow_run(workload: Workload, recorded: "Recorded") -> None:
    """Shares and idle time remain those of the whole run."""
    from gfxlens.analysis.models.modules import module_tree
    from gfxlens.analysis.run.merging import merged_parts
    from gfxlens.analysis.run.records import whole

    run, hotspots = recorded.summary, [case.hotspot for case in workload.cases if case.hotspot]
    if not hotspots:
        workload.run, workload.timelines = None, []
        for source in workload.sources.with_role("profile", "companion"):
            if source.use.run is not None:
                source.pass_over("its run has no such kernel")
        return
    names = {hotspot.name for hotspot in hotspots}
    callers = [caller for caller in recorded.callers if caller.kernel in names]
    totals = [hotspot.total_ns for hotspot in hotspots if hotspot.total_ns is not None]
    run.hotspots, run.dispatches = hotspots, sum(hotspot.calls for hotspot in hotspots)
    run.kernel_time_ns = whole(round(sum(totals), 3)) if len(totals) == len(hotspots) else None
    run.shapes = [shape for shape in run.shapes if not names.isdisjoint(shape.kernels)]
    run.ranges = merged_parts([caller.part for caller in callers if caller.kind == "range"])
    run.operators = merged_parts([caller.part for caller in callers if caller.kind == "operator"])
    run.modules = module_tree(caller.part for caller in callers if caller.kind == "module")
