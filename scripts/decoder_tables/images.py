"""Image instructions. If their data and addresses do not fit each other, LLVM prints default sizes for both.

Compilers write no such instructions, and following LLVM there would make each operand depend on all the modifiers.
"""

from scripts.decoder_tables.subject import Subject
from scripts.decoder_tables.tokens import is_operand, role

_SECOND_CHANNEL = 1 << 9


def fit_dimension(subject: Subject, generation: int) -> None:
    """Moves the base to a dimension that fits its words of addresses: there, another channel widens the data."""
    for dimension in range(8):
        base = subject.base | dimension << (3 if generation == 10 else 2)
        if len({subject.tokens(probe).get("0") for probe in (base, base ^ _SECOND_CHANNEL)} - {None}) == 2:
            subject.base = base
            return


def _bits_of(masks: dict[str, int], *modifiers: str) -> int:
    return sum(masks.get(modifier, 0) for modifier in modifiers)


def address_sizes(base: int, masks: dict[str, int]) -> list[int]:
    """The base with every setting of the modifiers that decide how many addresses there are."""
    instructions, mask = [base], _bits_of(masks, "dim", "a16")
    for bit in range(mask.bit_length()):
        if mask >> bit & 1:
            instructions += [instruction ^ 1 << bit for instruction in instructions]
    return instructions


def corrected(masks: dict[str, int], seen_at_base: dict[str, int]) -> dict[str, int]:
    """The data depends on its own modifiers only, and each address on all of its own."""
    data_size, address_size = _bits_of(masks, "dmask", "d16", "tfe"), _bits_of(masks, "dim", "a16")
    data = (seen_at_base.get("0", 0) | data_size) & ~address_size
    others = {name: mask & ~(data | data_size) for name, mask in masks.items() if is_operand(name)}
    addresses = {name: mask | address_size for name, mask in others.items() if role(name) == 1}
    return masks | others | addresses | {"0": data}
