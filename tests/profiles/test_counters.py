"""Counters and ceilings of real recordings, against the raw files read with the csv module."""

import csv
import re
import shutil
from collections import defaultdict
from statistics import fmean, median

import pytest
from support.profiles import read_run

from gfxlens.profiles import csv_table

WIDE = ["mi100_ck_omniperf1", "mi300x_bank_conflict_pair_conflict", "vcopy_MI200", "vcopy_MI300X_A1", "vcopy_MI350"]
LEFTOVER = re.compile(r"SQ_ACCUM_PREV_HIRES.*|(SQ_WAVES|GRBM_COUNT|GRBM_GUI_ACTIVE)_\d+")
V3 = ["rx9070xt_multipass_profile_standard", "gfx950_gemm_lds_conflict", "gfx950_l2_hit_rate"]


def raw(path):
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


def write(path, rows, **dialect):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


def kernel(row):
    return re.sub(r"( \[clone \.kd\]| \(\.kd\)|\.kd)$", "", row.get("Kernel_Name") or row["KernelName"])


def found(profile, column="value"):
    rows = profile.counters.select("name", "counter", column).rows()
    values = {(name, counter): value for name, counter, value in rows}
    assert len(values) == len(rows)
    return values


def means(readings):
    """From (kernel, dispatch, counter, value), with the channels summed."""
    sums = defaultdict(lambda: defaultdict(float))
    for name, dispatch, counter, value in readings:
        sums[name, counter.partition("[")[0]][dispatch] += float(value)
    return {key: fmean(values.values()) for key, values in sums.items()}


def span(row):
    return int(row["End_Timestamp"]) - int(row["Start_Timestamp"])


@pytest.mark.parametrize("case", WIDE)
def test_wide_form(shared, case, monkeypatch):
    monkeypatch.setattr(csv_table, "_BATCH_CELLS", 2000)
    folder = shared / "profiles/rocprof_compute" / case
    readings = [
        (kernel(row), index, column, value)
        for index, row in enumerate(raw(folder / "pmc_perf.csv"))
        for column, value in row.items()
        if re.match(r"(SQC?|SPI|TA|TD|TC[ACP]|CP[CF]|GRBM)_", column) and not LEFTOVER.fullmatch(column)
    ]
    for side in folder.glob("SQ_*.csv"):
        for index, row in enumerate(raw(side)):
            if "SQ_ACCUM_PREV_HIRES" in row:
                readings.append((kernel(row), index, f"{side.stem}_ACCUM", row["SQ_ACCUM_PREV_HIRES"]))
    profile = read_run(folder)
    assert found(profile) == pytest.approx(means(readings))
    assert not [note for note in profile.notes if "left out" in note]


def test_accumulators_need_no_side_files_where_the_join_kept_them(shared, tmp_path):
    folder = shared / "profiles/rocprof_compute/mi300x_coalescing_pair_uncoalesced"
    values = found(read_run(shutil.copyfile(folder / "pmc_perf.csv", tmp_path / "pmc_perf.csv")))
    sides = {f"{side.stem}_ACCUM": float(raw(side)[0]["SQ_ACCUM_PREV_HIRES"]) for side in folder.glob("SQ_*.csv")}
    assert {counter: value for (_, counter), value in values.items() if "ACCUM" in counter} == sides


def test_long_form_keeps_each_passes_duration(shared):
    folder = shared / "profiles/rocprof_compute/vcopy_MI300X_A1_rocpd"
    rows, profile = raw(folder / "pmc_perf.csv"), read_run(folder)
    readings = [(kernel(row), row["Dispatch_ID"], row["Counter_Name"], row["Counter_Value"]) for row in rows]
    assert found(profile) == pytest.approx(means(readings))
    for counter in ("SQ_WAVES", "TCC_HIT_sum", "SQ_INST_LEVEL_VMEM_ACCUM"):
        duration = fmean(span(row) for row in rows if row["Counter_Name"] == counter)
        assert found(profile, "duration_ns")[kernel(rows[0]), counter] == pytest.approx(duration)


def test_rounded_timestamps_leave_durations_unknown(shared):
    assert set(found(read_run(shared / "profiles/rocprof_compute/vcopy_MI300X_A1"), "duration_ns").values()) == {None}


def test_saved_again_with_semicolons_and_gaps(shared, tmp_path):
    original = shared / "profiles/rocprof_compute/vcopy_MI350/pmc_perf.csv"
    shutil.copyfile(original, tmp_path / "pmc_perf.csv")
    expected = found(read_run(tmp_path))
    rows = [{column: value.replace(".", ",") for column, value in row.items()} for row in raw(original)]
    for row in rows:
        row["SQ_INSTS_LDS"] = ""
    write(tmp_path / "pmc_perf.csv", [rows[0], dict.fromkeys(rows[0], ""), *rows[1:]], delimiter=";")
    del expected[kernel(rows[0]), "SQ_INSTS_LDS"]
    assert found(read_run(tmp_path)) == pytest.approx(expected)


@pytest.mark.parametrize(("case", "keys"), [("mi300x_coalescing_pair_coalesced", 18), ("vcopy_MI200", 11)])
def test_ceilings(shared, case, keys):
    folder = shared / "profiles/rocprof_compute" / case
    rows, ceilings = raw(folder / "roofline.csv"), read_run(folder).ceilings
    columns = {"memory": "HBMBw", "l2": "L2Bw", "l1": "L1Bw", "lds": "LDSBw", "vector_fp32": "FP32Flops"}
    columns |= {"matrix_fp16": "MFMAF16Flops", "matrix_bf16": "MFMABF16Flops", "matrix_int8": "MFMAI8Ops"}
    assert len(ceilings) == keys
    for key, column in columns.items():
        assert ceilings[key] == pytest.approx(median(float(row[column]) for row in rows) * 1e9)


def test_constructed_ceilings_leave_zeros_out(shared, tmp_path):
    shutil.copyfile(shared / "profiles/rocprof_compute/vcopy_MI350/pmc_perf.csv", tmp_path / "pmc_perf.csv")
    (tmp_path / "roofline.csv").write_text("device,HBMBw,L2Bw,MFMAF4Flops,MFMAF6Flops,MFMAF8Flops\n0,2,3,4,5,0\n")
    assert read_run(tmp_path).ceilings == {"memory": 2e9, "l2": 3e9, "matrix_fp4": 4e9, "matrix_fp6": 5e9}


@pytest.mark.parametrize("case", [*V3, "gfx1151_llamacpp_decode"])
def test_every_rocprofv3_pass_contributes(shared, case):
    folder = shared / "profiles/rocprofv3_csv" / case
    choices = defaultdict(list)
    for path in folder.rglob("*counter_collection.csv"):
        rows = [(kernel(row), row["Dispatch_Id"], row["Counter_Name"], row, span(row)) for row in raw(path)]
        durations = means((*row[:3], row[4]) for row in rows)
        for key, value in means((*row[:3], row[3]["Counter_Value"]) for row in rows).items():
            choices[key].append(pytest.approx((value, durations[key])))
    profile = read_run(folder)
    values, durations = found(profile), found(profile, "duration_ns")
    assert values.keys() == choices.keys()
    assert all((values[key], durations[key]) in choices[key] for key in choices)
