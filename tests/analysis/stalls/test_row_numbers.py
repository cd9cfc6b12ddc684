"""rocprofv2's traces, which have row numbers for addresses."""

import json
from itertools import pairwise

import numpy as np
import pytest
from msgspec.structs import replace
from support.csv_profiles import profile_file

from gfxlens.analysis.stalls.program import TraceProgram
from gfxlens.analysis.stalls.sizes import instruction_bytes
from gfxlens.hardware.targets import TARGETS
from gfxlens.profiles.samples import code_json

GFX950 = TARGETS["gfx950"]


@pytest.fixture(scope="module")
def addressed(shared):
    paths = sorted((shared / "recordings/loops").glob("*/code.json"))
    return [trace for path in paths for trace in code_json.read(profile_file(path))]


def traces(cli, path):
    return cli("analyze", path, "--format", "json").json["traces"]


def test_the_recording_is_one_trace_whose_loops_hold_all_that_repeated(cli, shared):
    path = shared / "recordings/odd/rocprofv2_thread_trace/code.json"
    rows = json.loads(path.read_text())["code"][2:]
    [trace] = traces(cli, path)
    assert (trace["instructions"], trace["total"]["latency_cycles"]) == (5222, sum(row[7] for row in rows))
    assert "flash_fwd_splitkv_mla_kernel" in trace["kernel"]
    assert [loop["iterations"] for loop in trace["loops"]] == [1700, 60928]
    assert sum(loop["cost"]["latency_cycles"] for loop in trace["loops"]) == sum(row[7] for row in rows if row[6] > 32)


def test_show_lists_the_recording(cli, shared):
    shown = cli("show", shared / "recordings/odd/rocprofv2_thread_trace", "-t", "gfx942", "--format", "json").json
    assert (len(shown["instructions"]), len(shown["loops"])) == (5222, 2)


def test_sizes_agree_with_recorded_addresses(addressed):
    for trace in addressed:
        lines = TraceProgram(trace, GFX950)._listing.lines
        assert instruction_bytes(lines, GFX950)[:-1] == [after - at for at, after in pairwise(trace.addresses)]


def repeating_loops(trace):
    flow = TraceProgram(trace, GFX950).flow()
    bodies = (flow.block_rows(flow.loop_blocks(loop, nested=True)) for loop in range(len(flow.loops)))
    hits = ([trace.rows[row].cost.hits for row in body] for body in bodies)
    return sorted(sum(body) for body in hits if max(body) > trace.rows[0].cost.hits)


def as_first_run(trace):
    """The rows that ran, as waves could have met them: each goes on while it finds code that none has run."""
    flow = TraceProgram(trace, GFX950).flow()
    edges = sorted(zip(flow.edge_from.tolist(), flow.edge_to.tolist(), strict=True), reverse=True)
    order, pending = {}, [0]
    while pending:
        block = pending.pop()
        rows = [trace.rows[row] for row in flow.block_rows(np.array([block]))]
        if block not in order and rows[0].cost.hits:
            order[block] = rows
            pending += [head for tail, head in edges if tail == block]
    return [row for rows in order.values() for row in rows]


def test_numbered_rows_give_the_loops_of_their_addresses_or_none(addressed):
    """Constructed from recordings, by dropping what never ran and numbering the rest."""
    found = 0
    whole = [trace for trace in addressed if trace.rows[0].cost.hits]
    for trace in whole:
        ran = as_first_run(trace)
        loops = repeating_loops(replace(trace, rows=[replace(row, address=at) for at, row in enumerate(ran, 1)]))
        assert loops in ([], repeating_loops(trace)), trace.source
        found += bool(loops)
    assert found > len(whole) / 2


@pytest.mark.parametrize(("offset", "iterations"), [(65533, [10]), (65534, [])])
def test_a_branch_into_an_instruction_gives_no_loop(cli, tmp_path, offset, iterations):
    listed = [
        ("s_mov_b32 s0, 0", 1),
        ("s_add_u32 s0, s0, 0x100", 10),
        (f"s_cbranch_scc1 {offset}", 10),
        ("s_endpgm", 1),
    ]
    remarks = [[text, 100, 0, "", 0, 0, 0, 0] for text in ("; Begin ATT ASM", "; Addr #0x7f00")]
    rows = [[text, 2, at + 1, "", at, at, hits, 4 * hits] for at, (text, hits) in enumerate(listed, 1)]
    (path := tmp_path / "code.json").write_text(json.dumps({"code": remarks + rows}))
    [trace] = traces(cli, path)
    assert (trace["symbol"], [loop["iterations"] for loop in trace["loops"]]) == (None, iterations)


def test_dual_issue_fits_rdna3_and_later(cli, shared):
    [trace] = traces(cli, shared / "cases/thread_traces/dual_issue.csv")
    assert trace["targets"][0] == "gfx1100"
    assert all(TARGETS[name].generation >= 11 for name in trace["targets"])
