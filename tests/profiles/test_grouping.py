"""Groups of equal rows, against `np.unique`."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gfxlens.profiles.grouping import grouped
from gfxlens.profiles.series import rows_by


@pytest.mark.parametrize("shift_bits", [0, 31, 56])
@pytest.mark.parametrize(("rows", "values"), [(0, 1), (1, 1), (50, 2), (3000, 9), (150_000, 200)])
def test_rows_share_a_group_exactly_if_they_are_equal(rows, values, shift_bits):
    table = np.random.default_rng(0).integers(0, values, (3, rows), np.uint64) << np.uint64(shift_bits)
    of_row, examples = grouped(list(table))
    assert (table[:, examples[of_row]] == table).all()
    assert len(examples) == np.unique(table, axis=1).shape[1]
    assert (np.diff(examples) > 0).all()


@given(st.lists(st.tuples(*[st.sampled_from([None, 0, -1, 2**31 - 1])] * 2), max_size=40))
def test_rows_by_agrees_with_polars(rows):
    frame = pl.DataFrame(rows, schema={"process": pl.Int32, "thread": pl.Int32}, orient="row")
    expected = frame.with_row_index().group_by(frame.columns, maintain_order=True).agg("index").rows()
    assert [(*key, own.tolist()) for key, own in rows_by(frame, frame.columns).items()] == expected
