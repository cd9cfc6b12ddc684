"""A kernel breaks a limit that its project set."""

from collections.abc import Iterator

from gfxlens.analysis.compare.builds import FIGURE_WORDS
from gfxlens.rules.rule import Explanation, Finding, Rule, Stakes
from gfxlens.rules.subjects import BudgetSubject
from gfxlens.wording import figure

EXPLANATION = Explanation(
    name="over-budget",
    summary="Outside a budget from the configuration",
    what="In `check`, a kernel is outside a `[[budget]]` that matches it, or its binary does not state the figure. A "
    "baseline does not excuse it.",
    why="A budget says what the kernel's authors know that it needs.",
    fix="Bring the kernel back within it, or change the budget.",
    ignore="Never; change the budget instead.",
)


def check(subject: BudgetSubject) -> Iterator[Finding]:
    for key, name, limit in subject.limits:
        value, words = subject.figures.get(name), FIGURE_WORDS[name]
        excess = None if value is None else limit - value if key.startswith("min") else value - limit
        if excess is None or excess > 0:
            found = f"does not state its {words}" if value is None else f"has {figure(value)} {words}"
            yield Finding(
                severity="warning",
                message=f"It {found}; the budget is {key} = {figure(limit)}.",
                evidence={"budget": limit}
                | ({} if value is None or excess is None else {name: value, "excess": excess}),
                advice="Bring it within the budget, or change the budget.",
            )


RULE = Rule(EXPLANATION, check, measure="excess", stakes=Stakes.FAILURE)
