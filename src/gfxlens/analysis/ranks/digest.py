"""Reduces the ranks in one profile to digests."""

import numpy as np
import polars as pl

from gfxlens.analysis.ranks.records import Calls, Digest
from gfxlens.analysis.run.intervals import covered, covered_between, spans
from gfxlens.analysis.run.kinds import names_by_kind
from gfxlens.analysis.run.records import UNKNOWN, Timeline
from gfxlens.binaries.names import brief_name
from gfxlens.inputs.identity import rank_in
from gfxlens.profiles.profile import Profile
from gfxlens.profiles.times import in_order

_POINT_TO_POINT = "(?i)^(send|recv)"


def digest_ranks(profile: Profile, timeline: Timeline) -> list[Digest]:
    """One for each rank. Unlabelled GPUs that run collectives are the ranks of a program that drives them all."""
    splits = {split.gpu: split for split in timeline.splits}
    by_kind = names_by_kind(profile)
    labelled = [rank_in(gpu.label) for gpu in profile.gpus]
    if not splits or (not by_kind["communication"] and set(labelled) == {None}):
        return []
    digests: dict[int, Digest] = {}
    timed = profile.dispatches.select("name", "start_ns", "duration_ns", "gpu").drop_nulls()
    parts = sorted(timed.partition_by("gpu", as_dict=True).items())
    for position, ((index,), own) in enumerate(parts):
        gpu, rank = profile.gpus[index], labelled[index]
        compute, collectives = (
            in_order(own.filter(pl.col("name").is_in(wanted)))
            for wanted in (by_kind["compute"], by_kind["communication"])
        )
        digest = Digest(
            rank=position if rank is None else rank,
            wall_ns=splits[gpu.label].wall_ns,
            compute_ns=splits[gpu.label].compute_ns,
            collective_ns=covered(*spans(collectives)),
            exposed_ns=splits[gpu.label].communication_ns,
            links=gpu.device.links if gpu.device else None,
            link_gb_per_s=gpu.device.link_gb_per_s if gpu.device else None,
            kernel_ns=dict(compute.group_by("name").agg(pl.col("duration_ns").sum()).sort("name").rows()),
            groups=_groups(profile, compute, collectives),
            host_activity=next((part.name for part in timeline.idle if part.name != UNKNOWN and len(parts) == 1), None),
        )
        # A rank may touch another GPU in passing; its own is the one that it keeps busy.
        if digest.rank not in digests or digest.compute_ns > digests[digest.rank].compute_ns:
            digests[digest.rank] = digest
    return list(digests.values())


def _groups(profile: Profile, compute: pl.DataFrame, collectives: pl.DataFrame) -> dict[str, Calls]:
    if collectives.is_empty():
        return {}
    starts, ends = spans(collectives)
    since = np.minimum(np.concatenate([starts[:1], np.maximum.accumulate(ends)[:-1]]), starts)
    computed = covered_between(*spans(compute), since, starts)
    calls = collectives.with_columns(compute_before_ns=computed, idle_before_ns=starts - since - computed)
    columns = ["operations", "size_bytes", "duration_ns", "compute_before_ns", "idle_before_ns"]
    return {
        group: Calls(**own.select(columns).to_dict(as_series=False), group_size=own["group_size"][0])
        for group, own in by_group(profile, calls).items()
    }


def by_group(profile: Profile, collectives: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The dispatches gain `operations`. Where no group is recorded, the calls of each kernel are taken as one."""
    kernels = pl.col("name").cast(pl.String).replace({name: brief_name(name) for name in collectives["name"].unique()})
    calls = (
        collectives.join(
            profile.collectives.unique(["gpu", "start_ns"]), on=["gpu", "start_ns"], how="left", maintain_order="left"
        )
        .with_columns(group=pl.coalesce("group", kernels), operations=pl.coalesce("operation", kernels))
        .filter(~pl.col("operations").str.contains(_POINT_TO_POINT))
    )
    return {str(group): own for (group,), own in calls.partition_by("group", as_dict=True).items()}
