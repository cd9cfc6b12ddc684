"""The build no longer has code for a GPU that it used to run on."""

from collections.abc import Iterator

from gfxlens.hardware.target_id import parse_target_id
from gfxlens.rules.rule import Explanation, Finding, Rule, Stakes
from gfxlens.rules.subjects import TargetsSubject
from gfxlens.wording import count, listing

EXPLANATION = Explanation(
    name="target-lost",
    summary="A target is no longer built",
    what="In `diff` and `check`, the old side had kernels for a target, and nothing on the new side runs there.",
    why="Every launch on that GPU now fails. A changed default of `GPU_TARGETS` is enough to cause it.",
    fix="Add the target back, or update the baseline if it was dropped on purpose.",
    ignore="Support for that GPU has ended.",
)


def check(subject: TargetsSubject) -> Iterator[Finding]:
    present = [parse_target_id(target, lenient=True) for target in subject.new]
    for target, kernels in sorted(subject.old.items()):
        if not any(one.runs_on(parse_target_id(target, lenient=True)) for one in present):
            yield Finding(
                severity="error",
                target=target,
                message=f"There were {count(kernels, 'kernel')} for {target}; now there is code only for "
                f"{listing(subject.new) or 'other targets'}.",
                evidence={"kernels": kernels},
                advice=f"Build with --offload-arch={target} again.",
            )


RULE = Rule(EXPLANATION, check, measure="kernels", stakes=Stakes.FAILURE)
