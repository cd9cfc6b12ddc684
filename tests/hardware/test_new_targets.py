"""Targets that LLVM 22 cannot build for. Their code objects are constructed by changing another's machine number."""

import pytest
from msgspec.structs import replace
from support import EXAMPLES

from gfxlens.hardware import targets

E_FLAGS = 48
# From LLVM's ELF.h, and the members of each generic target from its GCNProcessors.td.
NAMED = [
    ("gfx1154", 0x57, "gfx1153", "gfx1154"),
    ("gfx1170", 0x5D, "gfx1153", "gfx1170"),
    ("gfx1171", 0x5E, "gfx1153", "gfx1171"),
    ("gfx1172", 0x5C, "gfx1153", "gfx1172"),
    ("gfx11-7-generic", 0x62, "gfx1153", "gfx1171"),
    ("gfx12-5-generic", 0x5B, "gfx1250", "gfx1251"),
    ("gfx1310", 0x50, "gfx1201", "gfx1310"),
    ("gfx13-generic", 0x63, "gfx1201", "gfx1310"),
]


@pytest.fixture
def relabelled(compile_hip, tmp_path):
    def write(built_for, machine):
        content = bytearray(compile_hip(EXAMPLES / "saxpy.hip", built_for).read_bytes())
        content[E_FLAGS] = machine
        (tmp_path / "saxpy.co").write_bytes(content)
        return tmp_path / "saxpy.co"

    return write


def assert_every_command_copes(cli, path, name, baseline):
    for command in (
        ("kernels", path),
        ("analyze", path),
        ("analyze", path, "-f", "html"),
        ("show", path),
        ("diff", path, path),
        ("check", path, "--baseline", baseline, "--update"),
        ("check", path, "--baseline", baseline),
        ("devices", name),
        ("explain",),
        ("explain", "v_add_f32"),
        ("explain", "v_mfma_f32_32x32x8f16"),
    ):
        result = cli(*command)
        assert result.code == 0, (command, result.err)
    for command in (
        ("launch", path, "--grid", "1", "--block", "64"),
        ("occupancy", name, "--vgprs", "32"),
        ("explain", "v_add_f32", "-t", name),
        ("explain", "l2_hit_rate", "-t", name),
    ):
        result = cli(*command)
        assert result.code == 0 or (result.code == 2 and name in result.err and "unknown" in result.err), command
    assert "v_add_f32" in cli("explain", "v_ad_f32").err


@pytest.mark.parametrize(("name", "machine", "built_for", "runs_on"), NAMED)
def test_a_target_is_named_by_its_machine_number(cli, relabelled, tmp_path, name, machine, built_for, runs_on):
    path = relabelled(built_for, machine)
    for selection in ((), ("-t", name), ("-t", runs_on)):
        (kernel,) = cli("kernels", path, *selection, "-f", "json").json["kernels"]
        assert kernel["target"] == name
    is_known = name in ("gfx1154", "gfx12-5-generic")
    assert (kernel["occupancy"]["waves_per_simd"] is not None) == is_known
    assert bool(cli("show", path, "-f", "json").json["instructions"]) == is_known
    assert_every_command_copes(cli, path, name, tmp_path / "baseline.json")


@pytest.mark.parametrize("changes", [{}, {"architecture": "RDNA9", "generation": 19}], ids=["old", "new architecture"])
def test_a_new_row_without_decoder_tables(cli, compile_hip, relabelled, monkeypatch, tmp_path, changes):
    monkeypatch.setitem(targets.TARGETS, "gfx1909", replace(targets.TARGETS["gfx1201"], name="gfx1909", **changes))
    monkeypatch.setitem(targets.PROCESSOR_BY_ELF_MACHINE, 0xF6, "gfx1909")
    monkeypatch.setitem(targets.GENERIC_OF, "gfx1909", None)
    path = relabelled("gfx1201", 0xF6)
    report = cli("show", path, "-f", "json").json
    assert (report["kernel"]["occupancy"]["waves_per_simd"], report["instructions"]) == (16, [])
    assert "cannot decode gfx1909" in cli("show", path).out
    assert_every_command_copes(cli, path, "gfx1909", tmp_path / "baseline.json")

    assembly = compile_hip(EXAMPLES / "saxpy.hip", "gfx1201", "-S").read_text()
    (tmp_path / "saxpy.s").write_text(assembly.replace("gfx1201", "gfx1909"))
    assert_every_command_copes(cli, tmp_path / "saxpy.s", "gfx1909", tmp_path / "listed.json")
