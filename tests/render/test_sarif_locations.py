"""GitHub rejects a result without a physical location."""

import shutil
from pathlib import Path
from urllib.parse import unquote

import pytest
from support import EXAMPLES
from support.containers import zipped
from support.toolchain import run


@pytest.fixture(autouse=True)
def in_an_empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files(cli, *arguments):
    results = cli(*arguments, "-f", "sarif").json["runs"][0]["results"]
    return {unquote(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]) for result in results}


@pytest.mark.parametrize("name", ["k.whl", "libk.a", "c#(1)!.o"])
def test_a_member_is_located_at_the_outer_file(cli, compile_hip, llvm, name):
    member = compile_hip(EXAMPLES / "gemm.hip", host=True)
    if name.endswith(".whl"):
        Path(name).write_bytes(zipped({"k/k.o": member.read_bytes()}))
    elif name.endswith(".a"):
        run(llvm("llvm-ar"), "rc", name, member)
    else:
        shutil.copy(member, name)
    shutil.copy(compile_hip("__global__ void k() {}"), "other.co")
    assert files(cli, "analyze", ".") == files(cli, "check", ".") == files(cli, "ci", "other.co", ".") == {name}
    assert files(cli, "analyze", name, "-t", "gfx906") == {name}


def test_a_profiles_findings_are_located_at_the_profile(cli):
    header = "Kind,Agent_Id,Queue_Id,Kernel_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp"
    header += "".join(f",{size}_Size_{axis}" for size in ("Workgroup", "Grid") for axis in "XYZ")
    for side, duration_ns in (("old", 1000), ("new", 3000)):  # constructed: short kernels, far apart
        spans = [(start, start + duration_ns + start % 7) for start in range(10**6, 10**7, 20_000)]
        rows = [f"KERNEL_DISPATCH,1,1,1,k,{start},{start},{end},64,1,1,64,1,1" for start, end in spans]
        Path(f"{side}_kernel_trace.csv").write_text("\n".join([header, *rows, ""]))
    old, new = "old_kernel_trace.csv", "new_kernel_trace.csv"
    assert files(cli, "analyze", new) == files(cli, "diff", old, new) == files(cli, "ci", old, new) == {new}
