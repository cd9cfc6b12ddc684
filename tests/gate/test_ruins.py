"""Whatever a crash does to a binary, `check` does not take its kernels for removed."""

import json
import random
import shutil
from pathlib import Path

import pytest
from support import EXAMPLES
from support.containers import zipped
from support.toolchain import run

BUILT = EXAMPLES / "built"
CHECK = ("check", "build", "--baseline", "baseline.json")
KINDS = ["k.co", "k.hsaco", "k.o", "libk.so", "libpacked.so", "libk.a", "app"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """One object stays intact, so that there is always something to pass."""
    monkeypatch.chdir(tmp_path)
    Path("build").mkdir()
    shutil.copy(BUILT / "saxpy.o", "build")


@pytest.fixture
def built(cli, compile_hip, llvm):
    def build(name):
        path, sources = Path("build", name), [f'extern "C" __global__ void k{n}(int* p) {{ *p = 1; }}' for n in "01"]
        flags = "--offload-compress" if "packed" in name else ()
        objects = [compile_hip(source, ["gfx942", "gfx1100"], flags, host=True) for source in sources]
        if path.suffix == ".a":
            run(llvm("llvm-ar"), "qc", path, *objects)
        elif path.suffix in (".so", ""):
            kind = ["-shared"] if path.suffix else ["--unresolved-symbols=ignore-all"]
            run(llvm("ld.lld"), *kind, *objects, "-o", path)
        else:
            shutil.copy(objects[0] if path.suffix == ".o" else compile_hip(sources[0]), path)
        if path.suffix == ".hsaco":
            path.with_suffix(".json").write_text(json.dumps({"shared": 64}))  # constructed
        assert cli(*CHECK, "--update").code == 0
        return path

    return build


def zeroed(content, start, stop):
    return content[:start] + bytes(len(content[start:stop])) + content[stop:]


def accidents(content, seed, tries=40):
    """Offsets are drawn anywhere, and near the marks at which a reader makes its choices."""
    size, draw = len(content), random.Random(seed)
    marks = [0, size]
    for mark in (b"\x7fELF", b"__CLANG_OFFLOAD", b"CCOB", b"AMDGPU\0", b"amdhsa.kernels", b".hip_fatbin", b"kernel.o/"):
        marks += [at for at in range(size) if content.startswith(mark, at)]

    def offset():
        near = draw.choice(marks) + draw.choice([0, draw.randrange(-16, 64), draw.randrange(-900, 300)])
        return min(max(near if draw.random() < 0.8 else draw.randrange(size), 0), size)

    for length in sorted({*range(10), *marks, *(offset() for _ in range(tries))}):
        yield f"cut to {length}", content[:length]
        yield f"zeroed from {length}", zeroed(content, length, size)
    for mark in marks:
        yield f"zeroed flags at {mark}", zeroed(content, mark + 48, mark + 52)
        yield f"zeroed from {mark} to the section table", zeroed(content, mark, size - 2048)
    for _ in range(2 * tries):
        start = offset()
        start, stop = sorted((start, draw.choice([offset(), start + draw.randrange(1, 32), start + 4096])))
        yield f"zeroed from {start} to {stop}", zeroed(content, start, stop)


@pytest.mark.parametrize("name", KINDS)
def test_no_accident_passes_with_removed_kernels(cli, built, name):
    path = built(name)
    passed, refused = [], 0
    for accident, content in accidents(path.read_bytes(), seed=name):
        path.write_bytes(content)
        result = cli(*CHECK, "-f", "json")
        if result.code == 2:
            assert str(path) in result.err, accident
            refused += 1
        elif result.code == 0 and result.json["removed_kernels"]:
            passed.append(accident)
    assert (passed, refused > 50) == ([], True)


@pytest.mark.parametrize("name", KINDS)
def test_kernels_that_are_really_removed_pass(cli, built, name):
    built(name)
    shutil.copy(BUILT / "transpose.o", "build")
    cli(*CHECK, "--update")
    Path("build/transpose.o").unlink()
    for harmless in ("__init__.py", ".gitkeep", "configure-stamp"):
        Path("build", harmless).touch()
    Path("build/libscript.so").write_text("INPUT(libk.so)")
    result = cli(*CHECK, "-f", "json")
    assert (result.code, result.json["removed_kernels"]) == (0, 2)


@pytest.mark.parametrize("name", ["ggml-wheel", "rocrand", "rocsparse", "jax", "aiter"])
def test_no_real_library_looks_ruined(library, name):
    from gfxlens.gate.ruins import refuse_ruins
    from gfxlens.inputs.classify import classify

    sources = classify([library(name)], ())
    assert sources.with_role("binary")
    refuse_ruins(sources, removed_kernels=1)


@pytest.mark.parametrize("content", [b"", bytes(9000)])
def test_update_and_ci_refuse_an_emptied_object(cli, built, content):
    path = built("k.o")
    shutil.copytree("build", "old")
    recorded = Path("baseline.json").read_bytes()
    path.write_bytes(content)
    for command in ((*CHECK, "--update"), ("ci", "old", "build")):
        result = cli(*command)
        assert (result.code, "build/k.o" in result.err, "2 kernels went missing" in result.err) == (2, True, True)
    assert Path("baseline.json").read_bytes() == recorded
    assert cli("diff", "old", "build").code == 0


def test_a_placeholder_that_was_always_empty_passes(cli):
    Path("build/libplaceholder.so").touch()
    assert [cli(*CHECK, "--update").code, cli(*CHECK).code, cli(*CHECK, "--update").code] == [0, 0, 0]
    assert cli("ci", "build", "build").code == 0


@pytest.mark.parametrize("content", [b"", b"\x7fE", bytes(9000)])
@pytest.mark.parametrize("name", ["libk.a", "k.whl"])
def test_an_object_that_was_ruined_before_it_was_packed(cli, llvm, name, content):
    def pack(member):
        Path("k.o").write_bytes(member)
        if name == "k.whl":
            Path("build", name).write_bytes(zipped({"k.o": member}))
        else:
            run(llvm("llvm-ar"), "rcS", f"build/{name}", "k.o")

    pack((BUILT / "transpose.o").read_bytes())
    cli(*CHECK, "--update")
    pack(content)
    result = cli(*CHECK)
    assert (result.code, name in result.err, "k.o" in result.err) == (2, True, True)
