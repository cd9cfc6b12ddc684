"""The last round of workgroups leaves most of the GPU empty."""

import math
from collections.abc import Iterator

from gfxlens.analysis.run.records import Launch
from gfxlens.rules.rule import Explanation, Finding, Rule, Stakes
from gfxlens.rules.subjects import HotspotSubject
from gfxlens.wording import count, percent

EXPLANATION = Explanation(
    name="partial-wave",
    summary="A mostly empty last round of workgroups",
    what="The grid is a little larger than a whole number of rounds of resident workgroups, so that a fifth or more of "
    "the rounds' room is unused. It is a warning only when each CU holds one workgroup; with more, the last ones run "
    "faster for having their CU to themselves.",
    why="If workgroups take equally long, a nearly empty last round takes as long as a full one. The saving is what "
    "that reasoning allows; no public measurement of it on an AMD GPU is known to us.",
    fix="Choose a tile size that makes the grid a multiple of the resident workgroups, or launch that many and loop.",
    ignore="Workgroups differ much in length, or another stream fills the gap.",
)
_LEAST_WASTE, _SHORTEST_NS = 0.2, 10_000


def _waste(launch: Launch) -> float:
    rounds = (launch.workgroups or 0) / (launch.resident_workgroups or math.inf)
    return 1 - rounds / math.ceil(rounds) if rounds > 1 else 0


def check(subject: HotspotSubject) -> Iterator[Finding]:
    tails = [
        one for one in subject.hotspot.launches if _waste(one) >= _LEAST_WASTE and (one.median_ns or 0) >= _SHORTEST_NS
    ]
    if subject.hotspot.kind != "compute" or not tails:
        return
    worst = tails[0]
    workgroups, resident = worst.workgroups or 0, worst.resident_workgroups or 1
    rounds, last = divmod(workgroups, resident)
    alone = worst.occupancy is not None and worst.occupancy.workgroups == 1
    condition = "" if worst.has_all_lds or alone else ", unless it has dynamic LDS"
    yield Finding(
        severity="warning" if alone else "note",
        message=f"The GPU holds {resident:,} of its workgroups at once{condition}. So {workgroups:,} take "
        f"{count(rounds, 'full round')} and a last one that is {percent(last / resident)} full.",
        evidence={"workgroups": workgroups, "resident_workgroups": resident, "unused_share": _waste(worst)},
        advice=f"Size the tiles for {rounds * resident:,} workgroups, or for many more.",
        time_ns=sum(launch.total_ns or 0 for launch in tails),
        max_saving_ns=round(sum((launch.total_ns or 0) * _waste(launch) for launch in tails)),
    )


RULE = Rule(EXPLANATION, check, measure="unused_share", stakes=Stakes.SMALL)
