"""Lists the kernels in binaries."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Raw, Struct

from gfxlens.analysis.loading import load_binaries, load_workload, passed_over
from gfxlens.analysis.selection import Selection
from gfxlens.binaries.blob import Skipped
from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.names import short_name
from gfxlens.errors import UsageError
from gfxlens.files.paths import PathLike
from gfxlens.hardware.targets import MAX_WORKGROUP_SIZE
from gfxlens.inputs.sources import FileUse
from gfxlens.tools.devices import resolve_targets
from gfxlens.tools.marking import read_only
from gfxlens.wording import count, listing

Names = str | Sequence[str] | None


def _most_first(value: float | None) -> float:
    return 1 if value is None else -value


SORT_KEYS: dict[str, Callable[[Kernel], Any]] = {
    "spills": lambda kernel: (
        _most_first(kernel.vgpr_spills or 0),
        _most_first(kernel.scratch_bytes),
        _most_first(kernel.total_vgprs),
    ),
    "scratch": lambda kernel: _most_first(kernel.scratch_bytes),
    "vgprs": lambda kernel: _most_first(kernel.total_vgprs),
    "sgprs": lambda kernel: _most_first(kernel.sgprs),
    "lds": lambda kernel: _most_first(kernel.lds_bytes),
    "size": lambda kernel: _most_first(kernel.code_bytes),
    "occupancy": lambda kernel: (kernel.occupancy.waves_per_simd is None, kernel.occupancy.waves_per_simd),
    "name": lambda kernel: (kernel.name.removeprefix("void "), kernel.target),
}


class KernelList(Struct):
    kernels: list[Kernel]
    skipped: list[Skipped]
    code_objects: int
    targets: list[str]
    """All that the inputs hold, selected or not."""
    host_only_files: int
    other_files: int
    files: list[FileUse] = []


WorkgroupSize = int | tuple[int, int, int] | None
"""A number of threads, or its dimensions."""


def make_selection(target: Names, device: Names, kernel: str | None, workgroup_size: WorkgroupSize) -> Selection:
    shape = None
    if isinstance(workgroup_size, tuple):
        shape, workgroup_size = workgroup_size, math.prod(max(size, 0) for size in workgroup_size)
    if workgroup_size is not None and not 1 <= workgroup_size <= MAX_WORKGROUP_SIZE:
        raise UsageError(f"the workgroup size must be from 1 to {MAX_WORKGROUP_SIZE:,}, not {workgroup_size:,}")
    names = [name for given in (target, device) for name in ([given] if isinstance(given, str) else given or ())]
    return Selection(resolve_targets(names), kernel, workgroup_size, workgroup_shape=shape)


@read_only
def list_kernels(
    paths: Sequence[PathLike],
    selection: Selection,
    *,
    sort: str | None = None,
    spilling: bool = False,
    only_for_json: bool = False,
) -> KernelList:
    """The kernels of every code object, in the order of the files unless sorted.

    With `only_for_json` they may be left encoded, which saves a quarter of the time on a big library.
    """
    if sort is not None and sort not in SORT_KEYS:
        raise UsageError(f"cannot sort by {sort!r}; use {listing(SORT_KEYS, last='or')}")
    kernels: list[Any]
    if only_for_json and not (sort or spilling or selection.kernel is not None):
        sources, found = load_binaries(paths, selection)
        kernels = [Raw(array[1:-1]) for array in found.kernels_json if len(array) > len("[]")]
    else:
        workload = load_workload(paths, selection, recordings=())
        sources, found = workload.sources, workload.inventory
        kernels = [kernel for kernel in workload.built_kernels if kernel.vgpr_spills or not spilling]
    if sort:
        kernels.sort(key=SORT_KEYS[sort])
    return KernelList(kernels, sources.skipped, found.code_objects, found.targets, *passed_over(sources), sources.files)


@read_only
def read_kernels(*paths: PathLike, target: Names = None, kernel: str | None = None) -> list[Kernel]:
    """One Kernel for each kernel in each code object under the paths.

    `target` keeps the code that runs on one or more processors. `kernel` is a name, or else a part of one or a glob.
    """
    return list_kernels(paths, make_selection(target, None, kernel, None)).kernels


def one_kernel(kernels: list[Kernel], selection: Selection, targets: list[str]) -> list[Kernel]:
    """The builds of the one kernel that was asked for."""
    if not kernels:
        wanted = f" for {listing(map(str, selection.targets), last='or')}" if selection.targets else ""
        raise UsageError(f"there is no kernel{wanted}; the input has code for {listing(targets) or 'nothing'}")
    by_symbol = {kernel.symbol: kernel.name for kernel in kernels}
    if len(by_symbol) > 1:
        names = list(dict.fromkeys(map(short_name, by_symbol.values())))
        choices = listing(map(repr, names if len(names) == len(by_symbol) else by_symbol), most=4, last="or")
        raise UsageError(f"{count(len(by_symbol), 'kernel')} match; choose one with --kernel: {choices}")
    return kernels
