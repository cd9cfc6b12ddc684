"""The rocpd reader, on one real sample and on databases constructed from a recorded JSON run."""

import json
import sqlite3
from contextlib import closing

import pytest
from polars.testing import assert_frame_equal
from support.rocpd import (
    PRIVATE,
    RUN,
    SAMPLE,
    as_launcher,
    guid_of,
    recorded_run,
    suffix,
    with_counters,
    with_host_activity,
    write_rocpd,
)

from gfxlens.errors import EmptyRecordingError, InputError
from gfxlens.files.finding import list_files
from gfxlens.inputs.corrections import on_device
from gfxlens.profiles import database
from gfxlens.profiles.formats import reader
from gfxlens.profiles.source import ProfileFile


def read(path, name="rocpd"):
    return reader(name)(ProfileFile.of(list_files([path])[0][0]))


def change(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def query(path, text):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection:
        return connection.execute(text).fetchall()


def assert_same(ours, theirs):
    for frame in ("dispatches", "api_calls", "copies", "ranges"):
        assert_frame_equal(getattr(ours, frame), getattr(theirs, frame), check_exact=True)
    for name in ("gpus", "symbols", "is_counter_pass", "notes"):
        assert getattr(ours, name) == getattr(theirs, name)


@pytest.fixture(scope="module")
def run(shared):
    return recorded_run(shared)


@pytest.fixture(scope="module")
def whole_run(shared, run, tmp_path_factory):
    return write_rocpd(tmp_path_factory.mktemp("rocpd") / "constructed.db", shared, run)


@pytest.fixture
def runs(run):
    """Their ids coincide, and mean other kernels."""
    used = {record["dispatch_info"]["kernel_id"] for record in run["buffer_records"]["kernel_dispatch"][:200]}
    symbols = [symbol for symbol in run["kernel_symbols"] if symbol["kernel_id"] in used]
    renamed = [symbol | {"formatted_kernel_name": f"other{symbol['kernel_id']}"} for symbol in symbols]
    return [
        with_host_activity(run | {"kernel_symbols": symbols}, 908),
        with_host_activity(run | {"kernel_symbols": renamed}, 909, dispatches=120),
    ]


@pytest.fixture
def one(shared, runs, tmp_path):
    return write_rocpd(tmp_path / "one.db", shared, runs[0])


@pytest.fixture
def two(shared, runs, tmp_path):
    return write_rocpd(tmp_path / "two.db", shared, *runs)


def test_real_sample_agrees_with_the_writers_view(shared):
    profile = read(shared / SAMPLE)
    ours = "name start_ns duration_ns process thread lds_bytes scratch_bytes"
    theirs = "name, start, duration, pid, tid, lds_size, scratch_size"
    assert profile.dispatches.select(ours.split()).rows() == query(shared / SAMPLE, f"select {theirs} from kernels")
    assert profile.dispatches.select("workgroups", "workgroup_size").row(2) == (512 // 128 * 192, 128)
    assert [(gpu.label, gpu.target, gpu.device.compute_units) for gpu in profile.gpus] == [("GPU 1", "gfx1250", 256)]
    assert profile.guids == {query(shared / SAMPLE, "select value from rocpd_metadata where tag = 'guid'")[0][0]}
    assert profile.symbols[profile.dispatches["name"][1]].startswith("_ZN2at6native29vectorized_elementwise_kernel")


def test_whole_run_equals_its_json(shared, whole_run, monkeypatch):
    monkeypatch.setattr(database, "_BATCH_BYTES", 1 << 20)
    profile = read(whole_run)
    assert query(whole_run, "select count(*) from kernels") == [(43_915,)]
    theirs = read(shared / RUN, "rocprofv3_json")
    for each in (profile, theirs):  # the database is in order of dispatch id, the JSON in order of completion
        assert each.api_calls.is_empty()  # so a correlation leads nowhere, and the database's is not read
        each.dispatches = each.dispatches.drop("correlation").sort("start_ns", "gpu", "duration_ns", "thread")
    assert_same(profile, theirs)


def test_whole_run_gives_the_analysis_of_its_json(shared, whole_run, cli):
    ours, theirs = (cli("analyze", path, "--format", "json") for path in (whole_run, shared / RUN))
    assert ours.json["findings"]
    origin = {"format": None, "sources": None}
    assert ours.json["summary"] | origin == theirs.json["summary"] | origin
    assert ours.json["findings"] == theirs.json["findings"]
    assert PRIVATE not in ours.out + ours.err


def test_two_processes_equal_their_json(two, runs, tmp_path):
    path = tmp_path / "constructed.json"
    path.write_text(json.dumps({"rocprofiler-sdk-tool": runs}))
    ours, theirs = read(two), read(path, "rocprofv3_json")
    for each in (ours, theirs):
        each.dispatches = each.dispatches.sort("process", "start_ns", "gpu", "correlation")
        each.api_calls = each.api_calls.sort("process", "correlation", "start_ns")
    assert_same(ours, theirs)


def test_host_activity_agrees_with_the_writers_views(two):
    profile = read(two)
    calls = query(two, "select name, pid, start, duration, stack_id from regions where category like 'HIP_RUNTIME%'")
    assert len(calls) == 320
    assert sorted(
        profile.api_calls.drop("thread")["name", "process", "start_ns", "duration_ns", "correlation"].rows()
    ) == sorted(calls)
    assert sorted(profile.dispatches["process", "name", "start_ns", "correlation"].rows()) == sorted(
        query(two, "select pid, name, start, stack_id from kernels")
    )
    assert profile.copies["name", "size_bytes"].rows() == [("host to device", 5 << 30), ("device to host", 64)] * 2
    assert profile.ranges["name"].to_list() == ['step "é" of 908', 'step "é" of 909']
    assert PRIVATE not in repr([profile.gpus, profile.symbols, profile.notes, profile.sources])


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16le"])
def test_processes_that_share_tables(two, encoding):
    expected = read(two)
    views = query(two, "select name from sqlite_master where type = 'view' and name like 'rocpd%'")
    script = "pragma legacy_alter_table = on;"
    for (name,) in views:
        script += f"create table copy as select * from {name}; drop view {name}; alter table copy rename to {name};"
        script += f"drop table {name}{suffix(0)}; drop table {name}{suffix(1)};"
    with closing(sqlite3.connect(change(two, f"begin; {script} commit"))) as shared:
        tables = shared.execute("select name, sql from sqlite_master where type = 'table' and name like 'rocpd%'")
        with closing(sqlite3.connect(path := two.with_name("encoded.db"))) as encoded, encoded:
            encoded.execute(f"pragma encoding = '{encoding}'")
            for name, definition in tables.fetchall():
                encoded.execute(definition)
                for row in shared.execute(f"select * from {name}"):
                    encoded.execute(f"insert into {name} values ({', '.join('?' * len(row))})", row)
    assert_same(read(path), expected)


def test_equal_process_ids_stay_apart(shared, runs, tmp_path):
    profile = read(write_rocpd(tmp_path / "containers.db", shared, runs[0], runs[0]))
    assert profile.dispatches["process"].value_counts()["count"].to_list() == [200, 200]


def test_schema_4(one):
    """Constructed by moving the columns to where version 4 of `rocpd_tables.sql` has them."""
    expected, end = read(one), suffix(0)
    script = "".join(f"drop view {name};" for (name,) in query(one, "select name from sqlite_master where type='view'"))
    script += f"""drop table rocpd_track{end};
        create table rocpd_track{end} (id integer primary key, tid, agent_id);
        create table rocpd_timestamp{end} (id integer primary key, value);
        create table rocpd_info_category{end} as select id + 5000 as id, string as name from rocpd_string{end};
        update rocpd_event{end} set category_id = category_id + 5000;"""
    for name, agent in (("kernel_dispatch", "agent_id"), ("region", "null"), ("memory_copy", "null")):
        table = f"rocpd_{name}{end}"
        columns = {column for (column,) in query(one, f"select name from pragma_table_info('{table}')")}
        kept = ", ".join(sorted(columns - {"start", "end", "nid", "pid", "tid", "agent_id", "queue_id", "stream_id"}))
        script += f"""insert into rocpd_track{end} select event_id, tid, {agent} from {table};
            insert into rocpd_timestamp{end} select 2 * event_id, start from {table};
            insert into rocpd_timestamp{end} select 2 * event_id + 1, end from {table};
            create table moved as select {kept}, event_id track_id, 2 * event_id start_id, 2 * event_id + 1 end_id
                from {table};
            drop table {table}; alter table moved rename to {table};"""
    assert_same(read(change(one, f"begin; {script} commit")), expected)


def test_marker_named_by_its_region(one):
    script = f"""update rocpd_event{suffix(0)} set extdata = '{{}}';
        update rocpd_string{suffix(0)} set string = 'forward' where string = 'roctxThreadRangeA'"""
    assert read(change(one, script)).ranges["name"].to_list() == ["forward"]


def test_counters_make_a_counter_pass(shared, runs, one, tmp_path):
    assert not read(one).is_counter_pass
    assert read(write_rocpd(tmp_path / "pass.db", shared, with_counters(runs[0], SQ_WAVES=4))).is_counter_pass


def test_rocprofiler_systems_gives_a_trace(one):
    """Constructed as its `rocpd_processor.cpp` fills the tables."""
    expected, end = read(one), suffix(0)
    script = f"""update rocpd_string{end} set string = 'rocm_hip_api' where string = 'HIP_RUNTIME_API_EXT';
        update rocpd_string{end} set string = 'rocm_marker_api' where string = 'MARKER_CORE_RANGE_API';
        update rocpd_string{end} set string = 'rocm_hsa_api' where string = 'HSA_CORE_API';
        update rocpd_string{end} set string = 'rocm_memory_copy' where string = 'MEMORY_COPY';
        update rocpd_string{end} set string = 'rocm_kernel_dispatch' where string = 'KERNEL_DISPATCH';
        update rocpd_string{end} set string = 'step "é" of 908' where string = 'roctxThreadRangeA';
        update rocpd_event{end} set extdata = '{{}}';
        insert into rocpd_string{end} (id, string) values (7000, 'amd_smi');
        insert into rocpd_event{end} (id, category_id, stack_id) values (7000, 7000, 0);
        insert into rocpd_info_pmc{end} (id, nid, pid, name, symbol) values (1, 1, 908, 'device_temp', 'Temp');
        insert into rocpd_pmc_event{end} (event_id, pmc_id, value) values (7000, 1, 41);"""
    profile = read(change(one, script))
    assert_same(profile, expected)
    assert (len(profile.api_calls), len(profile.ranges), len(profile.copies), len(profile.counters)) == (200, 1, 2, 0)


def test_a_launcher_adds_only_its_guid(shared, runs, one, tmp_path):
    launcher = as_launcher(runs[1])
    merged = read(write_rocpd(tmp_path / "merged.db", shared, launcher, runs[0]))
    assert_same(merged, read(one))
    assert (read(one).guids, merged.guids) == ({guid_of(runs[0])}, {guid_of(runs[0]), guid_of(launcher)})
    with pytest.raises(EmptyRecordingError):
        read(write_rocpd(tmp_path / "launcher.db", shared, launcher))


def values(profile):
    return dict(profile.counters["counter", "value"].rows())


def test_merged_passes_count_once_and_their_ranks_add_up(shared, runs, tmp_path):
    ranks = [runs[0], with_host_activity(runs[0], 909)]
    first = [with_counters(rank, SQ_WAVES=waves) for rank, waves in zip(ranks, (4, 8), strict=True)]
    second = [with_counters(rank, TCC_HIT_sum=5) for rank in ranks]
    profile = read(write_rocpd(tmp_path / "merged.db", shared, first[0], *second, first[1]))
    assert (len(profile.dispatches), len(profile.guids), profile.is_counter_pass) == (400, 4, True)
    assert values(profile) == {"SQ_WAVES": 6, "TCC_HIT_sum": 5}
    assert "1 other counter pass" in profile.notes[0]


def test_a_trace_merged_with_a_pass_keeps_its_timeline(shared, runs, one, tmp_path, cli):
    counted = with_counters(with_host_activity(runs[0], 909, dispatches=150), SQ_WAVES=4)
    merged = write_rocpd(tmp_path / "merged.db", shared, counted, runs[0])
    ours, alone = (cli("analyze", path, "--format", "json").json["summary"] for path in (merged, one))
    assert ours["timeline"]["splits"]
    assert (ours["timeline"], ours["kernel_time_ns"]) == (alone["timeline"], alone["kernel_time_ns"])
    assert values(read(merged)) == {"SQ_WAVES": 4}


def test_a_rank_with_counters_beside_one_without_is_no_rerun(shared, runs, tmp_path):
    other = with_counters(runs[0], SQ_WAVES=4) | {"machine": 2}
    profile = read(write_rocpd(tmp_path / "merged.db", shared, runs[0], other))
    assert len(profile.dispatches) == 400
    assert len({gpu.label for gpu in profile.gpus}) == len(profile.gpus) > 1


def test_a_pass_over_other_kernels_is_no_rerun(shared, runs, tmp_path):
    passes = with_counters(runs[0], SQ_WAVES=4), with_counters(runs[1], TCC_HIT_sum=5)
    assert len(read(write_rocpd(tmp_path / "merged.db", shared, *passes)).dispatches) == 320


@pytest.mark.parametrize(("never_ran", "allocated"), [((12, 0), 32), ((12, 4), 16), ((24, 0), None)])
def test_a_kernel_that_never_ran_decides_the_registers(shared, runs, tmp_path, never_ran, allocated):
    symbols = [symbol | {"arch_vgpr_count": 16, "accum_vgpr_count": 0} for symbol in runs[0]["kernel_symbols"]]
    unused = symbols[0] | {"kernel_id": 999_999, "arch_vgpr_count": never_ran[0], "accum_vgpr_count": never_ran[1]}
    run = runs[0] | {"kernel_symbols": [*symbols, unused]}
    (path := tmp_path / "constructed.json").write_text(json.dumps({"rocprofiler-sdk-tool": [run]}))
    for profile in (read(path, "rocprofv3_json"), read(write_rocpd(tmp_path / "constructed.db", shared, run))):
        assert set(on_device(profile, None, None).dispatches["allocated_vgprs"]) == {allocated}


@pytest.mark.parametrize("time", ["start = 0", f"end = {2**63 - 1}"])
def test_missing_values_are_unknown(one, time):
    script = f"update rocpd_kernel_dispatch{suffix(0)} set {time}, group_segment_size = null where id = 1"
    profile = read(change(one, script))
    assert profile.dispatches["start_ns", "duration_ns", "lds_bytes"].row(0) == (None, None, None)
    assert profile.notes == ["Timestamps are missing or reversed for 1 of the dispatches."]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("delete from rocpd_kernel_dispatch{}", "no kernel dispatches"),
        ("update rocpd_kernel_dispatch{} set agent_id = 77", "a GPU that it does not list"),
        ("update rocpd_kernel_dispatch{} set kernel_id = 'text'", "wrong type"),
        ("update rocpd_kernel_dispatch{} set kernel_id = 'a,b' where id = 9", "wrong type"),
        ("update rocpd_info_kernel_symbol{} set sgpr_count = 'text'", "wrong type"),
        ("update rocpd_info_agent{} set extdata = 'text'", "malformed JSON"),
        ("drop table rocpd_event{}", "no such table"),
    ],
)
def test_bad_content_names_the_cause(one, script, cause):
    with pytest.raises(InputError, match=cause):
        read(change(one, script.format(suffix(0))))
