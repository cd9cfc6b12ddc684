import csv
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.toolchain import NEWER_THAN_LLVM

import gfxlens
from gfxlens.hardware.targets import TARGETS
from gfxlens.tools.occupancy import lookup_waves_per_eu, suggest_vgpr_reduction

LLVM_TARGETS = sorted(set(TARGETS) - {"gfx940", "gfx941"} - NEWER_THAN_LLVM)


def test_compiler_model_reproduces_llvm(shared):
    with (shared / "oracles/occupancy_llvm22.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 6327
    for row in rows:
        target = row.pop("target")
        values = {name: int(text) for name, text in row.items()}
        expected = values.pop("waves_per_simd"), values.pop("total_vgprs")
        answer = gfxlens.occupancy(target, **values, model="compiler")
        assert (answer.waves_per_simd, answer.total_vgprs) == expected, (target, row)


def test_every_target_of_llvm_is_known(llvm):
    text = subprocess.run([llvm("llc"), "-march=amdgcn", "-mcpu=help"], capture_output=True, text=True, input="").stderr
    assert sorted(set(re.findall(r"Select the (gfx[189][\w-]*) processor", text))) == LLVM_TARGETS


@pytest.mark.parametrize("target", LLVM_TARGETS)
def test_constants_agree_with_llc(llvm, tmp_path, target):
    """Covers the targets that the oracle table lacks, the ELF machine numbers and the descriptor's granule."""
    counts = (30, 50, 70, 100, 130, 200)
    source = "".join(
        f'define amdgpu_kernel void @k{n}() #0 {{ call void asm sideeffect "", "~{{v{n - 1}}}"() ret void }}\n'
        for n in counts
    )
    source += 'attributes #0 = { "amdgpu-flat-work-group-size"="64,64" "amdgpu-agpr-alloc"="0" }'

    def llc(*flags):
        command = [llvm("llc"), "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", *flags]
        return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout

    assembly = llc()
    expected = [int(waves) for waves in re.findall(r"; Occupancy: (\d+)", assembly)]
    reserved = [int(vgprs) for vgprs in re.findall(r"amdhsa_next_free_vgpr (\d+)", assembly)]
    llc("-filetype=obj", "-o", tmp_path / "k.o")
    kernels = gfxlens.read_kernels(tmp_path / "k.o")
    answers = [
        gfxlens.occupancy(target, n, sgprs=kernel.sgprs, workgroup_size=64, model="compiler").waves_per_simd
        for n, kernel in zip(counts, kernels, strict=True)
    ]
    assert answers == expected
    assert {kernel.target for kernel in kernels} == {target}
    assert all(0 <= kernel.allocated_vgprs - n < 16 for n, kernel in zip(reserved, kernels, strict=True))


@pytest.mark.parametrize(
    ("target", "changes", "llvm_waves", "hip_blocks", "blocks", "waves", "cause"),
    [
        ("gfx950", {"lds_bytes": 32768}, 5, 5, 4, 4, "1,280 B granule"),
        ("gfx942", {"lds_bytes": 13000}, 5, 5, 4, 4, "512 B granule"),
        ("gfx942", {"sgprs": 92}, 8, 8, 7, 7, "trap handler"),
        ("gfx942", {"sgprs": 106}, 7, 7, 6, 6, "trap handler"),
        ("gfx942", {"arch_vgprs": 96, "workgroup_size": 1024}, 5, 1, 1, 4, "whole workgroups"),
        ("gfx942", {"lds_bytes": 65536, "workgroup_size": 64}, 1, 1, 1, 0.25, "fullest SIMD"),
        ("gfx1100", {"lds_bytes": 32768}, 8, 2, 4, 8, "a WGP has 128 KiB"),
        ("gfx908", {"arch_vgprs": 24}, 10, 8, 10, 10, "wave slots"),
    ],
)
def test_where_the_models_disagree(target, changes, llvm_waves, hip_blocks, blocks, waves, cause):
    demand = {"arch_vgprs": 32, "sgprs": 32, "workgroup_size": 256} | changes
    hardware = gfxlens.occupancy(target, **demand)
    assert (hardware.workgroups, hardware.waves_per_simd) == (blocks, waves)
    assert gfxlens.occupancy(target, **demand, model="compiler").waves_per_simd == llvm_waves
    assert gfxlens.occupancy(target, **demand, model="hip").workgroups == hip_blocks
    assert hardware.other_models
    assert all(cause in other.reason for other in hardware.other_models)


@pytest.mark.parametrize(
    ("target", "demand", "limiter", "step"),
    [
        ("gfx942", {"arch_vgprs": 96}, "vgprs", "16 fewer VGPRs (at most 80) would give 6 waves per SIMD"),
        ("gfx942", {"arch_vgprs": 5, "agprs": 128}, "vgprs", "8 fewer VGPRs (at most 128) would give 4 waves per SIMD"),
        ("gfx908", {"arch_vgprs": 5, "agprs": 132}, "agprs", "4 fewer VGPRs (at most 128) would give 2 waves per SIMD"),
        ("gfx942", {"sgprs": 84}, "sgprs", "4 fewer SGPRs (at most 80) would give 8 waves per SIMD"),
        ("gfx942", {"lds_bytes": 33000}, "lds", "232 B less LDS (at most 32 KiB) would give 2 waves per SIMD"),
        ("gfx906", {"workgroup_size": 128}, "barriers", "workgroups of 64 threads would give 10 waves per SIMD"),
        (
            "gfx942",
            {"workgroup_size": 768},
            "workgroup_size",
            "workgroups of 832 threads would give 6.5 waves per SIMD",
        ),
        ("gfx942", {"arch_vgprs": 64}, "wave_slots", "None"),
    ],
)
def test_limiter_and_next_step(target, demand, limiter, step):
    answer = gfxlens.occupancy(target, **demand)
    assert (answer.limiter, str(answer.next_step)) == (limiter, step)


@given(
    st.sampled_from(sorted(TARGETS)),
    st.fixed_dictionaries(
        {
            "arch_vgprs": st.integers(0, 256),
            "sgprs": st.integers(0, 108),
            "lds_bytes": st.integers(0, 70_000),
            "workgroup_size": st.integers(1, 1024),
            "cu_mode": st.booleans(),
            "model": st.sampled_from(["hardware", "compiler", "hip"]),
        }
    ),
)
def test_the_next_step_is_real_and_smallest(target, demand):
    now = gfxlens.occupancy(target, **demand)
    changes = now.next_step.changes if now.next_step else ()
    needed = {{"vgprs": "arch_vgprs"}.get(change.resource, change.resource): change.needed for change in changes}
    after = gfxlens.occupancy(target, **demand | needed).waves_per_simd
    assert after == (now.next_step or now).waves_per_simd
    assert (after > now.waves_per_simd) == bool(changes)
    for name in needed.keys() - {"workgroup_size"}:
        one_more = demand | needed | {name: needed[name] + 1}
        assert gfxlens.occupancy(target, **one_more).waves_per_simd == now.waves_per_simd or len(needed) > 1


@pytest.mark.parametrize(
    "demand", [{"arch_vgprs": 257}, {"agprs": -1}, {"workgroup_size": 0}, {"wave_size": 32}, {"model": "nvcc"}]
)
def test_impossible_demands_are_refused(demand):
    with pytest.raises(gfxlens.GfxlensError):
        gfxlens.occupancy("gfx942", **demand)


def test_lookup_waves_per_eu():
    assert [lookup_waves_per_eu(vgprs, "gfx942") for vgprs in (32, 64, 128, 256)] == [8, 8, 4, 2]
    assert lookup_waves_per_eu(128, "gfx908") == 2
    with pytest.raises(KeyError, match="gfx9999"):
        lookup_waves_per_eu(32, "gfx9999")


def test_suggestion_aims_at_the_nearest_step():
    advice = suggest_vgpr_reduction(96, 0.25, 0.50)
    assert "spills" in advice.pop("warning")
    assert advice == {
        "applicable": True,
        "current_vgpr": 96,
        "target_vgpr": 80,
        "current_waves": 5,
        "target_waves": 6,
        "expected_occupancy_multiplier": 1.2,
        "suggested_flag": "__attribute__((amdgpu_waves_per_eu(6)))",
    }


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ((96, 0.25, 0.02), "2.0% of the run"),
        ((48, 0.25, 0.5), "not the limit"),
        ((72, 0.85, 0.5), "already 85%"),
        ((96, 0.05, 0.5), "not what holds it down"),
    ],
)
def test_suggestion_declines(arguments, reason):
    advice = suggest_vgpr_reduction(*arguments)
    assert advice["applicable"] is False
    assert reason in advice["reason"]


def test_public_tools_are_read_only():
    tools = [lookup_waves_per_eu, suggest_vgpr_reduction, gfxlens.analyze, gfxlens.read_kernels, gfxlens.occupancy]
    assert {tool.__tool_class__ for tool in tools} == {gfxlens.tools.ToolClass.READ_ONLY}
