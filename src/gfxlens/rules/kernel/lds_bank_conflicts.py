"""LDS accesses queue for the same banks."""

from collections.abc import Iterator

from gfxlens.analysis.run.records import Launch
from gfxlens.hardware.targets import constants_of
from gfxlens.rules.rule import Explanation, Finding, Rule
from gfxlens.rules.subjects import HotspotSubject
from gfxlens.wording import figure, percent, size

EXPLANATION = Explanation(
    name="lds-bank-conflicts",
    summary="LDS bank conflicts",
    what="Counters show that a quarter or more of the cycles in which LDS is busy go to bank conflicts. It is a "
    "warning from two thirds, or when those cycles are a tenth of the kernel's.",
    why="Lanes that touch different addresses in one bank are served in turn. Removing conflicts made two public "
    "kernels 1.3 and 1.4 times as fast (ROCm/rocm-libraries, pull request 9260; iree-org/iree, report 22256).",
    fix="Pad each row of the LDS array by one access, or XOR the column with the row. The finding says how much "
    "padding fits before a workgroup is lost; a swizzle needs none.",
    ignore="LDS is seldom busy, so that its conflicts hide behind other work.",
)
_NOTED_SHARE, _WARNED_SHARE, _WARNED_SHARE_OF_KERNEL = 0.25, 2 / 3, 0.1
_NOTED_CYCLES_EACH = 2


def _spare_lds_bytes(launch: Launch) -> int | None:
    target, occupancy = constants_of(launch.target), launch.occupancy
    if not (target and occupancy and occupancy.workgroups and launch.lds_bytes):
        return None
    share = target.unit(cu_mode=occupancy.unit == "CU").lds_bytes // occupancy.workgroups
    return min(share - share % target.lds_granule_bytes, target.lds_per_workgroup_bytes) - launch.lds_bytes


def check(subject: HotspotSubject) -> Iterator[Finding]:
    hotspot = subject.hotspot
    share, busy = hotspot.metrics.get("lds_conflict_share"), hotspot.metrics.get("lds_utilisation")
    if share is None and (each := hotspot.metrics.get("lds_conflicts_per_instruction") or 0) >= _NOTED_CYCLES_EACH:
        yield Finding(
            severity="note",
            message=f"Each LDS instruction loses {figure(each)} cycles to bank conflicts.",
            evidence={"lds_conflicts_per_instruction": each},
            advice="Record SQ_LDS_IDX_ACTIVE too, to see what share of LDS time that is.",
        )
    if share is None or share < _NOTED_SHARE:
        return
    spare = _spare_lds_bytes(hotspot.launches[0]) if hotspot.launches else None
    advice = "Pad the rows of the LDS array, or swizzle the index."
    if spare is not None:
        advice = f"Pad the rows of the LDS array: {size(spare)} more fits before a workgroup is lost."
        advice = advice if spare else "Swizzle the index with XOR: any padding would cost a resident workgroup."
    evidence = subject.measured("lds_conflict_share", "lds_conflicts_per_access", "lds_utilisation")
    yield Finding(
        severity="warning" if share >= _WARNED_SHARE or share * (busy or 0) >= _WARNED_SHARE_OF_KERNEL else "note",
        message=f"Bank conflicts take {percent(share)} of the cycles in which LDS is busy"
        + ("." if busy is None else f", and it is busy for {percent(busy)} of the kernel."),
        evidence=evidence | ({} if spare is None else {"spare_lds_bytes": spare}),
        advice=advice,
    )


RULE = Rule(EXPLANATION, check, measure="lds_conflict_share")
