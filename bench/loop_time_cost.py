"""What estimating loops costs: against the rest of `show`, and as loops grow longer or more."""

import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench.harness import GFXLENS, Check, wall_s
from gfxlens.analysis.lanes import KernelFlow, KernelLanes
from gfxlens.analysis.loading import load_workload
from gfxlens.analysis.loop_estimates import Estimator
from gfxlens.isa.timing.simulator import simulate
from gfxlens.tools.kernels import make_selection

_INSTRUCTIONS = (
    "v_add_f32 v1, v2, v3",
    "s_add_u32 s4, s4, 1",
    "ds_read_b32 v4, v0",
    "global_load_dword v5, v0, s[0:1]",
    "v_mfma_f32_16x16x16_f16 v[8:11], v[2:3], v[6:7], v[8:11]",
    "s_waitcnt vmcnt(2) lgkmcnt(1)",
)
_GROWTH, _MOST_GROWTH = 8, 12


def run(runs: int) -> Iterator[Check]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        path = _kernel(folder, loops=1, length=1000)
        ours_s, (whole_s,) = _estimate_s(path, runs), wall_s([GFXLENS, "show", path, "-t", "gfx942"], runs=runs)
        rest_s = whole_s - ours_s
        figures = f"{ours_s:.2f} s, against {rest_s:.2f} s for the rest of show"
        yield Check(ours_s < rest_s, f"a loop of 1,000 mixed instructions at 8 waves per SIMD: {figures}")
        for what, small, large in (
            ("instructions", path, _kernel(folder, loops=1, length=1000, repeats=_GROWTH)),
            ("loops", _kernel(folder, loops=25, length=30), _kernel(folder, loops=25 * _GROWTH, length=30)),
        ):
            ratio = _estimate_s(large, runs) / _estimate_s(small, runs)
            figures = f"{ratio:.1f} times the time (target under {_MOST_GROWTH})"
            yield Check(ratio < _MOST_GROWTH, f"{_GROWTH} times the {what}: {figures}")


def _kernel(folder: Path, *, loops: int, length: int, repeats: int = 1) -> Path:
    """Units take turns at random, so that few steps merge and no loop repeats another: the dearest case.

    A longer loop repeats its body, because another mix may have another limit, and take more simulations to find it.
    """
    choose, lines = random.Random(0).choices, ["0000000000000000 <mixed>:"]
    texts = []
    for _ in range(loops):
        body = choose(_INSTRUCTIONS, k=length - 1) * repeats
        texts += [*body, f"s_cbranch_scc1 {65535 - len(body)}"]
    lines += [f"\t{text} // {4 * at:012X}: 00000000" for at, text in enumerate([*texts, "s_endpgm"])]
    path = folder / f"{loops}_of_{length * repeats}.s"
    path.write_text(
        "\n".join(["mixed.o:\tfile format elf64-amdgpu", "", "Disassembly of section .text:", "", *lines, ""])
    )
    return path


def _estimate_s(path: Path, runs: int) -> float:
    """CPU time. `show` follows the lanes' addresses anyway, so that is not counted."""
    (case,) = load_workload([path], make_selection("gfx942", None, None, None)).cases
    assert case.kernel and case.code
    lanes, times = KernelLanes(KernelFlow(case.program, case.kernel, case.code), None), []
    for _ in range(runs):
        simulate.cache_clear()
        start = time.process_time()
        estimator = Estimator(case.program, case.kernel, case.code, lanes=lanes)
        estimates = [estimator.of(loop) for loop in range(len(case.code.map.flow.loops))]
        times.append(time.process_time() - start)
        assert estimates and all(estimate and estimate.waves_per_simd == 8 for estimate in estimates)
    return statistics.median(times)
