"""Loops and their cost, against graphs worked out by hand, LLVM's own loop comments, and real thread traces."""

import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import EXAMPLES
from support.traces import EMPTY_SUBROUTINE, thread_traces

from gfxlens.hardware.targets import TARGETS
from gfxlens.isa.code import without
from gfxlens.isa.decoder import decode
from gfxlens.isa.flow import Flow
from gfxlens.isa.graph import FunctionGraph
from gfxlens.isa.listing import listing_from_rows
from gfxlens.isa.loop_cost import LoopCosts, describe_loops
from gfxlens.isa.loops import find_loops


def loops_of(flow):
    return describe_loops(FunctionGraph(flow, 0), np.empty(0, np.intp), 64)


def forest(edges):
    sources, targets = np.array(edges).T
    return find_loops(int(max(sources.max(), targets.max())) + 1, sources, targets)


@pytest.mark.parametrize(
    ("edges", "headers", "of_block"),
    [
        ([(0, 2), (2, 1), (1, 3)], [], [-1, -1, -1, -1]),  # a backward branch that is no loop
        ([(0, 1), (1, 1), (1, 2)], [1], [-1, 0, -1]),
        ([(0, 1), (1, 2), (2, 2), (2, 3), (3, 1), (3, 4)], [1, 2], [-1, 0, 1, 0, -1]),
        ([(0, 2), (1, 2), (2, 1), (2, 3)], [2], [-1, 0, 0, -1]),  # entered in the middle
        ([(0, 1), (1, 2), (1, 3), (3, 1), (2, 4)], [1], [-1, 0, -1, 0, -1]),  # an exit laid out inside
        ([(0, 1), (0, 2), (1, 2), (2, 1)], [1], [-1, 0, 0]),  # two entries
    ],
)
def test_loops_are_cycles(edges, headers, of_block):
    loops = forest(edges)
    assert (loops.header.tolist(), loops.of_block.tolist()) == (headers, of_block)


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), min_size=1, max_size=24))
def test_a_block_is_in_a_loop_exactly_if_it_reaches_itself(edges):
    loops = forest(edges)
    reach = np.zeros((len(loops.of_block),) * 2, bool)
    reach[tuple(np.array(edges).T)] = True
    for _ in range(4):
        reach |= reach @ reach
    assert (loops.of_block >= 0).tolist() == reach.diagonal().tolist()


@given(st.sets(st.integers(0, 30)), st.lists(st.integers(-1, 31)))
def test_rows_without_others(rows, others):
    assert without(np.array(sorted(rows), np.intp), others).tolist() == sorted(rows - set(others))


@given(st.binary(max_size=400), st.sampled_from(["gfx803", "gfx950", "gfx1100", "gfx1250"]))
def test_any_bytes_have_a_flow(data, target):
    flow = Flow(decode(data + b"\xff\xff\x82\xbf\xff\xff\xa0\xbf", 0, TARGETS[target]), [(0, 0)])
    assert (flow.block_stop - flow.block_start).sum() == len(flow.code)
    loops = loops_of(flow)
    assert list(loops) == list(range(len(flow.loops)))
    assert all(loop.instructions >= flow.loop_instructions[number] for number, loop in loops.items())


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_nesting_agrees_with_llvm(cli, compile_hip, target):
    assembly = compile_hip(EXAMPLES / "median.hip", target, "-S").read_text()
    built = compile_hip(EXAMPLES / "median.hip", target)
    functions = re.findall(r"^(_Z\w+): (.*?)^\.Lfunc_end", assembly, re.DOTALL | re.MULTILINE)
    assert len(functions) == 4
    for symbol, text in functions:
        loops = cli("show", built, "-k", symbol, "-f", "json").json["loops"]
        assert sorted(loop["depth"] for loop in loops) == sorted(map(int, re.findall(r"Header: Depth=(\d+)", text)))


