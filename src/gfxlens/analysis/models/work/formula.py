"""What a formula is, and which operator has which."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from gfxlens.analysis.models.records import Certainty
from gfxlens.analysis.models.work.call import Call
from gfxlens.analysis.models.work.tensors import MisfitError
from gfxlens.patterns import on_demand


class Work(NamedTuple):
    sizes: dict[str, int]
    data_type: str | None = None
    flops: int | None = None
    bytes: int | None = None
    certainty: Certainty = "exact"
    uses_matrix_units: bool = True


Function = Callable[[Call], Work]


class Formula(NamedTuple):
    kind: str
    function: Function
    is_wrapper: bool = False
    """It counts only where it calls no other operator of its kind whose work is known."""
    needs_step: bool = False
    """It reads the lengths that the step's marker gives."""
    splits_by_kernel: bool = False
    """Calls with equal arguments may do different work, which only their choice of kernel shows."""

    def work(self, call: Call) -> Work:
        try:
            return self.function(call)
        except MisfitError:
            return Work({})


_FORMULAS: list[tuple[re.Pattern[str], Formula]] = []


def formula(kind: str, *operators: str, **traits: bool) -> Callable[[Function], Function]:
    """Registers a function for the operators whose whole name matches one of these patterns."""

    def register(function: Function) -> Function:
        _FORMULAS.append((on_demand("|".join(operators)), Formula(kind, function, **traits)))
        return function

    return register


@lru_cache(maxsize=1 << 12)
def formula_of(operator: str) -> Formula | None:
    return next((known for pattern, known in _FORMULAS if pattern.fullmatch(operator)), None)
