"""What every tool that gives a verdict starts from."""

from collections.abc import Collection, Sequence

from gfxlens.analysis.depth import Depth
from gfxlens.analysis.loading import load_workload
from gfxlens.analysis.run.records import RunOptions
from gfxlens.analysis.selection import Selection
from gfxlens.analysis.workload import Workload
from gfxlens.files.paths import PathLike
from gfxlens.inputs.sources import Role
from gfxlens.rules.engine import judge
from gfxlens.rules.inspection import inspect_and_hash, inspect_program


def judged_workload(
    paths: Sequence[PathLike],
    selection: Selection,
    options: RunOptions | None = None,
    recordings: Collection[Role] = ("profile", "samples"),
    *,
    hashes_code: bool = False,
    depth: Depth = "default",
) -> Workload:
    inspect = inspect_and_hash if hashes_code else inspect_program
    workload = load_workload(paths, selection, recordings=recordings, options=options, inspect=inspect)
    judge(workload, depth)
    return workload
