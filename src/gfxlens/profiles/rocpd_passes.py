"""Makes one Profile of the processes in a rocpd file, which `rocpd merge` may have taken from several runs."""

from typing import NamedTuple

import polars as pl

from gfxlens.profiles.counters import by_kernel, of_passes
from gfxlens.profiles.profile import Profile
from gfxlens.wording import count


class Recording(NamedTuple):
    """One process, or the ranks of one pass."""

    kernels: pl.DataFrame
    """The registers of all that were loaded, and the name and symbol of those that ran."""
    dispatches: pl.DataFrame
    api_calls: pl.DataFrame
    copies: pl.DataFrame
    ranges: pl.DataFrame
    counters: pl.DataFrame
    """What `by_kernel` takes. It is empty for a trace."""


def combine(profile: Profile, processes: list[Recording]) -> None:
    """Fills a profile that has its GPUs. Processes that collected the same counters are the ranks of one pass."""
    by_counters: dict[frozenset[str], list[Recording]] = {frozenset(): []}  # the trace has the best times
    for process in processes:
        by_counters.setdefault(frozenset(process.counters["counter"].unique()), []).append(process)
    timed, *others = (_together(ranks) for ranks in by_counters.values() if ranks)
    counters, reruns = [timed.counters], 0
    for other in others:
        if not _is_rerun(other, timed):
            timed = _together([timed, other])
        elif _targets(profile, other).isdisjoint(_targets(profile, timed)):
            profile.notes.append("A counter pass in the file was left out: it is from another kind of GPU.")
            continue
        else:
            reruns += 1
        counters.append(other.counters)
    if reruns:
        passes = count(reruns, "other counter pass", "other counter passes")
        profile.notes.append(f"The times of {passes} of the same kernels in the file are not added.")
    profile.dispatches, profile.api_calls = timed.dispatches, timed.api_calls
    profile.copies, profile.ranges = timed.copies, timed.ranges
    profile.counters = of_passes([by_kernel(frame) for frame in counters if len(frame)])
    profile.is_counter_pass = not timed.counters.is_empty()
    # A name that stands for several symbols, as after `--truncate-kernels`, identifies none.
    ran = timed.kernels.join(timed.dispatches.select(pl.col("name").unique()), on="name")
    profile.symbols = dict(ran.select("name", "symbol").unique().drop_nulls().unique("name", keep="none").iter_rows())
    if len({gpu.target for gpu in profile.gpus}) == 1:
        profile.loaded_registers = frozenset(timed.kernels.select("vgprs", "accumulators").drop_nulls().unique().rows())


def _together(recordings: list[Recording]) -> Recording:
    return Recording(*(pl.concat(frames) for frames in zip(*recordings, strict=True)))


def _is_rerun(later: Recording, earlier: Recording) -> bool:
    """It ran the same kernels, and not on other GPUs at the same time as another rank would."""
    if _distinct(later, "name").isdisjoint(_distinct(earlier, "name")):
        return False
    if not _distinct(later, "gpu").isdisjoint(_distinct(earlier, "gpu")):
        return True
    extent = pl.col("start_ns").min().fill_null(0).alias("first"), pl.col("start_ns").max().fill_null(0)
    firsts, lasts = zip(*(recording.dispatches.select(extent).row(0) for recording in (later, earlier)), strict=True)
    return bool(max(firsts) > min(lasts))


def _distinct(recording: Recording, column: str) -> set[object]:
    return set(recording.dispatches[column].unique())


def _targets(profile: Profile, recording: Recording) -> set[str | None]:
    return {profile.gpus[index].target for index in recording.dispatches["gpu"].unique()}
