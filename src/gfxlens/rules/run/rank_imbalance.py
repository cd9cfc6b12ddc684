"""Some ranks have much more to compute than the others."""

from collections.abc import Iterator

from gfxlens.analysis.ranks.records import RanksReport
from gfxlens.binaries.names import brief_name
from gfxlens.rules.rule import Explanation, Finding, Rule
from gfxlens.wording import duration

EXPLANATION = Explanation(
    name="rank-imbalance",
    summary="Uneven computation between ranks",
    what="In a job with collectives, one rank computes for 15% longer than the mean, and the difference is 5% of the "
    "wall time.",
    why="Ranks that meet in collectives go at the pace of the slowest.",
    fix="Even out the batches, sequence lengths, experts or pipeline stages.",
    ignore="The ranks have different roles and do not wait for each other.",
)
_LEAST_RATIO, _LEAST_SHARE_OF_WALL = 1.15, 0.05


def check(report: RanksReport) -> Iterator[Finding]:
    busiest = max(report.ranks, key=lambda rank: rank.compute_ns)
    mean_ns = sum(rank.compute_ns for rank in report.ranks) / len(report.ranks)
    extra_ns = busiest.compute_ns - mean_ns
    if report.hidden_share is None or not mean_ns or busiest.compute_ns < _LEAST_RATIO * mean_ns:
        return
    if extra_ns >= _LEAST_SHARE_OF_WALL * report.parts[0].median_ns:
        where = f" It is furthest behind in {brief_name(busiest.slowest_kernel)}." if busiest.slowest_kernel else ""
        yield Finding(
            severity="warning",
            message=f"Rank {busiest.rank} computes for {duration(busiest.compute_ns)}, against a mean of "
            f"{duration(mean_ns)}.{where}",
            evidence={"rank": busiest.rank, "compute_ns": busiest.compute_ns, "ratio": busiest.compute_ns / mean_ns},
            advice="Even out the work between the ranks.",
            time_ns=round(extra_ns * len(report.ranks)),
            max_saving_ns=round(extra_ns * len(report.ranks)),
        )


RULE = Rule(EXPLANATION, check, measure="ratio")
