"""Gives each dispatch the range, operator, module and Python frame that were open when it was launched."""

import numpy as np
import polars as pl

from gfxlens.analysis.models.owned import OPERATOR_CALLS, Owned
from gfxlens.analysis.models.python_frames import MODULE_PREFIX, is_module, is_users, with_name
from gfxlens.analysis.models.records import Ownership
from gfxlens.analysis.run.attribution import IS_OPERATOR, Nesting, around, enclosing, has_launch_calls, launch_moments
from gfxlens.inputs.identity import rank_in
from gfxlens.profiles.profile import Graphs, Profile, conform
from gfxlens.profiles.series import numbers

_NAMES = ("operator", "module", "frame")


def own(profile: Profile) -> Owned:
    """`profile` is as `in_scope` gives it. The order of its dispatches is kept."""
    dispatches, launches = profile.dispatches, launch_moments(profile)
    marked = enclosing(launches, profile.ranges.filter(~IS_OPERATOR), same_thread=False).of_each("name")
    if len(profile.stated_owners):
        return _as_stated(profile, dispatches.with_columns(range=marked))
    if "replay" in dispatches.columns:  # what was open around a graph's launch says nothing of the kernels in it
        launches = launches.with_columns(pl.when(dispatches["replay"].is_null()).then("moment"))
    owners, calls = owners_at(launches, profile)
    owned = Owned(dispatches.with_columns(*owners, range=marked), calls, profile.arguments)
    return _with_replays(owned, profile.graphs) if profile.graphs else owned


def owners_at(launches: pl.DataFrame, profile: Profile) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The owners of each `moment` of a `process` and `thread`, and the operator calls that they refer to."""
    operators = profile.ranges.filter(IS_OPERATOR)
    calls = enclosing(launches, operators, same_thread=True)
    owners = {"operator_call": calls.innermost, "operator": calls.of_each("name")}
    return pl.DataFrame(owners | _in_python(launches, operators, profile.frames)), conform(OPERATOR_CALLS, calls.ranges)


def _in_python(launches: pl.DataFrame, operators: pl.DataFrame, frames: pl.DataFrame) -> dict[str, pl.Series]:
    """The module and the frame of each launch."""
    if frames.is_empty():
        return dict.fromkeys(("module", "frame"), frames["name"].clear(len(launches)))
    # The forward operators' moments come second, and count only where the launch itself has no answer.
    moments = pl.concat([launches, _forward_moments(launches, operators)])
    open_frames = around(moments, frames)
    modules = _module_paths(enclosing(moments, with_name(open_frames, is_module), same_thread=True))
    users = enclosing(moments, with_name(open_frames, is_users), same_thread=True).of_each("name")
    return {"module": _own_or_forward(modules, len(launches)), "frame": _own_or_forward(users, len(launches))}


def count_ownership(profile: Profile) -> Ownership:
    dispatches, ownership = profile.dispatches, Ownership()
    if has_launch_calls(profile) and profile.stated_owners.is_empty():
        unlaunched = dispatches["duration_ns"].filter(dispatches["launched_ns"].is_null())
        ownership.unlaunched, ownership.unlaunched_ns = len(unlaunched), round(unlaunched.sum())
    if "replay" in dispatches.columns:
        ownership.replayed, ownership.paired = dispatches["replay"].count(), dispatches["graph_node"].count()
        ownership.unpaired = dict(dispatches["unpaired"].drop_nulls().value_counts().sort("unpaired").rows())
    if profile.graphs:
        nodes = profile.graphs.nodes.select(pl.col("rank", "source").gather(dispatches["graph_node"]))
        ownership.paired_across_ranks = int((nodes["rank"] != ranks_of(profile).gather(dispatches["gpu"])).sum())
        ownership.captures = nodes["source"].drop_nulls().unique().sort().to_list()
    return ownership


def ranks_of(profile: Profile) -> pl.Series:
    """For each GPU."""
    stated = [rank_in(gpu.label) for gpu in profile.gpus]
    return pl.Series([profile.named_rank if rank is None else rank for rank in stated], dtype=pl.Int32)


def _with_replays(owned: Owned, graphs: Graphs) -> Owned:
    """Gives replayed kernels the owners of their nodes, and each replay a copy of its graph's operator calls."""
    nodes = graphs.nodes.select(pl.col("graph", "operator_call", *_NAMES).gather(owned.dispatches["graph_node"]))
    nodes = nodes.with_columns(owned.dispatches["replay"])
    replays = nodes.select("replay", "graph").drop_nulls().unique(maintain_order=True)
    calls = replays.join(graphs.operator_calls, on="graph", maintain_order="left_right")
    calls = calls.with_row_index("row", len(owned.operator_calls)).with_columns(
        first=pl.col("row").min().over("replay")
    )
    nodes = nodes.join(calls.select("replay", "first").unique(), on="replay", how="left", maintain_order="left")
    calls = calls.with_columns(pl.col("parent") + pl.col("first"), pl.col("arguments") + len(owned.arguments))
    dispatches = owned.dispatches.with_columns(
        pl.col("operator_call").fill_null(nodes["operator_call"] + nodes["first"]),
        *(pl.col(column).fill_null(nodes[column]) for column in _NAMES),
    )
    every_call = pl.concat([owned.operator_calls, conform(OPERATOR_CALLS, calls)], rechunk=True)
    return Owned(dispatches, every_call, owned.arguments + graphs.arguments)


