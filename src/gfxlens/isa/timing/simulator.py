"""A compute unit running a loop, until it settles.

Its four SIMDs run the same code, so one is followed, and each of its accesses holds LDS and the path to memory for
the other three as well. There is no register scoreboard: on CDNA, dependences show in the code as waits and `s_nop`.
"""

import heapq
from collections import deque
from functools import lru_cache
from typing import NamedTuple

from gfxlens.isa.timing import constants
from gfxlens.isa.timing.constants import Memory
from gfxlens.isa.timing.steps import Kind, Step

# Queues take some dozens of accesses to fill, so a short loop is run for more iterations than a long one.
_SETTLING_STEPS, _MOST_ITERATIONS = 200, 16
_VECTOR, _SCALAR, _MATRIX, _EXCLUSIVE, _LDS = Kind.VECTOR, Kind.SCALAR, Kind.MATRIX, Kind.EXCLUSIVE, Kind.LDS
_MEMORY, _SCRATCH, _SCALAR_LOAD, _WAIT = Kind.MEMORY, Kind.SCRATCH, Kind.SCALAR_LOAD, Kind.WAIT
_OF_MATRIX_UNIT, _OF_MEMORY = (_MATRIX, _EXCLUSIVE), (_MEMORY, _SCRATCH)


class Residency(NamedTuple):
    waves: int
    """On the SIMD that is followed."""
    simds: float
    """How many such SIMDs make up the CU's waves: four, unless they are spread unevenly."""
    workgroup_waves: int
    """How many of the SIMD's waves meet at a barrier."""
    is_staggered: bool


class Run(NamedTuple):
    """For one wave and one iteration."""

    cycles: float
    lds_wait_cycles: float
    """With those for scalar loads, which share the counter."""


class _Wave:
    __slots__ = ("index", "iterations", "lds_results", "memory_results", "owes_barrier", "priority", "workgroup")

    def __init__(self, index: int, workgroup: "_Workgroup", *, owes_barrier: bool) -> None:
        self.index, self.workgroup, self.owes_barrier = index, workgroup, owes_barrier
        self.iterations = self.priority = 0
        # When each of its latest operations ends. They end in order, and the counters hold no more than these.
        self.memory_results, self.lds_results = (
            deque([0.0] * most, maxlen=most) for most in map(constants.MOST_IN_FLIGHT.__getitem__, ("vmcnt", "lgkmcnt"))
        )


class _Workgroup:
    def __init__(self, waves: int) -> None:
        self.waves = waves
        self.at_barrier: list[int] = []


def unit_cycles(steps: tuple[Step, ...], residency: Residency, memory: Memory) -> dict[str, float]:
    """For how long each unit is held while every resident wave runs one iteration."""
    held = dict.fromkeys(("matrix", "valu", "salu", "lds", "memory_bandwidth"), 0.0)
    for step in steps:
        if step.kind == _MATRIX:
            held["matrix"] += step.first
            held["valu"] += step.second
        elif step.kind in (_VECTOR, _EXCLUSIVE):
            held["valu"] += step.first
        elif step.kind == _SCALAR:
            held["salu"] += step.first
        elif step.kind == _LDS:
            held["lds"] += residency.simds * step.first
        elif step.kind in _OF_MEMORY:
            held["memory_bandwidth"] += residency.simds * max(step.first, step.second / memory.bytes_per_clock)
    return {unit: residency.waves * cycles for unit, cycles in held.items()}


def _waves(steps: tuple[Step, ...], residency: Residency) -> list[_Wave]:
    """Workgroups do not keep in step with each other, so each starts at another place in the loop."""
    has_barrier = any(step.kind == Kind.BARRIER for step in steps)
    size = residency.workgroup_waves if has_barrier else 1
    waves = []
    for first in range(0, residency.waves, size):
        workgroup = _Workgroup(min(size, residency.waves - first))
        late = workgroup.waves // 2 if residency.is_staggered else 0
        index = len(steps) * first // residency.waves
        waves += [_Wave(index, workgroup, owes_barrier=member < late) for member in range(workgroup.waves)]
    return waves


