"""A sample of five released libraries against llvm-objdump. bench/decoder_agreement.py compares far more."""

import random
from collections import defaultdict

import numpy as np
import pytest
from support.objdump import code_objects, decoded, differences, disassemble, effect_differences, text_bytes


@pytest.mark.parametrize(
    ("name", "targets", "per_target", "max_bytes"),
    [
        ("jax", 27, 1, 16_000),
        ("rocrand", 6, 1, 16_000),
        ("rocsparse", 6, 1, 16_000),
        ("ggml", 3, 3, 24_000),
        ("aiter", 2, 10, 24_000),
    ],
)
def test_agrees_with_objdump(library, llvm, name, targets, per_target, max_bytes):
    by_target = defaultdict(list)
    for one in code_objects(library(name)):
        if text_bytes(one) > 4_000:
            by_target[one.constants.name].append(one)
    assert len(by_target) == targets
    draw = random.Random(0)
    for target, candidates in by_target.items():
        for one in draw.sample(candidates, per_target):
            lines = disassemble(llvm("llvm-objdump"), one, max_bytes)
            assert len(lines) > 400
            code = decoded(one)
            assert differences(code, lines).keys() <= {"halves"}, (target, one.blob.place.source)
            for wave_size in (32, 64):
                assert effect_differences(code, wave_size, np.arange(len(lines))) == []
