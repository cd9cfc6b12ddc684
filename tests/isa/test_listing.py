import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.toolchain import run

from gfxlens.hardware.targets import TARGETS
from gfxlens.isa.code import FIRST_AGPR as A
from gfxlens.isa.code import FIRST_VGPR as V
from gfxlens.isa.code import NO_ADDRESS
from gfxlens.isa.dataflow import buffer_resources, has_narrow_matrix_inputs, registers_touched
from gfxlens.isa.effects import Use
from gfxlens.isa.flow import Flow
from gfxlens.isa.graph import FunctionGraph
from gfxlens.isa.listing import listing_from_rows, parse_listing
from gfxlens.isa.live import live_registers

SOURCE = """__device__ __attribute__((noinline)) float square(float x) { return x * x + 1; }
extern "C" __global__ void first(float* p, int n) {
  for (int i = 0; i < n; i++)
    p[i] = square(p[i + __builtin_amdgcn_workitem_id_x()]);
}
extern "C" __global__ void second(float* p, int n) {
  for (int i = 0; i < n; i++)
    if (p[i] > 0) p[i * n] = p[i + 1] / p[i + 2];
}
"""
ROW = np.array([0])


def shape(listing):
    """Each instruction with its source line and destination, without the padding and the addresses that it shifts."""
    kept = [(row, line) for row, line in enumerate(listing.lines) if line.mnemonic not in ("s_nop", "s_code_end")]
    addresses = [line.address for _, line in kept]
    position = lambda address: None if address is None else int(np.searchsorted(addresses, address))  # noqa: E731
    rows = [(line.mnemonic, position(listing.destinations.get(row))) for row, line in kept]
    return rows, {name: position(address) for name, address in listing.functions.items()}


@pytest.mark.parametrize("target", ["gfx803", "gfx942", "gfx1100", "gfx1201", "gfx1250"])
def test_assembly_and_disassembly_agree_even_on_long_jumps(compile_hip, llvm, target):
    flags = ("-gline-tables-only", "-mllvm", "-amdgpu-s-branch-bits=5")
    assembly = parse_listing(compile_hip(SOURCE, target, (*flags, "-S")).read_text())
    assert assembly.target == target
    assert list(assembly.functions) == ["_Z6squaref", "first", "second"]
    jumps = [row for row, line in enumerate(assembly.lines) if "branch" in line.mnemonic or "pc_" in line.mnemonic]
    unresolved = [row for row in jumps if row not in assembly.destinations and "get" not in assembly.lines[row].text]
    assert len(unresolved) == 1  # the return
    for options in ([], ["-l", "--symbolize-operands"], ["--no-show-raw-insn", "--no-leading-addr"]):
        dump = parse_listing(run(llvm("llvm-objdump"), "-d", *options, compile_hip(SOURCE, target, flags)))
        assert shape(dump) == shape(assembly)
        if "-l" in options:
            for listing in (dump, assembly):
                call = next(line for line in listing.lines if line.mnemonic.startswith("s_swap"))
                assert call.location.endswith("/kernel.hip:4")


def test_branches_of_thread_traces_land_on_instructions(shared):
    branches = 0
    for path in sorted(shared.glob("profiles/att/mi350x_*/*/code.json")):
        rows = json.loads(path.read_bytes())["code"]
        listing = listing_from_rows((row[5], row[0]) for row in rows if row[4] == rows[-1][4])
        code = listing.code(TARGETS["gfx950"])
        is_branch = np.array(["branch" in line.mnemonic for line in listing.lines])
        assert np.isin(code.destination[is_branch], code.address).all()
        assert listing.functions
        assert code.opcode.all()
        branches += is_branch.sum()
    assert branches > 10


def operands(text, target="gfx950"):
    return parse_listing(text).code(TARGETS[target]).operands


