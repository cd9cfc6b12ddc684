"""What the page and Perfetto need of one file, beyond its summary."""

from typing import NamedTuple

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from gfxlens.analysis.ranks.digest import by_group
from gfxlens.analysis.run.intervals import Times, spans
from gfxlens.analysis.run.kinds import names_by_kind
from gfxlens.analysis.run.records import Launcher, Launchers
from gfxlens.profiles.profile import Profile
from gfxlens.profiles.times import in_order

OWNER_COLUMNS = ("operator", "module")
CollectiveEnds = dict[tuple[str, ...], Times]
"""By a process group's name and its operations in order, which ranks must share to be matched."""


class Attributed(NamedTuple):
    dispatches: pl.DataFrame
    """With `step`, and with their owners if the profile has any."""
    steps: pl.DataFrame
    """As `measure_steps` gives them."""


class FileTimeline(Struct):
    profile: Profile
    """As the filters leave it. Each dispatch has its `step`, `operator` and `module`."""
    origin_ns: int
    """The first dispatch before any filter, from which --window counts."""
    steps: pl.DataFrame
    collective_ends: CollectiveEnds
    """Before any filter too, since a window need not cut all ranks at the same call."""
    is_sample: bool = False
    """Whether it is one of a few that stand for many files."""


def file_timeline(whole: Profile, narrowed: Profile, attributed: Attributed) -> FileTimeline:
    """Without what only ownership needs, which is most of a PyTorch trace."""
    dispatches = attributed.dispatches
    lacking = (pl.lit(None, pl.Categorical).alias(owner) for owner in OWNER_COLUMNS if owner not in dispatches.columns)
    kept = replace(narrowed, frames=narrowed.frames.clear(), arguments=[], captures=[], graphs=None)
    kept.dispatches = dispatches.with_columns(lacking)
    origin_ns = whole.dispatches.select(pl.col("start_ns").min()).item() or 0
    return FileTimeline(kept, origin_ns, attributed.steps, _collective_ends(whole))


def launchers_of(dispatches: pl.DataFrame, min_duration_ns: float) -> Launchers:
    if OWNER_COLUMNS[0] not in dispatches.columns:
        return {}
    time = pl.col("duration_ns")
    totals = dispatches.filter(time >= min_duration_ns).group_by("name", *OWNER_COLUMNS, maintain_order=True)
    return {Launcher(*names): (time_ns, calls) for *names, time_ns, calls in totals.agg(time.sum(), pl.len()).rows()}


def _collective_ends(profile: Profile) -> CollectiveEnds:
    """Of the GPU that runs the most, since a rank may touch another in passing."""
    timed = profile.dispatches.select("name", "start_ns", "duration_ns", "gpu")
    collectives = timed.filter(pl.col("name").is_in(names_by_kind(profile)["communication"])).drop_nulls()
    if collectives.is_empty():
        return {}
    own = in_order(collectives.filter(pl.col("gpu") == pl.col("gpu").mode().min()))
    return {(calls["group"][0], *calls["operations"]): spans(calls)[1] for calls in by_group(profile, own)}
