"""The timelines of several files as one Profile, for drawing."""

import polars as pl
from msgspec.structs import replace

from gfxlens.analysis.run.intervals import END
from gfxlens.profiles.profile import Gpu, Profile

_HOST_AND_GPU = ("dispatches", "api_calls", "copies", "ranges")


def side_by_side(profiles: list[Profile]) -> Profile:
    """Each file keeps its own GPUs and processes. Files whose clocks evidently differ all start at the same moment."""
    if len(profiles) == 1:
        return profiles[0]
    spans = [profile.dispatches.select(pl.col("start_ns").min(), END.max()).row(0) for profile in profiles]
    starts, ends = ([span[edge] or 0 for span in spans] for edge in (0, 1))
    origins = [0] * len(profiles) if max(starts) <= min(ends) else starts
    frames: dict[str, list[pl.DataFrame]] = {name: [] for name in (*_HOST_AND_GPU, "collectives")}
    gpus, processes = list[Gpu](), 0
    for profile, origin_ns in zip(profiles, origins, strict=True):
        ids = list({pid for name in _HOST_AND_GPU for pid in getattr(profile, name)["process"].unique()})
        moved = {
            "process": pl.col("process").replace_strict(
                ids, range(processes, processes + len(ids)), return_dtype=pl.Int32
            ),
            "gpu": pl.col("gpu") + len(gpus),
            "start_ns": pl.col("start_ns") - origin_ns,
        }
        for name, parts in frames.items():
            frame = getattr(profile, name)
            parts.append(frame.with_columns(moved[key] for key in moved if key in frame.columns and len(frame)))
        processes += len(ids)
        gpus += profile.gpus
    joined = {name: pl.concat(parts, how="diagonal_relaxed") for name, parts in frames.items()}
    is_counter_pass = any(profile.is_counter_pass for profile in profiles)
    return replace(profiles[0], gpus=gpus, is_counter_pass=is_counter_pass, **joined)
