"""Time by kernel and by launch shape."""

from collections import defaultdict

import polars as pl

from gfxlens.analysis.run.kinds import kinds_in
from gfxlens.analysis.run.records import MAIN_OWNERS, Hotspot, Launch, whole
from gfxlens.analysis.run.timings import time_calls
from gfxlens.profiles.profile import Profile
from gfxlens.profiles.workgroup_shapes import unpacked_shape

_SHAPE = ["workgroups", "workgroup_size", "workgroup_shape", "lds_bytes", "static_lds_bytes", "scratch_bytes"]
_REGISTERS = ["allocated_vgprs", "allocated_sgprs"]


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
    shape = ["model", *_SHAPE, *_REGISTERS]
    kernels, shapes = time_calls(dispatches, shape, skips_untimed=run_ns is not None)
    launches, first_calls = defaultdict(list), dispatches.select("name", *shape)[[group.first_row for group in shapes]]
    for group, row in zip(shapes, first_calls.rows(named=True), strict=True):
        name, (target, compute_units, has_wgp) = row.pop("name"), models[row.pop("model")]
        static_bytes, has_all_lds = row.pop("static_lds_bytes"), row["lds_bytes"] is not None
        row["lds_bytes"] = row["lds_bytes"] if has_all_lds else static_bytes
        row["workgroup_shape"] = unpacked_shape(row["workgroup_shape"], row["workgroup_size"])
        row |= group.timing
        launches[name].append(
            Launch(**row, target=target, compute_units=compute_units or None, has_wgp=has_wgp, has_all_lds=has_all_lds)
        )
    kinds, hotspots = kinds_in(profile), {}
    for group, name in zip(kernels, dispatches["name"][[group.first_row for group in kernels]], strict=True):
        hotspot = hotspots[name] = Hotspot(
            **group.timing, name=name, kind=kinds[name], share=None, launches=launches[name]
        )
        hotspot.first_position = round(group.first_row / len(dispatches), 4)
        hotspot.last_position = round(group.last_row / len(dispatches), 4)
        # These are judged shape by shape, or a single call with a big grid would count.
        hotspot.warm_up_ns = whole(sum(launch.warm_up_ns or 0 for launch in hotspot.launches)) or None
        hotspot.outlier_ns = whole(sum(launch.outlier_ns or 0 for launch in hotspot.launches)) or None
    for column in ("range", *MAIN_OWNERS):
        for name, (owner, owned_ns) in _main_owners(dispatches, column).items():
            setattr(hotspots[name], column, owner)
            if column in MAIN_OWNERS and (total_ns := hotspots[name].total_ns):
                setattr(hotspots[name], f"{column}_share", owned_ns / total_ns)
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


def _main_owners(dispatches: pl.DataFrame, column: str) -> dict[str, tuple[str, float]]:
    """By kernel, the value of that column with the most time, and this time."""
    if column not in dispatches.columns or not dispatches[column].count():
        return {}
    totals = dispatches.select("name", column, "duration_ns").drop_nulls(column).group_by("name", column).sum()
    return {name: (owner, time_ns) for name, owner, time_ns in sorted(totals.rows(), key=lambda row: (row[2], row[1]))}
