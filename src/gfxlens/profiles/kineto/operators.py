"""What PyTorch records of an operator's inputs, with `record_shapes`, and of a kernel that Inductor generated."""

from functools import lru_cache
from itertools import zip_longest
from typing import Any

import msgspec
from msgspec import Raw, Struct

from gfxlens.profiles.operator_arguments import Argument, Arguments

_Texts = list[Raw] | dict[str, object] | str | float | bool | None
"""The JSON of each input, if it is a list as it should be."""


class Recorded(Struct, array_like=True, gc=False):
    """The fields of EventArguments that recur. The four lists run in parallel."""

    types: _Texts
    dims: _Texts
    strides: _Texts
    values: _Texts
    kernel_file: object = None
    """It and those after it describe a generated kernel."""
    kernel_kwargs: object = None
    num_warps: object = None
    num_stages: object = None

    def kernel_options(self) -> str:
        counts = {"num_warps": self.num_warps, "num_stages": self.num_stages}
        options = [self.kernel_kwargs] if self.kernel_kwargs and isinstance(self.kernel_kwargs, str) else []
        return ",".join(options + [f"{name}={value}" for name, value in counts.items() if isinstance(value, int)])


def decoded_arguments(texts: list[bytes]) -> tuple[list[int | None], list[Arguments]]:
    """For each text of a Recorded, its place among the distinct arguments, or None if nothing was recorded."""
    places: dict[Arguments, int] = {}
    found = map(_arguments, map(msgspec.json.Decoder(Recorded).decode, texts))
    return [places.setdefault(each, len(places)) if each else None for each in found], list(places)


def _arguments(recorded: Recorded) -> Arguments | None:
    kernel_file = recorded.kernel_file if isinstance(recorded.kernel_file, str) else None
    if recorded.dims is None and kernel_file is None:
        return None
    columns = map(_list, (recorded.types, recorded.dims, recorded.strides, recorded.values))
    options = recorded.kernel_options() if kernel_file else ""
    inputs = map(_argument, map(b",".join, zip_longest(*columns, fillvalue=b"null")))
    return Arguments(tuple(inputs), kernel_file, options)


@lru_cache(maxsize=1 << 12)  # a tensor's shape recurs from one operator to the next
def _argument(fields: bytes) -> Argument:
    kind, dims, strides, value = msgspec.json.decode(b"[%b]" % fields)
    name, text = kind if isinstance(kind, str) else "", value if isinstance(value, str) else ""
    if (sizes := _integers(dims)) is not None:
        return Argument(name, sizes, _integers(strides), text)
    members = zip_longest(_list(dims), _list(strides))
    return Argument(
        name, members=tuple(Argument("", _integers(dims) or (), _integers(steps)) for dims, steps in members)
    )


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _integers(value: object) -> tuple[int, ...] | None:
    return tuple(value) if isinstance(value, list) and {int}.issuperset(map(type, value)) else None
