"""A floating-point atomic is done by retrying a compare-and-swap."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gfxlens.analysis.code import CodeMap
from gfxlens.analysis.heat import Heat
from gfxlens.hardware.targets import Target
from gfxlens.isa.code import distinct
from gfxlens.isa.traits import Trait
from gfxlens.rules.rule import Explanation, Finding, Rule
from gfxlens.rules.subjects import CodeSubject
from gfxlens.wording import count

EXPLANATION = Explanation(
    name="atomic-cas-loop",
    summary="A float atomic emulated with compare-and-swap",
    what="A short loop does floating-point arithmetic and a compare-and-swap, which is how compilers emulate an "
    "atomic. It is a warning for an addition in device memory that this target has an instruction for, where the tries "
    "take about a fifth of the kernel. Loops without such arithmetic, such as locks and hash tables, do not count.",
    why="Each try is a round trip to memory, and of the lanes that aim at one address only one succeeds each time. A "
    "hardware atomic is sent once and need not be waited for.",
    fix="Build with `-munsafe-fp-atomics` or call `unsafeAtomicAdd`. Where there is no instruction, reduce within the "
    "wave or workgroup first.",
    ignore="The memory is fine-grained, where hardware float atomics can be dropped silently, or the atomic runs "
    "rarely.",
)
_LONGEST_RETRY_LOOP = 40
_TRY_SLOTS, _WARNED_SHARE = 100, 0.2  # a load and a swap, each a round trip to L2, in instructions' time


class Retry(NamedTuple):
    is_avoidable: bool
    operation: str
    row: int


def _has_atomic_add(target: Target, kind: str) -> bool:
    """gfx908's instruction cannot return the old value, so a loop there may be unavoidable."""
    from_cdna2 = target.architecture in ("CDNA2", "CDNA3", "CDNA4", "GFX12.5")
    return {"v_add_f32": from_cdna2 or target.generation >= 11, "v_add_f64": from_cdna2}.get(kind, False)


def _survey(code_map: CodeMap) -> dict[int, list[Retry]]:
    flow, found = code_map.flow, defaultdict(list)
    swaps = flow.rows(Trait.COMPARE_SWAP)
    if not len(swaps) or not len(flow.loops):
        return {}
    is_retry = (flow.per_loop(swaps) > 0) & (flow.loop_instructions <= _LONGEST_RETRY_LOOP)
    rows = flow.block_rows(np.flatnonzero(np.append(is_retry, False)[flow.loops.of_block]))
    opcodes = flow.code.opcode[rows]
    is_arithmetic = np.zeros(len(flow.code.mnemonics), np.bool_)
    is_arithmetic[[opcode for opcode in distinct(opcodes).tolist() if flow.traits.facts(opcode).flops_per_lane]] = True
    rows, arithmetic = rows[is_arithmetic[opcodes]], defaultdict(list)
    for loop, opcode in zip(flow.loop_of(rows).tolist(), flow.code.opcode[rows].tolist(), strict=True):
        arithmetic[loop].append(flow.code.mnemonics[opcode])
    for function, loop, own in code_map.by_loop(swaps):
        if operations := arithmetic.get(loop):
            in_lds = flow.traits.bits[flow.code.opcode[own[0]]] & Trait.LDS
            avoidable = len(operations) == 1 and not in_lds and _has_atomic_add(flow.code.target, operations[0])
            found[function].append(Retry(bool(avoidable), operations[-1], own.item(0)))
    return found


def check(subject: CodeSubject) -> Iterator[Finding]:
    if retries := subject.code.hits(_survey):
        worst = max(retries, key=lambda retry: retry.is_avoidable)
        rows = [retry.row for retry in retries if retry.is_avoidable == worst.is_avoidable]
        if not (loss := Heat(subject.code, subject.kernel.wave_size).loss(rows, _TRY_SLOTS)):
            return
        native = f", although {subject.kernel.processor} has an atomic for it" if worst.is_avoidable else ""
        yield Finding(
            severity="warning" if worst.is_avoidable and loss.code_share >= _WARNED_SHARE else "note",
            message=f"An atomic {worst.operation} is retried with compare-and-swap{native} "
            f"({count(len(retries), 'such loop')}).",
            evidence={"cas_loops": len(retries)},
            advice="Build with -munsafe-fp-atomics, or call unsafeAtomicAdd, unless the memory is fine-grained."
            if worst.is_avoidable
            else "Reduce within the wave or workgroup first, so that fewer lanes contend.",
            address=loss.address,
            addresses=subject.code.map.addresses([retry.row for retry in retries]),
            code_share=loss.code_share,
            warns_when_hot=worst.is_avoidable,
        )


RULE = Rule(EXPLANATION, check, measure="cas_loops", has_one_cure=True)
