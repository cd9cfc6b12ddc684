"""Reduces the ranks in one profile to digests."""

from collections import defaultdict

import numpy as np
import polars as pl

from gfxlens.analysis.ranks.records import Calls, Digest
from gfxlens.analysis.run.intervals import Times, covered, covered_between, spans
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
    timed = in_order(profile.dispatches[["name", "start_ns", "duration_ns", "gpu"]].drop_nulls())
    compute, collectives = (timed.filter(pl.col("name").is_in(by_kind[kind])) for kind in ("compute", "communication"))
    indexes = timed["gpu"].unique().sort().to_list()
    kernel_ns: dict[int, dict[str, float]] = defaultdict(dict)
    for index, name, time_ns in compute.group_by("gpu", "name").agg(pl.sum("duration_ns")).sort("name").rows():
        kernel_ns[index][name] = time_ns
    groups = _groups(profile, compute, collectives)
    host_activity = next((part.name for part in timeline.idle if part.name != UNKNOWN), None)
    digests: dict[int, Digest] = {}
    for position, index in enumerate(indexes):
        gpu, rank = profile.gpus[index], labelled[index]
        digest = Digest(
            rank=position if rank is None else rank,
            wall_ns=splits[gpu.label].wall_ns,
            compute_ns=splits[gpu.label].compute_ns,
            collective_ns=covered(*_spans_on(index, collectives)),
            exposed_ns=splits[gpu.label].communication_ns,
            links=gpu.device.links if gpu.device else None,
            link_gb_per_s=gpu.device.link_gb_per_s if gpu.device else None,
            kernel_ns=kernel_ns[index],
            groups=groups[index],
            host_activity=host_activity if len(indexes) == 1 else None,
        )
        # A rank may touch another GPU in passing; its own is the one that it keeps busy.
        if digest.rank not in digests or digest.compute_ns > digests[digest.rank].compute_ns:
            digests[digest.rank] = digest
    return list(digests.values())


def _spans_on(gpu: int, dispatches: pl.DataFrame) -> tuple[Times, Times]:
    (starts, ends), is_there = spans(dispatches), dispatches["gpu"].to_numpy() == gpu
    return starts[is_there], ends[is_there]


def _groups(profile: Profile, compute: pl.DataFrame, collectives: pl.DataFrame) -> dict[int, dict[str, Calls]]:
    """By GPU and process group."""
    groups: dict[int, dict[str, Calls]] = defaultdict(dict)
    if collectives.is_empty():
        return groups
    gpus = collectives["gpu"].to_numpy()
    compute_ns, idle_ns = np.empty((2, len(collectives)), np.int64)
    for gpu in set(gpus.tolist()):
        starts, ends = _spans_on(gpu, collectives)
        since = np.minimum(np.concatenate([starts[:1], np.maximum.accumulate(ends)[:-1]]), starts)
        computed = covered_between(*_spans_on(gpu, compute), since, starts)
        compute_ns[gpus == gpu], idle_ns[gpus == gpu] = computed, starts - since - computed
    calls = collectives.with_columns(compute_before_ns=compute_ns, idle_before_ns=idle_ns)
    columns = ["operations", "size_bytes", "duration_ns", "compute_before_ns", "idle_before_ns"]
    for own in by_group(profile, calls):
        described = Calls(**own[columns].to_dict(as_series=False), group_size=own["group_size"][0])
        groups[own["gpu"][0]][own["group"][0]] = described
    return groups


def by_group(profile: Profile, collectives: pl.DataFrame) -> list[pl.DataFrame]:
    """For each GPU and `group`, with `operations`. Where no group is recorded, each kernel's calls are taken as one."""
    kernels = pl.col("name").cast(pl.String).replace({name: brief_name(name) for name in collectives["name"].unique()})
    calls = (
        collectives.join(
            profile.collectives.unique(["gpu", "start_ns"]), on=["gpu", "start_ns"], how="left", maintain_order="left"
        )
        .with_columns(group=pl.coalesce("group", kernels), operations=pl.coalesce("operation", kernels))
        .filter(~pl.col("operations").str.contains(_POINT_TO_POINT))
    )
    return calls.partition_by("gpu", "group")
