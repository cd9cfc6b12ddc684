"""Any bytes as a kernel's code, through the evaluator and the account. The first byte picks the code object."""

from functools import cache

from fuzz.common import code_objects, saved, with_odd_field
from gfxlens.binaries.blob import Blob, Place
from gfxlens.binaries.code_object import CodeObject
from gfxlens.tools.kernels import make_selection
from gfxlens.tools.show import show_kernel

_MOST_BYTES = 4096


@cache
def _hosts():
    """Each small kernel's code object, its symbol, and where its code lies in the file."""
    hosts = []
    for content in code_objects():
        code_object = CodeObject(Blob(Place("", "", ""), memoryview(content)))
        text = code_object.elf.named(".text")
        for kernel in code_object.kernels():
            start = code_object.exported[kernel.symbol][3] - text.address + text.offset
            if kernel.code_bytes <= _MOST_BYTES:
                hosts.append((content, kernel.symbol, start, start + kernel.code_bytes))
    return hosts


def seeds():
    for number, (content, _, start, stop) in enumerate(_hosts()):
        yield bytes([number, 0, 0, 0]) + content[start:stop]


def mutate(data, chance):
    """Moving words about keeps most of them valid, and ties their values in knots."""
    at, other = (chance.randrange(1, len(data) // 4) * 4 for _ in range(2))
    if chance.random() < 0.5:
        return data[:at] + data[other : other + 8] + data[at + 8 :]
    return with_odd_field(data, chance, 4)


def check(data, folder):
    content, symbol, start, stop = _hosts()[data[0] % len(_hosts()) if data else 0]
    code = data[4:][: stop - start]
    path = saved(content[:start] + code + content[start + len(code) :], folder / "input.co")
    return show_kernel([path], make_selection(None, None, symbol, None))
