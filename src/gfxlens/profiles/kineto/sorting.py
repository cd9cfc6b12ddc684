"""Sorts some events of a PyTorch trace into columns, by role. This runs in workers, which cannot use Polars."""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property, lru_cache, partial
from itertools import compress, repeat
from operator import attrgetter, countOf, mul
from typing import Literal, TypeVar

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from gfxlens.profiles.columns import Coded, Coder, Columns, floats_among, integers_among
from gfxlens.profiles.kineto.activities import Details
from gfxlens.profiles.kineto.events import (
    ABSENT,
    NO_ARGUMENTS,
    Event,
    EventArguments,
    ExactEvent,
    ExactTrace,
    Header,
    Trace,
)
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
_NUMBER_OF_ROLE = {role: number for number, roles in enumerate(_TABLES.values(), 1) for role in roles}
_TABLE_NUMBERS = {category: _NUMBER_OF_ROLE[role] for category, role in _ROLES.items()}
_RECURRING: dict[Table, type[Struct]] = {"activities": Details, "ranges": Recorded}
"""The record of the arguments that recur. Its fields with a default count only if the first of them is there."""
_INTEGERS: dict[Table, tuple[str, ...]] = {
    "activities": ("correlation", "external_id"),
    "ranges": ("sequence", "forward_thread"),
}
ADDED_PHASE = "end of piece"
_ONLY_KINETOS = ("cpu_op", "cuda_runtime", "user_annotation")
_CORRELATION = re.compile(b'"correlation"')
_EXACT_BELOW_US = 2.0**43  # where floats are still less than a nanosecond apart
_MOST_US = 2.0**62 / 1001  # so that a start and a duration add up within 64 bits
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
    is_kineto: bool
    tables: dict[Table, Columns]
    """Each has `name`, `start_ns`, `duration_ns` and `lane`, which is the JSON of a Lane."""
    fault: str | None = None
    """It counts only if the file turns out to be Kineto's."""


class _CorruptError(Exception):
    pass


class Sorter:
    """Takes a document in parts whose events fit in the processor's cache, and only then pays numpy's fixed costs."""

    def __init__(self, document: memoryview) -> None:
        self._document, self._header, self._events = document, Header(), 0
        self._tables = {table: _Gathered(table) for table in _TABLES}

    def add(self, part: memoryview | bytes, *, is_reopened: bool, is_closed: bool) -> bool:
        """The flags say whether an event was added at each end. False if the one at the end is not the last."""
        found = _DECODER.decode(part)
        trace = Trace(trace_events=found) if isinstance(found, list) else found
        events = trace.trace_events
        if is_closed and not (events and events.pop().ph == ADDED_PHASE):
            return False
        # Of two arrays, the decoder would keep only the second.
        is_whole = events and events.pop(0).ph == ADDED_PHASE if is_reopened else not _has_two_arrays(bytes(part))
        if not is_whole:
            raise msgspec.ValidationError("it has `traceEvents` twice")
        self._header, self._events = self._header.updated(trace), self._events + len(events)
        for table, own in _by_table(events):
            self._tables[table].add(own)
        return True

    def sorted(self) -> Sorted:
        categories = {lane.cat for table in self._tables.values() for lane in table.lanes}
        is_kineto = self._header.device_properties is not None or not categories.isdisjoint(_ONLY_KINETOS)
        is_kineto = is_kineto or bool(categories and _CORRELATION.search(self._document))
        try:
            tables = {name: table.columns(partial(self._exact_us, name)) for name, table in self._tables.items()}
        except _CorruptError as error:
            return Sorted(self._header, self._events, is_kineto, {}, f"corrupt: {error}")
        return Sorted(self._header, self._events, is_kineto, tables)

    @cached_property
    def _exact_events(self) -> dict[Table, list[ExactEvent]]:
        found = _EXACT_DECODER.decode(self._document)
        return dict(_by_table(found if isinstance(found, list) else found.trace_events))

    def _exact_us(self, table: Table) -> Iterator[Decimal]:
        return map(attrgetter("ts"), self._exact_events[table])


def _has_two_arrays(start: bytes) -> bool:
    if start.count(b'"traceEvents"') < 2 or start.lstrip().startswith(b"["):
        return False
    import json

    pairs = json.loads(start.decode(errors="replace"), object_pairs_hook=list, parse_int=str, strict=False)
    return [key for key, _ in pairs].count("traceEvents") > 1


