"""How reports and findings describe a recurring gap."""

from gfxlens.analysis.run.records import RecurringGap
from gfxlens.patterns import on_demand
from gfxlens.wording import count, duration

_FOLDERS = on_demand(r"^.*/(?=[^/]+/[^/]+\(\d+\): )")


def gap_sentence(gap: RecurringGap) -> str:
    return f"In {gaps_text(gap)}, the host was {place_text(gap)}."


def gaps_text(gap: RecurringGap) -> str:
    return f"{count(gap.gaps, 'gap')} of {duration(gap.total_ns / gap.gaps)}"


def place_text(gap: RecurringGap) -> str:
    """Completes "the host was". Of each path, the file and its folder stay."""
    if gap.frame is None:
        return "between two steps" if gap.range is None else f"in the range {gap.range}"
    text = f"in {_FOLDERS.sub('', gap.frame)}"
    if gap.caller:
        file = gap.frame.rpartition("(")[0]
        line, _, function = gap.caller.removeprefix(f"{file}(").partition("): ")
        text += f", called from {f'{function} (line {line})' if line.isdecimal() else _FOLDERS.sub('', gap.caller)}"
    return f"{text}, mostly inside {_FOLDERS.sub('', gap.callee)}" if gap.callee else text
