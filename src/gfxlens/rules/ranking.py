"""Ranks findings, and folds them for a first screen."""

from collections import defaultdict
from collections.abc import Iterable

from gfxlens.binaries.names import family
from gfxlens.rules.registry import RULES
from gfxlens.rules.rule import SEVERITIES, Finding

_RULE_ORDER = {name: position for position, name in enumerate(RULES)}


def measure(finding: Finding) -> float:
    return finding.evidence.get(RULES[finding.rule].measure, 0)


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """By severity, then by the measured time at stake if there is a profile, then by what such faults tend to cost."""

    def rank(one: Finding) -> tuple[float, ...]:
        at_stake_ns = one.time_ns if one.max_saving_ns is None else one.max_saving_ns
        return SEVERITIES.index(one.severity), -(at_stake_ns or 0), _RULE_ORDER[one.rule], -measure(one)

    return sorted(findings, key=rank)


def folded(findings: list[Finding]) -> list[list[Finding]]:
    """Ranked findings as one group per rule and template family, worst first, without the mere symptoms."""
    covered = {
        (symptom, one.source, one.symbol, severity)
        for one in findings
        for symptom in RULES[one.rule].covers
        for severity in SEVERITIES[SEVERITIES.index(one.severity) :]
    }
    groups: dict[tuple[object, ...], list[Finding]] = defaultdict(list)
    for one in findings:
        if (one.rule, one.source, one.symbol, one.severity) not in covered:
            groups[one.rule, one.severity, family(one.kernel) if one.kernel else id(one)].append(one)
    return list(groups.values())
