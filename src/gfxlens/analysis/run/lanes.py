"""A profile's spans in lanes, for drawing: one by one where they are few, and merged where they are many."""

import heapq
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
import polars as pl
from msgspec import Struct

from gfxlens.analysis.run.intervals import END, Times, covered_until, in_order, spans
from gfxlens.analysis.run.kinds import names_by_kind
from gfxlens.profiles.profile import Profile

_MOST_SLICES = 60_000
_BINS_NS: list[int] = [digit * 10**power for power in range(15) for digit in (1, 2, 5)]
_COLUMNS = ("name", "start_ns", "duration_ns")


class Lane(Struct):
    """Slices in order of time, as columns."""

    gpu: str
    kind: str
    start_ns: list[int]
    length_ns: list[int]
    busy_ns: list[int]
    calls: list[int]
    name: list[int]
    """An index into the names: what took most of the slice."""


class Lanes(Struct):
    lanes: list[Lane]
    names: list[str]
    bin_ns: int | None
    """Spans that start within one such interval are merged into a slice. None if each is its own."""


def gpu_spans(profile: Profile) -> Iterator[tuple[str, str, pl.DataFrame]]:
    """The label, kind and spans of each GPU that ran a kernel. Time counts from the first dispatch, like --window."""
    names = names_by_kind(profile)
    for index in profile.dispatches["gpu"].unique().sort():
        on_gpu = pl.col("gpu") == index
        for kind, wanted in names.items():
            is_kind = pl.col("name").is_in(wanted)
            parts = [profile.dispatches.lazy().filter(on_gpu, is_kind)]
            parts += [profile.copies.lazy().filter(on_gpu)] * (kind == "copy")
            own = from_first_dispatch(pl.concat(part.select(_COLUMNS) for part in parts).collect(), profile)
            if len(own):
                yield profile.gpus[index].label, kind, own


def from_first_dispatch(frame: pl.DataFrame, profile: Profile) -> pl.DataFrame:
    shifted = frame.with_columns(pl.col("start_ns") - pl.lit(profile.dispatches["start_ns"].min(), pl.Int64))
    return in_order(shifted.drop_nulls(_COLUMNS))


def build_lanes(profile: Profile, most_slices: int = _MOST_SLICES) -> Lanes | None:
    found = list(gpu_spans(profile))
    if not found:
        return None
    bin_ns = _finest_bin_ns([own["start_ns"].to_numpy() for *_, own in found], most_slices)
    names: dict[str, int] = {}
    lanes = []
    for gpu, kind, own in found:
        slices = _merged(own, bin_ns) if bin_ns else own.with_columns(END, calls=1, busy_ns=END - pl.col("start_ns"))
        lanes.append(
            Lane(
                gpu,
                kind,
                slices["start_ns"].to_list(),
                (slices["end_ns"] - slices["start_ns"]).to_list(),
                slices["busy_ns"].to_list(),
                slices["calls"].to_list(),
                [names.setdefault(name, len(names)) for name in slices["name"]],
            )
        )
    return Lanes(lanes, list(names), bin_ns)


def _finest_bin_ns(starts: list[Times], most_slices: int) -> int | None:
    """Only bins with a span in them count, so that a run with long pauses keeps its detail."""

    def fits(bin_ns: int) -> bool:
        return sum(1 + int(np.count_nonzero(np.diff(lane // bin_ns))) for lane in starts) <= most_slices

    if sum(map(len, starts)) <= most_slices:
        return None
    return _BINS_NS[bisect_left(_BINS_NS, True, hi=len(_BINS_NS) - 1, key=fits)]


def _merged(own: pl.DataFrame, bin_ns: int) -> pl.DataFrame:
    """A slice ends where the next begins at the latest, so that overlapping spans count once."""
    bounds = (pl.col("start_ns").min(), pl.col("end_ns").max())
    by_name = (
        own.with_columns(END, bin=pl.col("start_ns") // bin_ns)
        .group_by("bin", "name", maintain_order=True)
        .agg(*bounds, pl.col("duration_ns").sum(), calls=pl.len())
    )
    slices = (
        by_name.group_by("bin", maintain_order=True)
        .agg(*bounds, pl.col("calls").sum(), pl.col("name").get(pl.col("duration_ns").arg_max()))
        .with_columns(end_ns=pl.min_horizontal(pl.col("end_ns").cum_max(), pl.col("start_ns").shift(-1)))
    )
    before, after = (covered_until(*spans(own), slices[edge].to_numpy()) for edge in ("start_ns", "end_ns"))
    return slices.with_columns(busy_ns=after - before)


def tracks(own: pl.DataFrame) -> pl.Series:
    """For spans in order of their starts: the lowest track on which each overlaps no other."""
    free: list[int] = []
    running: list[tuple[int, int]] = []
    chosen = []
    for start, end in zip(*(times.tolist() for times in spans(own)), strict=True):
        while running and running[0][0] <= start:
            heapq.heappush(free, heapq.heappop(running)[1])
        chosen.append(heapq.heappop(free) if free else len(running))
        heapq.heappush(running, (end, chosen[-1]))
    return pl.Series(chosen, dtype=pl.Int64)
