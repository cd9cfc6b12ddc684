"""Finds the build of a kernel that a trace was taken from."""

from collections import defaultdict
from typing import NamedTuple

from gfxlens.analysis.code import KernelCode, map_code
from gfxlens.analysis.kernel_detail import without_padding
from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.names import demangle
from gfxlens.inputs.inventory import Inventory
from gfxlens.isa.statement import mnemonic_of
from gfxlens.profiles.samples.records import Trace

_PADDING = ("s_nop", "s_code_end")
_LONGEST_INSTRUCTION_BYTES = 20
_FEW_KERNELS = 64


class Fit(NamedTuple):
    """A kernel with the trace's instructions, in the same order."""

    kernel: Kernel
    code: KernelCode
    addresses: list[int]


def same_named(trace: Trace, inventory: Inventory) -> list[Kernel]:
    if trace.symbol is None:
        return []
    name = demangle(trace.symbol)
    return [kernel for kernel in inventory.kernels if kernel.symbol == trace.symbol or kernel.name == name]


def best_fits(trace: Trace, inventory: Inventory) -> list[Fit]:
    """All that fit equally well. A small edit can leave the mnemonics alone, so more evidence breaks a tie."""
    mnemonics = [mnemonic_of(row.text) for row in trace.rows]
    while len(mnemonics) > 1 and mnemonics[-1] in _PADDING:
        mnemonics.pop()
    by_program = defaultdict(list)
    for kernel in same_named(trace, inventory) if trace.symbol else _same_sized(trace, len(mnemonics), inventory):
        by_program[kernel.source].append(kernel)
    fits = []
    for source, kernels in by_program.items():
        for kernel, code in zip(kernels, map_code(inventory.shelf.program(source), kernels), strict=True):
            if code:
                flow = code.map.flow
                rows = without_padding(flow, flow.function_rows(code.function))
                if [flow.code.mnemonics[opcode] for opcode in flow.code.opcode[rows].tolist()] == mnemonics:
                    fits.append(Fit(kernel, code, flow.code.address[rows].tolist()))
    if len(fits) < 2:
        return fits
    scores = [_evidence(trace, fit) for fit in fits]
    return [fit for fit, score in zip(fits, scores, strict=True) if score == max(scores)]


def _same_sized(trace: Trace, instructions: int, inventory: Inventory) -> list[Kernel]:
    """For a trace without a name. Decoding every kernel of a library would take long."""
    if len(inventory.kernels) <= _FEW_KERNELS:
        return inventory.kernels
    last_offset = trace.addresses[instructions - 1] - trace.addresses[0]
    sizes = range(last_offset + 4, last_offset + _LONGEST_INSTRUCTION_BYTES + 1)
    return [kernel for kernel in inventory.kernels if kernel.code_bytes is None or kernel.code_bytes in sizes]


def _evidence(trace: Trace, fit: Fit) -> tuple[int, bool, bool]:
    """The instructions with the same operands, then the file that rocprofv3 saved under this ID, then the address."""
    flow = fit.code.map.flow
    rows = flow.function_rows(fit.code.function)[: len(fit.addresses)].tolist()
    texts = [flow.code.operands.text(row, fit.kernel.wave_size) for row in rows]
    return (
        sum(text.split() == row.text.split() for text, row in zip(texts, trace.rows, strict=False)),
        fit.kernel.source.endswith(f"_code_object_id_{trace.rows[0].code_object}.out"),
        fit.addresses == trace.addresses[: len(fit.addresses)],
    )
