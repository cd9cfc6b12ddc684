"""Expected values are LLVM 22's results, tied operands and implicit registers, and the ISA guides' halves."""

import pytest

from gfxlens.isa.code import EXEC, FIRST_AGPR, FIRST_VGPR, M0, SCC, VCC
from gfxlens.isa.effects import Use
from gfxlens.isa.text_effects import text_effects

NAMES = {VCC: "vcc", EXEC: "exec", M0: "m0", SCC: "scc"}
HALVES = {1: ".l", 2: ".h", 3: ""}


def name(first):
    if first >= FIRST_VGPR:
        return f"a{first - FIRST_AGPR}" if first >= FIRST_AGPR else f"v{first - FIRST_VGPR}"
    return NAMES.get(first, f"s{first}")


def summary(text):
    """The first register of each result, with `?` if it keeps some of the old value, and then of each source."""
    effects = text_effects([text], 64)
    entries = list(zip(effects.first.tolist(), effects.use.tolist(), strict=True))
    written = [
        name(first) + HALVES[use >> 2 & 3] + ("?" if use & Use.KEEPS_SOME else "")
        for first, use in entries
        if use & Use.WRITE
    ]
    return " ".join([*written, "=", *(name(first) + HALVES[use & 3] for first, use in entries if use & Use.READ)])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("s_addc_u32 s0, s1, s2", "s0 scc = s1 s2 scc"),
        ("s_add_f32 s0, s1, s2", "s0 = s1 s2"),
        ("s_add_nc_u64 s[0:1], s[2:3], s[4:5]", "s0 = s2 s4"),
        ("s_cmpk_eq_i32 s0, 0x10", "scc = s0"),
        ("s_addk_i32 s0, 0x10", "s0 scc = s0"),
        ("s_mulk_i32 s0, 0x10", "s0 = s0"),
        ("s_bitset1_b32 s0, s1", "s0? = s1"),
        ("s_cmov_b32 s0, s1", "s0? = s1 scc"),
        ("s_and_saveexec_b64 s[0:1], vcc", "s0 scc exec = vcc exec"),
        ("s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s1", "= s1"),
        ("s_barrier_signal m0", "= m0"),
        ("s_movrels_b32 s0, s1", "s0 = s1 m0"),
        ("s_cbranch_vccnz 4", "= vcc"),
        ("s_atomic_add s4, s[0:1], 0x0 glc", "s4 = s4 s0"),
        ("v_cmpx_lt_f32_e32 vcc, v0, v1", "vcc exec = v0 v1 exec"),
        ("v_cmpx_lt_f32_e32 v0, v1", "exec = v0 v1 exec"),
        ("v_add_u32_e32 v0, vcc, v1, v2", "v0 vcc = v1 v2"),
        ("v_add_u32_e32 v0, v1, v2", "v0 = v1 v2"),
        ("v_addc_co_u32_e32 v0, vcc, v1, v2, vcc", "v0 vcc = v1 v2 vcc"),
        ("v_mad_co_u64_u32 v[0:1], null, v2, v3, v[4:5]", "v0 = v2 v3 v4"),
        ("v_div_fmas_f32 v0, v1, v2, v3", "v0 = v1 v2 v3 vcc"),
        ("v_dual_fmac_f32 v0, v1, v2 :: v_dual_cndmask_b32 v3, v4, v5", "v0 v3 = v0 v1 v2 v4 v5 vcc"),
        ("v_mfma_f32_4x4x1_16b_f32 a[0:3], v0, v1, 0", "a0 = v0 v1"),
        ("v_smfmac_f32_16x16x32_f16 a[0:3], v[0:1], v[2:5], v6", "a0 = a0 v0 v2 v6"),
        ("v_mfma_ld_scale_b32 v0, v1", "= v0 v1"),
        ("v_permlane32_swap_b32_e32 v0, v1", "v0 v1 = v0 v1"),
        ("v_writelane_b32 v0, s1, 3", "v0? = s1"),
        ("v_fmac_f16_e32 v0.h, v1.l, v2.h", "v0.h = v0.h v1.l v2.h"),
        ("v_fma_f16 v0, v1, v2, v3 op_sel:[0,1,0,1]", "v0.h = v1.l v2.h v3.l"),
        ("v_pk_fma_f16 v0, v1, v2, v3 op_sel:[0,0,1]", "v0 = v1 v2 v3"),
        ("v_fma_mixlo_f16 v0, v1, v2, v3 op_sel:[0,0,1] op_sel_hi:[0,0,1]", "v0.l = v1 v2 v3"),
        ("v_cvt_pk_fp8_f32 v0, v1, v2", "v0.l = v1 v2"),
        ("v_cvt_pk_fp8_f32 v0, v1, v2 op_sel:[0,0,1]", "v0.h = v1 v2"),
        ("v_mov_b32_sdwa v0, v1 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_0", "v0.h = v1.l"),
        ("v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:DWORD", "v0.l? = v1"),
        ("v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PAD src0_sel:DWORD", "v0 = v1"),
        ("v_mov_b32_dpp v0, v1 row_bcast:15 row_mask:0xa bank_mask:0xf bound_ctrl:1", "v0? = v1"),
        ("v_mov_b32_dpp v0, v1 quad_perm:[1,0,3,2] row_mask:0xf bank_mask:0xf", "v0 = v1"),
        ("ds_read_u16_d16_hi v0, v1", "v0.h = v1"),
        ("ds_write_b16_d16_hi v0, v1", "= v0 v1.h"),
        ("ds_add_rtn_u32 v0, v1, v2", "v0 = v1 v2"),
        ("ds_append v0", "v0 = m0"),
        ("buffer_store_short v0, v1, s[0:3], 0 offen", "= v0.l v1 s0"),
        ("buffer_load_dword v1, s[0:3], 0 offen lds", "= v1 s0 m0"),
        ("global_load_lds_dword v[0:1], off", "= v0 m0"),
        ("buffer_atomic_add v0, v1, s[0:3], 0 offen sc0", "v0 = v0 v1 s0"),
        ("global_atomic_add v0, v1, s[0:1] sc1", "= v0 v1 s0"),
        ("global_atomic_add_u32 v0, v1, v2, s[0:1] th:TH_ATOMIC_RETURN", "v0 = v1 v2 s0"),
        ("image_bvh_intersect_ray v[0:3], [v4, v5, v[6:8], v[9:11], v[12:14]], s[0:3]", "v0 = v4 v5 v6 v9 v12 s0"),
        ("exp mrt0 v0, v1, off, off done", "= v0 v1"),
    ],
)
def test_results_and_sources(text, expected):
    assert summary(text) == expected


@pytest.mark.parametrize(("wave_size", "length"), [(32, 1), (64, 2)])
def test_an_implied_mask_has_the_size_of_the_wave(wave_size, length):
    assert text_effects(["s_cbranch_vccz 4"], wave_size).length.tolist() == [length]
