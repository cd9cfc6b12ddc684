"""Like `test_fuzz_findings`, for the files that options name and those that `tune` reads."""

import json

import pytest

from gfxlens.errors import InputError, UsageError
from gfxlens.gate.config import find_config
from gfxlens.tools.devices import resolve_targets
from gfxlens.tune.compile_database import Entry, find_database
from gfxlens.tune.declaration import Bounds, find_declarations
from gfxlens.tune.hip_command import unit_of
from gfxlens.tune.preprocessed import mentions
from gfxlens.tune.records import Request
from gfxlens.tune.tile_program import read_program
from gfxlens.tune.triton_ir import Module

HUGE = "9" * 5000
IR = """\
#loc1 = loc("k.py":11:4)
tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
  %c = arith.constant 12 : i32
  %f = arith.constant dense<2.5e+00> : tensor<64xf32>
  %r = tt.make_range {end = 13 : i32, start = 0 : i32} : tensor<14xi32>
  scf.for %i = %c to %c step %c : i32 {
    %v = tt.load %x : tensor<15x!tt.ptr<f32>>
  } loc(#loc1)
}
"""


@pytest.mark.parametrize("number", ["11", "12", "13", "14", "15", "16"])
def test_ir_with_a_number_of_thousands_of_digits(number):
    text = IR.replace(number, HUGE)
    module = Module(text)
    assert [parameter.argument.type for parameter in module.parameters] == ["*fp32"]
    assert all(size < 100 for operation in module.operations for size in operation.sizes | operation.numbers)
    assert len(read_program(text, 64).loops) == (number != "15")


def test_ir_constant_with_a_very_long_type():
    assert Module(IR.replace("12 : i32", f"12 : {'i' * 200_000} !")).symbol == "k"


def test_ir_constant_beyond_its_type():
    with pytest.raises(UsageError, match="too large for its type"):
        Module(IR.replace("e+00", "e+300"))


def test_ir_location_that_refers_to_itself():
    text = IR.replace('"k.py":11:4', '"name"(#loc1)')
    assert [read_program(each, 64).loops[0].line for each in (IR, text)] == [11, None]
    with pytest.raises(UsageError, match="refers to itself"):
        Module(text)


def test_ir_cut_off_in_its_first_line():
    assert read_program(IR[: IR.index(" {tt.div")], 64) is None


def test_config_with_a_number_of_thousands_of_digits(tmp_path):
    (path := tmp_path / "gfxlens.toml").write_text(f"version = {HUGE}")
    with pytest.raises(InputError, match="not valid TOML"):
        find_config(path)


def test_list_of_targets_longer_than_a_file_name():
    targets = resolve_targets([";".join(["gfx90a", "gfx942"] * 30)])
    assert [target.processor for target in targets] == ["gfx90a", "gfx942"]


@pytest.mark.parametrize(
    ("value", "cause"),
    [(json.dumps("\0"), "null character"), ('"a", "b": ' + "[" * 100_000, "recursion")],
    ids=["null", "deep"],
)
def test_odd_compile_database(tmp_path, value, cause):
    (path := tmp_path / "db.json").write_text(f'[{{"directory": ".", "file": "k.hip", "command": {value}}}]')
    with pytest.raises(InputError, match=cause):
        find_database(tmp_path / "k.hip", path)


def test_first_flag_whose_value_is_for_the_front_end(tmp_path):
    entry = Entry(str(tmp_path), "k.hip", ["hipcc", "-MT", "-Xclang", "k.o", "-O2"])
    assert unit_of(entry.source, entry, Request(source=entry.source)).flags == ("-O2",)


def test_least_workgroup_size_of_thousands_of_digits(tmp_path):
    source = f"__attribute__((amdgpu_flat_work_group_size({HUGE}, 256))) __global__ void k() {{}}\n"
    (tmp_path / "k.hip").write_text(source)
    (tmp_path / "k.i").write_text(f'# 1 "k.hip"\n{source}')
    (declaration,) = find_declarations(mentions(tmp_path / "k.i", "k", tmp_path), "k")
    assert "amdgpu_flat_work_group_size(1, 128)" in declaration.rewritten(Bounds(128, None))[0]
