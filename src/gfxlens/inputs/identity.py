"""The few facts about a profile that show how it relates to others. They outlive its frames."""

import re
import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from gfxlens.profiles.profile import Profile

_SAME_TOTAL = 1e-6  # relative; a summary may have rounded its figures
_NOTICEABLE_SHARE = 0.02
_SAME_START_NS = 1000  # some formats keep whole microseconds
# Ranks leave a collective together, and clocks drift by some parts in a million. Two runs of a job differ by more.
_SAME_RHYTHM_NS, _SAME_RHYTHM_SHARE = 200_000, 2e-4


class Identity(Struct, kw_only=True):
    format: str
    calls: int
    total_ns: float
    span_ns: tuple[int, int] | None
    """From the first dispatch's start to the last one's, on the file's own clock."""
    kernels: frozenset[int]
    """Checksums of the names. The runtime's copies and fills are left out, since every program has them."""
    main_kernels: frozenset[int]
    """Those of them that take a noticeable share of the time."""
    first_duration_ns: float | None
    targets: frozenset[str]
    compute_units: frozenset[int]
    stated_ranks: frozenset[int]
    counters: frozenset[str]
    counter_sum: float
    guids: frozenset[str]
    is_summary: bool
    is_counter_pass: bool
    collectives: int
    gpus_in_collectives: int
    rhythm_ns: int | None
    """From the end of its first collective to that of its last."""
    captures_graphs: bool
    replays_graphs: bool

    def has_same_times(self, other: "Identity") -> bool:
        if self.calls != other.calls or abs(self.total_ns - other.total_ns) > _SAME_TOTAL * self.total_ns:
            return False
        if self.span_ns and other.span_ns and abs(self.span_ns[0] - other.span_ns[0]) >= _SAME_START_NS:
            return False
        return self.total_ns > 0 or self.kernels == other.kernels

    def has_same_counters(self, other: "Identity") -> bool:
        return self.counters == other.counters and abs(self.counter_sum - other.counter_sum) <= abs(
            _SAME_TOTAL * self.counter_sum
        )

    def fits_gpu(self, other: "Identity") -> bool:
        pairs = ((self.targets, other.targets), (self.compute_units, other.compute_units))
        return all(not ours or not theirs or not ours.isdisjoint(theirs) for ours, theirs in pairs)

    def is_within(self, other: "Identity") -> bool:
        """Whether the other ran all that matters here. Unrelated programs share their framework's helper kernels."""
        return self.fits_gpu(other) and self.main_kernels <= other.kernels

    def is_same_program(self, other: "Identity") -> bool:
        """Either may have been limited to a few kernels."""
        return self.is_within(other) or other.is_within(self)

    def is_start_of(self, other: "Identity") -> bool:
        """Whether it is the other's first rows, as `head` leaves them."""
        return bool(
            self.span_ns
            and other.span_ns
            and (self.span_ns[0], self.first_duration_ns) == (other.span_ns[0], other.first_duration_ns)
            and (self.format, self.guids, self.counters) == (other.format, other.guids, other.counters)
            and self.calls < other.calls
            and self.span_ns[1] < other.span_ns[1]
            and self.kernels <= other.kernels
        )

    def ran_with(self, other: "Identity") -> bool:
        """At the same time, if the clocks are the same. Those of different machines rarely overlap by chance."""
        ours, theirs = self.span_ns, other.span_ns
        return bool(ours and theirs and ours[0] <= theirs[1] and theirs[0] <= ours[1])

    def shares_rhythm(self, other: "Identity") -> bool:
        if not (self.rhythm_ns and other.rhythm_ns) or self.collectives != other.collectives:
            return False
        return abs(self.rhythm_ns - other.rhythm_ns) <= _SAME_RHYTHM_NS + _SAME_RHYTHM_SHARE * self.rhythm_ns


def rank_in(label: str) -> int | None:
    """The rank that a GPU's label states."""
    number = re.match(r"rank (\d+)( GPU \d+)?$", label)
    return int(number[1]) if number else None


def identify(profile: "Profile", kinds: Mapping[str, str]) -> Identity:
    """`kinds` says of each kernel whether it is compute, communication or a copy."""
    import polars as pl

    dispatches, is_summary = profile.dispatches, profile.dispatches.is_empty()
    times = profile.totals.select("name", duration_ns="total_ns") if is_summary else dispatches
    time_ns = dict(times.select("name", "duration_ns").group_by("name").sum().drop_nulls("name").iter_rows())
    names = list(time_ns)
    own_names = [name for name in names if kinds[name] != "copy"] or names
    noticeable_ns = _NOTICEABLE_SHARE * sum(time_ns[name] for name in own_names)
    main_names = [name for name in own_names if time_ns[name] >= noticeable_ns] or own_names
    end = (pl.col("start_ns") + pl.col("duration_ns").cast(pl.Int64)).alias("end")
    span = dispatches.select(pl.col("start_ns").min(), end.max()).row(0)
    is_collective = pl.col("name").is_in([name for name in names if kinds[name] == "communication"])
    among = dispatches.select("name", "gpu", "start_ns", "duration_ns").filter(is_collective)
    collectives, gpus, rhythm_ns = among.select(pl.len(), pl.col("gpu").n_unique(), end.max() - end.min()).row(0)
    calls = " ".join(profile.api_calls["name"].unique().drop_nulls())
    return Identity(
        format=profile.format,
        calls=int(profile.totals["calls"].sum()) if is_summary else len(dispatches),
        total_ns=float(sum(time_ns.values())),
        span_ns=None if None in span else span,
        kernels=frozenset(zlib.crc32(name.encode()) for name in own_names),
        main_kernels=frozenset(zlib.crc32(name.encode()) for name in main_names),
        first_duration_ns=None if is_summary else dispatches["duration_ns"][0],
        targets=frozenset(gpu.target.partition(":")[0] for gpu in profile.gpus if gpu.target),
        compute_units=frozenset(gpu.device.compute_units for gpu in profile.gpus if gpu.device),
        stated_ranks=frozenset(rank for gpu in profile.gpus if (rank := rank_in(gpu.label)) is not None),
        counters=frozenset(profile.counters["counter"].unique()),
        counter_sum=float(profile.counters["value"].sum()),
        guids=profile.guids,
        is_summary=is_summary,
        is_counter_pass=profile.is_counter_pass,
        collectives=collectives,
        gpus_in_collectives=gpus,
        rhythm_ns=rhythm_ns,
        captures_graphs="BeginCapture" in calls,
        replays_graphs="GraphLaunch" in calls,
    )
