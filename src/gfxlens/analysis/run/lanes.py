"""A profile's spans, sorted into lanes for drawing."""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from gfxlens.analysis.run.intervals import spans
from gfxlens.analysis.run.kinds import names_by_kind
from gfxlens.profiles.profile import Profile
from gfxlens.profiles.times import in_order

_COLUMNS = ("name", "start_ns", "duration_ns")


def gpu_spans(
    profile: Profile, zero_ns: int | None = None, also: Sequence[str] = ()
) -> Iterator[tuple[str, str, pl.DataFrame]]:
    """The label, kind and spans of each GPU that ran a kernel. `also` are further columns of the dispatches."""
    names = names_by_kind(profile)
    for index in profile.dispatches["gpu"].unique().sort():
        on_gpu = pl.col("gpu") == index
        for kind, wanted in names.items():
            parts = [profile.dispatches.lazy().filter(on_gpu, pl.col("name").is_in(wanted)).select(*_COLUMNS, *also)]
            if kind == "copy":
                parts.append(profile.copies.lazy().filter(on_gpu).select(_COLUMNS))
            own = counted_from(pl.concat(parts, how="diagonal").collect(), profile, zero_ns)
            if len(own):
                yield profile.gpus[index].label, kind, own


def counted_from(frame: pl.DataFrame, profile: Profile, zero_ns: int | None = None) -> pl.DataFrame:
    """In order, with times from that moment, or else from the first dispatch."""
    zero = pl.lit(profile.dispatches["start_ns"].min() if zero_ns is None else zero_ns, pl.Int64)
    return in_order(frame.with_columns(pl.col("start_ns") - zero).drop_nulls(_COLUMNS))


def tracks(own: pl.DataFrame) -> pl.Series:
    """For spans in order of their starts: the lowest track on which each overlaps no other."""
    starts, ends = spans(own)
    overlaps_earlier = starts[1:] < np.maximum.accumulate(ends)[:-1]
    crowded = np.flatnonzero(np.append(False, overlaps_earlier) | np.append(overlaps_earlier, False))
    free: list[int] = []
    running: list[tuple[int, int]] = []
    chosen = []
    for start, end in zip(starts[crowded].tolist(), ends[crowded].tolist(), strict=True):
        while running and running[0][0] <= start:
            heapq.heappush(free, heapq.heappop(running)[1])
        chosen.append(heapq.heappop(free) if free else len(running))
        heapq.heappush(running, (end, chosen[-1]))
    found = np.zeros(len(starts), np.int64)
    found[crowded] = chosen
    return pl.Series(found)
