"""The CSV readers on real recordings."""

import json
import shutil

import polars as pl
import pytest
from support.csv_profiles import read_csv_profile


@pytest.fixture
def recorded(shared):
    return lambda name: read_csv_profile(shared / "profiles" / name)


def launch(profile, name):
    return profile.dispatches.filter(pl.col("name").cast(pl.String).str.contains(name)).row(0, named=True)


def test_every_csv_gives_its_independent_totals_or_is_passed_over(shared):
    folder = shared / "profiles"
    expected = json.loads((folder / "expected.json").read_text())
    checked = 0
    for path in sorted(folder.rglob("*.csv*")):
        figures = expected.get(path.relative_to(folder).as_posix(), {})
        profile = read_csv_profile(path)
        if "dispatches" not in figures:
            assert profile is None, path
            continue
        if profile.totals.height:
            calls, times, names = profile.totals["calls"].sum(), profile.totals["total_ns"], profile.totals["name"]
        else:
            calls, times, names = profile.dispatches.height, *profile.dispatches.select("duration_ns", "name")
        assert (calls, names.n_unique()) == (figures["dispatches"], figures["distinct_kernels"]), path
        if figures["total_kernel_ns"] is None:
            assert times.null_count() == calls, path
        else:
            assert times.sum() == pytest.approx(figures["total_kernel_ns"], abs=0.1), path
        checked += 1
    assert checked == sum(".csv" in name and "dispatches" in figures for name, figures in expected.items()) > 50


def test_gfx950_registers_are_doubled(recorded):
    profile = recorded("rocprofv3_csv/mi350x_flydsl_flash_attn_func/discover_kernel_trace.csv")
    assert launch(profile, "flash_attn")["allocated_vgprs"] == 248
    assert [(gpu.label, gpu.device.name) for gpu in profile.gpus] == [("GPU 2", "MI350X")]
    assert not profile.is_counter_pass
    assert profile.notes == []


def test_lds_block_size_is_only_the_static_part(recorded):
    profile = recorded("rocprofv3_csv/gfx950_gemm_lds_conflict/lds_conflict_counter_collection.csv")
    assert profile.is_counter_pass
    assert profile.dispatches["lds_bytes"].null_count() == 362
    assert profile.dispatches["static_lds_bytes"].null_count() == 0


def test_the_old_header_has_whole_lds_bare_agents_and_no_registers(recorded):
    profile = recorded("rocprofv3_csv/mi325x_hipkittens_matmul/66960_kernel_trace.csv")
    assert profile.gpus[0].device.name == "MI325X"
    assert (launch(profile, "micro_tk")["lds_bytes"], launch(profile, "micro_tk")["allocated_vgprs"]) == (32768, None)


def test_grids_count_work_items(recorded):
    row = launch(recorded("rocprofv3_csv/sdk_docs_2024_07/kernel_trace.csv"), "matrixTranspose")
    assert (row["workgroups"], row["workgroup_size"]) == (256 * 256, 16)


def test_api_calls_join_but_registers_need_the_target(recorded):
    profile = recorded("rocprofv3_csv/gfx1151_llamacpp_decode/decode_kernel_trace.csv")
    assert profile.gpus[0].target is None
    assert profile.dispatches["allocated_vgprs"].null_count() == 144
    assert "Give --device" in profile.notes[0]
    assert profile.dispatches.join(profile.api_calls, on=["process", "correlation"], how="semi").height > 0


@pytest.mark.parametrize("case", ["2024_07", "2024_08", "2025_04", "2025_08"])
def test_companions_of_another_run_are_left_out(recorded, case):
    profile = recorded(f"rocprofv3_csv/sdk_docs_{case}/kernel_trace.csv")
    assert (profile.copies.height, profile.ranges.height, len(profile.sources)) == (0, 0, 1)
    assert any("memory_copy_trace.csv" in note and "another run" in note for note in profile.notes)


@pytest.mark.parametrize(
    ("case", "kernel", "device", "vgprs", "lds", "static_lds"),
    [
        ("mi100_ck_omniperf1", "tsmm", "MI100", 32, 512, None),  # its accumulator column is a copy
        ("vcopy_MI200", "vecCopy", "MI210 or MI250", 8, 0, None),
        ("mi325x_gemm_pair_swizzle", "micro_tk", "MI325X", 256, 65536, None),
        ("vcopy_MI300X_A1_rocpd", "vecCopy", "MI300X", 8, 0, None),
        ("vcopy_MI350", "vecCopy", "MI350P, MI350X:DPX or MI355X:DPX", 8, None, 0),
    ],
)
def test_rocprof_compute_by_chip_and_backend(recorded, case, kernel, device, vgprs, lds, static_lds):
    profile = recorded(f"rocprof_compute/{case}/pmc_perf.csv")
    row = launch(profile, kernel)
    assert (row["allocated_vgprs"], row["lds_bytes"], row["static_lds_bytes"]) == (vgprs, lds, static_lds)
    assert profile.gpus[0].device.name == device
    assert profile.is_counter_pass


def test_a_wrong_sysinfo_does_not_reach_the_device(recorded):
    profile = recorded("rocprof_compute/mi325x_gemm_pair_swizzle/pmc_perf.csv")
    assert (profile.gpus[0].device.xcds, profile.gpus[0].device.memory_gb_per_s) == (8, 6000)
    assert "test_python.py" not in repr(profile)
    assert "gpu-10" not in repr(profile)


def test_rounded_timestamps_are_unknown(recorded):
    profile = recorded("rocprof_compute/vcopy_MI300X_A1/pmc_perf.csv")
    assert profile.dispatches["start_ns"].null_count() == 3
    assert "spreadsheet" in profile.notes[0]
    assert set(profile.dispatches["name"]) == {"vecCopy(double*, double*, double*, int, int)"}


def test_v1_takes_its_device_from_rocminfo(shared, tmp_path):
    """A constructed pairing of two recordings."""
    results = shutil.copy(shared / "profiles/rocprof_v1/laplacian_series_kernel1/results.csv", tmp_path)
    assert read_csv_profile(results).gpus[0].target is None
    shutil.copy(shared / "profiles/rocminfo/hpctraining_2023/results.sysinfo.txt", tmp_path)
    profile = read_csv_profile(results)
    assert profile.gpus[0].target.startswith("gfx90a")
    assert launch(profile, "test_function")["allocated_vgprs"] == 16
    assert not profile.is_counter_pass


def test_other_summaries_are_known_by_their_rows_too(shared, tmp_path):
    for path in (shared / "profiles").rglob("*stats.csv"):
        profile = read_csv_profile(shutil.copyfile(path, tmp_path / "renamed.csv"))
        assert (profile is not None) == path.name.endswith(("kernel_stats.csv", "results.stats.csv")), path
