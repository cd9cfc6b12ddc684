"""Operand fields, read from the instruction words."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gfxlens.isa.code import UNDECODED, Rows
from gfxlens.isa.decoder.effects_reader import effects_reader_for
from gfxlens.isa.decoder.encodings import is_gfx125
from gfxlens.isa.decoder.printer import Printer, printer_for
from gfxlens.isa.decoder.stream import Selection, Stream
from gfxlens.isa.effects import Effects

# By generation and counter: the first bit and the size of its field in s_waitcnt.
_COMBINED = {
    8: {"vmcnt": (0, 4), "expcnt": (4, 3), "lgkmcnt": (8, 4)},
    9: {"vmcnt": (0, 4), "expcnt": (4, 3), "lgkmcnt": (8, 4)},
    10: {"vmcnt": (0, 4), "expcnt": (4, 3), "lgkmcnt": (8, 6)},
    11: {"vmcnt": (10, 6), "expcnt": (0, 3), "lgkmcnt": (4, 6)},
}
# The size in bits of each counter that has a wait instruction of its own.
_GFX10 = {"vmcnt": 6, "expcnt": 3, "lgkmcnt": 6, "vscnt": 6}
_GFX12 = {"loadcnt": 6, "storecnt": 6, "dscnt": 6, "kmcnt": 5, "samplecnt": 6, "bvhcnt": 3, "expcnt": 3}
_GFX125 = {"loadcnt": 6, "storecnt": 6, "dscnt": 6, "kmcnt": 5, "xcnt": 6, "asynccnt": 6, "tensorcnt": 6}
_BRANCHES = ("s_branch", "s_cbranch", "s_call", "s_subvector_loop")


class WordOperands:
    """Implements `gfxlens.isa.code.Operands`."""

    def __init__(self, stream: Stream, end_address: int, labels: Mapping[int, str]) -> None:
        self._stream, self._end_address, self._labels = stream, end_address, labels
        # Memory views give Python's integers, at a fraction of the cost of indexing an array.
        self._addresses, self._opcodes = stream.address.data, stream.opcode.data
        self._bytes = stream.words.view(np.uint8).data
        self._printers: dict[int, Printer] = {}
        self._target = stream.table.target

    def text(self, row: int, wave_size: int) -> str:
        if wave_size not in self._printers:
            self._printers[wave_size] = printer_for(self._stream.table, wave_size)
        printer, addresses, origin = self._printers[wave_size], self._addresses, self._stream.first_address
        stop = addresses[row + 1] if row + 1 < len(addresses) else self._end_address
        encoding = self._bytes[addresses[row] - origin : stop - origin].tobytes()
        if (opcode := self._opcodes[row]) == UNDECODED:
            return _data(encoding)
        text = printer.known.get(encoding) or printer.text(opcode, encoding)
        if self._labels and text.startswith(_BRANCHES) and len(encoding) == 4:
            start, _, offset = text.rpartition(" ")
            if offset.isdigit():
                destination = stop + 4 * int.from_bytes(encoding[:2], "little", signed=True)
                return f"{start} {self._labels.get(destination, offset)}"
        return text

    def effects(self, rows: Rows, wave_size: int) -> Effects:
        return effects_reader_for(self._stream.table, wave_size).effects(self._stream, rows)

    def waits(self, rows: Rows) -> dict[str, NDArray[np.int16]]:
        chosen, generation = Selection(self._stream, rows), self._target.generation
        counts: dict[str, NDArray[np.int16]] = {}

        def note(counter: str, where: NDArray[np.bool_], value: NDArray[np.int64], bits: int) -> None:
            # A counter cannot pass its largest value, so waiting for that is no wait.
            column = counts.setdefault(counter, np.full(len(rows), -1, np.int16))
            np.copyto(column, value, "unsafe", where & (value < (1 << bits) - 1))

        combined = chosen.named("s_waitcnt") & ~chosen.named("s_waitcnt_")
        for counter, (bit, bits) in _COMBINED.get(generation, {}).items():
            if counter == "vmcnt" and generation in (9, 10):
                note(counter, combined, chosen.field(bit, bits) | chosen.field(14, 2) << bits, bits + 2)
            else:
                note(counter, combined, chosen.field(bit, bits), bits)
        if generation in (10, 11):
            for counter, bits in _GFX10.items():
                note(counter, chosen.named(f"s_waitcnt_{counter}"), chosen.field(0, 16), bits)
        if generation >= 12:
            paired = chosen.containing("cnt_dscnt")
            # The RDNA4 guide makes s_waitcnt the same as s_wait_idle, whatever its operand.
            everything = combined | chosen.named("s_wait_idle")
            value = np.where(paired, chosen.field(8, 6), chosen.field(0, 16)) * ~everything
            for counter, bits in (_GFX125 if is_gfx125(self._target) else _GFX12).items():
                note(counter, chosen.named(f"s_wait_{counter}") | everything, value, bits)
            note("dscnt", paired, chosen.field(0, 6), 6)
        return counts


def _data(encoding: bytes) -> str:
    if len(encoding) == 4:
        return f".long {int.from_bytes(encoding, 'little'):#010x}"
    return ".byte " + ", ".join(f"{byte:#04x}" for byte in encoding)
