"""Peak live registers against the compiler's count, on a seeded sample of real kernels."""

import random
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench.harness import Check, library
from gfxlens.binaries import elf
from gfxlens.binaries.blob import Blob
from gfxlens.binaries.code_object import CodeObject
from gfxlens.binaries.disassembler import disassemble
from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.walk import is_binary, walk_file
from gfxlens.files.finding import list_files
from gfxlens.isa.decoder import decode
from gfxlens.isa.listing import listing_from_rows
from gfxlens.isa.live import live_registers

LIBRARIES = ("ggml", "rocsparse", "jax", "aiter", "rocrand")
KERNELS_PER_LIBRARY = 100


class Measured(NamedTuple):
    kernel: Kernel
    own_peak: int
    peak: int
    """With the functions that it calls, which the compiler's count includes."""


def sample(path: Path, count: int) -> Iterator[Measured]:
    """Every kernel under the path is equally likely."""
    files = [file for file in list_files([path])[0] if is_binary(file.head)]
    objects = [CodeObject(found) for file in files for _, found in walk_file(file) if isinstance(found, Blob)]
    places = [(one, index) for one in objects for index in range(len(one.metadata.kernels))]
    for code_object, index in random.Random(0).sample(places, count):
        kernel = code_object.kernels()[index]
        peaks = list(_peaks(code_object, kernel))
        yield Measured(kernel, peaks[0], max(peaks))


def _peaks(code_object: CodeObject, kernel: Kernel) -> Iterator[int]:
    """Of the kernel, and then of each function that it reaches and that has a symbol."""
    assert kernel.constants
    symbols = code_object.elf.symbols(elf.SHT_SYMTAB).values()
    functions = {symbol[3]: symbol for symbol in symbols if symbol[1] & 15 == elf.STT_FUNC and symbol[4]}
    reached = [code_object.exported[kernel.symbol]]
    functions.pop(reached[0][3], None)
    for _, _, section_index, start, size_bytes in reached:
        section = code_object.elf.section(section_index)
        data = code_object.elf.content(section).data[start - section.address :][: size_bytes or None]
        code = decode(data, start, kernel.constants)
        lines = disassemble(code_object, start, start + len(data))
        assert [line.address for line in lines] == code.address.tolist()
        yield live_registers(lines, code, kernel.wave_size).peak_vgprs
        destinations = listing_from_rows((line.address, line.text) for line in lines).destinations.values()
        reached += [functions.pop(address) for address in functions.keys() & set(destinations)]


def run(runs: int) -> Iterator[Check]:
    measured = [one for name in LIBRARIES for one in sample(library(name), KERNELS_PER_LIBRARY)]
    over = sum(one.peak > (one.kernel.allocated_vgprs or 0) for one in measured)
    yield Check(not over, f"the peak exceeds the allocation in {over} of {len(measured)} kernels (target 0)")
    compiled = [(one.kernel.total_vgprs or 0, one) for one in measured if one.kernel.producer != "assembly"]
    close = sum(abs(count - one.peak) <= count / 10 for count, one in compiled) / len(compiled)
    close_alone = sum(abs(count - one.own_peak) <= count / 10 for count, one in compiled) / len(compiled)
    gaps = statistics.quantiles([count - one.peak for count, one in compiled], n=10)
    yield Check(
        close >= 0.9,
        f"within 10% of the compiler's count in {close:.1%} of {len(compiled)} kernels (target 90%), "
        f"or {close_alone:.1%} without callees; the gap's median is {gaps[4]:g} registers, "
        f"its 90th percentile {gaps[8]:g}",
    )
