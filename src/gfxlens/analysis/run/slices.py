"""Brings any number of spans down to as many slices as a page can hold."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gfxlens.analysis.run.intervals import END, covered_between, spans

_BINS_NS: list[int] = [digit * 10**power for power in range(15) for digit in (1, 2, 5)]
# Shares of the budget. A merged slice has more figures than a single span, so together they stay below one.
_MERGED_SHARE, _STRETCH_SHARE = 0.5, 0.2


class Merging(NamedTuple):
    bin_ns: int
    """Spans shorter than this are merged with their neighbours that start in the same such interval."""
    stretch_ns: tuple[int, int]
    """Those that start from here to there are not, so that some of a long run can be seen as it is."""


def choose_merging(tracks: list[pl.DataFrame], most_slices: int) -> Merging | None:
    """None if every span fits. Only bins with a span in them count, so that a run with long pauses keeps its detail."""
    total = sum(map(len, tracks))
    if total <= most_slices:
        return None

    def fits(bin_ns: int) -> bool:
        merging = Merging(bin_ns, (0, 0))
        return sum(int(_opens_slice(track, merging).sum()) for track in tracks) <= _MERGED_SHARE * most_slices

    half = int(_STRETCH_SHARE * most_slices / 2)
    edges = [total // 2 - half, total // 2 + half]
    first_ns, stop_ns = np.partition(np.concatenate([track["start_ns"] for track in tracks]), edges)[edges].tolist()
    return Merging(_BINS_NS[bisect_left(_BINS_NS, True, hi=len(_BINS_NS) - 1, key=fits)], (first_ns, stop_ns))


def sliced(track: pl.DataFrame, merging: Merging | None) -> pl.DataFrame:
    """For each slice its `start_ns`, `end_ns`, `calls` and `busy_ns`, and the `name` that took most of it.

    Further columns are null in a merged slice.
    """
    if merging is None:
        return track.with_columns(END, calls=1, busy_ns=END - pl.col("start_ns"))
    others = [column for column in track.columns if column not in ("name", "start_ns", "duration_ns")]
    bounds = (pl.col("start_ns").min(), pl.col("end_ns").max(), pl.col(others).first())
    is_single = pl.col("calls") == 1
    slices = (
        track.with_columns(END, slice=_opens_slice(track, merging).cumsum())
        .group_by("slice", "name", maintain_order=True)
        .agg(*bounds, pl.col("duration_ns").sum(), calls=pl.len())
        .group_by("slice", maintain_order=True)
        .agg(*bounds, pl.col("calls").sum(), pl.col("name").get(pl.col("duration_ns").arg_max()))
        .with_columns(pl.when(is_single).then(column) for column in others)
    )
    edges = (slices[edge].to_numpy() for edge in ("start_ns", "end_ns"))
    return slices.with_columns(busy_ns=covered_between(*spans(track), *edges))


def _opens_slice(track: pl.DataFrame, merging: Merging) -> NDArray[np.bool_]:
    starts, (first_ns, stop_ns) = track["start_ns"].to_numpy(), merging.stretch_ns
    stands_alone = (track["duration_ns"].to_numpy() >= merging.bin_ns) | ((starts >= first_ns) & (starts < stop_ns))
    return np.append(True, (np.diff(starts // merging.bin_ns) != 0) | stands_alone[1:] | stands_alone[:-1])