def test_work_of_a_known_loop(cli):
    (loop,) = cli("show", EXAMPLES / "built/gemm.o", "-k", "gemm_bounded", "-t", "gfx942", "-f", "json").json["loops"]
    assert loop["flops"] == 2 * 12 * 12 * 64  # a 12 by 12 tile in each of 64 lanes
    assert loop["memory_bytes"] == (12 + 12) * 4 * 64
    assert sum(len(wait["waits_for"]) for wait in loop["waits"]) == sum(loop["loads"].values())
    assert loop["location"].endswith("gemm.hip:17")


def test_against_thread_traces(shared):
    traces = list(thread_traces(shared))
    assert len(traces) == 11
    assert [text for trace in traces for text, *_ in trace.stray] == [EMPTY_SUBROUTINE]
    measured = [(trace.name, *pair) for trace in traces for pair in trace.loops]
    assert all(loop.min_cycles <= traced for _, loop, traced in measured)
    ((loop, traced),) = [pair for name, *pair in measured if name.startswith("mi325x") and pair[0].flops]
    assert (loop.min_cycles, loop.bound_by) == (7168, "matrix")
    assert traced == pytest.approx(8015, rel=0.01)


def test_waits_see_the_loads_of_the_iteration_before():
    texts = [
        "s_waitcnt vmcnt(1)",
        *["global_load_dword v1, v0, s[0:1]"] * 2,
        "ds_read_b32 v2, v0",
        "s_cbranch_scc1 65531",
    ]
    code = listing_from_rows((4 * row, text) for row, text in enumerate([*texts, "s_endpgm"])).code(TARGETS["gfx942"])
    (wait,) = loops_of(Flow(code, [(0, 0)]))[0].waits
    assert (wait.counter, wait.in_flight, wait.waits_for) == ("vmcnt", 3, [8, 4])


def test_waits_follow_a_block_that_is_out_of_line(cli, shared):
    shown = cli("show", shared / "cases/thread_traces/block_out_of_line.csv", "-t", "gfx942", "-f", "json").json
    assert {wait["address"]: wait["waits_for"] for wait in shown["loops"][0]["waits"]} == {16: [4, 24], 36: []}
    assert {row["address"]: row["waits_for"] for row in shown["instructions"] if row["waits_for"]} == {16: [4, 24]}


def dump(path, texts):
    lines = [f"\t{text} // {4 * row:012X}: 00000000" for row, text in enumerate([*texts, "s_endpgm"])]
    path.write_text("\n".join(["k.co:\tfile format elf64-amdgpu", "Disassembly of section .text:", "<k>:", *lines]))
    return path


@pytest.mark.parametrize(("depth", "has_note"), [(32, False), (33, True), (300, True)])
def test_a_nest_beyond_the_limit_has_a_note(cli, tmp_path, depth, has_note):
    closing = [f"s_cbranch_scc1 {-2 * level - 2 & 0xFFFF}" for level in range(depth)]
    nest = dump(tmp_path / "nest.s", [*["s_nop 0"] * (depth + 1), *closing])
    shown = cli("show", nest, "-t", "gfx942", "-f", "json").json
    assert [loop["depth"] for loop in shown["loops"]] == list(range(1, 33))
    assert any("deeper than 32 levels" in note for note in shown["missing"]) == has_note


def test_a_loop_costs_the_same_however_many_there_are():
    """The measure is the memory that describing needs beyond its result, which a pass over all rows would raise."""

    def describe_last(loops):
        texts = ["global_load_dword v1, v0, s[0:1]", "s_waitcnt vmcnt(0)", "s_cbranch_scc1 65533"] * loops
        code = listing_from_rows((4 * row, text) for row, text in enumerate(texts)).code(TARGETS["gfx942"])
        graph = FunctionGraph(Flow(code, [(0, 0)]), 0)
        costs = LoopCosts(graph, np.arange(0, len(code), 3), 64)
        costs.describe(0)
        tracemalloc.start()
        try:
            return costs.describe(graph.loop_of[-1]), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    (_, few_bytes), (last, many_bytes) = describe_last(200), describe_last(5000)
    assert (last.address, last.waits[0].waits_for) == (12 * 4999, [12 * 4999])
    assert many_bytes < 1.5 * few_bytes
