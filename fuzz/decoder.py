"""Machine code through the decoder, text, effects, control flow and loop cost. Byte 0 picks the target."""

import struct

import numpy as np

from fuzz.common import code_objects, with_odd_field
from gfxlens.binaries.blob import Blob, Place
from gfxlens.binaries.code_object import CodeObject
from gfxlens.hardware.targets import TARGETS
from gfxlens.isa.decoder import decode
from gfxlens.isa.flow import Flow
from gfxlens.isa.graph import FunctionGraph
from gfxlens.isa.loop_cost import describe_loops
from gfxlens.isa.scratch import scratch_rows

_TARGETS = list(TARGETS.values())
_START = 0x1000


def seeds():
    for content in code_objects():
        one = CodeObject(Blob(Place("", "", ""), memoryview(content)))
        text = one.elf.content(one.elf.named(".text")).data
        yield struct.pack("<BxH", _TARGETS.index(one.constants), 0) + bytes(text[:4096])


def mutate(data, chance):
    if chance.random() < 0.1:
        return chance.randbytes(4) + data[4:]
    if chance.random() < 0.4:  # a short branch, in the encodings before and from gfx11
        at = chance.randrange(1, len(data) // 4) * 4
        branch = struct.pack("<hBB", chance.randrange(-60, 30), chance.choice((0x82, 0x84, 0xA0, 0xA1)), 0xBF)
        return data[:at] + branch + data[at + 4 :]
    return with_odd_field(data, chance)


def check(data, folder):
    target, second = struct.unpack("<BxH", data[:4].ljust(4, b"\0"))
    target, text = _TARGETS[target % len(_TARGETS)], data[4:]
    starts = sorted({_START, _START + second % len(text)}) if text else []
    flow = Flow(decode(text, _START, target, starts), [(start, 0) for start in starts])
    for wave_size in (32, 64):
        flow.code.operands.effects(np.arange(len(flow.code)), wave_size)
        for row in range(len(flow.code)):
            assert flow.code.operands.text(row, wave_size).isprintable()
    functions = [one for one in set(flow.function_of(flow.row_at(flow.code.address)).tolist()) if one >= 0]
    for function in functions:
        flow.reached_from(function)
    scratch = scratch_rows(flow, functions)
    for function in functions:
        describe_loops(FunctionGraph(flow, function), scratch, 64 if target.wave64 else 32)
