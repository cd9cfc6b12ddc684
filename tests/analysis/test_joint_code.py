"""Code objects that are mapped together get the findings that each gets alone."""

import shutil
import subprocess

import pytest
from support import EXAMPLES
from support.command_line import installed_command

from gfxlens.analysis import depth, joint_code

STACK = """
__device__ __noinline__ int walk(const int* p, int i) { return p[i] ? walk(p, p[i]) * walk(p, p[i + 1]) : 1; }
__global__ void recursive(int* p) { p[threadIdx.x] = walk(p, threadIdx.x); }
"""
ENDS_WITH_A_LOAD = '__global__ void hasty(float* p) { asm volatile("global_load_dword v1, %0, off" :: "v"(p) : "v1"); }'
SERIAL = r"""
#define STEP asm volatile("global_load_dword v1, %0, off\ns_waitcnt vmcnt(0)" :: "v"(p) : "v1");
__global__ void serial(float* p, int n) {
#pragma nounroll
  for (int i = 0; i < n; ++i) { STEP STEP STEP STEP }
}
"""
CALLS_OUTSIDE = '__global__ void stray() { asm volatile("s_call_b64 s[4:5], 400" ::: "s4", "s5"); }'


@pytest.fixture
def folder(tmp_path, compile_hip, llvm):
    sources = [ENDS_WITH_A_LOAD, SERIAL, STACK, *sorted(EXAMPLES.glob("*.hip"))]
    for target in ("gfx942", "gfx90a"):
        for number, source in enumerate(sources):
            shutil.copy(compile_hip(source, target, "-gline-tables-only"), tmp_path / f"{target}_{number}.co")
    stripped = [llvm("llvm-strip"), compile_hip(STACK), "-o", tmp_path / "stripped.co"]
    subprocess.run(stripped, check=True)
    return tmp_path


@pytest.fixture
def together_and_alone(cli, monkeypatch):
    monkeypatch.setattr(depth, "SMALL_INSTRUCTIONS", 0)

    def analyze(folder):
        together = cli("analyze", folder, "--format", "json").json
        monkeypatch.setattr(joint_code, "_JOINT_BYTES", 0)
        return together, cli("analyze", folder, "--format", "json").json

    return analyze


def test_findings_keep_their_addresses_and_lines(folder, together_and_alone):
    together, alone = together_and_alone(folder)
    assert together == alone
    located = {finding["rule"] for finding in together["findings"] if finding["location"]}
    assert located >= {"serialised-loads", "dynamic-stack", "default-launch-bounds"}


def test_a_load_that_ends_one_kernel_is_not_in_flight_in_the_next(compile_hip, cli):
    findings = cli("analyze", compile_hip(ENDS_WITH_A_LOAD + SERIAL), "--format", "json").json["findings"]
    assert [len(found["addresses"]) for found in findings if found["rule"] == "serialised-loads"] == [4]


def test_a_call_out_of_its_section_does_not_land_in_a_neighbour(folder, compile_hip, together_and_alone):
    shutil.copy(compile_hip(CALLS_OUTSIDE), folder / "gfx942_2_stray.co")
    together, alone = together_and_alone(folder)
    assert together == alone


def test_a_broken_object_costs_the_others_nothing(folder, cli):
    before = cli("analyze", folder, "--format", "json").json
    broken = folder / "gfx942_3_broken.co"
    broken.write_bytes((folder / "gfx942_3.co").read_bytes()[:2000])
    after = cli("analyze", folder, "--format", "json").json
    assert [skipped["source"] for skipped in after["skipped"]] == [str(broken)]
    assert after["findings"] == before["findings"]


def test_small_files_hold_no_descriptors(tmp_path, compile_hip):
    for number in range(200):
        shutil.copy(compile_hip(SERIAL), tmp_path / f"{number}.co")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))"
    done = subprocess.run(installed_command("analyze", tmp_path, preamble=limit), capture_output=True, text=True)
    assert "Read 200 kernels" in done.stdout
