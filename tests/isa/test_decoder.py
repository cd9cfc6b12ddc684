"""Instructions that LLVM assembled from our own text, and bytes that are no code."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.objdump import (
    code_objects,
    decoded,
    differences,
    disassemble,
    effect_differences,
    mnemonic,
    usual_wave_size,
)
from support.toolchain import run

from gfxlens.binaries import elf
from gfxlens.binaries.program import ObjectProgram
from gfxlens.hardware.targets import TARGETS
from gfxlens.isa.code import NO_ADDRESS, REGISTERS, UNDECODED
from gfxlens.isa.dataflow import buffer_resources, has_narrow_matrix_inputs
from gfxlens.isa.decoder import decode

GFX942 = TARGETS["gfx942"]
S_NOP, S_MOV_LITERAL = bytes.fromhex("000080bf"), bytes.fromhex("ff0080be")


@pytest.fixture
def assemble(llvm, tmp_path):
    def build(target, text, *options):
        source = f".text\n.type f,@function\nf:\n{text}\n"
        command = [llvm("llvm-mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-filetype=obj", *options]
        run(*command, "-o", tmp_path / "f.o", input=source)
        run(llvm("ld.lld"), "-shared", tmp_path / "f.o", "-o", tmp_path / "f.co")
        return code_objects(tmp_path / "f.co")[0]

    return build


def names(code):
    return [code.mnemonics[opcode] for opcode in code.opcode]


def symbol_address(code_object, name):
    return code_object.elf.symbols(elf.SHT_SYMTAB)[name][3]


UNUSUAL = {
    "gfx803": """v_add_f32_sdwa v1, v2, v3 src0_sel:BYTE_1
        v_madak_f32 v1, v2, v3, 0x12345678
        s_setreg_imm32_b32 hwreg(HW_REG_MODE), 0x12345678
        flat_atomic_add v1, v[2:3], v4 glc
        flat_atomic_add v[2:3], v4
        buffer_load_dword v1, v[2:3], s[4:7], 0 idxen offen
        exp mrt0 v1, v2, off, off""",
    "gfx908": """v_mfma_f32_32x32x2f32 a[0:15], a20, v1, a[16:31]
        v_accvgpr_write_b32 a3, v9
        v_add_f32_sdwa v1, s2, s2 src0_sel:BYTE_1
        scratch_load_dword v1, off, s3
        global_load_dword v1, v2, s[4:5]
        buffer_load_dword v2, s[4:7], 0 offen lds
        image_sample v[0:2], v[4:5], s[0:7], s[8:11] dmask:0x7""",
    "gfx950": """v_mfma_scale_f32_32x32x64_f8f6f4 a[0:15], v[0:3], a[20:25], a[16:31], v40, v41 cbsz:4 blgp:2
        v_mfma_ld_scale_b32 v1, v2
        v_smfmac_f32_16x16x32_f16 a[0:3], a[4:5], v[8:11], v12
        v_mov_b32_dpp v1, v200 row_shr:1
        ds_write2_b64 v1, a[2:3], a[4:5] offset1:1
        global_atomic_cmpswap a1, v[2:3], a[4:5], off sc0
        global_load_lds_dword v[2:3], off
        scratch_store_dword v1, a2, s3
        buffer_atomic_add v1, off, s[4:7], 0 sc0""",
    "gfx1030": """image_sample v[0:3], [v4, v6, v8], s[0:7], s[8:11] dmask:0xf dim:SQ_RSRC_IMG_3D
        image_bvh_intersect_ray v[0:3], [v4, v6, v8, v9, v10, v11, v12, v13, v14, v15, v20], s[0:3]
        tbuffer_load_format_d16_x v1, off, s[0:3], 0
        v_mov_b32_dpp v1, v2 dpp8:[7,6,5,4,3,2,1,0]
        v_fma_f32 v1, v2, v3, 0x12345678
        v_illegal""",
    "gfx1100": """image_sample v[0:3], [v4, v6, v8], s[0:7], s[8:11] dmask:0xf dim:SQ_RSRC_IMG_3D
        v_dual_mov_b32 v1, v2 :: v_dual_add_f32 v4, 0x12345678, v7
        v_dual_fmaak_f32 v2, 0x12345678, v3, 0x12345678 :: v_dual_mov_b32 v5, v7
        v_fma_f32_e64_dpp v1, v200, v3, v4 row_shr:1
        v_add_f16_e32 v1.h, v2.h, v3.l
        scratch_load_b64 v[1:2], off, s3""",
    "gfx1201": """image_sample v[0:3], [v4, v6, v8], s[0:7], s[8:11] dmask:0xf dim:SQ_RSRC_IMG_3D
        image_sample_c_l_o v[0:1], [v4, v6, v8, v[9:11]], s[0:7], s[8:11] dmask:0x5 dim:SQ_RSRC_IMG_3D
        image_load v[0:4], [v4, v9], s[0:7] dmask:0xf dim:SQ_RSRC_IMG_2D tfe
        export mrt0 v1, off, off, v2
        global_atomic_add_u32 v1, v2, v3, s[0:1] th:TH_ATOMIC_RETURN
        tbuffer_store_format_xy v[1:2], v3, s[0:3], null idxen
        s_fmaak_f32 s0, s1, s2, 0x12345678""",
    "gfx1250": """v_fmaak_f64 v[0:1], v[2:3], v[4:5], 0.5625
        s_mov_b64 s[0:1], 0x123456789abcdef0
        s_add_nc_u64 s[0:1], s[2:3], 0x123456789abcdef0
        v_add_f64 v[0:1], 0x123456789abcdef0, v[2:3]
        v_fmaak_f64 v[0:1], v[2:3], v[4:5], 0x123456789abcdef0
        v_dual_fma_f32 v1, v2, v3, v4 :: v_dual_fma_f32 v6, v7, v8, v9
        v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[8:15], v[24:39], v[0:7], v50, s1 matrix_a_fmt:MATRIX_FMT_FP4
        v_wmma_scale16_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], v[0:15], s[0:1], v[40:41]
        flat_load_b32 v1, v2, s[0:1]
        tensor_load_to_lds s[0:3], s[4:11]""",
}


@pytest.mark.parametrize("target", UNUSUAL)
def test_unusual_encodings_agree_with_objdump(assemble, llvm, target):
    built = assemble(target, UNUSUAL[target])
    code, lines = decoded(built), disassemble(llvm("llvm-objdump"), built)
    assert len(code) == len(lines) == len(UNUSUAL[target].splitlines())
    assert differences(code, lines) == {}
    assert effect_differences(code, usual_wave_size(code.target)) == []


@pytest.mark.parametrize(
    ("target", "text", "expected"),
    [
        ("gfx803", "s_waitcnt vmcnt(3)", {"vmcnt": 3}),
        ("gfx942", "s_waitcnt vmcnt(47) lgkmcnt(2)", {"vmcnt": 47, "lgkmcnt": 2}),
        ("gfx942", "s_waitcnt expcnt(1)", {"expcnt": 1}),
        ("gfx942", "s_nop 0", {}),
        ("gfx1030", "s_waitcnt vmcnt(15) lgkmcnt(33)", {"vmcnt": 15, "lgkmcnt": 33}),
        ("gfx1030", "s_waitcnt_vscnt null, 4", {"vscnt": 4}),
        ("gfx1030", "s_waitcnt_depctr 0", {}),
        ("gfx1100", "s_waitcnt vmcnt(40) expcnt(2) lgkmcnt(17)", {"vmcnt": 40, "expcnt": 2, "lgkmcnt": 17}),
        ("gfx1201", "s_wait_loadcnt_dscnt 0x302", {"loadcnt": 3, "dscnt": 2}),
        ("gfx1201", "s_wait_storecnt_dscnt 0x100", {"storecnt": 1, "dscnt": 0}),
        ("gfx1201", "s_wait_kmcnt 0", {"kmcnt": 0}),
        ("gfx1250", "s_wait_tensorcnt 2", {"tensorcnt": 2}),
    ],
)
def test_waits(assemble, target, text, expected):
    waits = decoded(assemble(target, text)).operands.waits(np.arange(1))
    assert {counter: counts[0] for counter, counts in waits.items() if counts[0] >= 0} == expected


@pytest.mark.parametrize(("target", "size"), [("gfx90a", "dword"), ("gfx1100", "b32"), ("gfx1201", "b32")])
def test_buffer_resource(assemble, target, size):
    code = decoded(assemble(target, f"buffer_store_{size} v1, off, s[96:99], s3"))
    assert buffer_resources(code, np.arange(1)).tolist() == [96]


def test_narrow_matrix_inputs(assemble):
    text = """v_mfma_f32_16x16x128_f8f6f4 v[0:3], v[0:3], v[0:5], 0 cbsz:4 blgp:3
        v_mfma_f32_16x16x128_f8f6f4 v[0:3], v[0:3], v[0:7], 0 cbsz:4 blgp:1
        v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[0:5], v[0:3], 0, v1, v2 cbsz:2 blgp:4
        v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[0:7], v[0:7], 0, v1, v2"""
    code = decoded(assemble("gfx950", text))
    assert has_narrow_matrix_inputs(code, np.arange(4)).tolist() == [True, False, True, False]


def test_a_branch_names_its_label(assemble, llvm):
    built = assemble("gfx942", "again: also:\ns_cbranch_scc1 again\ns_branch .Lhidden\n.Lhidden: s_endpgm")
    (section,) = ObjectProgram(built.blob).sections({"f"})
    texts = [section.code.operands.text(row, 64) for row in range(3)]
    assert texts == [line.text for line in disassemble(llvm("llvm-objdump"), built)]
    assert texts[:2] == ["s_cbranch_scc1 again", "s_branch 0"]


@pytest.mark.parametrize("target", ["gfx1201", "gfx1250"])
def test_register_halves_that_objdump_drops_or_rejects(assemble, target):
    """Triton 3.9 writes these. llvm-mc assembles them with `real-true16`."""
    texts = [
        "v_mov_b16_e32 v1.h, 0x3c00",
        "v_mov_b16_e32 v3.l, v1.l",
        "v_add_f16_e32 v1.l, v1.h, v2.l",
        "v_add_f16_e64 v1.h, v200.l, v2.l op_sel:[0,0,1]",
        "v_cmp_lt_f16_e32 vcc_lo, 0, v3.h",
    ]
    code = decoded(assemble(target, "\n".join(texts), "-mattr=+real-true16"))
    assert [code.operands.text(row, 32) for row in range(len(code))] == texts


def test_data_is_spelled_as_directives():
    code = decode(b"\xff" * 4 + b"\x01\x02", 0, GFX942)
    assert [code.operands.text(row, 64) for row in range(2)] == [".long 0xffffffff", ".byte 0x01, 0x02"]


def address_of(name):
    return f"s_getpc_b64 s[4:5]\ns_add_u32 s4, s4, {name}@rel32@lo+4\ns_addc_u32 s5, s5, {name}@rel32@hi+12\n"


CALL = "s_swappc_b64 s[30:31], s[4:5]\n"
CALLEES = "s_endpgm\n.type g,@function\ng: s_setpc_b64 s[30:31]\n.type h,@function\nh: s_setpc_b64 s[30:31]"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (address_of("g") + CALL + CALL + address_of("h") + CALL, ["g", "g", "h"]),
        (address_of("g") + "again:\n" + "v_nop\n" * 500 + CALL + "s_cbranch_scc1 again\n", ["g"]),
        (address_of("g") + "s_mov_b64 s[8:9], s[4:5]\ns_mov_b32 s4, 0\ns_swappc_b64 s[30:31], s[8:9]\n", ["g"]),
        (address_of("g") + "s_load_dwordx2 s[4:5], s[4:5], 0\n" + CALL, [None]),
        (address_of("g") + "s_load_dwordx8 s[0:7], s[8:9], 0\n" + CALL, [None]),
        (address_of("g") + "v_readfirstlane_b32 s4, v0\n" + CALL, [None]),
        (address_of("g") + "s_cbranch_scc1 join\n" + address_of("h") + "join:\n" + CALL, [None]),
        (address_of("g") + "again:\n" + CALL + address_of("h") + "s_cbranch_scc1 again\n", [None]),
        (address_of("g") + "s_cbranch_scc1 other\n" + address_of("h") + "s_endpgm\nother:\n" + CALL, ["g"]),
    ],
    ids=["reused", "hoisted", "copied", "got", "overwritten", "pointer", "either", "changed-in-loop", "laid-out-later"],
)
def test_calls_through_registers(assemble, body, expected):
    built = assemble("gfx942", body + CALLEES)
    code = decoded(built)
    found = [to for name, to in zip(names(code), code.destination, strict=True) if name.endswith("pc_b64")]
    calls = [to for name, to in zip(names(code), code.destination, strict=True) if name == "s_swappc_b64"]
    assert calls == [symbol_address(built, name) if name else NO_ADDRESS for name in expected]
    assert found[-2:] == [NO_ADDRESS, NO_ADDRESS]  # the returns


@pytest.mark.parametrize("target", ["gfx803", "gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250"])
def test_compiled_calls_and_long_jumps(compile_hip, target):
    source = """__device__ __attribute__((noinline)) float callee(float x) { return x * x + 3; }
    extern "C" __global__ void caller(float* p, int n) {
        for (int i = 0; i < n; i++) { p[i] = callee(p[i]); asm volatile("NOPS"); }
    }""".replace("NOPS", "v_nop\\n" * 80)
    built = code_objects(compile_hip(source, target, ("-mllvm", "-amdgpu-s-branch-bits=6")))[0]
    code = decoded(built)
    rows = list(zip(names(code), code.address.tolist(), code.destination.tolist(), strict=True))
    assert {to for name, _, to in rows if name.startswith(("s_swappc", "s_swap_pc"))} == {
        symbol_address(built, "_Z6calleef")
    }
    caller = symbol_address(built, "caller")
    jumps = [to for name, at, to in rows if name.startswith(("s_setpc", "s_set_pc", "s_add_pc")) and at > caller]
    assert jumps
    assert set(jumps) <= {at for _, at, _ in rows if at >= caller}


def test_what_is_no_instruction_takes_one_word():
    code = decode(S_NOP + b"\xff" * 8 + S_NOP + S_MOV_LITERAL + b"\x01", 0x100, GFX942)
    assert names(code) == ["s_nop", "", "", "s_nop", "", ""]
    assert code.address.tolist() == list(range(0x100, 0x118, 4))
    assert code.end_address == 0x115


def test_no_instruction_crosses_the_start_of_a_function():
    assert names(decode(S_MOV_LITERAL + S_NOP, 8, GFX942)) == ["s_mov_b32"]
    assert names(decode(S_MOV_LITERAL + S_NOP, 8, GFX942, [12, 13, 0, 2**64 - 1])) == ["", "s_nop"]


def test_words_that_all_look_like_starts():
    code = decode(S_MOV_LITERAL * 200_000, 0, GFX942)
    assert np.array_equal(code.address, np.arange(0, 800_000, 8))
    assert UNDECODED not in code.opcode


def assert_survives(data, target, starts=()):
    code = decode(data, 0x1000, target, starts)
    sizes = np.diff(code.address, append=code.end_address)
    assert sizes.sum() == len(data)
    assert ((sizes > 0) & (sizes <= 20)).all()
    rows = np.arange(len(code))
    assert all(len(counts) == len(code) for counts in code.operands.waits(rows).values())
    some = rows[:1000]
    for wave_size in (32, 64):
        texts = [code.operands.text(row, wave_size) for row in some.tolist()]
        assert all(text.isascii() and text.isprintable() for text in texts)
        assert [mnemonic(text) for text in texts] == names(code)[: len(some)]
        effects = code.operands.effects(some, wave_size)
        assert ((effects.first >= 0) & (effects.length > 0) & (effects.first + effects.length <= REGISTERS)).all()


@given(st.binary(max_size=64), st.sampled_from(list(TARGETS.values())), st.lists(st.integers(0xFF0, 0x1050)))
def test_short_random_bytes(data, target, starts):
    assert_survives(data, target, starts)


@pytest.mark.parametrize("target", TARGETS)
def test_long_random_bytes(target):
    assert_survives(random.Random(target).randbytes(100_001), TARGETS[target])
