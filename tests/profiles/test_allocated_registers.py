"""Allocated registers, which are worked out for every reader once the GPU is known."""

import shutil

import polars as pl
import pytest

from gfxlens.inputs.corrections import on_device
from gfxlens.profiles.profile import DISPATCHES, Gpu, Profile, conform


def summary(cli, *arguments):
    return cli("analyze", *arguments, "--format", "json").json["summary"]


def registers(run):
    return {launch["allocated_vgprs"] for hotspot in run["hotspots"] for launch in hotspot["launches"]}


@pytest.mark.parametrize(
    ("name", "device", "target", "expected"),
    [
        ("rocprof_v1/laplacian_series_kernel1/results.csv", "MI250X", "gfx90a", 16),
        ("rocprof_v1/laplacian_series_kernel1/results.db", "MI250X", "gfx90a", 16),
        ("rocprof_compute/mi325x_gemm_pair_swizzle/pmc_perf.csv", "MI325X", "gfx942", 256),
        ("rocprofv3_csv/mi350x_flydsl_flash_attn_func/discover_kernel_trace.csv", "MI350X", "gfx950", 248),
    ],
)
def test_the_user_can_name_the_gpu_for_every_reader(cli, shared, tmp_path, name, device, target, expected):
    alone = shutil.copy(shared / "profiles" / name, tmp_path)
    unknown = summary(cli, alone)
    assert registers(unknown) == {None}
    assert any("does not name its GPU" in note for note in unknown["notes"])
    for option in (("--device", device), ("--target", target)):
        known = summary(cli, alone, *option)
        assert expected in registers(known)
        assert known["hotspots"][0]["launches"][0]["occupancy"]["waves_per_simd"] > 0
        assert not any("name its GPU" in note for note in known["notes"])


@pytest.mark.parametrize(
    ("launches", "expected"),
    [
        ([(124, 0, 256), (32, 0, 256)], [248, 64]),
        ([(124, 4, 256), (32, 0, 256)], [128, 32]),
        ([(128, 0, 1024), (32, 0, 256)], [128, 32]),  # four waves of 256 do not fit a SIMD
        ([(256, 0, 320), (32, 0, 256)], [256, 32]),
        ([(256, 0, 256), (64, 0, 1024)], [None, None]),
        ([(12, 0, 256), (12, 4, 256), (32, 0, 256)], [24, 16, None]),
    ],
)
def test_gfx950_is_decided_for_the_whole_file(launches, expected):
    rows = pl.DataFrame(launches, schema=["vgprs", "accumulators", "workgroup_size"], orient="row").with_columns(gpu=0)
    constructed = Profile(sources=[], format="", gpus=[Gpu("GPU 0")], dispatches=conform(DISPATCHES, rows))
    profile = on_device(constructed, None, "gfx950")
    assert profile.dispatches["allocated_vgprs"].to_list() == expected
    assert bool(profile.notes) == (None in expected)


def test_a_gfx950_recording_without_evidence_says_so(cli, shared):
    run = summary(cli, shared / "profiles/rocprofv3_csv/mi350x_rmsnorm_pair_triton")
    assert registers(run) == {None}
    assert any("half of the allocated VGPRs" in note for note in run["notes"])
