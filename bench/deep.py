"""Following the lanes' addresses in a whole library: its time, its memory, and how many accesses get an answer."""

import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random

from bench.harness import GFXLENS, Check, faster, library, llvm, memory
from gfxlens.analysis.access.report import access_report
from gfxlens.analysis.access.screening import is_worth_following
from gfxlens.analysis.code import map_code
from gfxlens.analysis.lanes import KernelFlow, KernelLanes
from gfxlens.analysis.loading import load_workload
from gfxlens.rules.registry import ACCESS_RULES
from gfxlens.rules.rule import apply
from gfxlens.rules.subjects import AccessSubject
from gfxlens.tools.kernels import make_selection

_SAMPLED_KERNELS = 1000


def run(runs: int) -> Iterator[Check]:
    yield from answers()
    ours = [GFXLENS, "analyze", library("ggml"), "--target", "gfx942", "--deep"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "ggml").symlink_to(library("ggml"))
        unpack = [llvm("llvm-objdump"), "--offloading", "ggml"]
        subprocess.run(unpack, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        baseline = [llvm("llvm-objdump"), "-d", *folder.glob("ggml.*gfx942")]
        yield faster("ggml for gfx942, against llvm-objdump -d", ours, baseline, at_least=0.5, runs=runs)
    yield memory("the same", ours, under_mib=1024)


def answers() -> Iterator[Check]:
    cases = load_workload([library("ggml")], make_selection("gfx942", None, None, None)).cases
    by_source, tally = defaultdict(list), Counter[str]()
    for case in Random(0).sample(cases, _SAMPLED_KERNELS):
        by_source[case.kernel.source].append(case)
    for own in by_source.values():
        program, kernels = own[0].program, [case.kernel for case in own]
        for kernel, code in zip(kernels, map_code(program, kernels), strict=True):
            shared = KernelFlow(program, kernel, code)
            lanes = KernelLanes(shared, None)
            for space, costs in (("LDS", lanes.lds), ("global", lanes.memory)):
                tally[space] += len(costs)
                tally[f"{space} answers"] += sum(bool(cost and cost.exact) for _, cost in costs)
            findings = apply(ACCESS_RULES, AccessSubject(kernel, access_report(program, lanes)))
            tally["flagged"] += bool(findings)
            tally["missed"] += bool(findings) and not is_worth_following(shared, None)
    for space, target in (("LDS", 0.95), ("global", 0.75)):
        share = tally[f"{space} answers"] / tally[space]
        text = f"{share:.1%} of {tally[space]:,} {space} accesses in {_SAMPLED_KERNELS:,} kernels get an answer"
        yield Check(share >= target, f"{text} (target {target:.0%})")
    yield Check(not tally["missed"], f"screening passes over {tally['missed']} of {tally['flagged']} with a finding")
