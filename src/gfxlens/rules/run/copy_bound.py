"""Copies take much of the time, and no kernel hides them."""

from collections.abc import Iterator

from gfxlens.analysis.run.records import RunSummary
from gfxlens.rules.rule import Explanation, Finding, Rule
from gfxlens.wording import count, duration, percent

EXPLANATION = Explanation(
    name="copy-bound",
    summary="Copies take much of the time",
    what="Copies and fills with no kernel running beside them are a quarter of the GPU's busy time and a tenth of its "
    "wall time, long pauses apart. The runtime's `__amd_rocclr_*` kernels count as copies.",
    why="The link to the host is 15 to 100 times slower than device memory, and pageable host memory is copied twice.",
    fix="Keep data on the device between kernels. Use pinned host memory, and overlap `hipMemcpyAsync` with kernels on "
    "another stream.",
    ignore="They load the input once, and the real run is much longer than this one.",
)
_LEAST_SHARE_OF_BUSY, _LEAST_SHARE_OF_WALL = 0.25, 0.1


def check(run: RunSummary) -> Iterator[Finding]:
    timeline = run.timeline
    copy_ns, busy_ns = timeline.total("copy"), timeline.total("wall") - timeline.total("idle")
    if copy_ns and copy_ns >= max(_LEAST_SHARE_OF_BUSY * busy_ns, _LEAST_SHARE_OF_WALL * timeline.steady_ns):
        worst = timeline.copies[0]
        yield Finding(
            severity="warning",
            message=f"Copies that no kernel hides are {percent(copy_ns / busy_ns)} of the GPU's busy time. The largest "
            f"part is {worst.name}: {duration(worst.total_ns)} in {count(worst.calls, 'copy', 'copies')}.",
            evidence={"copy_ns": copy_ns, "share_of_busy": copy_ns / busy_ns},
            advice="Use pinned memory and overlap the copies with kernels, or keep the data on the device."
            if "host" in worst.name
            else "Work in place, or fold the copy or fill into the kernel next to it.",
            time_ns=copy_ns,
            max_saving_ns=copy_ns,
        )


RULE = Rule(EXPLANATION, check, measure="copy_ns")
