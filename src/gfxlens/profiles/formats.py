"""Which reader takes a file, told from its structure. It stands apart from the readers, so it costs no import."""

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from gfxlens.patterns import on_demand
from gfxlens.profiles.source import JSON_START, MOST_TITLE_LINES, ProfileFile

if TYPE_CHECKING:
    from gfxlens.profiles.profile import Profile

Reader = Callable[[ProfileFile], "Profile | None"]
"""Also reads the companions that lie beside the file. None means that the file is only a companion, or foreign."""


class Shape(NamedTuple):
    kind: str
    """`sqlite`, `xplane`, `json` or `csv`."""
    names: frozenset[str] = frozenset()
    """The keys at the top of a JSON file, or a CSV's columns in lower case. A format needs any one of its own."""


def _json(*keys: str) -> Shape:
    return Shape("json", frozenset(keys))


def _csv(*columns: str) -> Shape:
    return Shape("csv", frozenset(map(str.lower, columns)))


_SQLITE, _XPLANE = Shape("sqlite"), Shape("xplane")
_CHROME_TRACE = _json("traceEvents", "deviceProperties")
# By module of `readers`. Of two files of one run, the earlier row is used.
PROFILE_FORMATS = {
    "rocpd": _SQLITE,
    "rocprofv3_json": _json("rocprofiler-sdk-tool"),
    "kineto": _CHROME_TRACE,
    "xplane": _XPLANE,
    "rpd": _SQLITE,
    "rocprof_compute": _csv("LDS_Per_Workgroup", "Arch_VGPR", "wgr", "workload_name"),
    "rocprofv3_csv": _csv("Agent_Id", "Kernel_Name", "Start_Timestamp", "Agent_Type"),
    "rocprof_v1_csv": _csv("queue-id"),
    "rocprof_v1_db": _SQLITE,
    "rocprof_v1_json": _json("traceEvents"),
    "stats_csv": _csv("TotalDurationNs", "AverageNs"),
}
# Thread traces and PC samples, which `samples` reads.
SAMPLE_FORMATS = {"code_json": _json("code"), "trace_csv": _csv("Hitcount"), "samples_csv": _csv("Sample_Timestamp")}

_JSON_KEYS = frozenset().union(
    *(names for kind, names in (*PROFILE_FORMATS.values(), *SAMPLE_FORMATS.values()) if kind == "json")
)
_FIRST_KEY = on_demand(rb'\s*"([^"\\]{1,64})"\s*:')
# Kineto's first key, ahead of whatever metadata the program added.
_KINETO_START = on_demand(rb'\s*"schemaVersion"\s*:\s*\d+\s*,\s*"deviceProperties"\s*:')
# A thread trace's wave file, which is read with its listing. There can be gigabytes of them.
_WAVE_START = on_demand(rb'\s*"duration"\s*:\s*\d+\s*,\s*"name"\s*:\s*"SE\d*"')
# Protobuf has no magic number. This is the first plane's length, its id if it has one, and the start of its name.
_XPLANE_START = on_demand(rb"\n.{1,5}?(\x08.{1,10}?)?\x12.(/host:|/device:|Task Environment)", re.DOTALL)
_EVENT = on_demand(rb'"ph"\s*:')
_EVENTS_KEY = on_demand(rb'"traceEvents"\s*:\s*\[')
_LISTING = on_demand(rb'"code"\s*:\s*(\[\s*\[\s*"(;|[a-z]+_)|(null|\[\s*\])\s*,\s*"header")')
_PLAIN_NAMES = on_demand(rb'[\w\[\]() .:%+",;\t-]*+')


def shape_of(file: ProfileFile) -> Shape | None:
    if file.head.startswith(b"SQLite format 3\0"):
        return _SQLITE
    if _XPLANE_START.match(file.head):
        return _XPLANE
    if start := JSON_START.match(file.head):
        return Shape("json", _object_keys(file, start.end()) if start[1] == b"{" else _array_keys(file))
    return None if b"\0" in file.head else Shape("csv", _columns(file.head))


def fitting(formats: dict[str, Shape], shape: Shape | None) -> list[str]:
    """The formats that a file of this shape may have. Their readers decide."""
    return [
        name
        for name, (kind, names) in formats.items()
        if shape and kind == shape.kind and (not names or names & shape.names)
    ]


def reader(name: str) -> Reader:
    read: Reader = import_module(f"gfxlens.profiles.readers.{name}").read
    return read


def _object_keys(file: ProfileFile, position: int) -> frozenset[str]:
    """Where the first key settles it, a trace of gigabytes is not read twice."""
    first = _FIRST_KEY.match(file.head, position)
    if first and (key := first[1].decode(errors="replace")) in _JSON_KEYS - {"code"}:
        return frozenset([key])
    if _KINETO_START.match(file.head, position):
        return _CHROME_TRACE.names
    if _WAVE_START.match(file.head, position):
        return frozenset()
    is_whole = len(file.head) == file.file.size_bytes and not file.is_gzipped
    if not is_whole and _opens_events(file.start()[position - 1 :]):
        return frozenset(["traceEvents"])
    content = file.head if is_whole else file.read()
    keys = {key for key in _JSON_KEYS if f'"{key}"'.encode() in content}
    if "code" in keys and not _LISTING.search(content):  # many other files have this key
        keys.remove("code")
    try:
        if keys:
            text = memoryview(content)[len(codecs.BOM_UTF8) if content.startswith(codecs.BOM_UTF8) else 0 :]
            keys &= msgspec.json.decode(text, type=dict[str, msgspec.Raw]).keys()
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        pass  # it is cut off or corrupt, which its reader will say
    return frozenset(keys)


def _opens_events(start: bytes) -> bool:
    """Whether the array of a Chrome trace's events is among the first keys."""
    if found := _EVENTS_KEY.search(start):
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return "traceEvents" in msgspec.json.decode(start[: found.end()] + b"]}", type=dict[str, msgspec.Raw])
    return False


def _array_keys(file: ProfileFile) -> frozenset[str]:
    """A Chrome trace may be the bare array of its events."""
    return _CHROME_TRACE.names if _EVENT.search(file.head) or _EVENT.search(file.read()) else frozenset()


def _columns(head: bytes) -> frozenset[str]:
    """Those of each row of plain names, since titles may come before the header."""
    columns: set[str] = set()
    for line in head.removeprefix(codecs.BOM_UTF8).splitlines()[: MOST_TITLE_LINES + 1]:
        cells = re.split("[,;\t]", line.decode().lower()) if _PLAIN_NAMES.fullmatch(line) else []
        if len(cells) > 2:
            columns.update(cell.strip('" ') for cell in cells)
    return frozenset(columns)
