"""A PyTorch trace as three Polars frames: activities, ranges and Python frames."""

from typing import NamedTuple, get_args

import msgspec
import polars as pl

from gfxlens.profiles.columns import NO_INTEGER, Stack
from gfxlens.profiles.kineto.activities import Details
from gfxlens.profiles.kineto.events import naming_arguments, number
from gfxlens.profiles.kineto.operators import Recorded, decoded_arguments
from gfxlens.profiles.kineto.sorting import Lane, Role, Table
from gfxlens.profiles.operator_arguments import Arguments
from gfxlens.profiles.profile import FRAMES, RANGES, Schema, conform, table

_LANE: Schema = {"role": pl.Enum(get_args(Role)), "rank": pl.Int32, "pid": pl.Int64, "thread": pl.Int32}
_LAUNCH: Schema = {"device": pl.Int64, "size_bytes": pl.Int64, "kernel": pl.Categorical, "dynamic_lds_bytes": pl.Int32}
_DETAILS = msgspec.json.Decoder(Details)


class Tables(NamedTuple):
    activities: pl.DataFrame
    """Kernels, copies and HIP calls, with the columns of a lane and of `Details.of_launch`."""
    details: list[Details]
    """What the activities' `details` refers to."""
    ranges: pl.DataFrame
    arguments: list[Arguments]
    frames: pl.DataFrame


def as_frames(stacks: dict[Table, Stack], own_rank: int | None) -> Tables:
    frames = _closed(conform(FRAMES, _spans(stacks["frames"], own_rank, "process", "thread")))
    ranges, arguments = _ranges(stacks["ranges"], own_rank)
    return Tables(*_activities(stacks["activities"], own_rank), ranges, arguments, frames)


def _activities(stack: Stack, own_rank: int | None) -> tuple[pl.DataFrame, list[Details]]:
    spans = _spans(stack, own_rank, "role", "rank", "pid", "process", "thread")
    codes, texts = stack.take_coded("details")
    with naming_arguments(Details):
        details = list(map(_DETAILS.decode, texts))
    spans = spans.with_columns(
        *table(_LAUNCH, [each.of_launch() for each in details])[codes],
        details=codes,
        # In traces without correlations, the external id is not the operator's.
        correlation=_integers(stack, "correlation").fill_null(_integers(stack, "external_id")),
    )
    return spans.with_columns(device=pl.coalesce("device", "pid", 0)).drop("pid"), details


def _ranges(stack: Stack, own_rank: int | None) -> tuple[pl.DataFrame, list[Arguments]]:
    spans = _spans(stack, own_rank, "process", "thread", "is_operator")
    codes, texts = stack.take_coded("details")
    with naming_arguments(Recorded):
        indexes, arguments = decoded_arguments(texts)
    sequence, thread = pl.lit(_integers(stack, "sequence")), pl.lit(_integers(stack, "forward_thread"))
    spans = spans.with_columns(
        arguments=pl.Series(indexes, dtype=pl.UInt32).gather(codes),
        sequence=pl.when(thread.is_not_null()).then(sequence),
        forward_thread=pl.when(sequence.is_not_null() & (thread != 0)).then(thread),
    )
    return _closed(conform(RANGES, spans)), arguments


def _spans(stack: Stack, own_rank: int | None, *of_lane: str) -> pl.DataFrame:
    """The process is the rank if there is one, since ranks in containers can share a process id."""
    lane_codes, texts = stack.take_coded("lane")
    rows = [
        (lane.role, lane.rank if isinstance(lane.rank, int) else own_rank, number(lane.pid), number(lane.tid))
        for lane in (msgspec.json.decode(text, type=Lane) for text in texts)
    ]
    lanes = table(_LANE, rows).with_columns(
        process=pl.coalesce("rank", "pid").cast(pl.Int32),
        is_operator=pl.col("role") == "operator",
    )
    name_codes, names = stack.take_coded("name")
    return lanes.select(of_lane)[lane_codes].with_columns(
        name=pl.Series(names, dtype=pl.Categorical).gather(name_codes),
        start_ns=stack.take("start_ns"),
        duration_ns=stack.take("duration_ns"),
    )


def _integers(stack: Stack, name: str) -> pl.Series:
    column = pl.Series(stack.take(name))
    return column.set(column == NO_INTEGER, None)


def _closed(spans: pl.DataFrame) -> pl.DataFrame:
    """A span that was still open as the trace ended has a negative duration."""
    return spans.filter(pl.col("duration_ns") >= 0)
