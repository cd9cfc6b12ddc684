"""Most lanes are switched off while vector instructions run."""

from collections.abc import Iterator

from gfxlens.hardware.targets import constants_of
from gfxlens.rules.rule import Explanation, Finding, Rule
from gfxlens.rules.subjects import HotspotSubject

EXPLANATION = Explanation(
    name="divergence",
    summary="Most lanes idle",
    what="Counters show that vector instructions run with at most half of their lanes. It is a warning when the vector "
    "unit is also busy for a fifth of the time, since only then does that cost much.",
    why="An instruction takes as long for one lane as for all. A wave runs both sides of a branch on which its lanes "
    "disagree, and loops until its last lane is done.",
    fix="Group like work in one wave, replace short branches with selects, and make the workgroup size a multiple of "
    "the wave's.",
    ignore="One lane does serial work on purpose, as at the end of a reduction.",
)
_BUSY_ENOUGH = 0.2


def check(subject: HotspotSubject) -> Iterator[Finding]:
    hotspot = subject.hotspot
    lanes, launch = hotspot.metrics.get("active_lanes"), next(iter(hotspot.launches), None)
    target = launch and constants_of(launch.target)
    if not (lanes and launch and target) or hotspot.kind != "compute":
        return
    wave_size = subject.kernel.wave_size if subject.kernel else target.default_wave_size
    if 2 * lanes <= wave_size:
        is_small = (launch.workgroup_size or wave_size) < wave_size
        yield Finding(
            severity="warning" if (hotspot.metrics.get("valu_utilisation") or 0) >= _BUSY_ENOUGH else "note",
            message=f"Vector instructions run with {lanes:.0f} of {wave_size} lanes on average.",
            evidence=subject.measured("active_lanes", "valu_utilisation")
            | {"idle_share_of_lanes": 1 - lanes / wave_size},
            advice=f"Workgroups have only {launch.workgroup_size} threads; use a multiple of {wave_size}."
            if is_small
            else "Group like work in one wave, or replace short branches with selects.",
        )


RULE = Rule(EXPLANATION, check, measure="idle_share_of_lanes")
