"""The counters of a run, from all of its passes."""

import polars as pl
from msgspec.structs import replace

from gfxlens.inputs.runs import Run
from gfxlens.profiles.counters import by_kernel, of_passes
from gfxlens.profiles.profile import Profile


def counters_of(run: Run) -> Profile:
    """The first pass, with the counters and ceilings of all. The processes of one pass are averaged."""
    passes = [[file.profile for file in files if file.profile] for files in run.passes]
    profiles = [profile for processes in passes for profile in processes]
    described = next((one for one in profiles if any(gpu.target for gpu in one.gpus)), profiles[0])
    is_one_kind = len({(gpu.target, gpu.device) for gpu in described.gpus}) == 1
    return replace(
        described,
        counters=of_passes([_over_processes(processes) for processes in passes]),
        ceilings=next((profile.ceilings for profile in profiles if profile.ceilings and is_one_kind), {}),
    )


def _over_processes(processes: list[Profile]) -> pl.DataFrame:
    if len(processes) == 1:
        return processes[0].counters
    weighted = (one.counters.join(one.dispatches.group_by("name").len("dispatches"), on="name") for one in processes)
    return by_kernel(pl.concat(weighted))
