"""Code from real Triton that has lost its JSON, and with it the LDS size."""

import json
import os
import shutil
import sys
from importlib.util import find_spec

import pytest
from support.toolchain import run

pytestmark = pytest.mark.skipif(find_spec("triton") is None, reason="needs Triton: run `make triton`")

BUILD = """
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def tile(a, b, c, steps):
    rows, inner = tl.arange(0, 64), tl.arange(0, 256)
    total = tl.zeros((64, 64), tl.float32)
    for step in range(steps):
        left = tl.load(a + step * 16384 + rows[:, None] * 256 + inner[None, :])
        total += tl.dot(left, tl.load(b + step * 16384 + inner[:, None] * 64 + rows[None, :]))
    tl.store(c + tl.num_programs(0) + rows[:, None] * 64 + rows[None, :], total)

source = triton.compiler.ASTSource(tile, {"a": "*fp16", "b": "*fp16", "c": "*fp32", "steps": "i32"})
triton.compile(source, target=GPUTarget("hip", "gfx942", 64))
"""


@pytest.fixture(scope="module", params=["0", "1"], ids=["with line info", "without line info"])
def cache(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("triton")
    (folder / "build.py").write_text(BUILD)
    settings = {"TRITON_CACHE_DIR": str(folder), "TRITON_DISABLE_LINE_INFO": request.param}
    run(sys.executable, folder / "build.py", env=os.environ | settings)
    return next(folder.rglob("tile.hsaco")).parent


@pytest.fixture(params=[("tile.hsaco", "tile.hsaco"), ("tile.hsaco", "renamed.co"), ("tile.amdgcn", "tile.s")])
def alone(request, cache, tmp_path):
    original, name = request.param
    return shutil.copy(cache / original, tmp_path / name)


def test_lds_is_unknown_and_occupancy_an_upper_bound(cli, cache, alone):
    (whole,) = cli("kernels", cache, "-f", "json").json["kernels"]
    assert whole["lds_bytes"] == json.loads((cache / "tile.json").read_text())["shared"] > 0
    assert not whole["occupancy"]["is_upper_bound"]

    (kernel,) = cli("kernels", alone, "-f", "json").json["kernels"]
    assert (kernel["producer"], kernel["lds_bytes"], kernel["occupancy"]["is_upper_bound"]) == ("triton", None, True)
    assert kernel["occupancy"]["waves_per_simd"] >= whole["occupancy"]["waves_per_simd"]
    table = cli("kernels", alone).out
    assert f"<={kernel['occupancy']['waves_per_simd']}/8" in table
    assert "JSON" in table


def test_nothing_is_built_on_the_missing_size(cli, alone):
    report = cli("show", alone, "-f", "json").json
    assert (report["compiler"], report["occupancy"]["lds_bytes"], report["occupancy"]["next_step"]) == (
        "Triton",
        None,
        None,
    )
    assert "occupancy-step" not in {finding["rule"] for finding in report["findings"]}
    assert "At most" in cli("show", alone).out
    launch = ("launch", alone, "--grid", "8", "--block", "256")
    result = cli(*launch)
    assert (result.code, "JSON is missing" in result.err) == (2, True)
    assert cli(*launch, "--lds", "32768", "-f", "json").json["devices"][0]["occupancy"]["is_upper_bound"] is False


@pytest.mark.parametrize("arguments", ["ptr addrspace(1) %out", "ptr addrspace(1), i64", ""])
def test_other_llvm_front_ends_are_not_taken_for_triton(cli, llvm, tmp_path, arguments):
    flags = ("-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj", "-o", tmp_path / "k.hsaco")
    run(llvm("llc"), *flags, input=f"define amdgpu_kernel void @k({arguments}) {{ ret void }}")
    (kernel,) = cli("kernels", tmp_path / "k.hsaco", "-f", "json").json["kernels"]
    assert (kernel["producer"], kernel["lds_bytes"]) == ("compiler", 0)
