"""Steps on one column in numpy, against the Polars queries that they stand for."""

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from gfxlens.profiles.series import Names, nullable, numbers
from gfxlens.profiles.times import in_order


@given(st.lists(st.sampled_from([None, "", "hipFree", "hipLaunchKernel", "é"])), st.sampled_from(["", "^hip", "Free$"]))
def test_names_match_as_in_polars(names, pattern):
    half = len(names) // 2
    column = pl.concat([pl.Series(part, dtype=pl.Categorical) for part in (names[:half], names[half:])], rechunk=False)
    assert sorted(Names(column).distinct) == sorted(set(names) - {None})
    expected = column.cast(pl.String).str.contains(pattern).fill_null(False)
    assert Names(column).matching(pattern).tolist() == expected.to_list()


@given(st.lists(st.none() | st.integers(0, 2**32 - 2)))
def test_row_numbers_keep_their_nulls(rows):
    found = numbers(pl.Series(rows, dtype=pl.UInt32))
    assert found.tolist() == [-1 if row is None else row for row in rows]
    assert nullable(found).to_list() == rows


@given(st.lists(st.tuples(st.integers(2**60, 2**60 + 4), st.sampled_from([0.0, 0.5, 7.0]))))
def test_rows_are_in_order_of_start_and_then_length(rows):
    frame = pl.DataFrame(rows, schema={"start_ns": pl.Int64, "duration_ns": pl.Float64}, orient="row").with_row_index()
    assert in_order(frame).equals(frame.sort("start_ns", "duration_ns", maintain_order=True))


def test_a_row_without_a_time_does_not_become_the_first():
    frame = pl.DataFrame({"start_ns": [1, 2, None], "duration_ns": [9.0, 1.0, None]})
    assert in_order(frame).equals(frame)
