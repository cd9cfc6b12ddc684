"""Image instructions. If their data and addresses do not fit each other, LLVM prints default sizes for both.

Compilers write no such instructions, and following LLVM there would make each operand depend on all the modifiers.
"""

from collections.abc import Callable

from scripts.decoder_tables.subject import Subject
from scripts.decoder_tables.tokens import is_operand

_SECOND_CHANNEL = 1 << 9


def fit_dimension(subject: Subject, generation: int) -> None:
    """Moves the base to a dimension that fits its words of addresses: there, another channel widens the data."""
    for dimension in range(8):
        base = subject.base | dimension << (3 if generation == 10 else 2)
        if len({subject.tokens(probe).get("0") for probe in (base, base ^ _SECOND_CHANNEL)} - {None}) == 2:
            subject.base = base
            return


def allowed_bits(masks: dict[str, int]) -> Callable[[str], int]:
    """By piece, the bits that it may depend on. `masks` are those seen at the base."""
    data_size = sum(masks.get(modifier, 0) for modifier in ("dmask", "d16", "tfe"))
    address_size = sum(masks.get(modifier, 0) for modifier in ("dim", "a16"))
    data = (masks.get("0", 0) | data_size) & ~address_size
    return lambda name: data if name == "0" else ~data if is_operand(name) else -1
