"""Groups of equal rows, against `np.unique`."""

import numpy as np
import pytest

from gfxlens.profiles.grouping import grouped


@pytest.mark.parametrize("shift_bits", [0, 31, 56])
@pytest.mark.parametrize(("rows", "values"), [(0, 1), (1, 1), (50, 2), (3000, 9), (150_000, 200)])
def test_rows_share_a_group_exactly_if_they_are_equal(rows, values, shift_bits):
    table = np.random.default_rng(0).integers(0, values, (3, rows), np.uint64) << np.uint64(shift_bits)
    of_row, examples = grouped(list(table))
    assert (table[:, examples[of_row]] == table).all()
    assert len(examples) == np.unique(table, axis=1).shape[1]
    assert (np.diff(examples) > 0).all()
