"""rocprof v1's results.json, against the database and the CSV of the same run."""

import csv
import json

import pytest
from polars.testing import assert_frame_equal
from support.csv_profiles import read_csv_profile as read

from gfxlens.errors import InputError


@pytest.mark.parametrize("case", ["rocprof_v1/hipkittens_basic_col", "rocprof_v1/hipkittens_basic_row"])
def test_it_equals_the_database(shared, case):
    ours, theirs = (read(shared / "profiles" / case / name) for name in ("results.json", "results.db"))
    expected = json.loads((shared / "profiles/expected.json").read_text())[f"{case}/results.json"]
    assert (len(ours.dispatches), ours.dispatches["duration_ns"].sum()) == (11, expected["total_kernel_ns"])
    assert [(gpu.label, gpu.device.name) for gpu in ours.gpus] == [("GPU 2", "MI300X")]
    launches = [
        profile.dispatches.join(profile.api_calls, on=["process", "correlation"]).drop("correlation").sort("start_ns")
        for profile in (ours, theirs)
    ]
    assert len(launches[0]) == 11
    assert_frame_equal(*launches)
    assert_frame_equal(ours.api_calls.drop("correlation"), theirs.api_calls.drop("correlation"))
    assert_frame_equal(ours.copies.drop("size_bytes"), theirs.copies.drop("size_bytes"))


def test_kernels_with_counters(shared, tmp_path):
    """Constructed from a recorded CSV, whose rows `dump_json` would write as they are."""
    recorded = shared / "profiles/rocprof_v1/laplacian_series_kernel1/results.csv"
    events = [{}]
    for row in csv.DictReader(recorded.read_text().splitlines()):
        times = {name: row.pop(name) for name in list(row) if name.endswith("Ns")}
        events.append({"ph": "X", "pid": "14", "tid": "1", "ts": "1", "args": row | {"SQ_WAVES": "8"} | times})
    (path := tmp_path / "results.json").write_text(json.dumps({"traceEvents": events}))
    profile = read(path)
    assert_frame_equal(profile.dispatches.drop("correlation"), read(recorded).dispatches.drop("correlation"))
    assert profile.is_counter_pass
    assert set(profile.counters["counter", "value"].rows()) == {("SQ_WAVES", 8)}


def test_a_cut_file_names_the_cause(shared, tmp_path):
    content = (shared / "profiles/rocprof_v1/hipkittens_basic_col/results.json").read_bytes()
    (path := tmp_path / "results.json").write_bytes(content[:400_000])
    with pytest.raises(InputError, match="cut off"):
        read(path)
