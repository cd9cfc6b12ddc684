"""Atomics queue for the same addresses."""

from collections.abc import Iterator

from gfxlens.rules.rule import Explanation, Finding, Rule
from gfxlens.rules.subjects import HotspotSubject
from gfxlens.wording import percent

EXPLANATION = Explanation(
    name="atomic-contention",
    summary="Atomics that wait for each other",
    what="Counters show that a tenth of the memory instructions are atomics, and that one takes three times as long as "
    "a read, or over 5,000 cycles if the kernel's reads were not timed.",
    why="Atomics on one address are carried out one after another.",
    fix="Reduce within the wave and the workgroup first, and issue one atomic for each; or spread the sums over "
    "several copies.",
    ignore="The kernel is a small part of the run.",
)
_LEAST_SHARE, _TIMES_A_READ, _LONG_CYCLES = 0.1, 3, 5000


def check(subject: HotspotSubject) -> Iterator[Finding]:
    measured = subject.measured("atomic_latency_cycles", "atomic_instructions", "vmem_instructions")
    if len(measured) < 3 or not measured["vmem_instructions"]:
        return
    latency, read = measured["atomic_latency_cycles"], subject.hotspot.metrics.get("memory_read_latency_cycles")
    share = min(measured["atomic_instructions"] / measured["vmem_instructions"], 1)
    if share >= _LEAST_SHARE and latency >= (_TIMES_A_READ * read if read else _LONG_CYCLES):
        against = f", against {read:,.0f} for a read" if read else ""
        yield Finding(
            severity="warning",
            message=f"An atomic takes {latency:,.0f} cycles{against}, and atomics are {percent(share)} of its memory "
            "instructions.",
            evidence=measured | subject.measured("memory_read_latency_cycles"),
            advice="Reduce within the wave and the workgroup first, then issue one atomic.",
        )


RULE = Rule(EXPLANATION, check, measure="atomic_latency_cycles")
