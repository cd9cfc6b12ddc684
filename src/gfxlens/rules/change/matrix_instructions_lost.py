"""A kernel no longer uses the matrix cores."""

from collections.abc import Iterator

from gfxlens.rules.rule import Explanation, Finding, Rule, Stakes
from gfxlens.rules.subjects import ChangeSubject
from gfxlens.wording import count

EXPLANATION = Explanation(
    name="matrix-instructions-lost",
    summary="No matrix instructions any more",
    what="In `diff` and `check`, a kernel that had MFMA or WMMA instructions has none.",
    why="It fell back to vector arithmetic, or to an empty stub, usually because a target macro or a tile shape no "
    "longer matches. For 16-bit types the matrix cores are 2 to 16 times as fast.",
    fix="Check the `__gfx*__` conditions and the tile sizes for this target.",
    ignore="The kernel is never chosen on this target.",
)


def check(subject: ChangeSubject) -> Iterator[Finding]:
    before, now = subject.changes.get("matrix_instructions", (0, 0))
    if before and not now:
        yield Finding(
            severity="warning",
            message=f"It had {count(before, 'matrix instruction')}, and now has none.",
            evidence={"old_matrix_instructions": before},
            advice="Check which path the source takes for this target.",
        )


RULE = Rule(EXPLANATION, check, measure="old_matrix_instructions", stakes=Stakes.SEVERALFOLD)
