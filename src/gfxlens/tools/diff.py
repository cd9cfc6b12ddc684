"""What changed between two builds, two targets or two runs."""

from collections.abc import Sequence
from itertools import zip_longest

from msgspec import Struct
from msgspec.structs import asdict, replace

from gfxlens.analysis.compare.builds import changes_between, figures_of
from gfxlens.analysis.compare.pairing import pair
from gfxlens.analysis.compare.runs import TimeChange, compare_runs
from gfxlens.analysis.run.records import RunSummary
from gfxlens.analysis.selection import Selection
from gfxlens.binaries.blob import Skipped
from gfxlens.binaries.names import demangle
from gfxlens.errors import InputError, UsageError
from gfxlens.files.paths import PathLike
from gfxlens.gate.regressions import Comparison, compare_builds, snapshot
from gfxlens.isa.loop_cost import Loop
from gfxlens.rules.engine import apply, ranked
from gfxlens.rules.measured import weigh
from gfxlens.rules.registry import TIME_RULES
from gfxlens.tools.devices import resolve_targets
from gfxlens.tools.inputs import Inputs, read_inputs
from gfxlens.tools.marking import read_only
from gfxlens.tools.show import loops_of
from gfxlens.wording import listing


class Side(Struct):
    kernels: int
    targets: list[str]
    compilers: list[str]
    devices: list[str]


class LoopPair(Struct):
    old: Loop | None
    new: Loop | None


class Diff(Comparison, kw_only=True):
    old: Side
    new: Side
    overall: TimeChange | None = None
    """With two profiles, as is `times`."""
    times: list[TimeChange] = []
    loops: list[LoopPair] | None = None
    """When one kernel is compared."""
    skipped: list[Skipped]

    @property
    def has_regression(self) -> bool:
        return any(finding.severity != "note" for finding in self.findings)


@read_only
def diff(
    old: Sequence[PathLike],
    new: Sequence[PathLike],
    selection: Selection,
    targets: tuple[str, str] | None = None,
    threshold: float = 0.05,
) -> Diff:
    """Each side is binaries, a profile, or both. `targets` compares the first of the old with the second of the new."""
    selections = [replace(selection, targets=resolve_targets([one])) for one in targets] if targets else [selection] * 2
    before, after = (read_inputs(paths, wanted) for paths, wanted in zip((old, new), selections, strict=True))
    if (before.run is None) != (after.run is None):
        raise UsageError("one side is a profile and the other is not; compare two builds, or two profiles")
    for inputs, paths in ((before, old), (after, new)):
        _require_something(inputs, paths, must_have_kernels=inputs is before or targets is not None)
    has_code = bool(before.inventory.kernels and (after.inventory.kernels or after.run is None))
    if before.run and after.run:
        for inputs in (before, after):  # only kernels that are known to have run
            ran, inventory = set(inputs.matches.values()), inputs.inventory
            inventory.inspections = [one if index in ran else None for index, one in enumerate(inventory.inspections)]
    comparison = (
        compare_builds(snapshot(before.inventory), after.inventory, across_targets=bool(targets or after.run))
        if has_code
        else Comparison()
    )
    result = Diff(
        **asdict(comparison),
        old=_side(before),
        new=_side(after),
        skipped=before.inventory.skipped + after.inventory.skipped,
    )
    if before.run and after.run:
        _add_times(result, before, after, before.run, after.run, threshold)
    elif len(before.inventory.kernels) == len(after.inventory.kernels) == 1:
        loops = (
            loops_of(inputs, inputs.inventory.kernels[0], wanted)
            for inputs, wanted in zip((before, after), selections, strict=True)
        )
        result.loops = _pair_loops(*loops)
    return result


def _require_something(inputs: Inputs, paths: Sequence[PathLike], *, must_have_kernels: bool) -> None:
    where = listing(map(str, paths), most=2)
    if inputs.run and inputs.run.kernel_time_ns is None:
        raise InputError(where, f"has no durations to compare. {' '.join(inputs.run.notes)}")
    if inputs.run is None and must_have_kernels and not inputs.inventory.kernels:
        raise InputError(where, f"has no kernels to compare; it holds code for {listing(inputs.inventory.targets)}")


def _side(inputs: Inputs) -> Side:
    inventory, run = inputs.inventory, inputs.run
    targets = sorted({kernel.target for kernel in inventory.kernels})
    kernels = len(run.hotspots) if run else len(inventory.kernels)
    return Side(kernels, targets, sorted(inventory.compilers), sorted(set(run.devices)) if run else [])


def _add_times(result: Diff, before: Inputs, after: Inputs, old: RunSummary, new: RunSummary, threshold: float) -> None:
    result.overall, rows = compare_runs(old, new, threshold)
    static, findings = result.findings, []
    for earlier, later, change in rows:
        result.times.append(change)
        if not (earlier and later):
            continue
        indices = before.matches.get(earlier.name), after.matches.get(later.name)
        if indices[0] is not None and indices[1] is not None:
            figures = (
                figures_of(side.inventory.kernels[index], side.inventory.inspections[index].summary)
                for side, index in ((before, indices[0]), (after, indices[1]))
            )
            change.static_changes = changes_between(*figures)
            kernel = after.inventory.kernels[indices[1]]
            explaining = [one for one in static if (one.symbol, one.target) == (kernel.symbol, kernel.target)]
            for finding in explaining:  # the measurement has the last word
                finding.time_ns = max(round(change.added_ns), 0)
                finding.severity = finding.severity if change.verdict == "slower" else "note"
        else:
            explaining = []
        measured = apply(TIME_RULES, change)
        for finding in measured:
            finding.kernel = demangle(later.name)
        findings += weigh(measured + explaining, later)
    result.findings = ranked(findings + apply(TIME_RULES, result.overall))


def _pair_loops(old: list[Loop], new: list[Loop]) -> list[LoopPair]:
    """By source line where that is unambiguous, and otherwise in order within each depth."""
    pairs, old_left, new_left = pair(
        old, new, [lambda loop: (loop.location and loop.location.rpartition("/")[2], loop.depth)]
    )
    loops = [LoopPair(*both) for both in pairs]
    for depth in {loop.depth for loop in old_left + new_left}:
        sides = ([loop for loop in left if loop.depth == depth] for left in (old_left, new_left))
        loops += [LoopPair(*both) for both in zip_longest(*sides)]
    order = {id(loop): position for position, loop in enumerate(new + old)}
    return sorted(loops, key=lambda one: order[id(one.new or one.old)])
