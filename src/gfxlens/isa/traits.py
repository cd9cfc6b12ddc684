"""Instruction facts as arrays by opcode, so that millions of rows are classified with one look-up."""

import re
from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gfxlens.hardware.targets import Target
from gfxlens.isa.code import Code, Rows
from gfxlens.isa.facts import describe

if TYPE_CHECKING:
    from gfxlens.isa.facts import Instruction


class Trait(IntEnum):
    """Bits. Most instructions have none."""

    BRANCH = 1 << 0
    NO_FALL_THROUGH = 1 << 1
    CALL = 1 << 2
    WAIT = 1 << 3
    LOAD = 1 << 4
    """From vector memory of any kind, atomics apart. So is STORE."""
    STORE = 1 << 5
    SCRATCH = 1 << 6
    BUFFER = 1 << 7
    FLAT = 1 << 8
    LDS = 1 << 9
    MATRIX = 1 << 10
    COMPARE_SWAP = 1 << 11
    WIDEN = 1 << 12
    NARROW = 1 << 13
    INDEXES_REGISTERS = 1 << 14
    UNDECODED = 1 << 15


_NOT_LEARNT = 0xFFFF  # no instruction has every trait
_FREE = ("s_delay_alu", "s_wait_alu", "s_waitcnt_depctr")  # RDNA consumes these beside the next instruction


class Traits:
    """Filled in as opcodes turn up: a library uses a fraction of the table."""

    def __init__(self, mnemonics: tuple[str, ...], target: Target) -> None:
        self.mnemonics, self.target = mnemonics, target
        self.bits = np.full(len(mnemonics), _NOT_LEARNT, np.uint16)
        self.bytes_per_lane = np.zeros(len(mnemonics), np.uint8)
        self.is_vector = np.zeros(len(mnemonics), np.bool_)
        self.slot_cycles = 4 if target.generation < 10 else 1
        """The clocks from one of a wave's instructions to the next."""
        self.cycles = np.zeros(len(mnemonics), np.intp)
        """For which an instruction holds its unit, or a wave of the default size if that is longer."""
        self._matching: dict[str, NDArray[np.bool_]] = {}

    def matching(self, pattern: str) -> NDArray[np.bool_]:
        """Whether the mnemonic, or the second of a dual-issue pair, starts with this regular expression."""
        if pattern not in self._matching:
            search = re.compile(f"(?:^|:: )(?:{pattern})").search
            self._matching[pattern] = np.array([bool(search(mnemonic)) for mnemonic in self.mnemonics], np.bool_)
        return self._matching[pattern]

    def facts(self, opcode: int) -> "Instruction":
        return describe(self.mnemonics[opcode], self.target)

    def notable(self, code: Code) -> tuple[Rows, NDArray[np.uint16]]:
        """The rows that have any trait, and their bits."""
        bits = self.bits.take(code.opcode, mode="wrap")  # "wrap" spares the bounds checks
        rows = (bits != 0).nonzero()[0]
        bits = bits.take(rows)
        if (is_new := bits == _NOT_LEARNT).any():
            self._learn(np.bincount(code.opcode[rows[is_new]]).nonzero()[0].tolist())
            bits = self.bits.take(code.opcode[rows])
            return rows.compress(bits != 0), bits.compress(bits != 0)
        return rows, bits

    def _learn(self, opcodes: list[int]) -> None:
        for opcode in opcodes:
            facts = self.facts(opcode)
            self.bytes_per_lane[opcode] = facts.bytes_per_lane or 0
            self.is_vector[opcode] = facts.is_vector
            self.cycles[opcode] = 0 if self.mnemonics[opcode] in _FREE else max(facts.issue_cycles, self.slot_cycles)
            self.bits[opcode] = _bits(self.mnemonics[opcode], facts)  # last, for other threads


_LATEST: dict[str, Traits] = {}


def traits_of(code: Code) -> Traits:
    traits = _LATEST.get(code.target.name)
    if traits is None or traits.mnemonics is not code.mnemonics:
        traits = _LATEST[code.target.name] = Traits(code.mnemonics, code.target)
    return traits


def _bits(mnemonic: str, facts: "Instruction") -> int:
    plain_access = facts.unit == "vmem" and facts.space is not None and not facts.is_atomic
    holds = {
        Trait.BRANCH: facts.flow in ("branch", "jump", "indirect"),
        Trait.NO_FALL_THROUGH: facts.flow in ("jump", "indirect", "end"),
        Trait.CALL: facts.flow == "call",
        Trait.WAIT: mnemonic.startswith("s_wait") and "cnt" in mnemonic and "depctr" not in mnemonic,
        Trait.LOAD: plain_access and facts.reads_memory,
        Trait.STORE: plain_access and facts.writes_memory and not facts.reads_memory,
        Trait.SCRATCH: facts.space == "scratch",
        Trait.BUFFER: facts.space == "buffer",
        Trait.FLAT: facts.space == "flat",
        Trait.LDS: facts.space == "lds",
        Trait.MATRIX: facts.matrix is not None,
        Trait.COMPARE_SWAP: facts.is_atomic and ("cmpswap" in mnemonic or "cmpst" in mnemonic),
        Trait.WIDEN: mnemonic == "v_cvt_f64_f32",
        Trait.NARROW: mnemonic == "v_cvt_f32_f64",
        Trait.INDEXES_REGISTERS: mnemonic.startswith(("v_movrel", "s_set_gpr_idx_on", "s_set_vgpr_msb")),
        Trait.UNDECODED: not mnemonic,
    }
    return sum(trait for trait, it_does in holds.items() if it_does)
