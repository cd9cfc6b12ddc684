"""A grid has too few workgroups to reach most of the GPU."""

from collections.abc import Iterator

from gfxlens.rules.rule import Explanation, Finding, Rule, Stakes
from gfxlens.rules.subjects import HotspotSubject
from gfxlens.wording import count, percent

EXPLANATION = Explanation(
    name="small-grid",
    summary="Too few workgroups for this GPU",
    what="A launch that takes at least 10 us has workgroups for at most half of the compute units. Collectives, which "
    "are small by design, and the runtime's copies are left out. The saving assumes that the work spreads perfectly.",
    why="A workgroup runs on one CU, so the others stay idle however good the code is. Splitting 16 workgroups on 304 "
    "CUs was part of a tenfold gain (npatsakula/svod, pull request 110).",
    fix="Use smaller tiles, split the reduction dimension across workgroups, or batch several problems into one "
    "launch.",
    ignore="Other streams fill the GPU at the same time, or the work is serial by nature.",
)
_MOST_UNITS_USED = 0.5
_SHORTEST_NS = 10_000  # below this the launch itself is most of the time


def check(subject: HotspotSubject) -> Iterator[Finding]:
    small = [
        launch
        for launch in subject.hotspot.launches
        if (launch.share_of_units or 1) <= _MOST_UNITS_USED and (launch.median_ns or 0) >= _SHORTEST_NS
    ]
    if subject.hotspot.kind != "compute" or not small:
        return
    worst = small[0]
    workgroups, share = worst.workgroups or 0, worst.share_of_units or 0
    calls = sum(launch.calls for launch in small)
    which = f" {calls:,} of its {subject.hotspot.calls:,} calls have a small grid." * (calls < subject.hotspot.calls)
    yield Finding(
        severity="warning",
        message=f"{count(workgroups, 'workgroup')} can use at most {percent(share)} of the {worst.compute_units} "
        f"CUs.{which}",
        evidence={
            "workgroups": workgroups,
            "compute_units": worst.compute_units or 0,
            "idle_share_of_units": 1 - share,
        },
        advice=f"Split the work into at least {round(workgroups / share):,} workgroups: smaller tiles, split-K, or "
        "batching.",
        time_ns=sum(launch.total_ns or 0 for launch in small),
        max_saving_ns=round(sum((launch.total_ns or 0) * (1 - (launch.share_of_units or 0)) for launch in small)),
    )


RULE = Rule(EXPLANATION, check, measure="idle_share_of_units", stakes=Stakes.SEVERALFOLD)
