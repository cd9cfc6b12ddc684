"""The waves and sample arguments on which a kernel is evaluated. Each pair of them is a scenario."""

from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gfxlens.hardware.geometry import Dim3
from gfxlens.isa.code import EXEC, FIRST_TTMP, FIRST_VGPR
from gfxlens.isa.entry import Entry
from gfxlens.isa.values.value import ARGUMENT, OPAQUE, Bits, Lanes, Value, constant, packed

# The high words of made-up addresses.
_KERNARG, _DISPATCH, _HEAP = 0x7FF0, 0x7FF1, 0x7000
_HEAP_REACH = 1 << 10
_DISPATCH_BYTES = 64
_MOST_ARGUMENT_BYTES = 1 << 16
_WAVE_ID = FIRST_TTMP + 8  # from gfx12 on, in bits 25 to 29


class Sample(IntEnum):
    """Sizes are in the thousands, and workgroup ids are small, so that bounds checks pass.

    Each number is also the iteration at which loops are seen.
    """

    ALIGNED = 0
    """Arguments are multiples of 256."""
    ALIGNED_TOO = 1
    ODD = 2


class Scenario(NamedTuple):
    shape: Dim3
    wave: int
    sample: Sample


class _Segment(NamedTuple):
    """Memory with known content, as a column for each dword."""

    bits: Bits
    depends_on: list[int]


def is_from_pointer_argument(address: int) -> bool:
    return abs((address >> 32) - _HEAP) < _HEAP_REACH


