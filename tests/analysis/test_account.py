"""Issue cycles by purpose."""

import pytest
from support import EXAMPLES
from support.lanes import kernel

AS_WRITTEN = '_Pragma("clang loop unroll(disable) vectorize(disable) interleave(disable)")'
UNPACK = """__device__ inline float weight(unsigned word, int at) {
  return (float)((int)(word >> 4 * at & 15) - 8);
}
"""


def looped(step, start="float sum = 0;"):
    loop = f"{AS_WRITTEN} for (int i = 0; i < n; i++) {{\n{step}\n}}"
    return kernel(f"{start} const unsigned* words = (const unsigned*)in; {loop} out[x] = sum;")


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
@pytest.mark.parametrize(
    ("purpose", "source"),
    [
        ("arithmetic", looped("float v = in[i * 256 + x]; for (int j = 0; j < 30; j++) sum = sum * v + j;")),
        (
            "arithmetic",
            looped(
                "unsigned v = words[i * 256 + x];for (int j = 0; j < 9; j++) v = (v ^ v >> 15) * 0x2C1B3C6D; sum += v;",
                "unsigned sum = 0;",
            ),
        ),
        ("addressing", looped("sum += in[(i * 256 + x) / (i + n) + (i * 256 + x) % (i + 3)];")),
        ("conversion", UNPACK + looped("for (int j = 0; j < 8; j++) sum = sum * 3 + weight(words[i * 256 + x], j);")),
        (
            "conversion",
            looped(
                "for (int j = 0; j < 4; j++) { sum = sum * in[i] + j;"
                "unsigned bits = __builtin_bit_cast(unsigned, sum);"
                "sum = __builtin_bit_cast(float, bits + 0x7FFF + (bits >> 16 & 1) & 0xFFFF0000); }",
                "float sum = in[x];",
            ),
        ),
        (
            "cross_lane",
            looped(
                "int v[3] = {(int)words[i * 256 + x], v[0] + 1, v[0] + 2};"
                "for (int j = 0; j < 48; j++) v[j % 3] = __builtin_amdgcn_mov_dpp(v[j % 3], 0x1B, 15, 15, true);"
                "sum += v[0] * v[1] * v[2];"
            ),
        ),
    ],
)
def test_the_largest_share(cli, compile_hip, purpose, source, target):
    report = cli("show", compile_hip(source, target), "--format", "json").json
    assert next(iter(report["main_account"]["account"])) == purpose
    assert report["main_account"]["loop"] in [loop["address"] for loop in report["loops"]]


def test_a_share_names_the_inlined_line_and_the_kernels_own(cli, compile_hip):
    source = UNPACK + looped("for (int j = 0; j < 8; j++) sum = sum * 3 + weight(words[i * 256 + x], j);")
    text = cli("show", compile_hip(source, flags="-gline-tables-only"), "--no-listing").out
    assert "The main loop" in text.splitlines()[1]
    assert next(line for line in text.splitlines() if "kernel.hip:2 from kernel.hip:6" in line).startswith("conversion")


def test_cycles_are_those_measured_for_each_instruction(cli, compile_hip):
    """Traces of gfx950 show 4 clocks for an instruction, 4(N + 1) for `s_nop N`, and 8 for `v_exp`."""
    step = 'asm volatile("s_nop 5\\n v_exp_f32 %0, %0" : "+v"(sum));'
    (loop,) = cli("show", compile_hip(looped(step), "gfx950"), "--format", "json").json["loops"]
    assert (loop["account"]["padding"], loop["account"]["arithmetic"]) == (24, 8)
    assert sum(loop["account"].values()) == loop["issue_cycles"] == 24 + 8 + 4 * (loop["instructions"] - 2)


def test_code_that_is_jumped_over_is_left_out(cli, compile_hip):
    """With preloaded arguments, 256 bytes of padding come before the kernel."""
    path = compile_hip(kernel("out[x] = in[x];"), flags=("-mllvm", "-amdgpu-kernarg-preload-count=4"))
    report = cli("show", path, "--format", "json").json
    assert sum(instruction["mnemonic"] == "s_nop" for instruction in report["instructions"]) > 50
    assert report["main_account"]["account"].get("padding", 0) < 20


def test_the_last_steps_of_an_exact_root_are_arithmetic(cli, compile_hip):
    report = cli("show", compile_hip(kernel("out[x] = __builtin_sqrtf(in[x]);")), "--format", "json").json
    assert "conversion" not in report["main_account"]["account"]


def test_every_account_adds_up(cli):
    checked = 0
    for path in sorted((EXAMPLES / "built").glob("*.o")):
        for built in cli("kernels", path, "--target", "gfx942", "--format", "json").json["kernels"]:
            for loop in cli("show", path, "-t", "gfx942", "-k", built["symbol"], "--format", "json").json["loops"]:
                assert sum(loop["account"].values()) == loop["issue_cycles"] >= 4 * loop["instructions"]
                assert loop["issue_cycles"] >= loop["min_cycles"]
                checked += 1
    assert checked
