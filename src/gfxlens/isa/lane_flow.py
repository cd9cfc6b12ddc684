"""Control flow from row to row, as a wave sees it and as one of its lanes does."""

import re

from gfxlens.isa.graph import FunctionGraph

RowGraph = list[list[int]]
"""The rows that can follow each row, counted from the function's first. Falling through comes before a branch."""

_NARROWS = re.compile(r"s_(and|andn2|and_not1)_saveexec|v_cmpx|s_(and|xor)_b\d\d exec")
_WIDENS = re.compile(r"s_(or|andn2|and_not1)_saveexec(?!.*-1$)|s_(or|mov)_b\d\d exec")
_ELSE = re.compile(r"s_(or|andn2|and_not1)_saveexec(?!.*-1$)")
_AND_TO_MOVE_ROWS = 4


def wave_graph(graph: FunctionGraph) -> RowGraph:
    following = [[row + 1] for row in range(graph.stop_row - graph.first_row)]
    for stop, successors in zip(graph.stops, graph.successors, strict=True):
        following[stop - 1 - graph.first_row] = [graph.starts[block] - graph.first_row for block in successors]
    return following


def lane_graph(graph: FunctionGraph, wave_size: int) -> RowGraph:
    """A lane that EXEC switches off skips the writes, so it keeps its old values."""
    code, following = graph.flow.code, wave_graph(graph)
    mnemonics = [code.mnemonics[opcode] for opcode in code.opcode[graph.rows].tolist()]
    texts = [
        code.operands.text(graph.first_row + row, wave_size) if _may_set_exec(mnemonic) else ""
        for row, mnemonic in enumerate(mnemonics)
    ]
    skips = {}  # for each row where lanes may leave: the index of that edge
    open_regions: list[int] = []
    for row, (mnemonic, text) in enumerate(zip(mnemonics, texts, strict=True)):
        if following[row] != [row + 1]:
            open_regions.clear()
            if mnemonic in ("s_cbranch_execz", "s_cbranch_execnz") and len(following[row]) == 2:
                skips[row] = int(mnemonic == "s_cbranch_execz")
        elif text:
            # The compiler leaves out the branch around a short region.
            if open_regions and _WIDENS.match(text):
                start = open_regions.pop()
                skips[start] = 1
                following[start].append(row)
            elif _moves_a_narrower_mask(texts, row):
                open_regions.append(row)
            if _NARROWS.match(text):
                open_regions.append(row)
    # A lane that skips the `then` runs the `else`. Without this, what both sides write would seem needed before them.
    for start, edge in skips.items():
        if _ELSE.match(texts[flip := following[start][edge]]):
            for row in range(flip, len(texts)):
                if row in skips:
                    following[start][edge] = following[row][1 - skips[row]]
                if row in skips or not mnemonics[row].startswith("s_") or following[row] != [row + 1]:
                    break
    return following


def _may_set_exec(mnemonic: str) -> bool:
    return mnemonic.startswith(("s_and", "s_or_", "s_xor_", "s_mov_b", "v_cmpx"))


def _moves_a_narrower_mask(texts: list[str], row: int) -> bool:
    if not texts[row].startswith(("s_mov_b64 exec,", "s_mov_b32 exec_lo,")):
        return False
    mask = texts[row].rpartition(" ")[2]
    anded = (f"s_and_b32 {mask},", f"s_and_b64 {mask},")
    return any(text.startswith(anded) for text in texts[max(row - _AND_TO_MOVE_ROWS, 0) : row])
