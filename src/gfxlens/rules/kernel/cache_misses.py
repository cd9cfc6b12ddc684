"""Accesses miss both the vector cache and L2, and not because the kernel streams."""

from collections.abc import Iterator

from gfxlens.rules.kernel.uncoalesced_access import MOST_WHEN_ADJACENT
from gfxlens.rules.rule import Explanation, Finding, Rule
from gfxlens.rules.subjects import HotspotSubject
from gfxlens.wording import percent

EXPLANATION = Explanation(
    name="cache-misses",
    summary="Misses in both caches",
    what="Counters show that 7 in 10 accesses miss both the vector cache and L2, and that the accesses are not "
    "adjacent. A kernel that streams through its data misses by nature, and is not reported; nor is one for which only "
    "one hit rate is known.",
    why="Each miss fetches a whole line from memory, and the line is evicted before the rest of it is used.",
    fix="Work in tiles that fit in L2, sort or bucket the indices, and give neighbouring workgroups neighbouring data.",
    ignore="The accesses are random over a table far larger than the caches.",
)
_WARNED_MISSES = 0.7


def check(subject: HotspotSubject) -> Iterator[Finding]:
    measured = subject.measured("l1_hit_rate", "l2_hit_rate", "l1_accesses_per_instruction")
    if len(measured) < 3 or measured["l1_accesses_per_instruction"] <= 1.25 * MOST_WHEN_ADJACENT:
        return
    l1, l2 = measured["l1_hit_rate"], measured["l2_hit_rate"]
    if (misses := (1 - l1) * (1 - l2)) >= _WARNED_MISSES:
        yield Finding(
            severity="warning",
            message=f"{percent(misses)} of its scattered accesses go to memory: the vector cache hits {percent(l1)} "
            f"and L2 {percent(l2)}.",
            evidence=measured | {"miss_share": misses},
            advice="Work in tiles that fit in L2, or sort the indices.",
        )


RULE = Rule(EXPLANATION, check, measure="miss_share")
