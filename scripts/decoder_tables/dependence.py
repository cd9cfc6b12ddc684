"""Finds which bits each piece of an instruction's text depends on."""

import random
from collections import defaultdict
from functools import cache, reduce
from graphlib import TopologicalSorter
from itertools import islice, pairwise
from operator import or_

from scripts.decoder_tables import images
from scripts.decoder_tables.subject import Subject
from scripts.decoder_tables.tokens import Tokens, is_operand

MAX_INDEX_BITS = 16
_SAMPLES = 40
_SGPR_BITS = 7
_IS_VGPR = 0x100


def piece_masks(subject: Subject) -> dict[str, int]:
    """By piece, in the order of the text.

    Flipping each bit of the base shows most of it. Some bits count only together with others, so that is done again
    with VGPRs as sources, and at each random instruction where a piece changes although its known bits are held.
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

    seen_at_base = flips(base, subject.free_bits)
    masks |= seen_at_base
    movable = [bit for bit in subject.free_bits if tokens(base ^ 1 << bit)]
    movable_mask, chance = sum(1 << bit for bit in movable), random.Random(0)
    is_image = subject.encoding.name == "IMAGE"
    with_vgprs = base | sum(_IS_VGPR << bit for bit in subject.vector_sources) & movable_mask
    for telling in filter(tokens, images.address_sizes(base, masks) if is_image else [with_vgprs]):
        for name, mask in flips(telling, movable).items():
            masks[name] |= mask
    samples = (base ^ chance.getrandbits(32 * subject.words) & movable_mask for _ in range(8 * _SAMPLES))
    for sample in islice(filter(tokens, samples), _SAMPLES):
        for name in tokens(sample) | tokens(base):
            held = base ^ (sample ^ base) & masks[name]
            if not (is_image and is_operand(name)) and tokens(held).get(name) != tokens(sample).get(name):
                wider = masks[name] | flips(sample, movable)[name]
                if wider.bit_count() <= MAX_INDEX_BITS or not masks[name]:
                    masks[name] = wider
    if is_image:
        masks |= images.corrected(masks, seen_at_base)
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
