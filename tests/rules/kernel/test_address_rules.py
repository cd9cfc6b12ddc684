"""Bank conflicts and scattered accesses, from a binary alone."""

import pytest
from support.lanes import kernel
from support.rule_cases import rule_case

COLUMNS = """
  __shared__ ELEMENT tile[ROWS][LENGTH];
  for (int row = x / 32; row < ROWS; row += 8) tile[row][x % LENGTH] = ((const ELEMENT*)in)[row * 32 + x % 32];
  __syncthreads();
  _Pragma("clang loop unroll(disable) vectorize(disable) interleave(disable)")
  for (int i = 0; i < n; i++) ((ELEMENT*)out)[i * 256 + x] = tile[x % 32][i % 8];"""


def columns(element, length, rows=32):
    wide = "using Wide = float __attribute__((ext_vector_type(4)));"
    return wide + kernel(COLUMNS.replace("ELEMENT", element).replace("LENGTH", str(length)).replace("ROWS", str(rows)))


def findings_of(cli, path, rule):
    return [one for one in cli("analyze", path, "--format", "json").json["findings"] if one["rule"] == rule]


@rule_case("lds-bank-conflicts")
def test_a_column_of_a_tile(cli, compile_hip, faulty):
    return cli("analyze", compile_hip(columns("float", 32 if faulty else 33)), "--format", "json")


@rule_case("uncoalesced-access")
def test_a_row_for_each_lane(cli, compile_hip, faulty):
    index = "x * 1000 + i" if faulty else "i * 1000 + x"
    source = kernel(f"float sum = 0; for (int i = 0; i < n; i++) sum += in[{index}]; out[x] = sum;")
    return cli("analyze", compile_hip(source, "gfx1100"), "--format", "json")


@pytest.mark.parametrize(
    ("element", "element_bytes", "length", "target"),
    [("float", 4, 64, "gfx942"), ("double", 8, 32, "gfx950"), ("short", 2, 64, "gfx1100"), ("Wide", 16, 8, "gfx942")],
)
def test_the_advised_padding_removes_the_conflict(cli, compile_hip, element, element_bytes, length, target):
    (finding,) = findings_of(cli, compile_hip(columns(element, length), target), "lds-bank-conflicts")
    assert (finding["severity"], finding["evidence"]["row_bytes"]) == ("warning", length * element_bytes)
    padded = columns(element, length + finding["evidence"]["padding_bytes"] // element_bytes)
    report = cli("show", compile_hip(padded, target), "--format", "json").json
    reads = [one for one in report["instructions"] if one["mnemonic"].startswith(("ds_read", "ds_load"))]
    assert {one["lds_conflict_cycles"] for one in reads} == {0}


def test_an_array_without_rows_gets_gaps(cli, compile_hip):
    steps = "for (int d = 2; d <= 32; d *= 2) { tile[AT(d * x)] += tile[AT(d * x + 1)]; __syncthreads(); }"
    source = kernel(f"extern __shared__ float tile[]; {steps}")
    (finding,) = findings_of(cli, compile_hip(source, flags="-DAT(i)=(i)"), "lds-bank-conflicts")
    gap_every = finding["evidence"]["row_bytes"] // 4
    padded = f"-DAT(i)=((i)+(i)/{gap_every}*{finding['evidence']['padding_bytes'] // 4})"
    assert not findings_of(cli, compile_hip(source, flags=padded), "lds-bank-conflicts")


def test_a_swizzle_is_advised_where_padding_costs_a_workgroup(cli, compile_hip):
    (finding,) = findings_of(cli, compile_hip(columns("float", 32, rows=256)), "lds-bank-conflicts")
    assert finding["advice"].startswith("Swizzle")


@pytest.mark.parametrize(
    "body",
    [
        # A two-way conflict.
        "extern __shared__ float tile[]; for (int i = 0; i < n; i++) out[i * 256 + x] = tile[2 * x + i];",
        # Once, before a long loop.
        "extern __shared__ float tile[]; float v = tile[32 * x] + in[1024 * x];"
        "for (int i = 0; i < n; i++) { for (int j = 0; j < 40; j++) v = v * v + j; out[i * 256 + x] = v; }",
        # Each thread reads all of its 128 bytes.
        "float sum = 0; for (int i = 0; i < 32; i++) sum += in[32 * x + i]; out[x] = sum;",
        # One thread.
        "if (x == 0) for (int i = 0; i < n; i++) out[x * 1024 + i * 77] = in[i];",
    ],
)
def test_what_costs_little_is_no_warning(cli, compile_hip, body):
    findings = cli("analyze", compile_hip(kernel(body)), "--format", "json").json["findings"]
    ours = [one for one in findings if one["rule"] in ("lds-bank-conflicts", "uncoalesced-access")]
    assert {finding["severity"] for finding in ours} <= {"note"}