class Scenarios:
    def __init__(self, scenarios: Sequence[Scenario], wave_size: int, entry: Entry) -> None:
        """They are in order of shape, wave and sample."""
        self.list, self.wave_size, self.entry = list(scenarios), wave_size, entry
        starts = [row for row, one in enumerate(scenarios) if one.wave == 0 and one.sample == Sample.ALIGNED]
        self.rows_of: dict[Dim3, range] = {}
        for start, stop in pairwise([*starts, len(scenarios)]):
            self.rows_of.setdefault(scenarios[start].shape, range(start, stop))
        self.sample = np.array([[scenario.sample] for scenario in scenarios], np.uint32)
        self._is_odd = self.sample == Sample.ODD
        self._seed = self.sample * np.uint32(0x9E3779B9)
        self._shape = np.array([scenario.shape for scenario in scenarios], np.uint32)
        self.lane = np.arange(wave_size, dtype=np.uint32)[None]
        thread = np.array([[scenario.wave * wave_size] for scenario in scenarios], np.uint32) + self.lane
        width, height, depth = np.hsplit(self._shape, 3)
        self.ids = thread % width, thread // width % height, thread // (width * height)
        self.is_launched: Lanes = self.ids[2] < depth
        self._segments = {_KERNARG: self._arguments(), _DISPATCH: self._dispatch_packet()}

    def word(self, key: Bits | int) -> Bits:
        """An unknown that is the same for all lanes. Equal keys give equal words."""
        mixed: Bits = (self._seed + (key & 0xFFFFFFFF)) * np.uint32(0x85EBCA6B)
        mixed = (mixed ^ mixed >> 15) * np.uint32(0xC2B2AE35) >> 12
        word: Bits = np.where(self._is_odd, 4097 + mixed % 6000 * 2, 4096 + mixed % 47 * 256)
        return word

    def doubted(self, outcome: Lanes, key: Bits) -> Lanes:
        """A test of arguments alone could go either way: the odd sample takes the other, and the second any."""
        is_turned: Lanes = self._is_odd | (self.sample == Sample.ALIGNED_TOO) & (self.word(key) & 256 != 0)
        return outcome ^ is_turned

    def noise(self, key: int) -> Bits:
        """Stands for data that differs by lane."""
        mixed: Bits = (self._seed + (key * 64 & 0xFFFFFFFF) + self.lane) * np.uint32(0x85EBCA6B)
        mixed = (mixed ^ mixed >> 13) * np.uint32(0xC2B2AE35)
        return np.asarray(mixed ^ mixed >> 16)

    def loaded(self, low: Value, high: Value) -> Value:
        """The dword around an address that is the same for all lanes."""
        address, depends_on = low.bits[:, :1] >> 2, low.depends_on | high.depends_on
        segment = self._segments.get(high.bits.item(0))
        if segment and (index := address.item(0)) < len(segment.depends_on) and (address == index).all():
            return Value(segment.bits[:, index : index + 1], segment.depends_on[index])
        return Value(self.word(address), depends_on | ARGUMENT)

    def at_entry(self, register: int) -> Value:
        if EXEC <= register < EXEC + self.wave_size // 32:
            return Value(packed(self.is_launched)[:, register - EXEC :][:, :1])
        if register == _WAVE_ID:
            return Value(np.array([[scenario.wave << 25] for scenario in self.list], np.uint32))
        if register >= FIRST_VGPR:
            return self._workitem_id(register)
        return self._set_up(register) or Value(self.word(register + (1 << 31)), ARGUMENT)

    def _workitem_id(self, register: int) -> Value:
        entry, (x, y, z) = self.entry, self.ids
        if entry.has_packed_ids and register == FIRST_VGPR:
            dimensions = entry.workitem_dimensions
            return Value(x | (y << 10 if dimensions > 1 else 0) | (z << 20 if dimensions > 2 else 0))
        if not entry.has_packed_ids and register - FIRST_VGPR < entry.workitem_dimensions:
            return Value(self.ids[register - FIRST_VGPR])
        return OPAQUE

    def _set_up(self, register: int) -> Value | None:
        entry = self.entry
        for first, high_word in ((entry.kernarg_sgpr, _KERNARG), (entry.dispatch_sgpr, _DISPATCH)):
            if first is not None and register in (first, first + 1):
                return constant(0 if register == first else high_word)
        if (
            entry.preloaded_sgpr is not None
            and 0 <= (index := register - entry.preloaded_sgpr) < entry.preloaded_dwords
        ):
            return self.loaded(constant(entry.preloaded_offset_bytes + 4 * index), constant(_KERNARG))
        if register in entry.workgroup_id_registers:
            axis = entry.workgroup_id_registers.index(register)
            ids = (self.sample * (axis + 2) if axis else self.sample * (self.sample + 1) // 2) % 5
            return Value(ids * 0x10001 if entry.workgroup_id_registers.count(register) > 1 else ids, ARGUMENT)
        return None

    def _arguments(self) -> _Segment:
        arguments = [one for one in self.entry.arguments if 0 <= one.offset_bytes < _MOST_ARGUMENT_BYTES]
        size_bytes = min(max((one.offset_bytes + one.size_bytes for one in arguments), default=0), _MOST_ARGUMENT_BYTES)
        segment = self._unknown_segment(size_bytes + 8)
        for argument in arguments:
            kind, index = argument.kind, argument.offset_bytes // 4
            if kind == "global_buffer":
                segment.bits[:, index : index + 2] = index << 20 & 0xFFFFFFFF, _HEAP
            elif kind == "by_value" and argument.size_bytes == 8:
                segment.bits[:, index + 1] = 0
            elif kind.startswith(("hidden_group_size_", "hidden_remainder_")) and kind[-1] in "xyz":
                _put_short(segment, argument.offset_bytes, self._shape[:, "xyz".index(kind[-1])])
            elif kind.startswith("hidden_global_offset_"):
                segment.bits[:, index : index + 2] = 0
        return segment

    def _dispatch_packet(self) -> _Segment:
        """`hsa_kernel_dispatch_packet_t` has the workgroup's size from byte 4, and the grid's from byte 12."""
        segment = self._unknown_segment(_DISPATCH_BYTES)
        for axis in range(3):
            _put_short(segment, 4 + 2 * axis, self._shape[:, axis])
        _put_short(segment, 10, 0)
        segment.bits[:, 3:6] *= self._shape
        return segment

    def _unknown_segment(self, size_bytes: int) -> _Segment:
        dwords = max(size_bytes, 0) // 4
        return _Segment(self.word(np.arange(dwords, dtype=np.uint32)[None]), [ARGUMENT] * dwords)


def _put_short(segment: _Segment, offset_bytes: int, value: Bits | int) -> None:
    index, shift = offset_bytes // 4, offset_bytes & 2 and 16
    segment.bits[:, index] = segment.bits[:, index] & (0xFFFF0000 >> shift) | value << shift
    segment.depends_on[index] = 0
