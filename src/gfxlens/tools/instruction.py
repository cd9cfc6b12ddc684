"""Facts about one instruction."""

from collections.abc import Sequence
from functools import cache

from msgspec import Struct

from gfxlens.errors import UnknownNameError, UsageError
from gfxlens.hardware.targets import TARGETS, Target, find_target
from gfxlens.isa.facts import PREDICATES, CoexecCategory, Instruction, MatrixShape, describe
from gfxlens.isa.facts.operation import PAIR
from gfxlens.tools.devices import resolve_targets
from gfxlens.tools.marking import read_only
from gfxlens.wording import listing, suggestion


class InstructionExplanation(Struct):
    mnemonic: str
    unit: str | None
    coexec_category: CoexecCategory
    predicates: dict[str, bool]
    flow: str | None
    space: str | None
    reads_memory: bool
    writes_memory: bool
    bytes_per_lane: int | None
    flops_per_lane: int
    matrix: MatrixShape | None
    targets: list[Instruction]
    """On the target asked for, or else on each one that has the instruction."""


@read_only
def instruction(mnemonic: str, target: str | None = None) -> Instruction:
    """The classes of an instruction, and with a target or a card also its waits, offsets and cycles.

    It goes by the form of the name, and does not check that the target has the instruction.
    """
    facts = describe(mnemonic, _find(target))
    if facts.unit is None and facts.name:
        raise UnknownNameError(f"unknown instruction {mnemonic!r}.{_nearest(facts.name, list(TARGETS.values()))}")
    return facts


def explain_instruction(mnemonic: str, target: str | None) -> InstructionExplanation:
    """Unlike `instruction`, takes only what the decoder knows, so that a typing error does not pass for a fact."""
    chosen = _find(target)
    if chosen and not _mnemonics(chosen):
        raise UnknownNameError(f"the instructions of {chosen.name} are unknown to gfxlens; leave out the target")
    facts = describe(mnemonic, chosen)
    processors = [known for known in TARGETS.values() if not known.is_generic and _mnemonics(known)]
    candidates = [chosen] if chosen else processors
    holders = [one for one in candidates if _has(one, facts.name)]
    if not holders:
        nearest = _nearest(facts.name, candidates)
        if elsewhere := [one.name for one in processors if _has(one, facts.name)]:
            raise UnknownNameError(f"{facts.name} is on {listing(elsewhere, most=4)}, not on {facts.target}.{nearest}")
        raise UnknownNameError(f"unknown instruction {mnemonic!r}.{nearest}")
    return InstructionExplanation(
        mnemonic=facts.name,
        unit=facts.unit,
        coexec_category=facts.coexec_category,
        predicates={name: getattr(facts, name) for name in PREDICATES},
        flow=facts.flow,
        space=facts.space,
        reads_memory=facts.reads_memory,
        writes_memory=facts.writes_memory,
        bytes_per_lane=facts.bytes_per_lane,
        flops_per_lane=facts.flops_per_lane,
        matrix=facts.matrix,
        targets=[describe(facts.name, one) for one in holders],
    )


def _find(name: str | None) -> Target | None:
    if name is None:
        return None
    processors = {one.processor for one in resolve_targets([name])}
    if len(processors) != 1:
        raise UsageError("name one GPU, such as gfx942 or MI300X")
    return find_target(processors.pop())


@cache
def _mnemonics(target: Target) -> frozenset[str]:
    """With dual-issue pairs taken apart. Empty for a target that has no table."""
    from gfxlens.isa.decoder import can_decode, mnemonics

    names = mnemonics(target) if can_decode(target) else ()
    return frozenset(half for name in names if name for half in name.split(PAIR))


def _has(target: Target, name: str) -> bool:
    facts = describe(name, target)
    if facts.matrix and facts.matrix.cycles:  # it may be the other spelling of one that the target has
        return any(name in _mnemonics(other) for other in (target, *TARGETS.values()))
    return facts.unit is not None and _mnemonics(target).issuperset(name.split(PAIR))


def _nearest(name: str, targets: Sequence[Target]) -> str:
    return suggestion(name, {known for target in targets for known in _mnemonics(target)})