def _as_stated(profile: Profile, dispatches: pl.DataFrame) -> Owned:
    key = ["gpu", "start_ns", "name"]
    dispatches = dispatches.join(profile.stated_owners.unique(key), on=key, how="left", maintain_order="left")
    dispatches = dispatches.with_columns(operator_call=(pl.col("call").rank("dense") - 1).cast(pl.UInt32))
    calls = dispatches.drop_nulls("call").unique("call").sort("call").select("arguments", name="operator")
    return Owned(dispatches.drop("call", "arguments"), conform(OPERATOR_CALLS, calls), profile.arguments)


def _own_or_forward(both: pl.Series, launches: int) -> pl.Series:
    return both[:launches].fill_null(both[launches:]) if len(both) > launches else both


def _forward_moments(launches: pl.DataFrame, operators: pl.DataFrame) -> pl.DataFrame:
    """For each launch of the backward pass, the start of its forward operator. Empty without a backward pass."""
    backward = operators.drop_nulls("forward_thread")
    if backward.is_empty():
        return launches.clear()
    # An operator records the number that the next node will get, so the last with a number is the one that made it.
    forward = operators.filter(pl.col("forward_thread").is_null()).drop_nulls("sequence")
    forward = forward.group_by("process", "thread", "sequence").agg(moment=pl.col("start_ns").max())
    keys = ["process", "forward_thread", "sequence"]
    pairs = backward.select(keys).unique().join(forward, on=["process", "sequence"], nulls_equal=True)
    # Each thread counts for itself, and autograd's number for a thread is not the system's: most matches tell which.
    matches = pl.len().over("process", "forward_thread", "thread")
    pairs = pairs.with_columns(matches=matches).filter(pl.col("matches") == pl.col("matches").max().over(keys[:2]))
    nodes = enclosing(launches, backward, same_thread=True)
    wanted = nodes.ranges.select(pl.col(keys).gather(nodes.innermost))
    found = wanted.join(pairs.unique(keys, keep="none"), on=keys, how="left", nulls_equal=True, maintain_order="left")
    return found.select(launches.columns)


def _module_paths(modules: Nesting) -> pl.Series:
    """For each moment, the classes of the modules around it. A path's text is made once, whatever its calls."""
    classes = modules.ranges["name"].cast(pl.String).str.strip_prefix(MODULE_PREFIX).str.replace(r"_\d+$", "")
    names = classes.unique().sort()
    codes = names.search_sorted(classes).to_numpy().astype(np.int64)
    parents = numbers(modules.ranges["parent"])
    paths, path_of = [""], np.full(len(parents) + 1, -1)
    path_of[-1] = 0  # which the parent -1 finds
    while len(level := np.flatnonzero((path_of[:-1] < 0) & (path_of[parents] >= 0))):
        distinct, inverse = np.unique(path_of[parents[level]] * len(names) + codes[level], return_inverse=True)
        path_of[level] = len(paths) + inverse
        for outer, code in (divmod(pair, len(names)) for pair in distinct.tolist()):
            paths.append(f"{paths[outer]}/{names[code]}" if outer else names[code])
    return pl.Series(paths, dtype=pl.Categorical).gather(pl.Series(path_of).gather(modules.innermost))
