"""Transfers take much of the time, and no computation hides them."""

from collections.abc import Iterator

from gfxlens.analysis.ranks.records import RanksReport
from gfxlens.rules.rule import Explanation, Finding, Rule
from gfxlens.wording import percent

EXPLANATION = Explanation(
    name="exposed-communication",
    summary="Transfers that no computation hides",
    what="Leaving out the waiting for other ranks, transfers with no computation beside them are a tenth of the wall "
    "time.",
    why="That time would remain if every rank arrived on time.",
    fix="Start each collective as soon as its data is ready, on its own stream, or send less: a narrower type, or "
    "fewer ranks in the group.",
    ignore="The next step needs the result at once, as in tensor parallelism, and the bus bandwidth is already high.",
)
_LEAST_SHARE = 0.1


def check(report: RanksReport) -> Iterator[Finding]:
    wall_ns, hidden = sum(rank.wall_ns for rank in report.ranks), report.hidden_share
    # A rank's exposed time, less all its waiting, is transfer for certain.
    exposed_ns = sum(max(rank.exposed_ns - rank.waiting_ns, 0) for rank in report.ranks if rank.matched)
    if hidden is not None and exposed_ns >= _LEAST_SHARE * wall_ns > 0:
        yield Finding(
            severity="warning",
            message=f"Transfers with no computation beside them are {percent(exposed_ns / wall_ns)} of the wall time, "
            f"waiting apart. Computation hides {percent(hidden)} of the time in collectives.",
            evidence={"share_of_wall": exposed_ns / wall_ns, "hidden_share": hidden},
            advice="Start collectives earlier on their own stream, or send less.",
            time_ns=round(exposed_ns),
            max_saving_ns=round(exposed_ns),
        )


RULE = Rule(EXPLANATION, check, measure="share_of_wall")
