"""What every tool that gives a verdict starts from."""

from collections.abc import Collection, Sequence
from functools import partial

from gfxlens.analysis.depth import Depth
from gfxlens.analysis.loading import Inspector, load_workload
from gfxlens.analysis.run.records import RunOptions
from gfxlens.analysis.selection import Selection
from gfxlens.analysis.workload import Workload
from gfxlens.files.paths import PathLike
from gfxlens.imports import expecting
from gfxlens.inputs.sources import Role


def judged_workload(
    paths: Sequence[PathLike],
    selection: Selection,
    options: RunOptions | None = None,
    recordings: Collection[Role] = ("profile", "samples"),
    *,
    hashes_code: bool = False,
    earlier: Workload | None = None,
    depth: Depth = "default",
) -> Workload:
    """With `hashes_code`, what is the same as in the `earlier` build is taken from there."""
    load = partial(load_workload, paths, selection, recordings=recordings, options=options)
    if hashes_code:
        from gfxlens.rules.hashing import EarlierBuild, inspect_and_hash

        before = EarlierBuild(earlier if earlier and earlier.selection == selection else None)
        workload = load(inspector=lambda: partial(inspect_and_hash, known=before.object_hashes))
        before.fill_in(workload)
    else:
        with expecting("gfxlens.rules.engine"):
            workload = load(inspector=_inspector)
    from gfxlens.rules.engine import judge

    judge(workload, depth)
    return workload


def _inspector() -> Inspector:
    from gfxlens.rules.inspection import inspect_programs

    return inspect_programs
