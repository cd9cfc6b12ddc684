"""A workgroup asks for more LDS than the target allows."""

from collections.abc import Iterator

from gfxlens.hardware.targets import TARGETS
from gfxlens.rules.rule import Explanation, Finding, Rule, Stakes
from gfxlens.rules.subjects import KernelSubject
from gfxlens.wording import listing, size

EXPLANATION = Explanation(
    name="lds-overflow",
    summary="More LDS than a workgroup may have",
    what="The kernel's LDS, with the launch's share from Triton's JSON, is above the limit per workgroup: 64 KiB, or "
    "160 KiB on gfx950 and 320 KiB on gfx1250.",
    why="The kernel cannot be launched. Triton compiles it, and raises `OutOfResources` only on a GPU.",
    fix="Use a smaller tile or fewer pipeline stages (`num_stages`) on this target.",
    ignore="The kernel is an autotuning candidate, which the tuner drops when its launch fails.",
)


def check(subject: KernelSubject) -> Iterator[Finding]:
    kernel, target = subject.kernel, subject.kernel.constants
    if target is None or kernel.lds_bytes is None or kernel.lds_bytes <= target.lds_per_workgroup_bytes:
        return
    limit = target.lds_per_workgroup_bytes
    roomier = [one.name for one in TARGETS.values() if one.lds_per_workgroup_bytes >= kernel.lds_bytes]
    how = "lower num_stages or a block size" if kernel.producer == "triton" else "use a smaller tile"
    yield Finding(
        severity="error",
        message=f"Needs {size(kernel.lds_bytes)} of LDS, {size(kernel.lds_bytes - limit)} over the {size(limit)} that "
        f"{target.name} allows a workgroup." + (f" It would fit {listing(roomier)}." if roomier else ""),
        evidence={"lds_bytes": kernel.lds_bytes, "limit_bytes": limit, "excess_bytes": kernel.lds_bytes - limit},
        advice=f"For {target.name}, {how}.",
    )


RULE = Rule(EXPLANATION, check, measure="excess_bytes", stakes=Stakes.FAILURE)
