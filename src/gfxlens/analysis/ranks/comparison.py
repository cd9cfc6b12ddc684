"""Compares the digests of all ranks.

A collective ends on all ranks at about the same moment, so the rank that spends least time in it arrived last, and the
others spend the difference waiting. That needs no common clock.
"""

import re
import sys
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gfxlens.analysis.ranks.records import Calls, Collective, Digest, Rank, RanksReport, Spread
from gfxlens.wording import count, listing

_MOST_KERNELS = 50
_TOGETHER_NS = 2000  # ranks that arrive this close together cannot be told apart
_OUTLIER_DEVIATIONS, _OUTLIER_EXCESS = 5, 0.1
_ALL_TO_ALL = re.compile("all_?to_?all")


class _Held(NamedTuple):
    """One rank's calls in a group, packed: thousands of ranks are in memory together."""

    rank: int
    sequence: int
    times: NDArray[np.float64]
    exchanged_bytes: NDArray[np.float64]
    """The size of each all-to-all, which may differ between ranks. NaN is unknown."""


class Comparison:
    def __init__(self) -> None:
        self._ranks: dict[int, Rank] = {}
        self._kernel_ns: dict[str, dict[int, float]] = defaultdict(dict)
        self._groups: dict[str, list[_Held]] = defaultdict(list)
        self._sequences: dict[tuple[tuple[str, int | None], ...], int] = {}
        self._group_sizes: dict[str, int] = {}
        self._links: tuple[int | None, float | None] = (None, None)

    def __contains__(self, rank: int) -> bool:
        return rank in self._ranks

    def __len__(self) -> int:
        return len(self._ranks)

    def add(self, digest: Digest) -> None:
        fields = {name: getattr(digest, name) for name in Rank.__struct_fields__ if name in Digest.__struct_fields__}
        self._ranks[digest.rank] = Rank(**fields)
        self._links = digest.links, digest.link_gb_per_s
        for name, total_ns in digest.kernel_ns.items():
            self._kernel_ns[sys.intern(name)][digest.rank] = total_ns
        for group, calls in digest.groups.items():
            self._groups[group].append(self._packed(digest.rank, calls))
            self._group_sizes[group] = calls.group_size or 0

    def _packed(self, rank: int, calls: Calls) -> _Held:
        pairs = list(zip(calls.operations, calls.size_bytes, strict=True))
        exchanges = set(filter(_ALL_TO_ALL.search, set(calls.operations)))
        shared = tuple((name, None if name in exchanges else size) for name, size in pairs)
        return _Held(
            rank,
            self._sequences.setdefault(shared, len(self._sequences)),
            np.array([calls.duration_ns, calls.compute_before_ns, calls.idle_before_ns]),
            np.array([size for name, size in pairs if name in exchanges], np.float64),
        )

    def report(self, unreadable: list[int]) -> RanksReport:
        ranks = [self._ranks[rank] for rank in sorted(self._ranks)]
        expected = max([ranks[-1].rank + 1, *self._group_sizes.values(), *(rank + 1 for rank in unreadable)])
        missing = sorted(set(range(min(expected, 1 << 20))) - self._ranks.keys())
        notes: list[str] = []
        collectives = [one for group in sorted(self._groups) for one in self._match(group, notes)]
        if any((each.bus_gb_per_s or 0) > (each.link_gb_per_s or np.inf) for each in collectives):
            notes.append(
                "A bus bandwidth above that of the links is impossible, so the input is inconsistent: check --device, "
                "and the sizes and groups that the trace states."
            )
        kernels = self._kernels(ranks)
        collective_ns = sum(rank.collective_ns for rank in ranks)
        parts = {
            "wall": [rank.wall_ns for rank in ranks],
            "compute": [rank.compute_ns for rank in ranks],
            "communication": [rank.exposed_ns for rank in ranks],
            "idle and copies": [rank.wall_ns - rank.compute_ns - rank.exposed_ns for rank in ranks],
        }
        return RanksReport(
            ranks=ranks,
            is_partial=bool(missing),
            missing_ranks=missing,
            collectives=sorted(collectives, key=lambda one: -one.transfer_ns - one.waiting_ns),
            hidden_share=1 - sum(rank.exposed_ns for rank in ranks) / collective_ns if collective_ns else None,
            parts=[_spread(name, np.array(times, float), ranks) for name, times in parts.items()],
            kernels=kernels,
            notes=notes,
        )

    def _match(self, group: str, notes: list[str]) -> list[Collective]:
        """The nth call on one rank is the nth on the others, if they recorded the same calls."""
        held = sorted(self._groups[group], key=lambda one: one.rank)
        usual = Counter(one.sequence for one in held).most_common(1)[0][0]
        if odd := [one.rank for one in held if one.sequence != usual]:
            which = f"{count(len(odd), 'rank')} ({listing(map(str, odd), most=6)})"
            notes.append(f"In group {group}, {which} recorded other collectives than the rest, and cannot be matched.")
        held = [one for one in held if one.sequence == usual]
        if len(held) < 2:
            return []
        durations, compute, idle = (np.stack([one.times[row] for one in held]) for row in range(3))
        transfer = durations.min(axis=0)
        waiting = durations - transfer
        extra_compute, extra_idle = (_beyond_the_others(times.sum(axis=1)) for times in (compute, idle))
        waits = waiting.sum(axis=1)
        is_with_last, by_waiting = waiting <= _TOGETHER_NS, waits.argsort(kind="stable")
        last = np.bincount(by_waiting[is_with_last[by_waiting].argmax(axis=0)], minlength=len(held))
        peers_ns = float(np.quantile(waits, 0.75, method="higher"))
        for row, one in enumerate(held):
            rank = self._ranks[one.rank]
            rank.waiting_ns += float(waits[row])
            rank.peers_waiting_ns += peers_ns
            rank.least_peer_waiting_ns += float(waits[by_waiting[1 if row == by_waiting[0] else 0]])
            rank.most_peer_waiting_ns += float(waits[by_waiting[-2 if row == by_waiting[-1] else -1]])
            rank.matched += len(transfer)
            rank.arrived_last += int(last[row])
            rank.arrived_with_last += int(is_with_last[row].sum())
            rank.extra_compute_ns += float(extra_compute[row])
            rank.extra_idle_ns += float(extra_idle[row])
        alike, moved_bytes = defaultdict(list), defaultdict[tuple[str, int | None], float](float)
        exchanges = iter(np.stack([one.exchanged_bytes for one in held], axis=1))
        for index, (operation, size_bytes) in enumerate(list(self._sequences)[usual]):
            mean_bytes = float(size_bytes or 0)
            if _ALL_TO_ALL.search(operation):
                sizes = next(exchanges)
                mean_bytes, size_bytes = float(sizes.mean()), int(sizes[0]) if (sizes == sizes[0]).all() else None
            alike[operation, size_bytes].append(index)
            moved_bytes[operation, size_bytes] += mean_bytes
        size, mean_waiting = max(self._group_sizes[group], len(held)), waiting.mean(axis=0)
        return [
            self._with_bandwidth(
                Collective(
                    group=group,
                    operation=operation,
                    size_bytes=size_bytes,
                    ranks=size,
                    calls=len(at),
                    transfer_ns=float(transfer[at].sum()),
                    waiting_ns=float(mean_waiting[at].sum()),
                ),
                moved_bytes[operation, size_bytes],
            )
            for (operation, size_bytes), at in alike.items()
        ]

    def _with_bandwidth(self, one: Collective, moved_bytes: float) -> Collective:
        """As rccl-tests defines them: bus bandwidth scales by how often each byte must cross a link.

        A size is that of the bigger buffer: the root's in a gather or scatter, and one rank's in an all-to-all.
        """
        if moved_bytes > 0 and one.transfer_ns:
            one.algorithm_gb_per_s = moved_bytes / one.transfer_ns
            share = (one.ranks - 1) / one.ranks
            factors = {"all_?reduce": 2 * share, "gather|scatter|all_?to_?all": share, "^(broadcast|reduce)$": 1}
            factor = next((factor for name, factor in factors.items() if re.search(name, one.operation)), None)
            one.bus_gb_per_s = factor and one.algorithm_gb_per_s * factor
        links, each = self._links
        if links and each and one.ranks <= links + 1:  # one link to each other GPU of the machine
            one.link_gb_per_s = (one.ranks - 1) * each
        return one

    def _kernels(self, ranks: list[Rank]) -> list[Spread]:
        hottest = sorted(self._kernel_ns, key=lambda name: (-max(self._kernel_ns[name].values()), name))
        spreads = []
        for name in hottest[:_MOST_KERNELS]:
            times = np.array([self._kernel_ns[name].get(rank.rank, 0) for rank in ranks])
            spreads.append(_spread(name, times, ranks))
            for rank, extra_ns in zip(ranks, _beyond_the_others(times).tolist(), strict=True):
                if extra_ns > rank.slowest_kernel_extra_ns:
                    rank.slowest_kernel, rank.slowest_kernel_extra_ns = name, extra_ns
        return spreads


def _lower_median(times: NDArray[np.float64]) -> float:
    return float(np.sort(times)[(len(times) - 1) // 2])


def _beyond_the_others(times: NDArray[np.float64]) -> NDArray[np.float64]:
    """The lower median, so that of two ranks the slow one is compared with the other."""
    return times - _lower_median(times)


def _spread(name: str, times: NDArray[np.float64], ranks: list[Rank]) -> Spread:
    median, extra = float(np.median(times)), _beyond_the_others(times)
    is_outlier = extra > max(_OUTLIER_DEVIATIONS * _lower_median(abs(extra)), _OUTLIER_EXCESS * median)
    return Spread(
        name, float(times.min()), median, float(times.max()), [ranks[at].rank for at in np.flatnonzero(is_outlier)]
    )
