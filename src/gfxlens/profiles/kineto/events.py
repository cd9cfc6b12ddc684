"""The events of a PyTorch trace, as they are decoded."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

from msgspec import Raw, Struct, ValidationError, field

ABSENT = Raw(b"null")
_MOST_DIGITS = 19  # of a 64-bit integer


class EventArguments(Struct, frozen=True, gc=False, eq=False):
    """Those of every kind of event, so that the text is parsed once.

    Any event may use a key for something else. So values stay text until the event's role says what they hold, and
    each distinct set of them is then decoded once.
    """

    external_id: object = field(default=None, name="External id")
    sequence: object = field(default=None, name="Sequence number")
    forward_thread: object = field(default=None, name="Fwd thread id")
    correlation: object = None
    rank: Raw = ABSENT
    """TraceLens gives every event its rank when it merges traces."""

    values: Raw = field(default=ABSENT, name="Concrete Inputs")
    types: Raw = field(default=ABSENT, name="Input type")
    strides: Raw = field(default=ABSENT, name="Input Strides")
    dims: Raw = field(default=ABSENT, name="Input Dims")
    kernel_file: Raw = ABSENT
    kernel_kwargs: Raw = ABSENT
    num_warps: Raw = ABSENT
    num_stages: Raw = ABSENT

    device: Raw = ABSENT
    grid: Raw = ABSENT
    block: Raw = ABSENT
    old_grid: Raw = field(default=ABSENT, name="grid dim")
    old_block: Raw = field(default=ABSENT, name="block dim")
    bytes: Raw = ABSENT
    size: Raw = ABSENT
    kernel: Raw = ABSENT
    shared_bytes: Raw = field(default=ABSENT, name="shared memory")

    operation: Raw = field(default=ABSENT, name="Collective name")
    elements_in: Raw = field(default=ABSENT, name="In msg nelems")
    elements_out: Raw = field(default=ABSENT, name="Out msg nelems")
    dtype: Raw = ABSENT
    group: Raw = field(default=ABSENT, name="Process Group Name")
    group_size: Raw = field(default=ABSENT, name="Group size")


NO_ARGUMENTS = EventArguments()


@contextmanager
def naming_arguments(record: type[Struct]) -> Iterator[None]:
    """For decoding some of the arguments as an array, whose positions would mean nothing to a user."""
    try:
        yield
    except ValidationError as error:
        keys = dict(zip(EventArguments.__struct_fields__, EventArguments.__struct_encode_fields__, strict=True))

        def named(place: re.Match[str]) -> str:
            return f"an event's argument `{keys[record.__struct_fields__[int(place[1])]]}"

        raise ValidationError(re.sub(r"`\$\[(\d+)\]", named, str(error))) from error


class Event(Struct, gc=False):
    """Loose, since it must hold the events of any tool that writes this format. Times are in microseconds."""

    ph: str | None = None
    cat: str | None = None
    name: str | None = None
    pid: int | str | None = None
    tid: int | str | None = None
    ts: float | None = None
    dur: float | str | None = None
    args: EventArguments | None = NO_ARGUMENTS


class Properties(Struct, frozen=True, rename="camel"):
    """Those of a HIP device."""

    name: str = ""
    total_global_mem: int = 0
    compute_major: int = 0
    compute_minor: int = 0
    num_sms: int = 0


class _Distributed(Struct, gc=False):
    rank: int | None = None


class Header(Struct, rename="camel"):
    """The keys beside the events. They may come before them or after."""

    device_properties: list[Properties] | None = None
    distributed_info: _Distributed | None = None
    sdk_version: float | str | None = field(default=None, name="rocprofiler-sdk_version")

    @property
    def rank(self) -> int | None:
        return self.distributed_info.rank if self.distributed_info else None

    def updated(self, later: "Header") -> "Header":
        pairs = ((getattr(self, name), getattr(later, name)) for name in Header.__struct_fields__)
        return Header(*(old if new is None else new for old, new in pairs))


class Trace(Header):
    trace_events: list[Event] = []


class ExactEvent(Struct, gc=False):
    cat: str | None = None
    ts: Decimal | None = None


class ExactTrace(Struct, rename="camel"):
    """For starts so late that a float would lose their nanoseconds."""

    trace_events: list[ExactEvent] = []


def number(identifier: int | str | None) -> int | None:
    if isinstance(identifier, str):
        return int(identifier) if identifier.isdecimal() and len(identifier) <= _MOST_DIGITS else None
    return identifier
