"""Loops that wait for each load before they issue the next, and what keeps the loads apart."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from gfxlens.analysis.code import CodeMap
from gfxlens.isa.code import Rows, without
from gfxlens.isa.dataflow import register_masks
from gfxlens.isa.flow import Flow
from gfxlens.isa.statement import parse
from gfxlens.isa.traits import Trait

Obstacle = Literal["barrier", "scratch", "lane_branch", "uniform_branch", "store", "lds_write", "order", "record"]

FEWEST = 4
MOST_INSTRUCTIONS_EACH = 50
_BETWEEN: tuple[tuple[Obstacle, str], ...] = (
    ("barrier", "s_barrier"),
    ("lane_branch", "s_cbranch_exec"),
    ("uniform_branch", "s_cbranch_(scc|vcc)"),
    ("store", "(global|flat|buffer)_(store|atomic)"),
    ("lds_write", "ds_(write|store)"),
)


class SerialLoop(NamedTuple):
    rows: Rows
    """Of the loads that are alone in flight."""
    loads: int
    loop: int
    is_record: bool = False
    """They are fields of one record, each behind a test of the last."""


def survey(code_map: CodeMap) -> dict[int, list[SerialLoop]]:
    flow, found = code_map.flow, defaultdict(list)
    loads = flow.per_loop(code_map.loads)
    suspects = [
        (function, loop, rows, _leading_to(flow, loop, rows))
        for function, loop, rows in code_map.by_loop(_alone_in_flight(code_map), at_least=FEWEST)
        if 2 * len(rows) >= loads[loop] and flow.loop_instructions[loop] <= MOST_INSTRUCTIONS_EACH * len(rows)
    ]
    if not suspects:
        return {}
    masks = register_masks(flow.code, np.concatenate([body for *_, body in suspects]))
    for function, loop, rows, body in suspects:
        chasing, tested = _dependent(flow, body, masks)
        alone = without(rows, chasing + tested)
        if len(alone) >= FEWEST and 2 * len(alone) >= loads[loop]:
            found[function].append(SerialLoop(alone, int(loads[loop]), loop))
        elif len(tested) >= FEWEST - 1 and len(fields := _fields_of_one_record(flow, rows)) >= FEWEST:
            found[function].append(SerialLoop(fields, int(loads[loop]), loop, is_record=True))
    return found


def obstacle(code_map: CodeMap, serial: SerialLoop) -> Obstacle:
    """What most often lies between one load and the next."""
    if serial.is_record:
        return "record"
    flow, first, stop = code_map.flow, serial.rows[0], serial.rows[-1]
    opcodes, scratch = flow.code.opcode[first:stop], code_map.scratch
    is_scratch = np.zeros(len(opcodes), np.bool_)
    is_scratch[scratch[slice(*scratch.searchsorted([first, stop]))] - first] = True
    marks = [flow.traits.matching(pattern)[opcodes] & ~is_scratch for _, pattern in _BETWEEN]
    kinds: list[Obstacle] = ["scratch", *(kind for kind, _ in _BETWEEN)]
    between = np.logical_or.reduceat([is_scratch, *marks], serial.rows[:-1] - first, axis=1)
    if 2 * np.count_nonzero(is_scratch) >= len(serial.rows):  # a wait for any of those drains the loads too
        return "scratch"
    if 3 * between[1].sum() >= between.shape[1] or np.count_nonzero(marks[0]) >= len(serial.rows):
        return "barrier"
    [(commonest, _)] = Counter(np.where(between.any(axis=0), between.argmax(axis=0), -1).tolist()).most_common(1)
    return "order" if commonest < 0 else kinds[int(commonest)]


def _alone_in_flight(code_map: CodeMap) -> Rows:
    """The loads that are the only one between two full waits."""
    flow = code_map.flow
    loads, starts, waits = code_map.loads, flow.function_start, flow.rows(Trait.WAIT)
    counts = flow.code.operands.waits(waits).get("loadcnt" if flow.code.target.generation >= 12 else "vmcnt")
    if counts is None:
        return waits[:0]
    walls = np.sort(np.concatenate([waits[counts == 0], starts]))
    loads_before = loads.searchsorted(walls)
    is_single = np.diff(loads_before, prepend=0) == 1
    is_single[walls.searchsorted(starts)] = False
    alone: Rows = loads[loads_before[is_single] - 1]
    swaps = flow.rows(Trait.COMPARE_SWAP, but_not=Trait.LDS)
    if len(swaps) and len(alone):  # the load that starts an emulated atomic is part of that
        first = loads[loads.searchsorted(swaps) - 1]
        alone = without(alone, first[flow.function_of(first) == flow.function_of(swaps)])
    return alone


def _leading_to(flow: Flow, loop: int, loads: Rows) -> Rows:
    """The loop's instructions with vector operands, up to the last of these loads."""
    body = flow.loop_rows(loop)
    return body.compress((body <= loads[-1]) & flow.traits.is_vector[flow.code.opcode[body]])


def _dependent(flow: Flow, body: Rows, masks: Iterator[tuple[int, int]]) -> tuple[list[int], list[int]]:
    """The loads that need what the load before fetched: for their address, and to know whether they run at all.

    Takes the body's share of `masks`.
    """
    is_load = (flow.traits.bits[flow.code.opcode[body]] & Trait.LOAD).tolist()
    rows = zip(is_load, flow.code.opcode[body].tolist(), flow.block_of(body).tolist(), masks, strict=False)
    derived, tested_in, chasing, tested = 0, None, [], []
    for index, (loads, opcode, block, (written, read)) in enumerate(rows):
        if loads:
            if read & derived:
                chasing.append(body.item(index))
            elif tested_in not in (None, block):
                tested.append(body.item(index))
            derived, tested_in = written, None
        elif read & derived:
            derived |= written
            if not written and flow.code.mnemonics[opcode].startswith(("v_cmp", "v_readfirstlane")):
                tested_in = block
        else:
            derived &= ~written
    return chasing, tested


def _fields_of_one_record(flow: Flow, loads: Rows) -> Rows:
    """The most loads that name the same address registers, each with an offset of its own within 128 bytes."""
    by_base = defaultdict[object, list[tuple[int, int]]](list)
    for row in loads.tolist():
        load = parse(flow.code.operands.text(row, flow.code.target.default_wave_size))[0]
        by_base[load.operands[1:]].append((load.integer("offset"), row))
    fields = max(by_base.values(), key=len)
    fields.sort()
    is_one_record = fields[-1][0] - fields[0][0] <= 128 and all(low[0] < high[0] for low, high in pairwise(fields))
    return np.sort([row for _, row in fields]) if is_one_record else loads[:0]
