"""The machine code of a program, as rules and reports look at it: surveyed whole, then read kernel by kernel."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from msgspec import Struct

from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.program import Program
from gfxlens.isa.code import NO_ADDRESS, Code, Rows, distinct, without
from gfxlens.isa.flow import Flow
from gfxlens.isa.loops import NO_LOOP
from gfxlens.isa.scratch import scratch_rows
from gfxlens.isa.traits import Trait

T = TypeVar("T")


class CodeMap:
    """One section of code, or those of several code objects in a row, and the kernels in it."""

    def __init__(self, flow: Flow, names: dict[int, str]) -> None:
        self.flow = flow
        self.names = names
        """Of functions, by address."""
        self.kernels: dict[int, Kernel] = {}
        """The kernel that each function is, by the function's number."""
        self._error_paths: dict[int, bool] = {}
        self._surveys: dict[object, Any] = {}

    def surveyed(self, survey: Callable[["CodeMap"], T]) -> T:
        """A survey runs once over the whole section, with numpy, however many kernels ask."""
        if survey not in self._surveys:
            self._surveys[survey] = survey(self)
        result: T = self._surveys[survey]
        return result

    def address(self, row: int) -> int:
        return int(self.flow.code.address[row])

    def addresses(self, rows: Rows | list[int]) -> tuple[int, ...]:
        return tuple(self.flow.code.address[rows].tolist())

    def name_of(self, function: int) -> str:
        """Empty if its symbol was stripped."""
        return self.names.get(self.address(self.flow.function_start[function]), "")

    def is_error_path(self, function: int) -> bool:
        """A function that never returns, or the runtime's code for printf and assertions: its speed is no concern."""
        if function not in self._error_paths:
            rows = self.flow.function_rows(function)
            opcodes = distinct(self.flow.code.opcode[rows]).tolist()
            returns = any(self.flow.traits.facts(opcode).flow == "indirect" for opcode in opcodes)
            self._error_paths[function] = not returns or self.name_of(function).startswith(("__ockl_", "__assert"))
        return self._error_paths[function]

    def by_loop(self, rows: Rows, at_least: int = 1) -> Iterator[tuple[int, int, Rows]]:
        """The function, loop and rows, for each loop that is the innermost of enough of these rows."""
        loops = self.flow.loop_of(rows)
        order = np.argsort(loops, kind="stable")
        numbers = np.bincount(loops + 1, minlength=1)
        stops = numbers.cumsum().tolist()
        for loop in np.flatnonzero(numbers[1:] >= at_least).tolist():
            yield int(self.flow.loop_function[loop]), loop, rows[order[stops[loop] : stops[loop + 1]]]

    @cached_property
    def scratch(self) -> Rows:
        # Objdump text does not say whether there is scratch.
        return scratch_rows(self.flow, [at for at, kernel in self.kernels.items() if kernel.scratch_bytes != 0])

    @cached_property
    def loads(self) -> Rows:
        """From device memory, scratch apart."""
        return without(self.flow.rows(Trait.LOAD, but_not=Trait.SCRATCH), self.scratch)


class KernelCode(Struct):
    map: CodeMap
    function: int
    reached: dict[int, int]
    """The kernel and the functions that it calls, each with a loop from which it is called, or NO_LOOP."""
    shift: int = 0
    """What was added to its addresses, to map it together with other code objects."""

    def hits(self, survey: Callable[[CodeMap], dict[int, list[T]]]) -> list[T]:
        """What a survey found, by function, in this kernel and all that it calls, error paths apart."""
        if not (found := self.map.surveyed(survey)):
            return []
        if len(self.reached) == 1:
            return found.get(self.function) or []
        return [
            hit
            for function in self.reached
            if function in found and (function == self.function or not self.map.is_error_path(function))
            for hit in found[function]
        ]

    @property
    def only_fails(self) -> bool:
        """It can only end in a trap, as do the stubs that libraries build for targets that they do not support."""
        return self.function in self.map.surveyed(_only_failing)

    def is_repeated(self, function: int, loop: int) -> bool:
        return loop != NO_LOOP or self.reached[function] != NO_LOOP


def _only_failing(code_map: CodeMap) -> set[int]:
    flow = code_map.flow
    stops = flow.rows(Trait.NO_FALL_THROUGH, but_not=Trait.BRANCH)
    ends = flow.per_function(stops[flow.traits.matching("s_endpgm")[flow.code.opcode[stops]]]).tolist()
    endless = (function for function in code_map.kernels if not ends[function])
    return {function for function in endless if function in flow.calls or len(flow.named(function, "s_trap"))}


class Placed(NamedTuple):
    """One program's share of a decoded section."""

    functions: dict[str, tuple[int, int]]
    """Address and size by symbol."""
    kernels: Sequence[Kernel]
    shift: int = 0


def map_code(program: Program, kernels: Sequence[Kernel]) -> list[KernelCode | None]:
    """The code of each kernel; None where the target is unknown or the kernel has no code."""
    located: list[KernelCode | None] = [None] * len(kernels)
    for code, functions in program.sections({kernel.symbol for kernel in kernels}):
        (here,) = map_section(code, [Placed(functions, kernels)])
        located = [new or old for new, old in zip(here, located, strict=True)]
    return located


def map_section(
    code: Code, parts: Sequence[Placed], gaps: Sequence[tuple[int, int]] = ()
) -> list[list[KernelCode | None]]:
    """For each kernel of each part. `gaps` has the address and size of what lies between the parts."""
    flow = Flow(code, [*(extent for part in parts for extent in part.functions.values()), *gaps])
    names = {address: name for part in parts for name, (address, _) in part.functions.items()}
    code_map = CodeMap(flow, names)
    addresses = [part.functions.get(kernel.symbol, (NO_ADDRESS,))[0] for part in parts for kernel in part.kernels]
    functions = iter(flow.function_of(flow.row_at(np.array(addresses, np.int64))).tolist())

    def located(kernel: Kernel, function: int, shift: int) -> KernelCode | None:
        if function < 0:
            return None
        code_map.kernels[function] = kernel
        return KernelCode(code_map, function, flow.reached_from(function), shift)

    return [[located(kernel, next(functions), part.shift) for kernel in part.kernels] for part in parts]
