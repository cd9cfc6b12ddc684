"""Joins the replays of HIP graphs to their captures, which gives their kernels back grids and owners."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl
from msgspec.structs import replace

from gfxlens.analysis.models import node_pairing
from gfxlens.analysis.models.graph_choice import Catalogue, Choice, Graph, Replay, serving_rank
from gfxlens.analysis.models.graphs import combined, graphs_in, node_arguments, unpacked
from gfxlens.analysis.models.node_pairing import COPY, FILL, UNNAMED, UNPAIRED, Codes
from gfxlens.analysis.models.ownership import ranks_of
from gfxlens.analysis.models.records import UNPAIRED_CAUSES
from gfxlens.analysis.models.step_spans import mark_steps
from gfxlens.analysis.run.intervals import END
from gfxlens.binaries.names import demangle
from gfxlens.profiles.profile import COPY_NODE, FILL_NODE, Graphs, Profile
from gfxlens.profiles.series import nullable

_GRID = ("workgroups", "workgroup_size", "workgroup_shape", "dynamic_lds_bytes")
_OWNER = ("operator", "module", "frame")


def with_replays(profile: Profile) -> Profile:
    """The dispatches must have `launched_ns`, and be in order of time.

    Where a framework's kernels came from a graph they gain `replay`, a number for each launch, `graph_node`, a row of
    `profile.graphs`, and `unpaired`, which says why a replayed kernel lacks its node or its shapes.
    """
    replayed = _replayed(profile)
    if replayed.is_empty():
        return profile
    graphs = _graphs(profile, replayed["rank"].unique().to_list())
    nodes, causes = np.full(len(profile.dispatches), UNPAIRED), np.full(len(profile.dispatches), UNPAIRED)
    if graphs is None:
        causes[replayed["row"]] = UNPAIRED_CAUSES.index("no-capture")
    else:
        nodes[replayed["row"]], causes[replayed["row"]] = _paired(replayed, graphs, profile)
        graphs = _with_bare_copies(graphs) if UNPAIRED_CAUSES.index("no-shapes") in causes else graphs
    replays = pl.repeat(None, len(nodes), dtype=pl.UInt32, eager=True).scatter(replayed["row"], replayed["replay"])
    dispatches = profile.dispatches.with_columns(
        replay=replays,
        graph_node=nullable(nodes),
        unpaired=pl.Series(UNPAIRED_CAUSES, dtype=pl.Enum(UNPAIRED_CAUSES)).gather(nullable(causes)),
    )
    if graphs is None:
        return replace(profile, dispatches=dispatches)
    dispatches = dispatches.with_columns(
        pl.col(column).fill_null(graphs.nodes[column].gather(dispatches["graph_node"]))
        for column in _GRID
        if column in dispatches.columns
    )
    return replace(profile, dispatches=dispatches, graphs=graphs)


def _replayed(profile: Profile) -> pl.DataFrame:
    """The dispatches that a graph launched, with their `row`, `replay` and `rank`. Replays count in order of launch."""
    names = [name for name in profile.api_calls["name"].unique().drop_nulls() if "GraphLaunch" in name]
    if not names or not (profile.ranges["is_operator"].any() or len(profile.captured) or profile.captures):
        return pl.DataFrame()
    keys = ["process", "correlation"]
    launches = profile.api_calls.filter(pl.col("name").is_in(names)).drop_nulls("correlation").sort("start_ns")
    launches = launches.select(keys).unique(maintain_order=True).with_row_index("replay")
    dispatches = profile.dispatches.select("name", "gpu", "start_ns", "duration_ns", "launched_ns", *keys)
    replayed = dispatches.with_row_index("row").join(launches, on=keys, nulls_equal=True).drop_nulls("launched_ns")
    return replayed.sort("replay", "row").with_columns(rank=pl.lit(ranks_of(profile)).gather(pl.col("gpu")))


def _graphs(profile: Profile, ranks: list[int | None]) -> Graphs | None:
    parts = []
    if len(profile.captured):
        parts.append(graphs_in(profile))
        parts[0].nodes = parts[0].nodes.with_columns(pl.col("rank").fill_null(pl.lit(profile.named_rank, pl.Int32)))
    if profile.captures:
        serving = {serving_rank(rank, [capture.rank for capture in profile.captures]) for rank in ranks}
        parts += [unpacked(capture) for capture in profile.captures if capture.rank in serving]
    return combined(parts) if parts else None


def _paired(replayed: pl.DataFrame, graphs: Graphs, profile: Profile) -> tuple[Codes, Codes]:
    """For each replayed kernel, its node and the index of its cause, or UNPAIRED."""
    names, captured_names = _name_codes(replayed["name"], graphs.nodes["name"])
    catalogue = Catalogue(list(_each_graph(graphs, captured_names)))
    # Timestamps of kernels that follow each other may overlap a little.
    reach = END.cum_max().shift().over("replay") - pl.col("start_ns")
    is_overlapping = replayed.select((2 * reach > pl.col("duration_ns")).fill_null(False)).to_series().to_numpy()
    nodes, causes = np.full(len(replayed), UNPAIRED), np.full(len(replayed), UNPAIRED)
    for rows, replay in _each_replay(replayed, names, profile):
        choice = catalogue.choose(replay)
        if not isinstance(choice, Choice):
            causes[rows] = UNPAIRED_CAUSES.index(choice)
            continue
        graph = choice.graph
        found, or_else = node_pairing.pair(replay.names, graph.names)
        is_contested = node_pairing.contested(replay.names, found, graph.work, is_overlapping[rows])
        is_contested |= graph.work[found] != graph.work[or_else]
        is_paired = (found != UNPAIRED) & ~is_contested
        first_node = graph.first_node if choice.has_work else graph.first_node + len(graphs.nodes)
        nodes[rows] = np.where(is_paired, found + first_node, UNPAIRED)
        causes[rows][found == UNPAIRED] = UNPAIRED_CAUSES.index("copy")
        causes[rows][is_contested] = UNPAIRED_CAUSES.index("namesakes")
        if not choice.has_work:
            causes[rows][is_paired] = UNPAIRED_CAUSES.index("no-shapes")
    return nodes, causes


def _name_codes(*columns: pl.Series) -> list[Codes]:
    """One profiler may give a name mangled and another in full."""
    codes, of_name = {COPY_NODE: COPY, FILL_NODE: FILL}, {}
    for name in pl.concat(columns).drop_nulls().unique():
        key = next((node for node in (COPY_NODE, FILL_NODE) if name.startswith(node)), None) or demangle(name)
        of_name[name] = codes.setdefault(key, len(codes))
    return [column.replace_strict(of_name, default=UNNAMED, return_dtype=pl.Int64).to_numpy() for column in columns]


def _each_graph(graphs: Graphs, names: Codes) -> Iterator[Graph]:
    nodes = graphs.nodes.with_columns(node_arguments(graphs.nodes, graphs.operator_calls)).with_row_index("row")
    owners, work = (
        nodes.select(pl.col("row").first().over(key).cast(pl.Int64)).to_series().to_numpy()
        for key in (_OWNER, (*_OWNER, "arguments", *_GRID))
    )
    facts = pl.col("row", "rank", "mode", "tokens", "source", "start_ns").first()
    for _, first, rank, mode, tokens, source, start_ns, length in (
        nodes.group_by("graph", maintain_order=True).agg(facts, pl.len()).iter_rows()
    ):
        rows = slice(first, first + length)
        yield Graph(first, rank, mode, tokens, None if source else start_ns, names[rows], owners[rows], work[rows])


def _each_replay(replayed: pl.DataFrame, names: Codes, profile: Profile) -> Iterator[tuple[slice, Replay]]:
    steps = mark_steps(profile)
    launches = replayed.with_columns(step=steps.of_dispatch.gather(replayed["row"])).with_row_index("first")
    facts = pl.col("first", "rank", "launched_ns", "step").first()
    rows = launches.group_by("replay", maintain_order=True).agg(facts, pl.len()).drop("replay").rows()
    kinds = [(step, node_pairing.signature(names[first : first + length])) for first, _, _, step, length in rows]
    totals, seen = Counter(kinds), Counter[tuple[int | None, bytes]]()
    for (first, rank, launched_ns, step, length), kind in zip(rows, kinds, strict=True):
        kernels = slice(first, first + length)
        tokens, position = (None, None) if step is None else (steps.markers[step].tokens, (seen[kind], totals[kind]))
        yield kernels, Replay(names[kernels], rank, launched_ns, tokens, position)
        seen[kind] += 1


def _with_bare_copies(graphs: Graphs) -> Graphs:
    """Appends every graph again, without the arguments and grids, for replays whose batch size is in doubt."""
    nodes = graphs.nodes.with_columns(pl.lit(None, graphs.nodes.schema[column]).alias(column) for column in _GRID)
    return combined([graphs, Graphs(nodes, graphs.operator_calls.with_columns(arguments=pl.lit(None, pl.UInt32)), [])])
