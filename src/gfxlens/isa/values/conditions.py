"""Instructions that make, combine or obey a condition: SCC, VCC, EXEC and other masks of lanes."""

from typing import Any

import numpy as np

from gfxlens.isa.code import EXEC, SCC, VCC
from gfxlens.isa.statement import Operand
from gfxlens.isa.values.arithmetic import BITWISE, RELATIONS, VIEWS, extended
from gfxlens.isa.values.step import Opaque, Results, Step
from gfxlens.isa.values.value import ARGUMENT, DATA, ITERATION, UNKNOWN, Lanes, Value, packed, unpacked, with_bounds


def compare_scalars(step: Step, relation: str, kind: str) -> Results:
    first, second = _compared(step, step.operands, kind)
    if step.statement.mnemonic.startswith("s_cmpk") and kind == "i32":
        second = extended(second.view(np.uint32), 16)
    return {SCC: _truth(step, RELATIONS[relation](first, second), first, second)}


def test_bit(step: Step, wanted: int) -> Results:
    bits, place = step.long(step.operands[0]), step.long(step.operands[1])
    bit = bits >> (place & np.uint64(32 * step.operands[0].length - 1 & 63)) & np.uint64(1)
    return {SCC: _truth(step, bit == wanted, bits, place)}


def _truth(step: Step, outcome: Lanes, first: Any, second: Any) -> Value:
    if step.depends_on & ARGUMENT:
        outcome = step.machine.scenarios.doubted(outcome, _key(first) + _key(second))
    return Value(outcome.astype(np.uint32), step.depends_on)


def _key(source: Any) -> Any:
    return source[:, :1].astype(np.int64).astype(np.uint32) * np.uint32(31)


def _compared(step: Step, operands: tuple[Operand, ...], kind: str) -> list[Any]:
    return list(map(VIEWS[kind], map(step.long, operands) if kind.endswith("64") else step.words(operands)))


def _is_uniform(source: Any) -> bool:
    return source.shape[1] == 1 or bool((source == source[:, :1]).all())


def compare_lanes(step: Step, relation: str, kind: str) -> Results:
    """A mask even if a source is data: it may then be any lanes, and is a random half in each sample."""
    scenarios, one_lane = step.machine.scenarios, None
    try:
        if relation not in RELATIONS or kind not in VIEWS:
            if not all(step.value(operand).is_uniform for operand in step.operands[-2:]):
                raise Opaque
            outcome, step.depends_on = step.uniform_unknown(0).bits & 256 != 0, step.depends_on | ARGUMENT
        else:
            first, second = _compared(step, step.operands[-2:], kind)
            outcome = RELATIONS[relation](first, second)
            if step.depends_on & ARGUMENT and _is_uniform(first) and _is_uniform(second):
                outcome = scenarios.doubted(outcome, _key(first) + _key(second))
            elif step.depends_on & ARGUMENT and relation in ("eq", "ne", "lg"):
                one_lane = relation
    except Opaque:
        outcome, step.depends_on = scenarios.noise(step.row) >> 31 == 1, ARGUMENT
    results = lanes_result(step, outcome, step.operands[0] if len(step.operands) > 2 else None, one_lane)
    if step.statement.mnemonic.startswith("v_cmpx"):
        results |= {
            EXEC + word: _masked_by_exec(step, word, value) for word, value in enumerate(list(results.values()))
        }
    return results


def _masked_by_exec(step: Step, word: int, value: Value) -> Value:
    old = step.mask.words[word]
    return with_bounds(value.bits & old.bits, value.depends_on | old.depends_on, value.must, value.may)


def lanes_result(step: Step, outcome: Lanes, target: Operand | None, one_lane: str | None = None) -> Results:
    """The bits of the lanes that are off are clear.

    `one_lane` is `eq` or `ne` for a test of equality with an unknown, which singles out about one lane.
    """
    mask, results = step.mask, {}
    words = packed(outcome & mask.active)
    singled = (
        packed(outcome & mask.active | (step.machine.scenarios.lane == mask.first_lane)) if one_lane == "eq" else None
    )
    first = target.first if target and target.length else VCC
    for word, on in enumerate(mask.active_words):
        bits, depends_on = words[:, word : word + 1], step.depends_on | mask.depends_on & ITERATION
        if depends_on & UNKNOWN:
            may = on.may if singled is None else singled[:, word : word + 1]
            results[first + word] = Value(bits, depends_on, (bits & 0, may))
        elif on.bounds:
            known = packed(outcome & mask.may)[:, word : word + 1]
            results[first + word] = Value(bits, depends_on, (known & on.must, known))
        else:
            results[first + word] = Value(bits, depends_on)
    return results


