"""Far fewer waves were resident than would fit."""

from collections.abc import Iterator

from gfxlens.rules.rule import Explanation, Finding, Rule
from gfxlens.rules.subjects import HotspotSubject
from gfxlens.wording import figure

EXPLANATION = Explanation(
    name="low-achieved-occupancy",
    summary="Far fewer waves than would fit",
    what="Counters show under half of the waves that registers and LDS allow, although the grid fills the GPU, a call "
    "takes at least 50 us, and no ceiling is near. It is a note if dynamic LDS, which could be the true limit, was not "
    "recorded.",
    why="Either workgroups differ much in length, so that the GPU drains slowly, or waves end faster than new ones can "
    "be started.",
    fix="Even out the work between workgroups. If waves are very short, give each thread more to do with a grid-stride "
    "loop.",
    ignore="The kernel's calls differ much in size, so that the mean says little.",
)
_SHORTEST_NS, _LOW_SHARE = 50_000, 0.5


def check(subject: HotspotSubject) -> Iterator[Finding]:
    hotspot = subject.hotspot
    achieved = hotspot.metrics.get("achieved_waves_per_simd")
    if not achieved or not hotspot.launches or not hotspot.bound or hotspot.bound.by not in ("latency", None):
        return
    launch = hotspot.launches[0]
    possible = launch.occupancy.waves_per_simd if launch.occupancy else None
    fills = all(one.fill == 1 for one in hotspot.launches) and (hotspot.median_ns or 0) >= _SHORTEST_NS
    if possible and fills and achieved < _LOW_SHARE * possible:
        yield Finding(
            severity="warning" if launch.has_all_lds else "note",
            message=f"{figure(achieved)} waves per SIMD were resident on average, where {figure(possible)} fit"
            + ("." if launch.has_all_lds else " unless it has dynamic LDS."),
            evidence={
                "achieved_waves_per_simd": achieved,
                "waves_per_simd": possible,
                "unused_share": 1 - achieved / possible,
            },
            advice="Even out the work between workgroups, or give each thread more to do.",
        )


RULE = Rule(EXPLANATION, check, measure="unused_share")
