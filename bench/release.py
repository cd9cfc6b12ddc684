"""The work of the other benchmarks, against the last release doing the same, in turn."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench import counters, kineto, rocpd
from bench.harness import GFXLENS, Check, library, wall_s
from tests.support import ROOT
from tests.support.ranks import make_job

RELEASE = "fed81a2"
_SHORT_S = 1.5  # such runs swing more, and repeating them is cheap
_NOISE = 1.05  # for the swings of a shared machine


def _work(folder: Path) -> dict[str, list[str | Path]]:
    ggml = library("ggml")
    return {
        "kernels of ggml": ["kernels", ggml, "--format", "json"],
        "kernels of rocSPARSE": ["kernels", library("rocsparse"), "--format", "json"],
        "analyze ggml for gfx942": ["analyze", ggml, "--target", "gfx942"],
        "diff of ggml": ["diff", ggml, ggml],
        "2 million dispatches": ["analyze", rocpd.database(rocpd.SMALL)],
        "the four-rank trace": ["analyze", kineto.TRACE],
        "counters": ["analyze", counters.RUN],
        "100 ranks": ["analyze", make_job(ROOT.parent / "shared", folder / "job", 100, straggler=77)],
    }


def run(runs: int) -> Iterator[Check]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE, "src"], capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder / "src", ROOT / "src"], check=True)
        for what, arguments in _work(folder).items():
            ours, released = (["env", f"PYTHONPATH={root / 'src'}", GFXLENS, *arguments] for root in (ROOT, folder))
            ours_s, released_s = wall_s(ours, released, runs=runs)
            if released_s < _SHORT_S:
                ours_s, released_s = wall_s(ours, released, runs=3 * runs)
            ratio = ours_s / released_s
            text = f"{what}: {ours_s:.2f} s against {released_s:.2f} s, {ratio:.2f}x (at most {_NOISE}x)"
            yield Check(ratio <= _NOISE, text)
