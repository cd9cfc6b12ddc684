"""Finds the kernels that only move a tensor's elements into another order."""

from collections.abc import Callable

import polars as pl

from gfxlens.analysis.models.owned import Owned
from gfxlens.analysis.models.patterns.calls import matching, outermost
from gfxlens.analysis.models.patterns.records import Pattern
from gfxlens.profiles.operator_arguments import Argument
from gfxlens.profiles.series import Names

# Those of MIOpen's batched_transpose_sol.cpp and utilocl.cpp.
_MIOPEN_TRANSPOSE = r"^batched_transpose_\d+x\d|^transpose_(NCHW2|CNHW2|packed_MN2NM)"
_CONVOLUTION = r"^aten::(miopen_(depthwise_)?)?convolution(_transpose|_backward|(_add)?_relu)?$"
_RESHAPING = r"^aten::(contiguous|reshape)$"
_PLACE = ["kind", "module", "frame"]


def find_layout_copies(owned: Owned, calls: pl.DataFrame) -> list[Pattern]:
    """MIOpen's transposes are some of a call's kernels, so they are looked for among the dispatches."""
    transposes = owned.dispatches.filter(matching(owned.dispatches["name"], _MIOPEN_TRANSPOSE))
    transposes = transposes.with_columns(kind=_convolution_kind(owned, transposes), dispatches=pl.lit(1, pl.UInt32))
    transposes = transposes.with_columns(
        pl.col("kind").fill_null("convolution transposes"), module=None, frame=None
    )  # the cure is for the whole model

    copies = calls.filter(pl.col("operator") == "aten::copy_")
    copies = copies.filter(
        outermost(owned, copies["operator_call"], _RESHAPING).is_not_null(),
        ~_has_input(owned, copies["arguments"], _is_broadcast),
    )
    copies = copies.with_columns(kind=_convolution_kind(owned, copies))
    # A convolution copies an input that is not dense, which no memory format changes.
    is_of_format = pl.col("kind") == "channels-last transposes"
    copies = copies.with_columns(
        kind=pl.when(is_of_format).then("kind").otherwise(pl.lit("layout copies")),
        **{place: pl.when(~is_of_format.fill_null(False)).then(place) for place in ("module", "frame")},
    )
    by_xla = calls.filter(pl.col("operator") == "xla::transpose").with_columns(kind=pl.lit("xla transposes"))
    return [pattern for found in (transposes, copies, by_xla) for pattern in _patterns(found)]


def find_transposes_by_name(dispatches: pl.DataFrame) -> list[Pattern]:
    """For a profile without operators."""
    names = Names(dispatches["name"])
    if not (transposes := names.found(_MIOPEN_TRANSPOSE)):  # a mask would have Polars import numpy.ma
        return []
    found = dispatches.select("duration_ns").filter(names.among(transposes))
    return _patterns(found.with_columns(kind=pl.lit("convolution transposes"), module=None, frame=None, dispatches=1))


def _patterns(found: pl.DataFrame) -> list[Pattern]:
    places = found.group_by(_PLACE).agg(pl.col("dispatches").sum(), repeats=pl.len(), total_ns=pl.sum("duration_ns"))
    return [Pattern(**place) for place in places.iter_rows(named=True)]


def _convolution_kind(owned: Owned, found: pl.DataFrame) -> pl.Series:
    """Null outside a convolution."""
    convolutions = outermost(owned, found["operator_call"], _CONVOLUTION)
    is_channels_last = _has_input(owned, owned.operator_calls["arguments"].gather(convolutions), _is_channels_last)
    kind = pl.when(is_channels_last).then(pl.lit("channels-last transposes"))
    return pl.select(kind.when(convolutions.is_not_null()).then(pl.lit("convolution transposes"))).to_series()


def _has_input(owned: Owned, arguments: pl.Series, is_wanted: Callable[[Argument], bool]) -> pl.Series:
    distinct = arguments.unique().drop_nulls()
    wanted = [index for index in distinct if any(map(is_wanted, owned.arguments[index].inputs))]
    return arguments.is_in(wanted).fill_null(False)


def _is_broadcast(tensor: Argument) -> bool:
    return any(size > 1 and stride == 0 for size, stride in zip(tensor.dims, tensor.strides or (), strict=False))


def _is_channels_last(tensor: Argument) -> bool:
    """A tensor with one channel or one pixel is in both formats, and does not count."""
    dims, strides = tensor.dims, tensor.strides or ()
    return len(dims) == len(strides) >= 4 and dims[1] > 1 and max(dims[2:]) > 1 and strides[1] == 1
