"""A comparison of builds looks deeper only where the code changed."""

from gfxlens.analysis.compare.builds import Built, Pairing, has_changed
from gfxlens.analysis.depth import Pricing, is_small
from gfxlens.analysis.workload import Workload
from gfxlens.gate.regressions import worst_by_rule
from gfxlens.rules.engine import look_deeper
from gfxlens.rules.registry import DEEP_RULE_NAMES
from gfxlens.rules.rule import EDITION


def deepen_changes(pairing: Pairing, new: Workload, old: Workload | None = None, *, is_update: bool = False) -> None:
    """A kernel that is passed over keeps what its baseline says. An update makes up for what older editions lack."""
    everything = old is None and is_small(new.cases)  # to list what is pending
    changed, ported, others = [], [], list(pairing.added)
    for before, after in pairing.pairs:
        is_changed = has_changed(before, after)
        if is_changed and before.processor != after.processor:  # their loops are not compared
            ported.append(before)
            others.append(after)
        elif is_changed:
            changed.append((before, after))
        elif everything or (is_update and before.edition < EDITION):
            others.append(after)
        else:
            after.main_loop = before.main_loop
            if before.findings:
                after.findings |= {rule: found for rule, found in before.findings.items() if rule in DEEP_RULE_NAMES}
    _deepen(new, [after for _, after in changed], "rivals")
    _deepen(new, others, "main" if is_update else None)
    if old:
        _deepen(old, [before for before, _ in changed], "main")
        _deepen(old, ported, None)


def _deepen(workload: Workload, kernels: list[Built], pricing: Pricing) -> None:
    look_deeper(workload, [kernel.case for kernel in kernels if kernel.case], pricing)
    for kernel in kernels:
        if kernel.case and kernel.case.inspection:
            kernel.findings = worst_by_rule(kernel.case.inspection.findings)
            kernel.main_loop = next(iter(kernel.case.loops), None)
