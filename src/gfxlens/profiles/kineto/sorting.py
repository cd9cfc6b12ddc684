"""Sorts some events of a PyTorch trace into columns, by role. This runs in workers, which cannot use Polars."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import compress, repeat
from operator import attrgetter, mul
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from gfxlens.profiles.columns import Coded, Columns, coded, numbers_among
from gfxlens.profiles.kineto.activities import Details
from gfxlens.profiles.kineto.events import NO_ARGUMENTS, Event, ExactEvent, ExactTrace, Header, Trace
from gfxlens.profiles.kineto.operators import Recorded

Role = Literal["kernel", "call", "copy", "operator", "annotation", "frame"]
Table = Literal["activities", "ranges", "frames"]
_Event = TypeVar("_Event", Event, ExactEvent)

# The capitalised categories are those of PyTorch 1.
_ROLES: dict[str | None, Role] = {
    **dict.fromkeys(("kernel", "Kernel"), "kernel"),
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "Runtime"), "call"),
    **dict.fromkeys(("gpu_memcpy", "gpu_memset", "Memcpy", "Memset"), "copy"),
    **dict.fromkeys(("cpu_op", "Operator"), "operator"),
    "user_annotation": "annotation",
    "python_function": "frame",
}
_TABLES: dict[Table, tuple[Role, ...]] = {
    "activities": ("kernel", "call", "copy"),
    "ranges": ("operator", "annotation"),
    "frames": ("frame",),
}
_OF_ARGUMENTS: dict[Table, tuple[type[Struct], tuple[str, ...]]] = {
    "activities": (Details, ("correlation", "external_id")),
    "ranges": (Recorded, ("sequence", "forward_thread")),
}
"""The record of the arguments that recur, and the integers that do not."""
_ONLY_KINETOS = ("cpu_op", "cuda_runtime", "user_annotation")
_CORRELATION = re.compile(b'"correlation"')
_EXACT_BELOW_US = 2.0**43  # where floats are still less than a nanosecond apart
_MOST_US = 2.0**63 / 1001
_DECODER = msgspec.json.Decoder(Trace | list[Event], strict=False)
_EXACT_DECODER = msgspec.json.Decoder(ExactTrace | list[ExactEvent])
_ENCODE = msgspec.json.Encoder().encode


class Lane(Struct, frozen=True, array_like=True, gc=False):
    """What the events of one kind on one thread or stream share."""

    ph: str | None
    cat: str | None
    pid: int | str | None
    tid: int | str | None
    rank: object

    @property
    def role(self) -> Role | None:
        return _ROLES.get(self.cat) if self.ph == "X" else None


class Sorted(Struct):
    header: Header
    events: int
    last_phase: str | None
    is_kineto: bool
    tables: dict[Table, Columns]
    """Each has `name`, `start_ns`, `duration_ns` and `lane`, which is the JSON of a Lane."""
    fault: str | None = None
    """It counts only if the file turns out to be Kineto's."""


def sort_events(document: memoryview) -> Sorted:
    found = _DECODER.decode(document)
    trace = Trace(trace_events=found) if isinstance(found, list) else found
    events, header = trace.trace_events, Header(trace.device_properties, trace.distributed_info, trace.sdk_version)
    last_phase, event_count = events[-1].ph if events else None, len(events)
    events = _with_role(events)
    if not all(map(attrgetter("args"), events)):
        for event in events:
            event.args = event.args or NO_ARGUMENTS
    lane = coded(map(_ENCODE, map(attrgetter("ph", "cat", "pid", "tid", "args.rank"), events)))
    lanes = [msgspec.json.decode(text, type=Lane) for text in lane.distinct]
    is_kineto = header.device_properties is not None or any(each.cat in _ONLY_KINETOS for each in lanes)
    is_kineto = is_kineto or (bool(lanes and _CORRELATION.search(document)))
    result = Sorted(header, event_count, last_phase, is_kineto, {})

    start_us = np.fromiter(map(attrgetter("ts"), events), float, len(events))  # None becomes NaN
    duration_us = numbers_among(list(map(attrgetter("dur"), events)), float)
    name = coded(map(attrgetter("name"), events))
    is_valid = np.isfinite(start_us) & np.isfinite(duration_us)
    if None in name.distinct:
        is_valid &= name.codes != name.distinct.index(None)
    rows_of = {
        table: np.array([each.role in roles for each in lanes], bool)[lane.codes] for table, roles in _TABLES.items()
    }
    rows_of["frames"] &= is_valid  # no figure needs a Python frame
    is_kept = np.logical_or.reduce(list(rows_of.values()))
    if len(invalid := lane.codes[is_kept & ~is_valid]):
        result.fault = f"corrupt: an event of category {lanes[invalid[0]].cat} lacks a valid `name`, `ts` or `dur`"
    elif max(abs(times[is_kept]).max(initial=0) for times in (start_us, duration_us)) > _MOST_US:
        result.fault = "corrupt: it holds a time that is out of range"
    else:
        start_ns = _starts_ns(document, start_us, is_kept)
        for table, rows in rows_of.items():
            result.tables[table] = {
                "name": _part(name, rows),
                "start_ns": start_ns[rows],
                "duration_ns": np.rint(duration_us[rows] * 1000),
                "lane": _part(lane, rows),
                **_own_columns(table, map(attrgetter("args"), compress(events, rows.tobytes()))),
            }
    return result


def _with_role(events: list[_Event]) -> list[_Event]:
    """By category. The others, such as the flows between calls and kernels, are a quarter of a trace."""
    return list(compress(events, map(_ROLES.__contains__, map(attrgetter("cat"), events))))


def _starts_ns(document: memoryview, start_us: NDArray[np.float64], is_kept: NDArray[np.bool_]) -> NDArray[np.int64]:
    start_ns, kept_us = np.zeros(len(start_us), np.int64), start_us[is_kept]
    if abs(kept_us).max(initial=0) < _EXACT_BELOW_US:
        whole_us = np.floor(kept_us)
        start_ns[is_kept] = whole_us.astype(np.int64) * 1000 + np.rint((kept_us - whole_us) * 1000).astype(np.int64)
    else:
        found = _EXACT_DECODER.decode(document)
        events = compress(_with_role(found if isinstance(found, list) else found.trace_events), is_kept.tobytes())
        exact_ns: Iterator[Decimal] = map(mul, map(attrgetter("ts"), events), repeat(1000))
        start_ns[is_kept] = np.fromiter(map(round, exact_ns), np.int64)
    return start_ns


def _part(column: Coded, rows: NDArray[np.bool_]) -> Coded:
    codes = column.codes[rows]
    is_used = np.bincount(codes, minlength=len(column.distinct)) > 0
    return Coded((is_used.cumsum() - 1).astype(np.uint32)[codes], list(compress(column.distinct, is_used.tobytes())))


@lru_cache(maxsize=1 << 11)  # most recur in the next pieces
def _compact(values: bytes) -> bytes:
    return msgspec.json.format(b"[%b]" % values, indent=-1)


def _own_columns(table: Table, of_events: Iterator[Any]) -> Columns:
    """`details` is the JSON of the table's record."""
    if table not in _OF_ARGUMENTS:
        return {}
    arguments = list(of_events)
    record, keys = _OF_ARGUMENTS[table]
    details = coded(map(b",".join, map(attrgetter(*record.__struct_fields__), arguments)))
    compact = list(map(_compact, details.distinct))
    columns: Columns = {key: numbers_among(list(map(attrgetter(key), arguments)), int) for key in keys}
    return columns | {"details": Coded(details.codes, compact)}
