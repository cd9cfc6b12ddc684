"""The decoder against `llvm-objdump -d` on whole code objects of five libraries: addresses, branches and text."""

import random
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np

from bench.harness import Check, library, llvm
from tests.support.objdump import (
    code_objects,
    decoded,
    differences,
    disassemble,
    effect_differences,
    text_bytes,
    usual_wave_size,
)

_AT_LEAST = 5_000_000
_EQUAL_SHARE = 0.999
_EFFECTS_STRIDE = 7
# Code objects are drawn in a seeded order until each target of a library has this much code, or has run out.
_MIB_PER_TARGET = {"jax": 1, "rocrand": 0.5, "aiter": 3, "ggml": 3, "rocsparse": 1}


def _sample(name: str) -> list:
    candidates = [one for one in code_objects(library(name)) if text_bytes(one)]
    random.Random(0).shuffle(candidates)
    chosen, taken = [], defaultdict(int)
    for one in candidates:
        if taken[one.constants.name] < _MIB_PER_TARGET[name] * 2**20:
            taken[one.constants.name] += text_bytes(one)
            chosen.append(one)
    return chosen


def _compare(code_object) -> tuple[int, list[str], list[str]]:
    """The number of instructions, the faults, and the texts that differ."""
    code, lines = decoded(code_object), disassemble(llvm("llvm-objdump"), code_object)
    found = differences(code, lines)
    texts = found.pop("text", []) + found.pop("halves", [])
    faults = [fault for kind in found.values() for fault in kind]
    if len(code) > len(lines):
        faults.append(f"{len(code)} rows for {len(lines)} lines")
    faults += effect_differences(code, usual_wave_size(code.target), np.arange(0, len(code), _EFFECTS_STRIDE))
    place = f"{code_object.blob.place.source} {code_object.target}"
    return len(lines), [f"{place}: {fault}" for fault in faults], [f"{place}: {text}" for text in texts]


def run(runs: int) -> Iterator[Check]:
    total = different = 0
    for name in _MIB_PER_TARGET:
        sample = _sample(name)
        with ThreadPoolExecutor(2) as pool:  # one parses while the other waits for LLVM
            counts, faults, texts = zip(*pool.map(_compare, sample), strict=True)
        faults, texts = list(chain(*faults)), list(chain(*texts))
        total, different = total + sum(counts), different + len(texts)
        targets = len({code_object.constants.name for code_object in sample})
        first = f", the first: {(faults or texts)[0]}" if faults or texts else ""
        found = f"{len(faults)} faults, {len(texts)} texts differ{first}"
        yield Check(not faults, f"{name}: {sum(counts):,} instructions of {targets} targets, {found}")
    yield Check(total >= _AT_LEAST, f"{total:,} instructions in all (target {_AT_LEAST:,})")
    share = 1 - different / total
    yield Check(share >= _EQUAL_SHARE, f"{share:.4%} of the texts are equal (target {_EQUAL_SHARE:.1%})")
