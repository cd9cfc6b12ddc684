"""Machine code as columns, one row per instruction. The decoder and the listing parser both produce it."""

from typing import Any, Protocol

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from gfxlens.hardware.targets import Target
from gfxlens.isa.effects import Effects

Rows = NDArray[np.intp]
UNDECODED = 0
"""The opcode of bytes that are no instruction. Its mnemonic is empty."""
NO_ADDRESS = -1

# One numbering for all register files. SGPRs keep their operand codes, so VCC is 106.
FIRST_VGPR, FIRST_AGPR, REGISTERS = 256, 1280, 1536
VCC, FIRST_TTMP, M0, EXEC, SCC = 106, 108, 124, 126, 253
"""M0 has this number on every target, although gfx11 moved its code."""


def distinct(*arrays: NDArray[Any]) -> NDArray[Any]:
    """In ascending order. `np.unique` takes several times as long, and loads `numpy.ma` in every worker."""
    values = np.concatenate(arrays)
    values.sort()
    is_first = np.ones(len(values), np.bool_)
    is_first[1:] = values[1:] != values[:-1]
    return values[is_first]


def without(rows: Rows, others: Rows | list[int]) -> Rows:
    """For ascending rows, which `np.setdiff1d` would sort again."""
    if not len(rows) or not len(others):
        return rows
    places = np.minimum(rows.searchsorted(others), len(rows) - 1)
    return np.delete(rows, places[rows[places] == others])


class Operands(Protocol):
    """Operand fields, worked out only for the rows that are asked about."""

    def text(self, row: int, wave_size: int) -> str:
        """As llvm-objdump prints it. Equal encodings cost one look-up."""

    def effects(self, rows: Rows, wave_size: int) -> Effects:
        """The registers that these rows read, write and kill."""

    def waits(self, rows: Rows) -> dict[str, NDArray[np.int16]]:
        """For wait instructions: by counter, how many operations may stay outstanding; -1 where it is not waited on.

        Counters have the ISA's names: `vmcnt`, `lgkmcnt`, `vscnt`, `expcnt`, and from gfx12 `loadcnt`, `dscnt`, ...
        """


class Code(Struct, frozen=True):
    target: Target
    mnemonics: tuple[str, ...]
    """By opcode: LLVM's names without `_e32`, `_e64`, `_dpp` or `_sdwa`. A dual-issue pair is `x :: y`."""
    address: NDArray[np.int64]
    """Of each instruction, in ascending order."""
    opcode: NDArray[np.uint16]
    destination: NDArray[np.int64]
    """The address that a branch, a long jump or a direct call goes to, else NO_ADDRESS."""
    end_address: int
    operands: Operands

    def __len__(self) -> int:
        return len(self.address)
