"""Which kernels get the deeper look."""

import pytest
from support.lanes import kernel

from gfxlens.analysis import depth

RULE = "uncoalesced-access"


def source(*strides):
    return "\n".join(
        f'extern "C" __global__ void k{number}(float* out) {{ out[threadIdx.x * {stride}] = 1; }}'
        for number, stride in enumerate(strides)
    )


def flagged(result, key="findings"):
    return sorted(finding["kernel"] for finding in result.json[key] if finding["rule"] == RULE)


@pytest.fixture
def nothing_is_small(monkeypatch):
    monkeypatch.setattr(depth, "SMALL_INSTRUCTIONS", 0)


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_screening_keeps_every_kernel_with_a_warning(cli, compile_hip, monkeypatch, target):
    bodies = [
        f"extern __shared__ float tile[]; {loop} {statement.replace('@', index)}"
        for loop in ("", "for (int i = 0; i < n; i++, out += 256, in += 256)")
        for statement in ("out[x] = tile[@];", "tile[@] = in[x]; __syncthreads();", "out[@] = 1;", "out[x] += in[@];")
        for index in ("x", "x * 32", "(blockIdx.x * 256 + x) * 96 + n", "x * 64 + y")
    ]
    path = compile_hip("\n".join(kernel(body).replace(" k(", f" k{at}(") for at, body in enumerate(bodies)), target)

    def warnings():
        findings = cli("analyze", path, "--deep", "--format", "json").json["findings"]
        return [finding for finding in findings if finding["severity"] == "warning"]

    exact = warnings()
    monkeypatch.setattr(depth, "SMALL_INSTRUCTIONS", 0)
    assert [finding["kernel"] for finding in warnings()] == [finding["kernel"] for finding in exact]
    assert len(exact) >= 12


def test_a_small_input_gets_it(cli, compile_hip):
    assert flagged(cli("analyze", compile_hip(source(100, 1, 200)), "--format", "json")) == ["k0", "k2"]


@pytest.mark.usefixtures("nothing_is_small")
def test_a_big_input_stays_quick_and_says_so(cli, compile_hip):
    path = compile_hip(source(100, 1, 200))
    assert flagged(cli("analyze", path, "--format", "json")) == []
    assert "were not looked for in 3 kernels: add --deep" in cli("analyze", path).out
    assert flagged(cli("analyze", path, "--deep", "--format", "json")) == ["k0", "k2"]
    assert flagged(cli("analyze", path, "--kernel", "k2", "--format", "json")) == ["k2"]
    assert "not looked for" not in cli("analyze", path, "--deep").out


@pytest.mark.usefixtures("nothing_is_small")
def test_a_diff_looks_at_changed_code_on_both_sides(cli, compile_hip):
    result = cli("diff", compile_hip(source(100, 1, 200)), compile_hip(source(100, 300, 400)), "--format", "json")
    assert flagged(result) == ["k1"]


@pytest.mark.usefixtures("nothing_is_small")
def test_a_baseline_keeps_what_was_found_in_unchanged_code(cli, compile_hip, tmp_path):
    options = "--baseline", tmp_path / "baseline.json", "--format", "json"
    for _ in range(2):
        assert cli("check", compile_hip(source(100, 1, 200)), *options, "--update").code == 0
    same = cli("check", compile_hip(source(100, 1, 200)), *options)
    assert (same.code, same.json["known_findings"], same.json["improvements"]) == (0, 2, [])
    assert cli("check", compile_hip(source(100, 1, 400)), *options).code == 0
    worse = cli("check", compile_hip(source(100, 300, 200)), *options)
    assert (worse.code, flagged(worse)) == (1, ["k1"])
