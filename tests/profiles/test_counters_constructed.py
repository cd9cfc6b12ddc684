"""Counters in the formats and layouts for which there is no recording. All of this data is constructed."""

import json
import sqlite3
from contextlib import closing
from shutil import copyfile

import pytest
from support.profiles import read_run
from support.rocpd import SAMPLE

V3_HEADER = (
    "Dispatch_Id,Agent_Id,Process_Id,Grid_Size,Kernel_Name,Workgroup_Size,Counter_Name,Counter_Value,"
    "Start_Timestamp,End_Timestamp\n"
)
V1_COLUMNS = [
    *("Index", "KernelName", "gpu-id", "queue-id", "grd", "wgr", "obj"),
    *("TCC_HIT[0]", "TCC_HIT[1]", "VALUBusy", "SQ_LEVEL_WAVES", "SQ_ACCUM_PREV_HIRES", "BeginNs", "EndNs"),
]
V1_ROWS = [
    (0, "k.kd", 2, 0, 256, 64, "0x0", 1, 2, 12.5, 0, 40, 100, 110),
    (1, "k.kd", 2, 0, 256, 64, "0x0", 3, 4, "nan", 0, 60, 200, 230),
]


def counters(path):
    return sorted(read_run(path).counters.rows())


def write_pass(path, duration_ns, *dispatches):
    path.parent.mkdir(exist_ok=True)
    rows = [
        f"{number},1,7,256,k,64,{counter},{value},{number * 1000},{number * 1000 + duration_ns}\n"
        for number, values in enumerate(dispatches, 1)
        for counter, value in values.items()
    ]
    path.write_text(V3_HEADER + "".join(rows))


def test_repeated_counter_comes_from_the_pass_with_its_neighbours(tmp_path):
    write_pass(tmp_path / "a/counter_collection.csv", 10, {"TCC_HIT": 1, "SQ_WAVES": 2, "SQ_CYCLES": 3})
    write_pass(tmp_path / "b/counter_collection.csv", 20, {"TCC_HIT": 4, "TCC_MISS": 5})
    expected = [("SQ_CYCLES", 3, 10), ("SQ_WAVES", 2, 10), ("TCC_HIT", 4, 20), ("TCC_MISS", 5, 20)]
    assert counters(tmp_path) == [("k", *row) for row in expected]


def test_ranks_are_averaged_by_dispatch_in_every_pass(tmp_path):
    for folder, counter, duration_ns in (("a", "SQ_WAVES", 10), ("b", "TCC_HIT", 11)):
        write_pass(tmp_path / folder / "1_counter_collection.csv", duration_ns, {counter: 1}, {counter: 2})
        write_pass(tmp_path / folder / "2_counter_collection.csv", duration_ns + 30, {counter: 9})
    assert counters(tmp_path) == [("k", "SQ_WAVES", 4, 20), ("k", "TCC_HIT", 4, 21)]


def test_recorded_total_wins_over_channels(tmp_path):
    write_pass(tmp_path / "counter_collection.csv", 10, {"TCC_HIT[0]": 1, "TCC_HIT": 8, "L2CacheHit": "nan"})
    assert counters(tmp_path) == [("k", "TCC_HIT", 8, 10)]


@pytest.mark.parametrize("name", ["results.csv", "results.db"])
def test_rocprof_v1(tmp_path, name):
    if name.endswith("csv"):
        (tmp_path / name).write_text("".join(",".join(map(str, row)) + "\n" for row in [V1_COLUMNS, *V1_ROWS]))
    else:
        with closing(sqlite3.connect(tmp_path / name)) as connection, connection:
            connection.execute(f"create table KERN ({', '.join(f'`{column}`' for column in V1_COLUMNS)})")
            connection.executemany(f"insert into KERN values ({', '.join('?' * len(V1_COLUMNS))})", V1_ROWS)
    expected = [("SQ_LEVEL_WAVES", 0, 20), ("SQ_LEVEL_WAVES_ACCUM", 50, 20), ("TCC_HIT", 5, 20), ("VALUBusy", 12.5, 10)]
    assert counters(tmp_path) == [("k", *row) for row in expected]


def test_rocprofv3_json_sums_instances(tmp_path):
    size = {"x": 64, "y": 1, "z": 1}
    launch = {"agent_id": {"handle": 5}, "kernel_id": 1, "workgroup_size": size, "grid_size": size}
    launch |= {"private_segment_size": 0, "group_segment_size": 0}

    def counted(end, *values):
        times = {"start_timestamp": 100, "end_timestamp": end}
        return {
            "dispatch_data": {"correlation_id": {"internal": end}, "dispatch_info": launch, **times},
            "records": [{"counter_id": {"handle": 3}, "value": value} for value in values],
        }

    process = {
        "agents": [{"id": {"handle": 5}, "type": 2, "node_id": 1, "name": "gfx942"}],
        "counters": [{"id": {"handle": 2}, "name": "GRBM_COUNT"}, {"id": {"handle": 3}, "name": "SQ_WAVES"}],
        "kernel_symbols": [{"kernel_id": 1, "kernel_name": "k.kd"}],
        "buffer_records": {},
        "callback_records": {"counter_collection": [counted(110, 1, 2), counted(130, 3, 4.0)]},
    }
    (tmp_path / "results.json").write_text(json.dumps({"rocprofiler-sdk-tool": [process]}))
    assert counters(tmp_path) == [("k", "SQ_WAVES", 5, 20)]


def test_rocpd_agrees_with_the_writers_view(shared, tmp_path):
    path = copyfile(shared / SAMPLE, tmp_path / "results.db")
    with closing(sqlite3.connect(path)) as connection:
        [(suffix,)] = connection.execute("select value from rocpd_metadata where tag = 'uuid'")
        connection.executescript(
            f"""insert into rocpd_info_pmc{suffix} (id, nid, pid, name, symbol)
                values (1, 0, 0, 'SQ_WAVES', 'SQ_WAVES'), (2, 0, 0, 'TCC_HIT_sum', 'TCC_HIT_sum');
                insert into rocpd_pmc_event{suffix} (event_id, pmc_id, value)
                select event_id, column1, event_id * column2
                from rocpd_kernel_dispatch, (values (1, 2), (1, 3), (2, 0.5))
                where event_id % 5 != 0;"""
        )
        view = "select kernel_name, counter_name, avg(value), avg(duration) from counters_collection group by 1, 2"
        expected = sorted((name.removesuffix(".kd"), *rest) for name, *rest in connection.execute(view))
    assert expected
    assert counters(path) == [pytest.approx(row) for row in expected]
