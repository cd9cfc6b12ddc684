"""The lanes of a wave touch memory far apart."""

from collections.abc import Iterator

from gfxlens.rules.rule import Explanation, Finding, Rule, Stakes
from gfxlens.rules.subjects import HotspotSubject

EXPLANATION = Explanation(
    name="uncoalesced-access",
    summary="Scattered memory accesses",
    what="Counters show 32 or more accesses to the vector cache for each memory instruction. Adjacent lanes need at "
    "most 16, even at 16 bytes each. AMD's `coalescing` figure is not used, because wide, perfectly adjacent loads "
    "lower it too.",
    why="Each access moves a whole cache line, so most of the bandwidth goes to bytes that no lane asked for.",
    fix="Let neighbouring threads touch neighbouring addresses: swap the indices, store a structure of arrays, or "
    "transpose through LDS.",
    ignore="The accesses are a gather by nature, or each thread goes on to use the rest of its line and the cache "
    "holds it.",
)
MOST_WHEN_ADJACENT = 16


def check(subject: HotspotSubject) -> Iterator[Finding]:
    metrics = subject.hotspot.metrics
    accesses = metrics.get("l1_accesses_per_instruction")
    if accesses is not None and accesses >= 2 * MOST_WHEN_ADJACENT and subject.hotspot.kind == "compute":
        yield Finding(
            severity="warning",
            message=f"Each memory instruction makes {accesses:.0f} cache accesses; adjacent lanes would need at most "
            f"{MOST_WHEN_ADJACENT}.",
            evidence=subject.measured("l1_accesses_per_instruction", "coalescing", "l1_hit_rate"),
            advice="Let neighbouring threads touch neighbouring addresses, or transpose through LDS.",
        )


RULE = Rule(EXPLANATION, check, measure="l1_accesses_per_instruction", stakes=Stakes.SEVERALFOLD)
