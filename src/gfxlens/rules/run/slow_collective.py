"""Large messages move far more slowly than the links allow."""

from collections.abc import Iterator

from gfxlens.analysis.ranks.records import RanksReport
from gfxlens.rules.rule import Explanation, Finding, Rule
from gfxlens.wording import percent, size

EXPLANATION = Explanation(
    name="slow-collective",
    summary="Collectives far below the links' speed",
    what="Messages of 16 MiB or more reach under a quarter of what a GPU's links to the rest of its group can carry, "
    "waiting apart. It needs recorded sizes, a known device, and a group small enough for one machine. It is a warning "
    "when they take 5% of the wall time.",
    why="At that size a transfer should be bound by the links. Far less suggests that it goes through PCIe or the "
    "network, or shares the GPU with a heavy kernel.",
    fix="Measure the same size with rccl-tests, and check the topology that `NCCL_DEBUG=INFO` prints.",
    ignore="The group spans machines, which a trace does not show.",
)
_LARGE_BYTES, _SLOW_SHARE, _WARNED_SHARE_OF_WALL = 16 << 20, 0.25, 0.05


def check(report: RanksReport) -> Iterator[Finding]:
    slow = [
        (one, one.bus_gb_per_s / one.link_gb_per_s)
        for one in report.collectives
        if (one.size_bytes or 0) >= _LARGE_BYTES
        and one.bus_gb_per_s
        and one.link_gb_per_s
        and one.bus_gb_per_s < _SLOW_SHARE * one.link_gb_per_s
    ]
    if not slow:
        return
    worst, reached = max(slow, key=lambda pair: pair[0].transfer_ns)
    time_ns = sum(one.transfer_ns * one.ranks for one, _ in slow)
    is_large = time_ns >= _WARNED_SHARE_OF_WALL * sum(rank.wall_ns for rank in report.ranks)
    yield Finding(
        severity="warning" if is_large else "note",
        message=f"{worst.operation} of {size(worst.size_bytes or 0)} among {worst.ranks} ranks reaches "
        f"{worst.bus_gb_per_s:,.0f} GB/s of bus bandwidth: {percent(reached)} of the links' "
        f"{worst.link_gb_per_s:,.0f}.",
        evidence={
            "bus_gb_per_s": worst.bus_gb_per_s or 0,
            "link_gb_per_s": worst.link_gb_per_s or 0,
            "unused_share": 1 - reached,
        },
        advice="Measure that size with rccl-tests, and check the topology with NCCL_DEBUG=INFO.",
        time_ns=round(time_ns),
        max_saving_ns=round(sum(one.transfer_ns * one.ranks * (1 - share) for one, share in slow)),
    )


RULE = Rule(EXPLANATION, check, measure="unused_share")
