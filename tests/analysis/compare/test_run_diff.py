"""Two profiles: real pairs, random halves of real runs, and a constructed pair with its binaries."""

import numpy as np
import pytest
from msgspec.structs import replace
from support import EXAMPLES
from support.profiles import read_run
from support.runs import Run

from gfxlens.analysis.compare.runs import compare_runs, student_t
from gfxlens.analysis.run.hotspots import find_hotspots
from gfxlens.analysis.run.records import Filters
from gfxlens.analysis.run.summary import in_scope, summarise_run


@pytest.mark.parametrize(
    ("old", "new", "verdict", "code"),
    [
        ("rocprof_v1/hipkittens_basic_row", "rocprof_v1/hipkittens_basic_col", "faster", 0),
        ("rocprof_v1/hipkittens_basic_col", "rocprof_v1/hipkittens_basic_row", "slower", 1),
        (
            "rocprof_v1/laplacian_series_kernel1/results.db",
            "rocprof_v1/laplacian_series_kernel3/results.csv",
            "faster",
            0,
        ),
        ("rocprof_compute/mi325x_gemm_pair_no_swizzle", "rocprof_compute/mi325x_gemm_pair_swizzle", "noise", 0),
        (
            "rocprof_compute/mi300x_coalescing_pair_coalesced",
            "rocprof_compute/mi300x_coalescing_pair_uncoalesced",
            "single sample",
            0,
        ),
    ],
)
def test_real_pairs(cli, shared, old, new, verdict, code):
    result = cli("ci", shared / "profiles" / old, shared / "profiles" / new, "--threshold", "5", "-f", "json")
    assert (result.json["overall"]["verdict"], result.code) == (verdict, code)
    if verdict == "noise":
        assert {"slower", "faster"}.isdisjoint(one["verdict"] for one in result.json["times"])
    same = cli("analyze", shared / "profiles" / new, "--baseline", shared / "profiles" / old, "-f", "json")
    assert same.json == result.json


@pytest.mark.parametrize(
    "case",
    ["rocprof_v1/laplacian_series_kernel1", "rocprof_compute/mi325x_gemm_pair_swizzle", "kineto/mi300x_resnet18_train"],
)
def test_random_halves_are_rarely_called_different(shared, case):
    """With no threshold at all, and counting a difference in any one kernel."""
    profile = read_run(shared / "profiles" / case)
    whole, random, different = summarise_run(in_scope(profile, Filters()), Filters())[0], np.random.default_rng(0), 0
    for _ in range(200):
        is_first = random.permutation(len(profile.dispatches)) % 2 == 0
        halves = (find_hotspots(profile, profile.dispatches.filter(mask), None) for mask in (is_first, ~is_first))
        overall, kernels = compare_runs(*(replace(whole, hotspots=hotspots) for hotspots in halves), threshold=0)
        different += any(one.verdict in ("slower", "faster") for one in (overall, *(row[2] for row in kernels)))
    assert different <= 10


@pytest.mark.parametrize(
    ("risk", "degrees", "value"), [(0.05, 1, 12.706), (0.05, 2, 4.303), (0.01, 9, 3.250), (0.001, 120, 3.373)]
)
def test_student_t_against_the_printed_table(risk, degrees, value):
    assert student_t(risk, degrees) == pytest.approx(value, abs=1e-3)


def test_the_static_change_stands_beside_the_slowdown(cli, compile_hip, tmp_path):
    source = (EXAMPLES / "gemm.hip").read_text()
    binaries = compile_hip(source), compile_hip(source.replace("__launch_bounds__(256) gemm", "gemm"))
    for name, us in (("old", 100), ("new", 176)):
        run = Run(tmp_path / name)
        for call in range(20):
            run.kernel("gemm_bounded", us + call % 3)
        run.save()
    result = cli(
        "diff",
        tmp_path / "old",
        tmp_path / "new",
        "--old-binary",
        binaries[0],
        "--new-binary",
        binaries[1],
        "-f",
        "json",
    )
    (slower,) = [one for one in result.json["findings"] if one["rule"] == "slower" and one["kernel"]]
    assert "+75%" in slower["message"]
    assert "In its code: scratch accesses in loops 0 -> " in slower["message"]
    assert ("default-launch-bounds", "warning") in [(one["rule"], one["severity"]) for one in result.json["findings"]]
