"""Chrome traces from the PyTorch profiler (Kineto), of one process or of several ranks merged by TraceLens."""

from collections import defaultdict
from typing import TYPE_CHECKING

from gfxlens.imports import expecting
from gfxlens.profiles.columns import Stack
from gfxlens.profiles.json_faults import naming_faults
from gfxlens.profiles.kineto.events import Header
from gfxlens.profiles.kineto.pieces import sorted_pieces
from gfxlens.profiles.kineto.sorting import Table
from gfxlens.profiles.source import ProfileFile

if TYPE_CHECKING:
    from gfxlens.profiles.profile import Profile

_NEEDED_NEXT = ("gfxlens.profiles.kineto.assembly", "numpy.ma")  # Polars imports the second for its first array
_NO_KERNELS = (
    "holds no kernel dispatches. Record with `torch.profiler.profile(activities=[ProfilerActivity.CPU, "
    "ProfilerActivity.CUDA])` while kernels run"
)


def read(file: ProfileFile) -> "Profile | None":
    """The trace of a graph's capture is the only one that may be without dispatches."""
    with naming_faults(file):
        if (stacked := _stacked(file)) is None:
            return None
        from gfxlens.profiles.kineto.assembly import assembled

        profile = assembled(file, *stacked)
    if profile.dispatches.is_empty() and profile.captured.is_empty():
        raise file.empty(_NO_KERNELS)
    return profile


def _stacked(file: ProfileFile) -> tuple[Header, dict[Table, Stack]] | None:
    """None for another tool's file. This needs no Polars, so the workers start sooner."""
    stacks: dict[Table, Stack] = defaultdict(Stack)
    header, is_kineto, fault = Header(), False, None
    with expecting(*_NEEDED_NEXT):
        for piece in sorted_pieces(file):
            header = header.updated(piece.header)
            is_kineto, fault = is_kineto or piece.is_kineto, fault or piece.fault
            if is_kineto and fault:
                raise file.error(fault)
            for name, columns in piece.tables.items():
                stacks[name].add(columns)
    return (header, stacks) if is_kineto else None
