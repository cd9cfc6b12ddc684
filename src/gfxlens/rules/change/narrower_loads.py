"""The same data is loaded in smaller pieces than before."""

from collections.abc import Iterator

from gfxlens.analysis.compare.builds import loads_by_width
from gfxlens.rules.rule import Explanation, Finding, Rule
from gfxlens.rules.subjects import ChangeSubject

EXPLANATION = Explanation(
    name="narrower-loads",
    summary="Loads became narrower",
    what="In `diff` and `check`, the mean width of a kernel's loads fell to half or less, while their number at least "
    "doubled, to 8 or more.",
    why="The compiler no longer proves the accesses aligned or adjacent. A fall from 16 to 4 bytes per lane slowed 51 "
    "of 108 GEMM shapes (ROCm/aiter, pull request 4918).",
    fix="State the alignment, or load through a vector type.",
    ignore="The new loads are on a path for ragged edges that rarely runs.",
)
_FEWEST_LOADS = 8


def check(subject: ChangeSubject) -> Iterator[Finding]:
    sides = [loads_by_width(figures) for figures in (subject.old, subject.new)]
    before, now = (sum(loads.values()) for loads in sides)
    if not before or now < max(2 * before, _FEWEST_LOADS):
        return
    old_width, width = (sum(size * number for size, number in loads.items()) / sum(loads.values()) for loads in sides)
    if 2 * width <= old_width:
        yield Finding(
            severity="warning",
            message=f"{before:,.0f} loads of {old_width:.3g} bytes per lane on average became {now:,.0f} of "
            f"{width:.3g}.",
            evidence={"old_mean_load_bytes": old_width, "mean_load_bytes": width, "narrowing": old_width / width},
            advice="State the pointers' alignment, or load through a vector type.",
        )


RULE = Rule(EXPLANATION, check, measure="narrowing")
