"""A run as the sequence of operator calls that each host thread made, which is where patterns are looked for."""

import numpy as np
import polars as pl

from gfxlens.analysis.models.owned import Owned
from gfxlens.profiles.series import NO_ROW, Names, nullable, numbers

_LANE = ["process", "thread", "gpu"]


def call_sequence(owned: Owned) -> pl.DataFrame:
    """A row for each innermost call, with its kernels added up, and rows between them for kernels without one.

    The order is that of the launches, so other streams and threads do not come between. `lane` numbers the threads.
    """
    dispatches = owned.dispatches.select(
        *_LANE, "launched_ns", "name", "duration_ns", "operator_call", "operator", "module", "frame", "range"
    ).sort(*_LANE, "launched_ns", maintain_order=True)
    dispatches = dispatches.with_columns(lane=pl.struct(_LANE).rle_id())
    calls = dispatches.group_by(pl.struct("lane", "operator_call").rle_id().alias("row"), maintain_order=True).agg(
        pl.col("lane", "name", "operator_call", "operator", "module", "frame", "range").first(),
        pl.col("duration_ns").sum(),
        dispatches=pl.len(),
    )
    paths = calls["module"].unique().drop_nulls().to_list()
    classes = {path: path.rpartition("/")[2] for path in paths}
    return calls.with_columns(
        pl.col("row").cast(pl.Int64),
        module=pl.col("module").replace_strict(classes, default=None, return_dtype=pl.Categorical),
        arguments=owned.operator_calls["arguments"].gather(calls["operator_call"]),
    )


def matching(names: pl.Series, pattern: str) -> pl.Series:
    """Whether the pattern occurs in each name."""
    return pl.Series(names.name, Names(names).matching(pattern))


def outermost(owned: Owned, calls: pl.Series, pattern: str) -> pl.Series:
    """For each of these calls, the outermost one around it whose name matches, which may be itself, or null."""
    is_wanted = Names(owned.operator_calls["name"]).matching(pattern)
    parents = numbers(owned.operator_calls["parent"])
    found, current = np.full(len(calls), NO_ROW), numbers(calls)
    rows = np.flatnonzero(current >= 0) if is_wanted.any() else np.arange(0)
    current = current[rows]
    while len(rows):
        found[rows[is_wanted[current]]] = current[is_wanted[current]]
        rows, current = rows[parents[current] >= 0], parents[current][parents[current] >= 0]
    return nullable(found)
