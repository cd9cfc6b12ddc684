"""Fewer waves are resident than before."""

from collections.abc import Iterator

from gfxlens.analysis.compare.builds import told
from gfxlens.rules.rule import Explanation, Finding, Rule
from gfxlens.rules.subjects import ChangeSubject
from gfxlens.wording import figure

EXPLANATION = Explanation(
    name="occupancy-drop",
    summary="Fewer resident waves than before",
    what="In `diff` and `check`, a kernel lost waves per SIMD. It is a warning if it lost a fifth or more, is left "
    "with at most half of the slots, kept its workgroup size, and did not get rid of spills in exchange. Kernels "
    "without launch bounds are compared at 256 threads.",
    why="A compiler upgrade can cross an occupancy step by a few registers. One kernel ran a third faster with two "
    "waves than with one (ROCm/legacy-rocm-build, report 1002).",
    fix="Bring the registers or LDS back under the step. `gfxlens show` says where live registers peak.",
    ignore="The registers buy a larger tile, and a timing shows that it pays.",
)
_WORRYING_SHARE_LEFT = 0.8


def check(subject: ChangeSubject) -> Iterator[Finding]:
    changes, slots = subject.changes, subject.kernel.occupancy.max_waves_per_simd or 0
    before, now = changes.get("waves_per_simd", (0, 0))
    if not 0 < now < before:  # at 0, another rule says why it cannot run
        return
    scratch = (changes.get(name, (0, 0)) for name in ("vgpr_spills", "scratch_accesses_in_loops"))
    is_traded = any(new < old for old, new in scratch) or "workgroup_size" in changes
    is_large = now <= _WORRYING_SHARE_LEFT * before and 2 * now <= slots
    causes: dict[str, tuple[float, float]] = {
        name: changes[name]
        for name in ("total_vgprs", "lds_bytes", "sgprs", "workgroup_size", "vgpr_spills")
        if name in changes
    }
    step = subject.kernel.next_step(int(subject.new["workgroup_size"]))
    yield Finding(
        severity="warning" if is_large and not is_traded else "note",
        message=f"Waves per SIMD fell from {figure(before)} to {figure(now)}: {told(causes) or 'the allocation grew'}.",
        evidence={"old_waves_per_simd": before, "waves_per_simd": now, "lost_share": 1 - now / before},
        advice="Time it: this can be a good trade." if is_traded or not step else f"Win a step back: {step}.",
    )


RULE = Rule(EXPLANATION, check, measure="lost_share")
