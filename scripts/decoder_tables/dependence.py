"""Finds which bits each piece of an instruction's text depends on."""

import random
from collections import defaultdict
from functools import cache, reduce
from graphlib import TopologicalSorter
from itertools import pairwise
from operator import or_

from scripts.decoder_tables import images
from scripts.decoder_tables.subject import Subject
from scripts.decoder_tables.tokens import Tokens, is_operand

MAX_INDEX_BITS = 16
_SAMPLES = 40
_SGPR_BITS = 7


def piece_masks(subject: Subject) -> dict[str, int]:
    """By piece, in the order of the text.

    Flipping each bit of the base shows most of it. Some bits count only together with others, so random instructions
    follow: where a piece changes although its known bits are held, the bits are flipped again there.
    """
    base, masks = subject.base, defaultdict[str, int](int)
    orders: dict[tuple[str, ...], None] = {}

    @cache
    def tokens(instruction: int) -> Tokens:
        found = subject.tokens(instruction)
        orders[tuple(found)] = None
        return found

    def flips(instruction: int, bits: list[int]) -> dict[str, int]:
        before, changes = tokens(instruction), defaultdict[str, int](int)
        for bit in bits:
            if after := tokens(instruction ^ 1 << bit):
                for name, _ in before.items() ^ after.items():
                    changes[name] |= 1 << bit
        return changes

    masks |= flips(base, subject.free_bits)
    allowed = images.allowed_bits(masks) if subject.encoding.name == "IMAGE" else lambda _: -1
    masks |= {name: mask & allowed(name) for name, mask in masks.items()}
    movable = [bit for bit in subject.free_bits if tokens(base ^ 1 << bit)]
    movable_mask, chance = sum(1 << bit for bit in movable), random.Random(0)
    samples = (base ^ chance.getrandbits(32 * subject.words) & movable_mask for _ in range(8 * _SAMPLES))
    for _, sample in zip(range(_SAMPLES), filter(tokens, samples), strict=False):
        for name in tokens(sample) | tokens(base):
            held = base ^ (sample ^ base) & masks[name]
            if tokens(held).get(name) != tokens(sample).get(name):
                wider = masks[name] | flips(sample, movable)[name] & allowed(name)
                if wider.bit_count() <= MAX_INDEX_BITS or not masks[name]:
                    masks[name] = wider
    # An aligned run of SGPRs ignores the lowest bits of its field, but the odd code of `null` does not.
    silent = movable_mask & ~reduce(or_, masks.values(), 0)
    for name, mask in masks.items():
        if is_operand(name) and mask.bit_count() < _SGPR_BITS:
            masks[name] |= (mask >> 1 | mask >> 2) & silent
    order = TopologicalSorter[str]({"mnemonic": ()})
    for names in orders:
        for before, after in pairwise(names):
            order.add(after, before)
    return {name: masks[name] for name in order.static_order()}
