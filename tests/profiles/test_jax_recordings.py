"""JAX's real recordings: one from the profiler on roctracer, and one from that on rocprofiler-sdk."""

import csv
import gzip
import shutil

import polars as pl
import pytest

import gfxlens
from gfxlens.analysis.run.intervals import covered, spans
from gfxlens.files.finding import list_files
from gfxlens.profiles.readers import xplane
from gfxlens.profiles.source import ProfileFile
from gfxlens.profiles.times import in_order

# How the two exports begin, as JAX 0.10 writes them.
EXPORT = (
    b'{"displayTimeUnit":"ns","metadata":{"highres-ticks":true},"traceEvents":[{"ph":"M","pid":1,"name":"process_name",'
    b'"args":{"name":"/device:GPU:0"}}]}'
)
PERFETTO_EXPORT = (
    b'{"displayTimeUnit": "ns", "traceEvents": [{"ph": "M", "pid": 701, "name": "process_name", "args": {"name": '
    b'"/host:CPU"}}]}'
)


@pytest.fixture
def old(shared):
    return shared / "recordings/models/jax_conv_old/trace.xplane.pb"


@pytest.fixture
def new(shared):
    return shared / "recordings/models/jax_conv/trace.xplane.pb"


def read(path):
    return xplane.read(ProfileFile.of(list_files([path])[0][0]))


def test_the_timeline_is_that_of_tracelens(shared, old):
    with (shared / "recordings/models/answers/jax_conv_old/gpu_timeline.csv").open() as file:
        answer = {(row["gpu_pid"], row["type"]): float(row["time ms"]) * 1e6 for row in csv.DictReader(file)}
    (split,) = gfxlens.analyze(old).summary.timeline.splits
    assert split.gpu == "GPU 7"
    ours = {"total": split.wall_ns, "computation": split.compute_ns, "idle": split.idle_ns}
    ours |= {"exposed_comm": split.communication_ns, "exposed_memcpy": split.copy_ns}
    assert ours == {name: pytest.approx(answer["8", f"{name}_time"], abs=1) for name in ours}
    profile = read(old)  # GPU 0 has copies only, and so no split
    assert [gpu.label for gpu in profile.gpus] == ["GPU 0", "GPU 7"]
    assert covered(*spans(in_order(profile.copies))) == pytest.approx(answer["1", "busy_time"], abs=1)


def test_the_old_profilers_garbage_is_unknown(old):
    profile = read(old)
    gemm = profile.dispatches.filter(pl.col("name").cast(pl.String).str.starts_with("Cijk")).row(0, named=True)
    assert (gemm["workgroups"], gemm["workgroup_size"]) == (219 * 40, 256)
    assert (gemm["lds_bytes"], gemm["scratch_bytes"], gemm["vgprs"]) == (None, None, None)
    assert set(profile.api_calls["name"]) == {"KernelLaunch", "hipMemcpyDtoDAsync"}
    assert set(profile.copies.select("name", "size_bytes").rows()) >= {("device to device", 655360)}
    assert "lists 8 GPUs and has kernels for 1" in profile.notes[0]


def test_the_new_profiler_gives_lds_and_every_gpu(new):
    summary = gfxlens.analyze(new).summary
    assert summary.devices == ["MI300X"] * 8
    (launch,) = next(hotspot for hotspot in summary.hotspots if hotspot.name == "input_transpose_fusion").launches
    assert (launch.workgroups, launch.workgroup_size, launch.lds_bytes, launch.calls) == (69840, 256, 8192, 40)


def test_kernels_have_the_operation_shapes_and_line_of_their_program(old):
    profile = read(old)
    convolutions = profile.stated_owners.filter(operator="xla::convolution")
    assert (len(convolutions), convolutions["call"].n_unique()) == (10, 5)  # Im3d2Col and a GEMM in each
    assert set(convolutions.select("module", "frame").rows()) == {
        ("jit(forward_3d_conv)", "/workspace/conv-jax/jax_conv_profiling.py(77): forward_3d_conv")
    }
    (arguments,) = profile.arguments
    dims = [tensor.dims for tensor in arguments.inputs]
    assert dims == [(1, 16, 32, 60, 104), (5120, 16, 1, 2, 2), (1, 5120, 34, 31, 53)]
    summary = gfxlens.analyze(old).summary
    (shape,) = summary.shapes
    assert (shape.kind, shape.calls, shape.flops) == ("convolution", 5, 2 * 5120 * 34 * 31 * 53 * 16 * 2 * 2)
    operators = summary.operators
    assert [(part.name, part.calls) for part in operators] == [("xla::transpose", 15), ("xla::convolution", 10)]
    assert "profiler.py(91): start_trace" in profile.frames["name"]


def test_the_folder_that_jax_writes_counts_once(cli, old, tmp_path):
    folder = tmp_path / "plugins/profile/2025_09_10_15_08_56"
    folder.mkdir(parents=True)
    (folder / "host.xplane.pb.gz").write_bytes(gzip.compress(old.read_bytes()))
    (folder / "host.trace.json.gz").write_bytes(gzip.compress(EXPORT))
    (folder / "perfetto_trace.json.gz").write_bytes(gzip.compress(PERFETTO_EXPORT))
    for paths in ([tmp_path], sorted(folder.iterdir())):
        result = cli("analyze", *paths, "-f", "json")
        assert (result.code, result.err, result.json["summary"]["dispatches"]) == (0, "", 25)
    for export in folder.glob("*.json.gz"):
        result = cli("analyze", export)
        assert (result.code, "reads the .xplane.pb" in result.err) == (2, True)


def test_its_name_does_not_matter(old, tmp_path):
    assert gfxlens.analyze(shutil.copy(old, tmp_path / "download")).summary.dispatches == 25


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:200_000], "cut off"),
        (lambda content: content[:5], "corrupt or cut off"),
        (lambda content: gzip.compress(content)[:9000], "cut off"),
        (lambda content: content[:20] + b"\xff" * 20 + content[40:], "corrupt: a part"),
        (lambda content: b"", "empty"),
    ],
)
def test_damage_is_named(cli, old, tmp_path, damage, cause):
    (path := tmp_path / "host.xplane.pb").write_bytes(damage(old.read_bytes()))
    result = cli("analyze", path)
    assert (result.code, cause in result.err) == (2, True), result.err
