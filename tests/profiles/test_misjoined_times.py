"""A pmc_perf.csv that has the times of other dispatches."""

import csv
from statistics import mean

import pytest
from support.csv_profiles import read_csv_profile

FOLDER = "recordings/odd/misjoined_times"


def records(path):
    return {row["Dispatch_ID"]: row for row in csv.DictReader(path.read_text().splitlines())}


def test_times_come_from_the_timestamps(cli, shared):
    summary = cli("analyze", shared / FOLDER, "--format", "json").json["summary"]
    hottest = summary["hotspots"][0]
    assert "flash_fwd_splitkv_mla" in hottest["name"]
    assert (hottest["total_ns"], summary["kernel_time_ns"], summary["dispatches"]) == (127_863_544, 134_061_287, 187)
    assert max(hottest["bound"]["shares"].values()) < 1
    assert any("timestamps.csv" in note for note in summary["notes"])


@pytest.mark.parametrize(
    ("counter", "column"), [("SQ_BUSY_CYCLES", "SQ_BUSY_CYCLES"), ("SQ_LEVEL_WAVES_ACCUM", "SQ_ACCUM_PREV_HIRES")]
)
def test_counters_go_with_their_own_dispatches(shared, counter, column):
    """The single pass was never joined, so its rows are right."""
    joined, single = (records(shared / FOLDER / name) for name in ("pmc_perf.csv", "SQ_LEVEL_WAVES.csv"))
    profile = read_csv_profile(shared / FOLDER / "pmc_perf.csv")
    rows = profile.counters.filter(counter=counter).rows()
    assert len(rows) == len({row["Kernel_Name"] for row in joined.values()})
    for name, _, value, duration_ns in rows:
        spellings = f"{name} [clone .kd]", f"{name}.kd"
        own = [single[number] for number in joined if single[number]["Kernel_Name"] in spellings]
        assert value == pytest.approx(mean(int(row[column]) for row in own))
        assert duration_ns == pytest.approx(
            mean(int(row["End_Timestamp"]) - int(row["Start_Timestamp"]) for row in own)
        )
    assert str(shared / FOLDER / "timestamps.csv") in profile.sources


def test_other_recordings_keep_their_times(shared):
    for path in shared.glob("profiles/rocprof_compute/*/pmc_perf.csv"):
        assert not any("timestamps.csv" in note for note in read_csv_profile(path).notes), path