def _by_table(events: list[_Event]) -> Iterator[tuple[Table, list[_Event]]]:
    """Only the tables that have some."""
    numbers = np.frombuffer(bytes(map(_TABLE_NUMBERS.get, map(attrgetter("cat"), events), repeat(0))), np.uint8)
    for number, table in enumerate(_TABLES, 1):
        if 1 in (is_own := (numbers == number).tobytes()):
            yield table, list(compress(events, is_own))


class _Gathered:
    """The values of one table's events."""

    def __init__(self, name: Table) -> None:
        self._name, self._recurring = name, _RECURRING.get(name)
        self._names, self._lanes, self._details = Coder(), Coder(), Coder()
        self._starts_us, self._durations_us = list[float | None](), list[object]()
        self._integers: dict[str, list[object]] = {key: [] for key in _INTEGERS.get(name, ())}

    def add(self, events: list[Event]) -> None:
        fields = zip(*map(astuple, events), strict=True)
        phases, categories, names, pids, tids, starts_us, durations_us, arguments = fields
        if not all(arguments):
            arguments = tuple(stated or NO_ARGUMENTS for stated in arguments)
        ranks = map(attrgetter("rank"), arguments)
        self._lanes.add(map(_ENCODE, zip(phases, categories, pids, tids, ranks, strict=True)))
        self._names.add(names)
        self._starts_us += starts_us
        self._durations_us += durations_us
        if self._recurring:
            self._details.add(map(b",".join, map(attrgetter(*_stated(self._recurring, arguments)), arguments)))
        for key, values in self._integers.items():
            values += map(attrgetter(key), arguments)

    @cached_property
    def lanes(self) -> list[Lane]:
        return [msgspec.json.decode(text, type=Lane) for text in self._lanes.coded().distinct]

    def columns(self, exact_us: Callable[[], Iterator[Decimal]]) -> Columns:
        """`details` is the JSON of the table's record."""
        name, lane = self._names.coded(), self._lanes.coded()
        start_us, duration_us = floats_among(self._starts_us), floats_among(self._durations_us)
        is_valid = np.isfinite(start_us) & np.isfinite(duration_us)
        if None in name.distinct:
            is_valid &= name.codes != name.distinct.index(None)
        is_kept = np.array([each.role is not None for each in self.lanes], bool)[lane.codes]
        if self._name == "frames":  # no figure needs one
            is_kept &= is_valid
        if len(invalid := lane.codes[is_kept & ~is_valid]):
            raise _CorruptError(
                f"an event of category {self.lanes[invalid[0]].cat} lacks a valid `name`, `ts` or `dur`"
            )
        columns: Columns = {
            "name": name,
            "lane": lane,
            **{key: integers_among(values) for key, values in self._integers.items()},
        }
        if self._recurring:
            codes, texts = self._details.coded()
            columns["details"] = Coded(codes, list(map(_compact, texts)))
        if not is_kept.all():
            columns = {
                key: column.rows(is_kept) if isinstance(column, Coded) else column[is_kept]
                for key, column in columns.items()
            }
        start_us, duration_us = start_us[is_kept], duration_us[is_kept]
        if max(abs(times).max(initial=0) for times in (start_us, duration_us)) > _MOST_US:
            raise _CorruptError("it holds a time that is out of range")
        if abs(start_us).max(initial=0) < _EXACT_BELOW_US:
            whole_us = np.floor(start_us)
            start_ns = whole_us.astype(np.int64) * 1000 + np.rint((start_us - whole_us) * 1000).astype(np.int64)
        else:
            exact_ns = map(mul, compress(exact_us(), is_kept.tobytes()), repeat(1000))
            start_ns = np.fromiter(map(round, exact_ns), np.int64)
        return columns | {"start_ns": start_ns, "duration_ns": np.rint(duration_us * 1000)}


def _stated(record: type[Struct], arguments: Sequence[EventArguments]) -> tuple[str, ...]:
    """The fields of that record, without the rare ones at its end if no event has them."""
    fields, rare = record.__struct_fields__, len(record.__struct_defaults__)
    has_rare = countOf(map(attrgetter(fields[-rare]), arguments), ABSENT) < len(arguments)
    return fields if has_rare else fields[:-rare]


@lru_cache(maxsize=1 << 11)  # most recur in the next pieces
def _compact(values: bytes) -> bytes:
    return msgspec.json.format(b"[%b]" % values, indent=-1)
