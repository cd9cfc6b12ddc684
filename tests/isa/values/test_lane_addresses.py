"""Lane addresses from machine code, against those that the source's own expression gives."""

import random

import numpy as np
import pytest
from support.lanes import lanes_by_symbol

from gfxlens.hardware.geometry import Dim3
from gfxlens.isa.values.scenarios import Sample

SHAPE, KERNELS, ELEMENTS = Dim3(32, 4, 2), 40, 4096
OPERATORS = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
}
BY_CONSTANT = {"/": np.floor_divide, "%": np.remainder, "<<": np.left_shift, ">>": np.right_shift}
TARGETS = [
    ("gfx908", ()),
    ("gfx942", ()),
    ("gfx950", ()),
    ("gfx1030", ()),
    ("gfx1100", ()),
    ("gfx1100", ("-mwavefrontsize64",)),
    ("gfx1201", ()),
]


def thread_ids():
    thread = np.arange(SHAPE.total, dtype=np.uint32)
    x, y, z = thread % SHAPE.x, thread // SHAPE.x % SHAPE.y, thread // (SHAPE.x * SHAPE.y)
    return {"threadIdx.x": x, "threadIdx.y": y, "threadIdx.z": z, "blockDim.x": x * 0 + SHAPE.x}


def expression(chance, depth):
    """Its source, and its value in each thread."""
    ids, kind = thread_ids(), chance.random()
    if depth == 0:
        number = chance.choice((1, 3, 7, 16, 33, 100, 255, 4099, 0x12345))
        name = chance.choice(list(ids))
        return (name, ids[name]) if kind < 0.75 else (f"{number}u", np.full(SHAPE.total, number, np.uint32))
    text, value = expression(chance, depth - 1)
    other_text, other = expression(chance, chance.randrange(depth))
    if kind < 0.45:
        symbol = chance.choice(list(OPERATORS))
        return f"({text} {symbol} {other_text})", OPERATORS[symbol](value, other)
    if kind < 0.75:
        symbol = chance.choice(list(BY_CONSTANT))
        number = chance.randrange(1, 9) if symbol in ("<<", ">>") else chance.choice((2, 3, 5, 8, 12, 17, 32, 48))
        return f"({text} {symbol} {number}u)", BY_CONSTANT[symbol](value, np.uint32(number))
    if kind < 0.81:
        return f"({text} / ({other_text} | 1u))", value // (other | 1)
    if kind < 0.87:
        cast, narrow = chance.choice((("unsigned char", np.uint8), ("short", np.int16), ("signed char", np.int8)))
        return f"(unsigned)({cast}){text}", value.astype(narrow).astype(np.uint32)
    third_text, third = expression(chance, depth - 1)
    is_less = value.view(np.int32) < other.view(np.int32)
    return f"((int){text} < (int){other_text} ? {third_text} : {text})", np.where(is_less, third, value)


def addresses(access):
    """By thread, from the first sample of every wave."""
    assert access.base, "the address is unknown"
    return (access.base.addresses[:: len(Sample)].ravel() + access.parts.offsets[0]) & 0xFFFFFFFF


def threads_at(lanes, access):
    evaluator = lanes.evaluator
    is_possible = evaluator.ask(lambda: evaluator.paths.is_possible(evaluator.graph.block_of(access.row)))
    return (access.base.lanes & is_possible)[:: len(Sample)].ravel()


@pytest.mark.parametrize(("target", "flags"), TARGETS)
def test_random_index_expressions(compile_hip, target, flags):
    chance = random.Random(f"{target}{flags}")
    pairs = [(expression(chance, 4), expression(chance, 3)) for _ in range(KERNELS)]
    source = "\n".join(
        f"""extern "C" __global__ void k{number}(float* out) {{
          extern __shared__ float tile[];
          ((volatile __attribute__((address_space(1))) float*)out)[{to} % {ELEMENTS}u] = tile[{at} % {ELEMENTS}u];
        }}"""
        for number, ((to, _), (at, _)) in enumerate(pairs)
    )
    kernels, compared = lanes_by_symbol(compile_hip(source, target, flags), SHAPE), 0
    for number, expressions in enumerate(pairs):
        lanes = kernels[f"k{number}"]
        stores = [access for access, _ in lanes.memory if "store" in lanes.reaching.statements(access.row)[0].mnemonic]
        for (text, expected), found in zip(expressions, (stores, [access for access, _ in lanes.lds]), strict=True):
            for access in found:  # the compiler may copy an access into both sides of a branch
                found_bytes, is_on = addresses(access), threads_at(lanes, access)
                assert found_bytes[is_on].tolist() == (expected % ELEMENTS * 4)[is_on].tolist(), text
                compared += is_on.sum()
    assert compared == 2 * KERNELS * SHAPE.total


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1100", "gfx1201"])
def test_an_index_is_followed_through_spill_slots(compile_hip, target):
    vgprs = ", ".join(f'"v{number}"' for number in range(64))
    sgprs = ", ".join(f'"s{number}"' for number in range(4, 100) if number not in range(32, 36))
    source = f"""extern "C" __global__ __attribute__((amdgpu_num_vgpr(32))) void k(float* out) {{
      unsigned index = threadIdx.x * 5, width = blockDim.x;
      width = __builtin_amdgcn_readfirstlane(width);
      asm volatile("" :: "v"(index), "s"(width));
      asm volatile("" ::: {vgprs}, {sgprs}, "memory");
      out[index * width] = 1;
    }}"""
    path = compile_hip(source, target, ("-w", "-mllvm", "-amdgpu-spill-vgpr-to-agpr=0"))
    (lanes,) = lanes_by_symbol(path, Dim3(64)).values()
    assert lanes.reaching.slots.loads
    assert addresses(lanes.memory[-1][0]).tolist() == [4 * 5 * 64 * thread for thread in range(64)]


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_each_lane_keeps_what_its_own_side_of_a_branch_wrote(compile_hip, target):
    source = """extern "C" __global__ void k(float* out) {
      unsigned index = threadIdx.x;
      if (index % 3) { asm volatile("s_nop 0"); index = index * 7; } else { asm volatile("s_nop 1"); index += 900; }
      out[index] = 1;
    }"""
    (lanes,) = lanes_by_symbol(compile_hip(source, target), Dim3(128)).values()
    expected = [4 * (thread * 7 if thread % 3 else thread + 900) for thread in range(128)]
    assert addresses(lanes.memory[-1][0]).tolist() == expected
