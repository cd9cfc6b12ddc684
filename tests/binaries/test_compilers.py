import shutil

import pytest
from support.toolchain import run

from gfxlens.binaries.compilers import kernel_compiler

KERNEL = 'extern "C" __device__ float twice(float);\nextern "C" __global__ void k(float* x) { *x = twice(*x); }'


@pytest.mark.parametrize("listing_flags", [(), ("-S",)], ids=["object", "assembly"])
def test_a_device_library_from_an_older_clang(cli, compile_hip, llvm, tmp_path, listing_flags):
    clang_19 = shutil.which("clang-19") or pytest.skip("needs clang-19")
    library = tmp_path / "library.bc"
    flags = ("--target=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-nogpulib", "-O2", "-c", "-emit-llvm")
    flags += ("-Xclang", "-mcode-object-version=none")  # as ROCm builds its own
    run(clang_19, "-x", "c", "-", *flags, "-o", library, input="float twice(float x) { return 2 * x; }")
    path = compile_hip(KERNEL, "gfx942", ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", library, *listing_flags))
    assert b"clang version 19" in path.read_bytes()
    assert cli("show", path, "-f", "json").json["compiler"] == run(llvm("clang"), "--version").splitlines()[0]


@pytest.mark.parametrize(
    ("linker", "library", "compiler"),
    [
        ("Debian LLD 22.1.8", "clang version 19.1.7 (conda-forge)", "Debian clang version 22.1.8 (1~deb12u1)"),
        ("Debian LLD 19.1.7", "clang version 19.1.7 (conda-forge)", "Debian clang version 19.1.7 (3~deb12u1)"),
        ("Debian LLD 15.0.5", "Debian clang version 15.0.7", "Debian clang version 15.0.5"),
        ("AMD LLD 18.0.0", "AMD clang version 18.0.0git", "clang version 20.1.0"),
    ],
)
def test_the_order_of_the_comments_does_not_matter(linker, library, compiler):
    comments = ["", f"Linker: {linker}", library, compiler]
    assert kernel_compiler(comments) == kernel_compiler(comments[::-1]) == compiler


def test_debians_rocrand(cli, library):
    """Its device libraries are from clang 15.0.5."""
    symbol = cli("kernels", library("rocrand"), "-t", "gfx1030", "-f", "json").json["kernels"][0]["symbol"]
    report = cli("show", library("rocrand"), "-t", "gfx1030", "-k", symbol, "-f", "json").json
    assert report["compiler"] == "Debian clang version 15.0.7"
