"""Following the lanes' addresses in a whole library: its time, its memory, and how many accesses get an answer."""

import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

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
    cases = load_workload(
        [library("ggml")], make_selection("gfx942", None, None, None), inspector=lambda: _tallies
    ).cases
    tally = sum((case.inspection for case in cases), Counter())
    for space, target in (("LDS", 0.95), ("global", 0.75)):
        share = tally[f"{space} answers"] / tally[space]
        yield Check(
            share >= target, f"{share:.1%} of {tally[space]:,} {space} accesses get an answer (target {target:.0%})"
        )
    missed = ", ".join(f"{tally[f'missed {kind}']} of {tally[kind]} {kind}s" for kind in ("warning", "note"))
    yield Check(not tally["missed warning"], f"screening passes over {missed} (target: no warning)")


def _tallies(programs, selection) -> list[list[Counter[str]]]:
    return [_of_program(program, kernels) for program, kernels in programs]


def _of_program(program, kernels) -> list[Counter[str]]:
    tallies = []
    for kernel, code in zip(kernels, map_code(program, kernels), strict=True):
        shared, tally = KernelFlow(program, kernel, code), Counter[str]()
        lanes = KernelLanes(shared, None)
        for space, costs in (("LDS", lanes.lds), ("global", lanes.memory)):
            tally[space] += len(costs)
            tally[f"{space} answers"] += sum(bool(cost and cost.exact) for _, cost in costs)
        for finding in apply(ACCESS_RULES, AccessSubject(kernel, access_report(program, lanes))):
            tally[finding.severity] += 1
            tally[f"missed {finding.severity}"] += not is_worth_following(shared, None)
        tallies.append(tally)
    return tallies
