"""One kernel's own code, evaluated for the lanes of its waves."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gfxlens.analysis.code import CodeMap, KernelCode
from gfxlens.analysis.heat import Heat
from gfxlens.binaries.kernel import USUAL_WORKGROUP_SIZE, Kernel
from gfxlens.binaries.program import Program
from gfxlens.hardware.cache_lines import line_bytes
from gfxlens.hardware.geometry import Dim3
from gfxlens.hardware.lds_banks import BankRules, bank_rules
from gfxlens.hardware.targets import MAX_WORKGROUP_SIZE
from gfxlens.isa.code import Rows, without
from gfxlens.isa.entry import Entry
from gfxlens.isa.graph import FunctionGraph
from gfxlens.isa.reaching import Reaching
from gfxlens.isa.traits import Trait
from gfxlens.isa.values.accesses import Access, accesses
from gfxlens.isa.values.costs import LdsCost, MemoryCost, ShapeRows, lds_cost, memory_cost
from gfxlens.isa.values.evaluator import Evaluator
from gfxlens.isa.values.reach import Reaches
from gfxlens.isa.values.rough import RoughEvaluator
from gfxlens.isa.values.scenarios import Scenario, Scenarios, is_from_pointer_argument
from gfxlens.isa.values.shapes import Shapes, candidates, guess_shapes, probe, scenarios_for
from gfxlens.isa.weights import issue_cycles


class KernelFlow:
    """What all evaluations of a kernel share. Raises TooLarge."""

    def __init__(self, program: Program, kernel: Kernel, code: KernelCode) -> None:
        self.kernel, flow = kernel, code.map.flow
        has_packed_ids = flow.code.target.has_packed_ids
        unstated = Entry(has_packed_ids=has_packed_ids, workitem_dimensions=3 if has_packed_ids else 1)
        self.entry = program.entry(kernel.symbol) or unstated
        first_row, stop_row = flow.function_start[code.function : code.function + 2].tolist()
        row = flow.row_at(flow.code.address[[first_row]] + self.entry.start_offset_bytes).item(0)
        graph = FunctionGraph(flow, code.function, row if first_row <= row < stop_row else None)
        self.reaching = Reaching(graph, kernel.wave_size, code.map.scratch)
        self.heat = Heat(code, kernel.wave_size, issue_cycles(graph, kernel.wave_size))
        self.weights = self.heat.weights(code.function)
        surveyed = map(code.map.surveyed, (_lds_rows, _memory_rows))
        self.access_rows = [graph.own(rows) for rows in surveyed]
        """Of LDS, and of device memory apart from scratch and images."""


class KernelLanes:
    """`launch` is the workgroup's shape, or only its number of threads, if either is known.

    Without `every_wave`, the first and the last stand for all. `rough_rows` takes the place of `access_rows`, and asks
    for the rough evaluation.
    """

    def __init__(
        self,
        shared: KernelFlow,
        launch: Dim3 | int | None,
        *,
        every_wave: bool = False,
        rough_rows: list[Rows] | None = None,
    ) -> None:
        self.kernel, self.reaching, self.weights = shared.kernel, shared.reaching, shared.weights
        self.flow, self._entry, self._every_wave = self.reaching.graph.flow, shared.entry, every_wave
        self.line_bytes = line_bytes(self.flow.code.target)
        self._rows = rough_rows or shared.access_rows
        self._evaluator_type = RoughEvaluator if rough_rows else Evaluator
        self.shapes = self._evaluate_likely_shapes(launch)
        rows_of = self.evaluator.scenarios.rows_of
        self.shape_rows = ShapeRows(
            *([rows_of[shape] for shape in own] for own in (self.shapes.plausible, self.shapes.all))
        )

    def _evaluate_likely_shapes(self, launch: Dim3 | int | None) -> Shapes:
        kernel = self.kernel
        if kernel.required_workgroup_size:
            launch = Dim3(*kernel.required_workgroup_size)
        elif kernel.producer == "triton":
            launch = Dim3(kernel.occupancy.workgroup_size)
        if isinstance(launch, Dim3) and min(launch) > 0 and launch.total <= MAX_WORKGROUP_SIZE:
            return self._evaluate(Shapes([launch], "stated"))
        bound = kernel.max_workgroup_size or MAX_WORKGROUP_SIZE
        stated = launch if isinstance(launch, int) and 0 < launch <= MAX_WORKGROUP_SIZE else None
        threads = stated or (bound if 0 < bound < MAX_WORKGROUP_SIZE else USUAL_WORKGROUP_SIZE)
        if self._entry.workitem_dimensions == 1:
            sizes = [threads] if stated or threads % (2 * kernel.wave_size) else [threads, threads // 2]
            return self._evaluate(Shapes([Dim3(size) for size in sizes], "stated" if stated else "usual"))
        tried = candidates(threads)
        self._evaluate(Shapes(tried, "usual"), probe(kernel.wave_size))
        shapes = guess_shapes(self.flow, [*self._lds, *self._memory], threads, kernel.static_lds_bytes or 0)
        return shapes if set(tried).issuperset(shapes.all) else self._evaluate(shapes)

    def _evaluate(self, shapes: Shapes, further: Sequence[Scenario] = ()) -> Shapes:
        wave_size = self.kernel.wave_size
        scenarios = [*scenarios_for(shapes.all, wave_size, every_wave=self._every_wave), *further]
        self.evaluator = self._evaluator_type(self.reaching, Scenarios(scenarios, wave_size, self._entry))
        self._lds, self._memory = (list(accesses(self.evaluator, rows)) for rows in self._rows)
        return shapes

    @cached_property
    def reaches(self) -> Reaches:
        return Reaches(self.evaluator, self.shape_rows.plausible[0])

    @cached_property
    def lds(self) -> list[tuple[Access, LdsCost | None]]:
        costs: dict[tuple[object, ...], LdsCost | None] = {}
        found: list[tuple[Access, LdsCost | None]] = []
        for access in self._lds:
            _, parts, base = access
            rules = self.bank_rules(access)
            if not (base and parts and rules):
                found.append((access, None))
                continue
            key = base, id(rules), parts.width_bytes, parts.offsets[0] % 4, parts.offsets[-1] - parts.offsets[0]
            if key not in costs:
                costs[key] = lds_cost(base, parts, rules, self.shape_rows)
            found.append((access, costs[key]))
        return found

    @cached_property
    def memory(self) -> list[tuple[Access, MemoryCost | None]]:
        """The accesses to device memory, scratch and images apart."""
        found: list[tuple[Access, MemoryCost | None]] = []
        for access in self._memory:
            _, parts, base = access
            cost = (
                memory_cost(base, parts, self.line_bytes, self.shape_rows)
                if base and parts and self._is_to_memory(access)
                else None
            )
            found.append((access, cost))
        return found

    def _is_to_memory(self, access: Access) -> bool:
        """A flat address may be of scratch or LDS, if the kernel has any and the pointer is no argument."""
        is_flat = self.flow.traits.bits.item(self.flow.code.opcode.item(access.row)) & Trait.FLAT
        is_rough = self._evaluator_type is RoughEvaluator  # which leaves out the high word that would tell
        if not is_flat or is_rough or self.kernel.scratch_bytes == self.kernel.static_lds_bytes == 0:
            return True
        return access.base is not None and is_from_pointer_argument(access.base.addresses.item(0))

    def bank_rules(self, access: Access) -> BankRules | None:
        """None for atomics, whose lanes do not share a word, and for transposing reads, which have no source."""
        opcode = self.flow.code.opcode.item(access.row)
        facts = self.flow.traits.facts(opcode)
        if access.parts is None or facts.is_atomic or "_tr" in self.flow.code.mnemonics[opcode]:
            return None
        target, width_bytes = self.flow.code.target, access.parts.width_bytes
        return bank_rules(target, self.kernel.wave_size, width_bytes, is_write=facts.writes_memory)


def _lds_rows(code_map: CodeMap) -> Rows:
    return code_map.flow.rows(Trait.LDS)


def _memory_rows(code_map: CodeMap) -> Rows:
    flow = code_map.flow
    opcodes = np.flatnonzero(np.bincount(flow.code.opcode, minlength=1)).tolist()
    is_memory = np.zeros(len(flow.code.mnemonics), np.bool_)
    is_memory[opcodes] = [flow.traits.facts(opcode).space in ("global", "buffer", "flat") for opcode in opcodes]
    return without(np.flatnonzero(is_memory[flow.code.opcode]), code_map.scratch)
