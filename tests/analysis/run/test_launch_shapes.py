"""Workgroup shapes, against the recordings' own columns."""

import csv
import gzip
import json
import re
import sqlite3
from collections import Counter
from contextlib import closing
from math import prod

import polars as pl
from support.rocpd import RUN, SAMPLE, recorded_run, write_rocpd

import gfxlens
from gfxlens.profiles.workgroup_shapes import packed_shape, unpacked_shape


def calls_by_shape(*paths):
    calls = Counter()
    for hotspot in gfxlens.analyze(*paths).summary.hotspots:
        for launch in hotspot.launches:
            assert launch.workgroup_shape is None or prod(launch.workgroup_shape) == launch.workgroup_size
            calls[launch.workgroup_shape] += launch.calls
    return calls


def queried(path, query):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        return database.execute(query).fetchall()


def shapes_in(run):
    sizes = (record["dispatch_info"]["workgroup_size"] for record in run["buffer_records"]["kernel_dispatch"])
    return Counter((size["x"], size["y"], size["z"]) for size in sizes)


def test_rocprofv3_csv(shared):
    seen = Counter()
    for path in (shared / "profiles/rocprofv3_csv").glob("*/*kernel_trace.csv"):
        rows = csv.DictReader(path.read_text().splitlines())
        expected = Counter(tuple(int(row[f"Workgroup_Size_{axis}"]) for axis in "XYZ") for row in rows)
        assert calls_by_shape(path) == expected, path
        seen += expected
    assert any(y > 1 for _, y, _ in seen)


def test_rocprofv3_json(shared):
    assert calls_by_shape(shared / RUN) == shapes_in(recorded_run(shared))


def test_rocpd(shared):
    query = "select workgroup_size_x, workgroup_size_y, workgroup_size_z from rocpd_kernel_dispatch"
    assert calls_by_shape(shared / SAMPLE) == Counter(queried(shared / SAMPLE, query))


def test_rpd(shared):
    path = shared / "profiles/rpd/mixtral_8rank/trace_0.rpd"
    query = """select workgroupX, workgroupY, workgroupZ from rocpd_kernelapi
        join rocpd_api_ops on api_id = api_ptr_id join op on op.id = op_id where opType = 'KernelExecution'"""
    found = calls_by_shape(path)
    del found[None]  # kernels that the runtime launched itself
    assert found == Counter(queried(path, query))
    assert len(found) > 1


def test_pytorch_trace(shared):
    path = shared / "profiles/kineto/mi300x_resnet18_train/train_resnet18.json.gz"
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    blocks = {
        event["args"]["correlation"]: event["args"]["block"] for event in events if "block" in event.get("args", {})
    }
    kernels = [event["args"]["correlation"] for event in events if event.get("cat") == "kernel"]
    expected = Counter(tuple(blocks[kernel]) if kernel in blocks else None for kernel in kernels)
    assert calls_by_shape(path) == expected
    assert any(shape and shape[1] > 1 for shape in expected)


def test_rocprof_v1_has_it_in_the_arguments_of_calls(shared):
    path = shared / "profiles/rocprof_v1/hipkittens_basic_row/results.db"
    printed = re.findall(
        r"blockDimX\((\d+)\).*?blockDimY\((\d+)\).*?blockDimZ\((\d+)\)", str(queried(path, "select args from HIP"))
    )
    assert calls_by_shape(path).keys() - {None} == {tuple(map(int, shape)) for shape in printed} != set()


def test_counter_csv_has_only_the_size(shared):
    path = min((shared / "profiles/rocprofv3_csv").glob("sdk_docs*/*counter_collection.csv"))
    assert calls_by_shape(path).keys() == {None}


def test_shapes_of_one_size_stay_apart_within_and_across_files(shared, tmp_path):
    run, shapes = recorded_run(shared), [(256, 1, 1), (16, 16, 1), (1, 1, 256), (8, 4, 8)]
    first = run["buffer_records"]["kernel_dispatch"][0]
    paths = [tmp_path / f"{pid}_results.db" for pid in (1, 2)]
    for pid, path in enumerate(paths, 1):
        dispatches = []
        for number, shape in enumerate(shapes[pid - 1 :], 1):
            size = dict(zip("xyz", shape, strict=True))
            launch = first["dispatch_info"] | {"workgroup_size": size, "grid_size": size, "dispatch_id": number}
            dispatches.append(first | {"dispatch_info": launch})
        records = run["buffer_records"] | {"kernel_dispatch": dispatches}
        write_rocpd(path, shared, run | {"buffer_records": records, "metadata": run["metadata"] | {"pid": pid}})
    assert calls_by_shape(*paths) == Counter(shapes + shapes[1:])


def packed(shapes):
    frame = pl.DataFrame(shapes, schema=dict.fromkeys("xyz", pl.Int64), orient="row")
    return frame.select(packed_shape([pl.col(axis) for axis in "xyz"])).to_series().to_list()


def test_every_shape_that_can_launch_survives_packing():
    shapes = [(x, y, z) for x in range(1, 1025) for y in range(1, 1024 // x + 1) for z in range(1, 1024 // (x * y) + 1)]
    assert list(map(unpacked_shape, packed(shapes), map(prod, shapes))) == shapes


def test_other_shapes_are_unknown():
    assert packed([(0, 1, 1), (64, -1, -1), (1, 1024, 1024), (1 << 40, 1, 1), (64, None, 1)]) == [None] * 5
