"""A workgroup's shape in 16 bits, since a run has millions of dispatches.

Its size gives x, so only y and z are kept, each less one. Their product is at most 1,024, so one of them fits the low
five bits. That is z, or y if the number is negative.
"""

from collections.abc import Sequence

import polars as pl

from gfxlens.hardware.targets import MAX_WORKGROUP_SIZE

_LOW_VALUES = 32


def packed_shape(threads: Sequence[pl.Expr]) -> pl.Expr:
    """From the threads along each of the three axes. A shape that no GPU can launch is unknown."""
    x, y, z = (pl.when(along.is_between(1, MAX_WORKGROUP_SIZE)).then(along).cast(pl.Int32) for along in threads)
    packed = pl.when(z <= _LOW_VALUES).then((y - 1) * _LOW_VALUES + z - 1).otherwise(-((z - 1) * _LOW_VALUES + y - 1))
    return pl.when(x * y * z <= MAX_WORKGROUP_SIZE).then(packed).cast(pl.Int16)


def unpacked_shape(packed: int | None, workgroup_size: int | None) -> tuple[int, int, int] | None:
    if packed is None or workgroup_size is None:
        return None
    high, low = divmod(abs(packed), _LOW_VALUES)
    y, z = (low + 1, high + 1) if packed < 0 else (high + 1, low + 1)
    return workgroup_size // (y * z), y, z
