"""Our loops and cycle bounds beside the hit counts and latencies of real thread traces."""

from typing import NamedTuple

import numpy as np

from gfxlens.analysis.stalls.program import TraceProgram
from gfxlens.files.finding import list_files
from gfxlens.hardware.targets import TARGETS
from gfxlens.isa.graph import FunctionGraph
from gfxlens.isa.loop_cost import describe_loops
from gfxlens.profiles.samples import code_json
from gfxlens.profiles.source import ProfileFile

# The one exception: Tensile calls an empty activation function through a register, from inside a loop that we do find.
EMPTY_SUBROUTINE = "s_setpc_b64 s[64:65]"


class Trace(NamedTuple):
    name: str
    repeated: int
    stray: list  # instructions that repeated outside our loops
    loops: list  # (our loop, traced cycles per iteration)


def thread_traces(shared):
    for path in sorted((shared / "profiles/att").glob("*/*/code.json")):
        case = path.parts[-3]
        (trace,) = code_json.read(ProfileFile.of(list_files([path])[0][0]))
        rows = trace.rows
        flow = TraceProgram(trace, TARGETS["gfx950" if "mi35" in case else "gfx942"]).flow()
        hits, latency = np.array([(row.cost.hits, row.cost.latency_cycles) for row in rows]).T
        repeated = np.flatnonzero(hits > 1.5 * hits[0])
        loops = []
        for loop, described in describe_loops(FunctionGraph(flow, 0), repeated[:0], 64).items():
            body = flow.block_rows(flow.loop_blocks(loop, nested=True))
            iterations = hits[flow.block_start[flow.loops.header[loop]]]
            if iterations > 1.5 * hits[0]:
                loops.append((described, latency[body].sum() / iterations))
        stray = [(rows[row].text, rows[row].address, hits[row]) for row in repeated[flow.loop_of(repeated) < 0]]
        yield Trace(f"{case}/{path.parent.name.rpartition('_')[2]}", len(repeated), stray, loops)
