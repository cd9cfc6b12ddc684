"""Every recorded database, and the states in which users keep such files."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing

import polars as pl
import pytest
from support.rocpd import SAMPLE

from gfxlens.errors import InputError
from gfxlens.files.finding import list_files
from gfxlens.profiles.formats import reader
from gfxlens.profiles.source import ProfileFile

MATMUL = "profiles/rpd/matmul/matmul_result.rpd"
TRACED = "profiles/rocprof_v1/hipkittens_basic_col/results.db"
TIMED = "profiles/rocprof_v1/laplacian_series_kernel1/results.db"
each_format = pytest.mark.parametrize("name", [SAMPLE, MATMUL, TRACED])


def readings(path):
    file = ProfileFile.of(list_files([path])[0][0])
    return [profile for name in ("rocpd", "rpd", "rocprof_v1_db") if (profile := reader(name)(file))]


def read(path):
    [profile] = readings(path)
    return profile


def changed(source, folder, script):
    path = shutil.copyfile(source, folder / "constructed.db")
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def test_recordings_give_the_independent_totals(shared):
    expected = json.loads((shared / "profiles/expected.json").read_text())
    names = [name for name in expected if name.endswith((".db", ".rpd", ".rpd.gz"))]
    assert len(names) >= 14
    for name in names:
        dispatches = read(shared / "profiles" / name).dispatches
        ours = len(dispatches), dispatches["duration_ns"].sum(), dispatches["name"].n_unique()
        assert ours == tuple(expected[name][key] for key in ("dispatches", "total_kernel_ns", "distinct_kernels")), name


def test_rpd_grid_unit_follows_the_call(shared):
    profile = read(shared / MATMUL)
    # hipExtModuleLaunchKernel with 1792 x 782 work-items, then hipLaunchKernel with 1 x 2 workgroups
    assert profile.dispatches["workgroups", "workgroup_size"].head(2).rows() == [(7 * 782, 256), (2, 128)]
    assert profile.copies["name", "size_bytes"].row(0) == ("host to device", 2_000_000_000)
    assert profile.dispatches["lds_bytes"].is_null().all()


def test_rpd_grid_of_unclear_unit_is_unknown(shared, tmp_path):
    script = """update rocpd_string set string = 'other' where string = 'hcc_activity_callback';
        update rocpd_kernelapi set gridX = gridX * workgroupX, gridY = gridY * workgroupY where api_ptr_id != 29"""
    profile = read(changed(shared / MATMUL, tmp_path, script))
    assert profile.dispatches["workgroups"].drop_nulls().to_list() == [7 * 782]
    assert "workgroups or work-items" in profile.notes[0]


def test_rpd_graphs_and_ranges(shared):
    profile = read(shared / "profiles/rpd/raptor_mytrace/mytrace.rpd.gz")
    launched = profile.dispatches.join(profile.api_calls, on=["process", "correlation"])
    from_graphs = launched.filter(pl.col("name_right") == "hipGraphLaunch")
    assert (len(launched), len(from_graphs), from_graphs["workgroups"].null_count()) == (8948, 7720, 7720)
    assert profile.ranges["is_operator"].sum() == 11_816  # the rows of ext_autogradapi
    users = {"Sampler Foward", "_run_engine", "_sample", "execute_model", "generate"}
    assert set(profile.ranges.filter(~pl.col("is_operator"))["name"]) == users


def test_rocprof_v1_trace(shared):
    profile = read(shared / TRACED)
    assert profile.dispatches["name", "workgroups", "workgroup_size"].unique().rows() == [("matmul_kernel", 65536, 256)]
    for frame, name in ((profile.api_calls, "hip"), (profile.copies, "copy")):
        stats = pl.read_csv((shared / TRACED).with_name(f"results.{name}_stats.csv"))
        assert (len(frame), frame["duration_ns"].sum()) == (stats["Calls"].sum(), stats["TotalDurationNs"].sum())
    assert profile.copies["name", "size_bytes"].row(0) == ("host to device", 66_977_856)


def test_rocprof_v1_equals_its_csv(shared):
    csv = ProfileFile.of(list_files([(shared / TIMED).with_suffix(".csv")])[0][0])
    ours, theirs = read(shared / TIMED), reader("rocprof_v1_csv")(csv)
    assert ours.dispatches.rows() == theirs.dispatches.rows()
    assert (ours.gpus, ours.is_counter_pass) == (theirs.gpus, theirs.is_counter_pass)


def test_rocprof_v1_believes_no_time_beyond_62_bits(shared, tmp_path):
    profile = read(changed(shared / TIMED, tmp_path, f"update KERN set EndNs = {2**63 - 1} where rowid = 1"))
    assert profile.dispatches["start_ns", "duration_ns"].null_count().row(0) == (1, 1)


def test_rocprof_v1_counters_without_times(shared, tmp_path):
    script = "alter table KERN drop BeginNs; alter table KERN drop EndNs; alter table KERN add SQ_WAVES"
    profile = read(changed(shared / TIMED, tmp_path, script))
    assert profile.dispatches["duration_ns"].null_count() == 1004
    assert profile.is_counter_pass
    assert "--timestamp on" in profile.notes[0]


@pytest.mark.parametrize(("name", "table"), [(MATMUL, "rocpd_op"), (TRACED, "OPS"), (TIMED, "KERN")])
def test_no_dispatches(shared, tmp_path, name, table):
    with pytest.raises(InputError, match="no kernel dispatches"):
        read(changed(shared / name, tmp_path, f"delete from {table}"))


def test_foreign_database_is_nobodys(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("create table OPS (name)")
    assert readings(tmp_path / "other.db") == []


@each_format
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_wal_mode_under_an_odd_name_in_a_read_only_folder(shared, tmp_path, name, pack):
    content = changed(shared / name, tmp_path, "pragma journal_mode = wal").read_bytes()
    folder = tmp_path / "a?mode=rw #1 %41 é"
    folder.mkdir()
    path = folder / "it's.db"
    path.write_bytes(packed := pack(content))
    folder.chmod(0o555)
    try:
        assert read(path).dispatches.equals(read(shared / name).dispatches)
        assert (list(folder.iterdir()), path.read_bytes()) == ([path], packed)
    finally:
        folder.chmod(0o755)


def test_rows_that_are_still_in_the_log_count(shared, tmp_path):
    path = changed(shared / TIMED, tmp_path, "pragma journal_mode = wal")
    folder = tmp_path / "killed"
    folder.mkdir()
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript("insert into KERN select * from KERN limit 6")
        for name in (path.name, f"{path.name}-wal"):
            shutil.copyfile(tmp_path / name, folder / name)
    before = {each: each.read_bytes() for each in folder.iterdir()}
    assert len(read(folder / path.name).dispatches) == 1010
    assert {each: each.read_bytes() for each in folder.iterdir()} == before


@each_format
@pytest.mark.parametrize("end", [50, 5000, -1])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_cut_off(shared, tmp_path, name, end, pack):
    (tmp_path / "cut.db").write_bytes(pack((shared / name).read_bytes()[:end]))
    with pytest.raises(InputError, match="cut off"):
        read(tmp_path / "cut.db")


@each_format
def test_overwritten_pages(shared, tmp_path, name):
    content = (shared / name).read_bytes()
    (tmp_path / "bad.db").write_bytes(content[:4096].ljust(len(content), b"\xff"))
    with pytest.raises(InputError, match="corrupt"):
        read(tmp_path / "bad.db")
