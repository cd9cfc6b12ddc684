"""Opens compiled kernels for tests of the value analysis."""

from gfxlens.analysis.code import map_code
from gfxlens.analysis.lanes import KernelFlow, KernelLanes
from gfxlens.binaries.blob import Blob, Place
from gfxlens.binaries.program import open_program


def lanes_by_symbol(path, launch=None):
    program = open_program(Blob(Place(path.name, path.name, path.name), memoryview(path.read_bytes())))
    kernels = program.kernels()
    pairs = zip(kernels, map_code(program, kernels), strict=True)
    return {
        kernel.symbol: KernelLanes(KernelFlow(program, kernel, code), launch, every_wave=True) for kernel, code in pairs
    }


def figures(report, key, *starts):
    """From `show`'s JSON, that figure of the instructions whose mnemonics begin so."""
    return [instruction[key] for instruction in report["instructions"] if instruction["mnemonic"].startswith(starts)]


def kernel(body, arguments="float* out, const float* in, int n", bounds="__launch_bounds__(256)"):
    ids = "const unsigned x = threadIdx.x, y = threadIdx.y;"
    return f'extern "C" __global__ {bounds} void k({arguments}) {{ {ids}\n{body}\n}}'
