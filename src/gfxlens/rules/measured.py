"""Findings about a run, each with the time that it touches."""

from gfxlens.analysis.run.records import Hotspot, RunSummary, whole
from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.names import demangle
from gfxlens.rules.engine import apply
from gfxlens.rules.kernel import near_ceiling
from gfxlens.rules.registry import HOTSPOT_RULES, RANKS_RULES, RUN_RULES
from gfxlens.rules.rule import Finding
from gfxlens.rules.run import communication_bound
from gfxlens.rules.subjects import HotspotSubject

_LEAST_SHARE_FOR_A_WARNING = 0.01


def check_run(run: RunSummary) -> list[Finding]:
    across_ranks = apply(RANKS_RULES, run.ranks) if run.ranks else []
    findings = across_ranks + apply(RUN_RULES, run)
    if any(finding.severity != "note" for finding in across_ranks):  # these say which part of that time is at fault
        findings = [finding for finding in findings if finding.rule != communication_bound.RULE.name]
    for finding in findings:
        finding.time_ns, finding.max_saving_ns = whole(finding.time_ns), whole(finding.max_saving_ns)
    return findings


def check_hotspot(hotspot: Hotspot, kernel: Kernel | None, static_findings: list[Finding]) -> list[Finding]:
    """The findings from its launches, and those from its binary weighed by its time."""
    findings = apply(HOTSPOT_RULES, HotspotSubject(hotspot, kernel, static_findings))
    for finding in findings:
        if kernel:
            finding.concern(kernel)
        else:
            finding.kernel = demangle(hotspot.name)
            finding.target = next((launch.target for launch in hotspot.launches), None)
    findings += static_findings
    if any(finding.severity != "note" for finding in findings):  # it may reach the ceiling with wasted work
        findings = [finding for finding in findings if finding.rule != near_ceiling.RULE.name]
    return weigh(findings, hotspot)


def weigh(findings: list[Finding], hotspot: Hotspot) -> list[Finding]:
    """Gives each its time, by default the kernel's, and makes it a note if that is little."""
    for finding in findings:
        finding.time_ns = whole(hotspot.total_ns if finding.time_ns is None else finding.time_ns)
        if hotspot.share is not None and hotspot.total_ns and finding.time_ns is not None:
            finding.time_share = hotspot.share * finding.time_ns / hotspot.total_ns
            if finding.time_share < _LEAST_SHARE_FOR_A_WARNING:
                finding.severity = "note"
    return findings
