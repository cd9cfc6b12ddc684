"""A whole analysis of a rocprof-compute run with 2,718 columns, against only importing Polars."""

import sys
from collections.abc import Iterator

from bench.harness import GFXLENS, Check, wall_s
from tests.support import ROOT

RUN = ROOT.parent / "shared/profiles/rocprof_compute/vcopy_MI300X_A1"
_AT_MOST = 3


def run(runs: int) -> Iterator[Check]:
    if not RUN.is_dir():
        sys.exit("The counters benchmark needs the ../shared folder of recordings.")
    ours_s, import_s = wall_s([GFXLENS, "analyze", RUN], [sys.executable, "-c", "import polars"], runs=runs)
    figures = f"{ours_s:.2f} s against {import_s:.2f} s, {ours_s / import_s:.1f}x (target at most {_AT_MOST}x)"
    yield Check(ours_s <= _AT_MOST * import_s, f"{RUN.name}, against importing Polars: {figures}")
