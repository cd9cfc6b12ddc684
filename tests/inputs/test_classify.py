"""What each file is taken for, and what is said of one that is not read."""

import gzip
import json
import shutil
import tarfile
import zipfile

import pytest
from support import EXAMPLES

TRACE = "profiles/kineto/mi300x_torch_compile_triton/trace.json.gz"
CSV_RUN = "profiles/rocprofv3_csv/mi350x_rmsnorm_pair_flydsl"


@pytest.fixture
def trace(shared):
    return json.loads(gzip.decompress((shared / TRACE).read_bytes()))


def dispatches(cli, *paths):
    return cli("analyze", *paths, "-f", "json").json["summary"]["dispatches"]


def kernels_in(trace):
    return sum(event.get("cat") == "kernel" for event in trace["traceEvents"])


def test_metadata_before_the_events_of_a_real_trace(cli, shared):
    folder = shared / "recordings/models/bert_small"
    recorded = json.loads(gzip.decompress((folder / "trace.json.gz").read_bytes()))
    assert dispatches(cli, folder) == dispatches(cli, folder / "trace.json.gz") == kernels_in(recorded) > 0


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_format_shows_however_late(cli, shared, trace, tmp_path, pack):
    padding = {"notes": {"code": [["s_nop"]], "text": "x" * 3_000_000}}
    (tmp_path / "trace").write_bytes(pack(json.dumps(padding | trace).encode()))
    assert dispatches(cli, tmp_path) == kernels_in(trace)
    (listing,) = shared.glob("profiles/att/mi350x_flydsl_softmax/*/code.json")
    (tmp_path / "trace").write_bytes(
        pack(json.dumps({"notes": "x" * 50_000} | json.loads(listing.read_text())).encode())
    )
    assert len(cli("analyze", tmp_path, "-f", "json").json["traces"]) == 1


def test_the_telling_columns_of_a_wide_table(cli, shared, tmp_path):
    (recorded,) = (shared / CSV_RUN).glob("*kernel_trace.csv")
    header, *rows = recorded.read_text().splitlines()
    added = "".join(f"Added_Column_{number}," for number in range(1000))
    (tmp_path / "wide.csv").write_text("\n".join([added + header, *("0," * 1000 + row for row in rows), ""]))
    assert dispatches(cli, tmp_path) == len(rows)


def test_our_own_output_is_passed_over(cli, trace, tmp_path):
    (tmp_path / "t.json").write_text(json.dumps(trace))
    for _ in range(2):
        for name in ("perfetto", "json", "html", "sarif", "text", "markdown"):
            assert cli("analyze", tmp_path, "-f", name, "-o", tmp_path / f"out.{name}").code == 0
    analysis = cli("analyze", tmp_path, "-f", "json").json
    assert (analysis["summary"]["dispatches"], analysis["skipped"]) == (kernels_in(trace), [])
    assert "gfxlens wrote" in cli("analyze", tmp_path / "out.perfetto").err


@pytest.mark.parametrize("victim", ["kernel_trace.csv", "agent_info.csv"])
def test_no_file_of_a_run_is_overwritten(cli, shared, tmp_path, victim):
    folder = shutil.copytree(shared / CSV_RUN, tmp_path / "run", copy_function=shutil.copyfile)
    (output,), (main,) = folder.glob(f"*{victim}"), folder.glob("*kernel_trace.csv")
    before = output.read_bytes()
    for arguments in (("analyze", folder), ("analyze", main), ("diff", main, main)):
        result = cli(*arguments, "-o", output)
        assert (result.code, "is an input" in result.err, output.read_bytes()) == (2, True, before)


@pytest.mark.parametrize("command", ["analyze", "kernels", "check", "show"])
def test_no_binary_or_triton_json_is_overwritten(cli, compile_hip, tmp_path, command):
    binary = shutil.copy(compile_hip("__global__ void k() {}"), tmp_path / "k.hsaco")
    (tmp_path / "k.json").write_text('{"shared": 0}')
    for path, output in ((tmp_path, binary), (tmp_path, tmp_path / "k.json"), (binary, tmp_path / "k.json")):
        assert "is an input" in cli(command, path, "-o", output).err
    assert (tmp_path / "k.json").read_text() == '{"shared": 0}'


def test_packed_profiles_are_named(cli, shared, tmp_path):
    with zipfile.ZipFile(tmp_path / "run.zip", "w") as archive:
        for file in (shared / CSV_RUN).iterdir():
            archive.write(file, file.name)
    with tarfile.open(tmp_path / "run.tar.gz", "w:gz") as archive:
        archive.add(shared / CSV_RUN, "run")
    for name in ("run.zip", "run.tar.gz"):
        result = cli("analyze", tmp_path / name)
        assert (result.code, f"{name}: " in result.err, "unpack it first" in result.err) == (2, True, True)
    with zipfile.ZipFile(tmp_path / "run.zip", "a") as archive:
        archive.write(EXAMPLES / "built/saxpy.o", "saxpy.o")
    analysis = cli("analyze", tmp_path, "-f", "json").json
    assert analysis["binaries"]["kernels"]
    assert [(one["kind"], "kernel_trace.csv" in one["reason"]) for one in analysis["skipped"]] == [("packed", True)]


def test_a_looping_link_is_named_and_fails_nothing(cli, tmp_path):
    shutil.copy(EXAMPLES / "built/saxpy.o", tmp_path)
    (tmp_path / "loop").symlink_to("loop")
    for command in ("analyze", "kernels", "check"):
        result = cli(command, tmp_path)
        assert (result.code, str(tmp_path / "loop") in result.out.replace("\n", "")) == (0, True)


def test_a_profile_is_no_binary(cli, shared):
    assert "`gfxlens analyze` takes a profile" in cli("kernels", shared / TRACE).err


def test_side_files_may_be_named_with_their_run(cli, shared):
    folder = shared / "profiles/rocprofv3_csv/mi350x_flydsl_softmax"
    assert dispatches(cli, *sorted(folder.iterdir())) == dispatches(cli, folder)
