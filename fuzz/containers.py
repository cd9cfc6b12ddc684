"""ELF, COFF, bundles plain and compressed, offload binaries, archives, zips and kpacks."""

import tempfile
import zipfile
from pathlib import Path

from fuzz.common import code_objects, compiled, output, saved, with_odd_field
from gfxlens.binaries.walk import walk_file
from gfxlens.files.finding import list_files
from tests.support.containers import bundle, compressed, kpack, zipped


def seeds():
    entries = {"gfx942": code_objects()[0][:64]}  # the walk reads no further
    plain = bundle(entries)
    yield from (plain, plain + bytes(8) + plain, kpack(entries), kpack(entries, "none"))
    yield from (compressed(plain, version, method) for version in (1, 2, 3) for method in ("zlib", "zstd"))
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        yield zipped({"a.hsaco": entries["gfx942"], "a.json": b"{}", "b.zip": zipped({"c": plain})}, method)
    for flag in ("--target=x86_64-linux-gnu", "--target=x86_64-pc-windows-msvc", "--offload-new-driver"):
        yield compiled("saxpy", "gfx942", "-c", "--offload-compress", flag)
    yield compiled("saxpy", "gfx942", "-c", "--offload-new-driver", "-fgpu-rdc")
    with tempfile.TemporaryDirectory() as folder:
        member = saved(plain, Path(folder, "a_member_with_a_long_name.o"))
        for index, flag in enumerate(("--format=gnu", "--format=bsd", "--thin")):
            output("llvm-ar-22", flag, "rcS", archive := Path(folder, f"{index}.a"), member)
            yield archive.read_bytes()


mutate = with_odd_field


def check(data, folder):
    for file in list_files([saved(data, folder / "input")])[0]:
        list(walk_file(file))