def lanes_of(step: Step, operand: Operand | None) -> Lanes:
    """An operand that is a mask; VCC if there is none."""
    words = range(step.machine.mask_words)
    values = [step.value(operand, word) if operand else step.register(VCC + word) for word in words]
    return unpacked([value.bits[:, :1] for value in values])


def select_lanes(step: Step) -> Results:
    """`v_cndmask`. A stand-in for the lanes that are out of bounds is taken not to be needed."""
    operands = step.operands
    condition = operands[3] if len(operands) > 3 else None
    picks_second = lanes_of(step, condition)
    is_open = step.depends_on & ARGUMENT
    first, second = step.words(operands[1:3])
    if is_open and _is_uniform(first) != _is_uniform(second):
        real_is_second, active = _is_uniform(first), step.mask.active
        is_lost = ~((picks_second == real_is_second) & active).any(axis=1, keepdims=True)
        picks_second = np.where(is_lost, real_is_second, picks_second)
    return step.result(np.where(picks_second, second, first))


def select_scalars(step: Step, first: Operand, second: Operand) -> Results:
    """`s_cselect`, and `s_cmov`, whose second source is its result."""
    is_set, results = step.register(SCC).bits != 0, {}
    condition = step.depends_on
    for dword in range(step.operands[0].length):
        ours, theirs = step.value(first, dword), step.value(second, dword)
        bits, depends_on = np.where(is_set, ours.bits, theirs.bits), condition | ours.depends_on | theirs.depends_on
        if condition & UNKNOWN:
            bounds = ours.must & theirs.must, ours.may | theirs.may
        else:
            bounds = np.where(is_set, ours.must, theirs.must), np.where(is_set, ours.may, theirs.may)
        results[step.operands[0].first + dword] = Value(
            bits, depends_on, bounds if depends_on & UNKNOWN or ours.bounds or theirs.bounds else None
        )
    return results


def combined(name: str, first: Value, second: Value) -> Value:
    """A bitwise operation that keeps what is certain of each bit."""
    function, depends_on = BITWISE[name], first.depends_on | second.depends_on
    bits = function(first.bits, second.bits)
    if not (depends_on & UNKNOWN or first.bounds or second.bounds):
        return Value(bits, depends_on)
    corners = [function(ours, theirs) for ours in (first.must, first.may) for theirs in (second.must, second.may)]
    must = corners[0] & corners[1] & corners[2] & corners[3]
    return with_bounds(bits, depends_on, must, corners[0] | corners[1] | corners[2] | corners[3])


def combine_scalars(step: Step, name: str, register: int) -> Results:
    """Also the `saveexec` and `wrexec` forms, whose second source and result is EXEC."""
    operands, mnemonic = step.operands, step.statement.mnemonic
    target, dwords = operands[0].first, range(2 if mnemonic.endswith("64") else 1)
    if "exec_" in mnemonic:
        old = [step.register(EXEC + dword) for dword in dwords]
        words = [combined(name, _mask_word(step, operands[1], dword), old[dword]) for dword in dwords]
        saved = old if "saveexec" in mnemonic else words
        results = {EXEC + dword: words[dword] for dword in dwords} | {target + dword: saved[dword] for dword in dwords}
    else:
        words = [combined(name, *(_mask_word(step, operand, dword) for operand in operands[1:3])) for dword in dwords]
        results = {target + dword: words[dword] for dword in dwords}
    if register == SCC:
        low, high = words[0], words[-1]
        must, may = (low.must | high.must != 0).astype(np.uint32), (low.may | high.may != 0).astype(np.uint32)
        bits = (low.bits | high.bits != 0).astype(np.uint32)
        results[SCC] = with_bounds(bits, low.depends_on | high.depends_on | ARGUMENT, must, may)
    return results


def _mask_word(step: Step, operand: Operand, dword: int) -> Value:
    """A uniform test is made by combining a flag with EXEC, which must give the flag also in code that is forced."""
    if operand.first == EXEC and dword < step.machine.mask_words and step.operands[0].first == VCC:
        return step.mask.active_words[dword]
    value = step.machine.source(operand, step.row, step.block, step.age, dword)
    return step.uniform_unknown(operand.first + dword) if value.depends_on & DATA else value
