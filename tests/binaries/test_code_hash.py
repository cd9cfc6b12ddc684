"""The hash of a kernel follows its own code and what it calls, and nothing else."""

import json
import shutil

import pytest
from support.toolchain import run

from gfxlens.analysis.selection import Selection
from gfxlens.gate.regressions import snapshot
from gfxlens.tools.judged import judged_workload

FUNCTION = "__device__ __attribute__((noinline)) int"
KERNEL = 'extern "C" __global__ void'


def program(inner="* 3", own="+ 1", lds=8, neighbour="*p = 1;", neighbours_function="+ 5", pointed="- 7"):
    return f"""
    __constant__ int table[4] = {{1, 2, 3, 4}};
    {FUNCTION} far(int* p) {{ return p[9] {neighbours_function}; }}
    {KERNEL} neighbour(int* p) {{ p[3] = far(p); {neighbour} }}
    {FUNCTION} inner(int* p) {{ return p[0] {inner}; }}
    {FUNCTION} outer(int* p) {{ return inner(p) * inner(p + 1); }}
    {KERNEL} caller(int* p) {{ p[1] = outer(p) + table[p[2]] {own}; }}
    {KERNEL} leaf(int* p) {{ __shared__ int s[{lds}]; s[p[0]] = 1; s[p[1]] = 2; *p = s[p[2]] + table[p[3]]; }}
    {FUNCTION} pointed(int* p) {{ return p[0] {pointed}; }}
    __device__ int (*pointer)(int*) = pointed;
    {KERNEL} indirect(int* p) {{ p[1] = pointer(p) + inner(p); }}
    """


LONGER = "for (int i = 0; i < p[0]; ++i) p[i] = p[i * i] / p[1];" * 3
CHANGES = [
    ({"own": "+ 2"}, {"caller"}),
    ({"inner": "* 5"}, {"caller", "indirect"}),
    ({"lds": 16}, {"leaf"}),
    ({"neighbour": LONGER}, {"neighbour"}),
    ({"pointed": "- 8"}, {"indirect"}),
    ({"neighbours_function": "/ p[8] / p[7]"}, {"neighbour", "indirect"}),
]


def hashes(path, selection=Selection()):  # noqa: B008
    return {
        built.symbol: built.code_hash for built in snapshot(judged_workload([path], selection, hashes_code=True).cases)
    }


def changed(old, new):
    before, after = hashes(old), hashes(new)
    assert before.keys() == after.keys()
    return {symbol for symbol in before if before[symbol] != after[symbol]}


@pytest.mark.parametrize(
    ("target", "flags"),
    [*((target, ()) for target in ("gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250")), ("gfx942", "-S")],
)
def test_only_the_kernels_that_run_the_changed_code_change(compile_hip, target, flags):
    old = compile_hip(program(), target, flags)
    found = [changed(old, compile_hip(program(**change), target, flags)) for change, _ in CHANGES]
    assert found == [expected for _, expected in CHANGES]


def test_stripped_functions_are_followed(compile_hip, llvm, tmp_path):
    def stripped(name, **change):
        run(llvm("llvm-strip"), compile_hip(program(**change)), "-o", tmp_path / name)
        return tmp_path / name

    old = stripped("old.co")
    assert [changed(old, stripped("new.co", **change)) for change, _ in CHANGES] == [kernels for _, kernels in CHANGES]


@pytest.mark.parametrize("flags", [(), ("-S",)])
def test_line_tables_and_a_kernel_put_first_change_nothing(compile_hip, flags):
    plain = hashes(compile_hip(program(), flags=flags))
    source = f"{KERNEL} first(int* p) {{ {LONGER} }}" + program()
    assert plain.items() <= hashes(compile_hip(source, flags=(*flags, "-gline-tables-only"))).items()


def test_an_unlinked_object_covers_its_callees(compile_hip, llvm, tmp_path):
    for name, source in (("old.o", program()), ("new.o", program(inner="* 5"))):
        flags = ("-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj", "-o", tmp_path / name)
        run(llvm("llvm-mc"), *flags, compile_hip(source, flags="-S"))
    assert changed(tmp_path / "old.o", tmp_path / "new.o") == {"caller", "indirect", "neighbour"}


def test_disassembly(compile_hip, llvm, tmp_path):
    def dumped(name, **change):
        plain = f"{KERNEL} plain(int* p) {{ *p = {change.pop('stored', 1)}; }}"
        shutil.copy(compile_hip(program(**change) + plain), tmp_path / "gfx942.co")
        (tmp_path / name).write_text(run(llvm("llvm-objdump"), "-d", tmp_path / "gfx942.co"))
        return tmp_path / name

    old = dumped("old.txt")
    assert "plain" in changed(old, dumped("new.txt", stored=2))
    assert "caller" in changed(old, dumped("new.txt", inner="* 5"))
    assert "plain" not in changed(old, dumped("new.txt", neighbour=LONGER))


@pytest.mark.parametrize(("name", "flags"), [("k.hsaco", ()), ("k.amdgcn", "-S")])
def test_tritons_lds_counts(compile_hip, tmp_path, name, flags):
    shutil.copy(compile_hip(f"{KERNEL} k() {{}}", flags=flags), tmp_path / name)
    seen = set()
    for metadata in ({"shared": 64}, {"shared": 64, "hash": "other"}, {"shared": 128}):  # constructed
        (tmp_path / "k.json").write_text(json.dumps(metadata))
        seen.add(hashes(tmp_path / name)["k"])
    assert len(seen) == 2


def test_a_listing_saved_on_windows_has_the_same_hash(compile_hip, tmp_path):
    listing = compile_hip(program(), flags="-S")
    (tmp_path / "k.s").write_text(listing.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert changed(listing, tmp_path / "k.s") == set()
