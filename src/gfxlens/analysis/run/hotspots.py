"""Time by kernel and by launch shape."""

from collections import defaultdict
from typing import Any

import polars as pl

from gfxlens.analysis.run.kinds import kinds_in
from gfxlens.analysis.run.records import MAIN_OWNERS, PERCENTILES, Hotspot, Launch, whole
from gfxlens.profiles.profile import Profile
from gfxlens.profiles.workgroup_shapes import unpacked_shape

_SHAPE = ["workgroups", "workgroup_size", "workgroup_shape", "lds_bytes", "static_lds_bytes", "scratch_bytes"]
_REGISTERS = ["allocated_vgprs", "allocated_sgprs"]
_WARM_UP_FACTOR, _OUTLIER_FACTOR = 2, 10
_FEW_CALLS = 3  # without the first, the rest would have no middle one


def find_hotspots(profile: Profile, dispatches: pl.DataFrame, run_ns: float | None) -> list[Hotspot]:
    """Most time first. `dispatches` is in order of time."""
    of_each_gpu = [(gpu.target, gpu.compute_units, gpu.has_wgp) for gpu in profile.gpus]
    models = list(dict.fromkeys(of_each_gpu))
    model_of = list(map(models.index, of_each_gpu))
    dispatches = dispatches.with_columns(
        model=pl.col("gpu").replace_strict(range(len(model_of)), model_of, return_dtype=pl.UInt16)
        if any(model_of)
        else 0
    )
    launches, skips_untimed = defaultdict(list), run_ns is not None
    for row in _timings(dispatches, ["name", "model", *_SHAPE, *_REGISTERS], skips_untimed=skips_untimed):
        name, (target, compute_units, has_wgp) = row.pop("name"), models[row.pop("model")]
        static_bytes, has_all_lds = row.pop("static_lds_bytes"), row["lds_bytes"] is not None
        row["lds_bytes"] = row["lds_bytes"] if has_all_lds else static_bytes
        row["workgroup_shape"] = unpacked_shape(row["workgroup_shape"], row["workgroup_size"])
        launches[name].append(
            Launch(**row, target=target, compute_units=compute_units or None, has_wgp=has_wgp, has_all_lds=has_all_lds)
        )
    kinds = kinds_in(profile)
    hotspots = {
        row["name"]: Hotspot(
            **row,
            kind=kinds[row["name"]],
            share=None,
            launches=launches[row["name"]],
        )
        for row in _timings(dispatches, ["name"], skips_untimed=skips_untimed)
    }
    for column in ("range", *MAIN_OWNERS):
        for name, (owner, owned_ns) in _main_owners(dispatches, column).items():
            setattr(hotspots[name], column, owner)
            if column in MAIN_OWNERS and (total_ns := hotspots[name].total_ns):
                setattr(hotspots[name], f"{column}_share", owned_ns / total_ns)
    for name, first, last in _positions(dispatches):
        hotspot = hotspots[name]
        hotspot.first_position, hotspot.last_position = first, last
        # These are judged shape by shape, or a single call with a big grid would count.
        hotspot.warm_up_ns = whole(sum(launch.warm_up_ns or 0 for launch in hotspot.launches)) or None
        hotspot.outlier_ns = whole(sum(launch.outlier_ns or 0 for launch in hotspot.launches)) or None
    for name, calls, total_ns, deviation_ns in profile.totals.select(
        "name", "calls", "total_ns", "deviation_ns"
    ).rows():
        hotspot = hotspots.setdefault(name, Hotspot(name=name, kind=kinds[name], calls=0, total_ns=0, share=None))
        hotspot.deviation_ns = deviation_ns if calls > 1 and not hotspot.calls else None
        hotspot.calls += calls
        hotspot.total_ns = None if None in (hotspot.total_ns, total_ns) else whole(hotspot.total_ns + total_ns)
        hotspot.mean_ns = hotspot.total_ns and hotspot.total_ns / max(hotspot.calls, 1)
    for hotspot in hotspots.values():
        hotspot.share = hotspot.total_ns / run_ns if hotspot.total_ns is not None and run_ns else None
    return sorted(hotspots.values(), key=lambda one: (-(one.total_ns or 0), -one.calls, one.name))


def _timings(dispatches: pl.DataFrame, keys: list[str], *, skips_untimed: bool) -> list[dict[str, Any]]:
    """The fields of Timing for each group, most time first."""
    # By a 64-bit hash, since Polars would copy several keys into one wide column.
    varying = dispatches.select(key for key in keys if key == "name" or _varies(dispatches[key]))
    group = varying.hash_rows().alias("group")
    time = pl.col("duration_ns")
    later = time.slice(1)
    usual = time.slice((pl.len() > 2).cast(pl.Int32))
    by_group = dispatches.select(*keys, time, group).group_by("group", maintain_order=True)
    groups = by_group.agg(
        pl.col(keys).first(),
        calls=pl.len(),
        total_ns=pl.when(time.count() > 0 if skips_untimed else time.null_count() == 0).then(time.sum()),
        timed=time.count(),
        first_ns=time.first(),
        longest_ns=time.max(),
        shortest_ns=time.min(),
        mean_ns=usual.mean(),
        deviation_ns=usual.std(),
        **{name: later.quantile(share, "linear").round(1) for name, share in PERCENTILES.items()},
    ).drop("group")
    rows = groups.sort("total_ns", descending=True, nulls_last=True, maintain_order=True).rows(named=True)
    for row in rows:
        first_ns, longest_ns, shortest_ns = row.pop("first_ns"), row.pop("longest_ns"), row.pop("shortest_ns")
        total_ns, timed = row["total_ns"], row.pop("timed")
        if timed <= _FEW_CALLS and total_ns is not None:  # the middle one, or the shorter of two
            has_middle = timed == _FEW_CALLS
            row["median_ns"] = round(total_ns - longest_ns - shortest_ns, 3) if has_middle else shortest_ns
        row |= {name: whole(row[name]) for name in PERCENTILES}
        is_warm_up = first_ns and row["calls"] > 2 and first_ns > _WARM_UP_FACTOR * (row["p90_ns"] or first_ns)
        row["warm_up_ns"] = whole(first_ns - row["median_ns"]) if is_warm_up else None
        is_outlier = (
            total_ns and row["median_ns"] and longest_ns > max(_OUTLIER_FACTOR * row["median_ns"], total_ns / 2)
        )
        row["outlier_ns"] = whole(longest_ns - row["median_ns"]) if is_outlier else None
        row["total_ns"] = whole(row["total_ns"])
    return rows


def _positions(dispatches: pl.DataFrame) -> list[tuple[str, float, float]]:
    """For each kernel, the share of the dispatches that came before its first call, and before its last."""
    index, number = pl.col("index"), max(len(dispatches), 1)
    ends = dispatches.select("name").with_row_index().group_by("name").agg(first=index.min(), last=index.max())
    return [(name, round(first / number, 4), round(last / number, 4)) for name, first, last in ends.rows()]


def _varies(column: pl.Series) -> bool:
    return column.min() != column.max() or 0 < column.null_count() < len(column)


def _main_owners(dispatches: pl.DataFrame, column: str) -> dict[str, tuple[str, float]]:
    """By kernel, the value of that column with the most time, and this time."""
    if column not in dispatches.columns or not dispatches[column].count():
        return {}
    totals = dispatches.select("name", column, "duration_ns").drop_nulls(column).group_by("name", column).sum()
    return {name: (owner, time_ns) for name, owner, time_ns in sorted(totals.rows(), key=lambda row: (row[2], row[1]))}