@lru_cache(maxsize=64)  # inlining repeats loops
def simulate(steps: tuple[Step, ...], residency: Residency, memory: Memory) -> Run:
    """One function with its state in local variables, since it runs for every step of every wave.

    For the same reason the commonest steps compare, and do not call `max`.
    """
    waves, simds, last_index = _waves(steps, residency), residency.simds, len(steps) - 1
    latency, bytes_per_clock = memory
    settling = min(1 + _SETTLING_STEPS // (len(steps) * len(waves)), _MOST_ITERATIONS)
    measured = 2 * settling
    vector_free = scalar_free = matrix_free = lds_free = memory_free = 0.0
    sent = deque([0.0] * constants.QUEUED_REQUESTS, maxlen=constants.QUEUED_REQUESTS)
    # Of the waves that are ready at one time, the one with the highest priority goes first, and then the oldest.
    ready = [(0.0, 0, number) for number, wave in enumerate(waves) if not wave.owes_barrier]
    for number, wave in enumerate(waves):
        if wave.owes_barrier:
            wave.workgroup.at_barrier.append(number)
    ends: list[float] = []
    lds_waits = 0.0
    wanted_ends, swap = (settling + measured + 1) * len(waves), heapq.heappushpop
    now, _, number = heapq.heappop(ready)
    while True:
        wave = waves[number]
        kind, cycles, first, second = steps[wave.index]
        released: list[int] | None = None
        if kind == _VECTOR:
            now = vector_free if vector_free > now else now
            vector_free = now + first
        elif kind == _SCALAR:
            if first:
                now = scalar_free if scalar_free > now else now
                scalar_free = now + first
        elif kind == _WAIT:
            if (
                0 <= first < len(wave.memory_results)
                and (end := wave.memory_results[-1 - first] - constants.SLOT) > now
            ):
                now = end
            if 0 <= second < len(wave.lds_results) and (end := wave.lds_results[-1 - second] - constants.SLOT) > now:
                lds_waits += end - now
                now = end
        elif kind in _OF_MATRIX_UNIT:
            if matrix_free > now:  # it does not queue: whichever wave then ranks highest gets the unit
                now, _, number = swap(ready, (matrix_free, -wave.priority, number))
                continue
            now = max(now, vector_free)
            matrix_free, vector_free = now + first, now + (second or first)
        elif kind == _LDS:
            now = max(now, lds_free - constants.LDS_BACKLOG, wave.lds_results[0])
            start = max(now, lds_free)
            lds_free = start + simds * first
            wave.lds_results.append(max(start + first + constants.LDS_LATENCY, wave.lds_results[-1]))
        elif kind in _OF_MEMORY:
            now = max(now, sent[0], wave.memory_results[0])
            memory_free = max(now, memory_free) + simds * max(first, second / bytes_per_clock)
            sent.append(memory_free)
            wave.memory_results.append(memory_free + latency)
        elif kind == _SCALAR_LOAD:
            wave.lds_results.append(max(now + constants.SCALAR_LOAD_LATENCY, wave.lds_results[-1]))
        elif kind == Kind.BARRIER:
            released = wave.workgroup.at_barrier
            released.append(number)
        elif kind == Kind.PRIORITY:
            wave.priority = first
        now += cycles
        if wave.index == last_index:
            wave.index = 0
            ends.append(now)
            if len(ends) == wanted_ends:
                break
        else:
            wave.index += 1
        if released is None:
            now, _, number = swap(ready, (now, -wave.priority, number))
            continue
        if len(released) == wave.workgroup.waves:
            for member in released:
                heapq.heappush(ready, (now, -waves[member].priority, member))
            released.clear()
        now, _, number = heapq.heappop(ready)
    ends.sort()
    count = len(waves)
    elapsed = sum(ends[-count:]) - sum(ends[settling * count : (settling + 1) * count])
    floor = max(unit_cycles(steps, residency, memory).values())  # in case that a queue was still filling
    return Run(max(elapsed / (count * measured), floor), lds_waits / len(ends))
