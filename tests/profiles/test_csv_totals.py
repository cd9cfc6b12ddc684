"""Summary files: those of copies, and those that lost their end."""

import shutil

import pytest
from support.csv_profiles import read_csv_profile

from gfxlens.errors import InputError

V1 = "profiles/rocprof_v1/hipkittens_basic_col"
V3 = "profiles/rocprofv3_csv/mi350x_flydsl_softmax/discover_kernel_stats.csv"


@pytest.mark.parametrize("name", [V3, "profiles/rocprof_v1/laplacian_series_kernel1/results.stats.csv"])
def test_a_cut_inside_a_row_gives_the_whole_result_or_the_cause(shared, tmp_path, name):
    content, path = (shared / name).read_bytes(), tmp_path / (shared / name).name
    whole = read_csv_profile(shared / name).totals.rows()
    ends = [at for at, byte in enumerate(content) if byte == ord("\n")]
    for size in sorted({size for end in (ends[1], *ends[-2:]) for size in range(end - 60, end + 1)}):
        if size <= ends[0] + 1 or size - 1 in ends or size in ends[:-1]:  # between rows
            continue
        path.write_bytes(content[:size])
        try:
            result = read_csv_profile(path).totals.rows()
        except InputError as error:
            result = error.cause
        assert result == whole or (size < ends[-1] and "cut off" in result), size


def test_rows_lost_between_lines_get_a_note(shared, tmp_path):
    (path := tmp_path / "kernel_stats.csv").write_text("".join((shared / V3).read_text().splitlines(True)[:2]))
    assert "lists only 83% of the time" in read_csv_profile(path).notes[0]


def test_no_whole_recording_seems_to_lack_rows(shared):
    for path in (*shared.glob("profiles/*/*/*kernel_stats.csv"), *shared.glob("profiles/*/*/results.stats.csv")):
        assert not any("percentages" in note for note in read_csv_profile(path).notes), path


def test_copies_beside_a_v1_summary(cli, shared):
    summary = cli("analyze", shared / V1 / "results.stats.csv", "--format", "json").json["summary"]
    assert summary["timeline"]["copies"] == [
        {"name": "host to device", "total_ns": 46475349, "calls": 33},
        {"name": "device to host", "total_ns": 13170167, "calls": 11},
    ]
    assert summary["sources"][1].endswith("results.copy_stats.csv")
    assert "59.6 ms" in summary["notes"][0]


def test_copies_beside_a_rocprofv3_summary(shared, tmp_path):
    kernels, copies = shutil.copy(shared / V3, tmp_path), tmp_path / "discover_memory_copy_stats.csv"
    header = "Name,Calls,TotalDurationNs,AverageNs,Percentage,MinNs,MaxNs,StdDev\n"
    copies.write_text(header + "MEMORY_COPY_DEVICE_TO_HOST,2,30,15.000000,100.00,10,20,7.071068\n")
    assert read_csv_profile(kernels).copy_totals["name", "calls", "total_ns"].rows() == [("device to host", 2, 30)]
    copies.write_text(header + "MEMORY_COPY_DEVICE_TO_HOST,2,3")
    profile = read_csv_profile(kernels)
    assert profile.copy_totals.is_empty()
    assert "cut off" in profile.left_out[str(copies)]
