"""The expected registers are those that the compiler's own code reads."""

import re

import pytest
from msgspec.structs import replace
from support.toolchain import run

from gfxlens.binaries.blob import Blob, Place
from gfxlens.binaries.program import open_program
from gfxlens.isa.entry import Entry, KernelArgument
from gfxlens.isa.statement import operand

PROBE = r"""
#define SHOW(name, kind, value) asm volatile("; probe " name " %0" :: kind(value))
extern "C" __global__ void probe(float* out, int count) {
  SHOW("dispatch", "s", __builtin_amdgcn_dispatch_ptr());
  SHOW("kernarg", "s", __builtin_amdgcn_kernarg_segment_ptr());
  SHOW("id", "s", __builtin_amdgcn_dispatch_id());
  SHOW("x", "s", __builtin_amdgcn_workgroup_id_x());
  SHOW("z", "s", __builtin_amdgcn_workgroup_id_z());
  SHOW("item", "v", __builtin_amdgcn_workitem_id_y());
  SHOW("count", "s", count);
}
""".replace("__builtin_amdgcn_dispatch_id()", "dispatch_id()").replace(
    'extern "C"', '__device__ long dispatch_id() __asm("llvm.amdgcn.dispatch.id");\nextern "C"'
)
PRELOAD = ("-mllvm", "-amdgpu-kernarg-preload-count=2")
BUILDS = [
    *((target, ()) for target in ("gfx803", "gfx906", "gfx908", "gfx90a", "gfx1030", "gfx1100", "gfx1201")),
    *((target, PRELOAD) for target in ("gfx90a", "gfx942", "gfx950", "gfx1250")),
    *(("gfx942", (f"-mcode-object-version={version}",)) for version in (4, 5)),
]
HAND_WRITTEN = """.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
.set dwords, 3
.text
.globl k
.p2align 8
.type k,@function
k:
{prologue}
  v_mov_b32 v1, s2
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_user_sgpr_kernarg_preload_length dwords
  .amdhsa_user_sgpr_kernarg_preload_offset 2
  .amdhsa_system_sgpr_workgroup_id_y 1
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 16
  .amdhsa_accum_offset 4
.end_amdhsa_kernel
.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - {{.name: k, .symbol: k.kd, .vgpr_count: 4, .sgpr_count: 16, .group_segment_fixed_size: 0, .wavefront_size: 64,
     .private_segment_fixed_size: 0, .max_flat_workgroup_size: 64,
     .kernarg_segment_size: 24, .kernarg_segment_align: 8}}
...
.end_amdgpu_metadata
"""


def opened(content):
    return open_program(Blob(Place("k", "k", "k"), memoryview(content)))


def first_instructions(program, symbol):
    [(code, functions)] = program.sections({symbol})
    row = code.address.tolist().index(functions[symbol][0] + program.entry(symbol).start_offset_bytes)
    return [code.mnemonics[opcode] for opcode in code.opcode[row : row + 2]]


def source_of(text, name):
    """The register that a probed value was in at the start, through the copies and shifts before the probe."""
    before, register = re.search(rf"(.*); probe {name} (\S+)", text, re.S).groups()
    for line in reversed(before.rpartition("s_branch")[2].splitlines()):
        if copy := re.match(rf"\s*(?:s_mov|s_lshr|v_bfe)\w+ {re.escape(register)}, ([^,\s]+)", line):
            register = copy[1]
    return operand(register).first


@pytest.mark.parametrize(("target", "flags"), BUILDS)
def test_entry_has_the_registers_that_the_compiler_reads(compile_hip, target, flags):
    text = compile_hip(PROBE, target, (*flags, "-S")).read_text()
    listed, built = opened(text.encode()), opened(compile_hip(PROBE, target, flags).read_bytes())
    entry = built.entry("probe")
    assert (entry.dispatch_sgpr, entry.kernarg_sgpr) == (source_of(text, "dispatch"), source_of(text, "kernarg"))
    if target == "gfx1250":  # it goes on to work out the place in a cluster
        assert entry.workgroup_id_registers == (operand("ttmp9").first, None, operand("ttmp7").first)
    else:
        assert entry.workgroup_id_registers == (source_of(text, "x"), None, source_of(text, "z"))
    assert entry.workitem_dimensions == 2
    assert source_of(text, "item") == operand("v0" if entry.has_packed_ids else "v1").first
    assert entry.arguments[:2] == (KernelArgument(0, 8, "global_buffer"), KernelArgument(8, 4, "by_value"))
    if flags == PRELOAD:
        assert entry.preloaded_sgpr + 2 == source_of(text, "count")
    else:
        assert (entry.preloaded_sgpr, entry.preloaded_dwords) == (None, 0)
    assert entry.start_offset_bytes == (256 if "s_branch" in text else 0)
    assert replace(listed.entry("probe"), start_offset_bytes=entry.start_offset_bytes) == entry
    assert first_instructions(listed, "probe") == first_instructions(built, "probe")
    assert built.entry("other") is listed.entry("other") is None


@pytest.mark.parametrize(
    "prologue",
    [
        "s_nop 0\n" * 64,
        "s_trap 2\n.fill 63, 4, 0xbf800000",
        "s_load_dword s2, s[0:1], 8\ns_waitcnt lgkmcnt(0)\ns_branch body\n" + "s_nop 0\n" * 60 + "body:",
    ],
    ids=["padding", "trap", "loads"],
)
def test_hand_written_kernel_takes_the_assemblers_defaults(llvm, tmp_path, prologue):
    text = HAND_WRITTEN.format(prologue=prologue)
    run(llvm("llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj", "-o", tmp_path / "k", input=text)
    expected = Entry(
        kernarg_sgpr=0,
        preloaded_sgpr=2,
        preloaded_offset_bytes=8,
        preloaded_dwords=3,
        workgroup_id_registers=(5, 6, None),
        has_packed_ids=True,
    )
    for program in (opened(text.encode()), opened((tmp_path / "k").read_bytes())):
        assert replace(program.entry("k"), start_offset_bytes=0) == expected
        assert first_instructions(program, "k") == ["v_mov_b32", "s_endpgm"]


def test_text_that_does_not_say_gives_no_entry(compile_hip, llvm):
    dump = run(llvm("llvm-objdump"), "-d", compile_hip(PROBE, "gfx942")).replace("kernel.co", "gfx942.co")
    assert opened(dump.encode()).entry("probe") is None
    assert opened(HAND_WRITTEN.format(prologue="").encode()).entry("k") is None
    undefined = HAND_WRITTEN.format(prologue="s_trap 2").replace(".set dwords", ".set other")
    assert opened(undefined.encode()).entry("k") is None