@pytest.mark.parametrize(
    ("target", "text", "expected"),
    [
        ("gfx942", "s_waitcnt vmcnt(17) & lgkmcnt(0)", {"vmcnt": 17, "lgkmcnt": 0}),
        ("gfx942", "s_waitcnt 0xc07f", {"lgkmcnt": 0}),
        ("gfx1100", "s_waitcnt 0x7f7", {"vmcnt": 1}),
        ("gfx1030", "s_waitcnt_vscnt null, 0x2", {"vscnt": 2}),
        ("gfx1201", "s_wait_loadcnt_dscnt 0x301", {"loadcnt": 3, "dscnt": 1}),
        ("gfx1201", "s_wait_alu 0xfffe", {}),
    ],
)
def test_waits(target, text, expected):
    assert {name: count[0] for name, count in operands(text, target).waits(ROW).items() if count[0] >= 0} == expected


@pytest.mark.parametrize(
    ("text", "results", "sources"),
    [
        ("v_mfma_f32_4x4x4_16b_f16 a[0:3], v[2:3], v[4:5], 0", [(A, 4)], [(V + 2, 2), (V + 4, 2)]),
        ("v_dual_mov_b32 v3, 0 :: v_dual_add_f32 v2, s1, v0", [(V + 3, 1), (V + 2, 1)], [(V, 1)]),
        ("global_store_dword v3, v0, s[0:1]", [], [(V + 3, 1), (V, 1)]),
        ("global_atomic_add v1, v3, v0, s[0:1] sc0", [(V + 1, 1)], [(V + 3, 1), (V, 1)]),
        ("buffer_load_dword v1, s[4:7], 0 offen lds", [], [(V + 1, 1)]),
        ("v_add_f32_e64 v0 /*v256*/, -|v1|, s0", [(V + 256, 1)], [(V + 1, 1)]),
        (".set base, 8\nds_read_b64 v[base+2:base+3], v0", [(V + 10, 2)], [(V, 1)]),
    ],
)
def test_vector_registers(text, results, sources):
    effects = operands(text).effects(ROW, 64)
    entries = list(zip(effects.first, effects.length, effects.use, strict=True))
    for use, expected in ((Use.WRITE, results), (Use.READ, sources)):
        assert [(first, length) for first, length, uses in entries if first >= V and uses & use] == expected


def test_buffer_resources_and_matrix_formats():
    def listed(text):
        return parse_listing(text).code(TARGETS["gfx950"])

    assert buffer_resources(listed("buffer_store_dword v1, off, s[8:11], s3"), ROW)[0] == 8
    mfma = "v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[0:3], v[4:7], a[0:3]"
    assert has_narrow_matrix_inputs(listed(f"{mfma} cbsz:4 blgp:2"), ROW)[0]
    assert not has_narrow_matrix_inputs(listed(f"{mfma} cbsz:4 blgp:1"), ROW)[0]


def test_numbered_labels_comments_and_offsets_without_addresses():
    text = "k:\n1: s_nop 0\n/* old\ns_nop 1\n*/ s_cbranch_scc1 1b ; again\ns_branch 1f\ns_branch 3\n1:\ns_endpgm"
    assert parse_listing(text).code(TARGETS["gfx942"]).destination.tolist() == [
        NO_ADDRESS,
        0,
        16,
        NO_ADDRESS,
        NO_ADDRESS,
    ]


PIECES = ["\n", "\ns_branch ", "\ns_getpc_b64 ", "\ns_add_u32 ", "\ns_setpc_b64 ", "\nv_mov_b32 ", "\ns_waitcnt "]
PIECES += [
    "\n.loc ",
    "\n.file 1 ",
    "\n.set ",
    "\n.type ",
    "\ns_and_saveexec_b64 ",
    "\ns_or_b64 exec",
    "// 000000001000:",
]
PIECES += ["s[0:1]", "v[", "v9999", "v[3:1]", "k", "99999999999999999999", *'1:,]"(<>= ;', "::", "/*"]


@given(st.lists(st.sampled_from(PIECES), max_size=60).map("".join))
def test_any_text_gives_ascending_code(text):
    listing = parse_listing(text)
    code = listing.code(TARGETS["gfx942"])
    rows = np.arange(len(code))
    assert (np.diff(code.address) > 0).all()
    assert len(code.operands.waits(rows)["vmcnt"]) == len(registers_touched(code, rows)[0]) == len(code)
    flow = Flow(code, [])
    graphs = [FunctionGraph(flow, function) for function in range(len(flow.function_start) - 1)]
    assert sum(len(live_registers(graph, 64).vgprs) for graph in graphs) == len(code)
