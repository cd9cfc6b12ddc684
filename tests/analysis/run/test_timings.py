"""The statistics of each kernel's calls, against Python's `statistics`."""

import statistics

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gfxlens.analysis.run.timings import time_calls

DURATIONS = st.none() | st.sampled_from([0.0, 7.0, 1e12]) | st.integers(1, 10**6).map(float)
SCHEMA = {"name": pl.Categorical, "workgroups": pl.Int64, "duration_ns": pl.Float64}


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([None, 1, 2]), DURATIONS), max_size=60))
def test_figures_by_kernel_and_by_shape(rows):
    levels = time_calls(pl.DataFrame(rows, SCHEMA, orient="row"), ["workgroups"], skips_untimed=True)
    for keys, groups in zip((slice(1), slice(2)), levels, strict=True):
        assert len(groups) == len({row[keys] for row in rows})
        totals_ns = [-1 if group.timing["total_ns"] is None else group.timing["total_ns"] for group in groups]
        assert totals_ns == sorted(totals_ns, reverse=True)
        for first, last, timing in groups:
            own = [at for at, row in enumerate(rows) if row[keys] == rows[first][keys]]
            timed, later = ([rows[at][2] for at in part if rows[at][2] is not None] for part in (own, own[1:]))
            usual = later if len(own) > 2 else timed
            assert (first, last, timing["calls"]) == (own[0], own[-1], len(own))
            assert timing["total_ns"] == (sum(timed) if timed else None)
            assert timing["mean_ns"] == (pytest.approx(statistics.fmean(usual)) if usual else None)
            assert timing["deviation_ns"] == (pytest.approx(statistics.stdev(usual)) if len(usual) > 1 else None)
            if len(later) > 3:
                deciles = statistics.quantiles(later, n=10, method="inclusive")[::4]
                assert [timing[name] for name in ("p10_ns", "median_ns", "p90_ns")] == pytest.approx(deciles, abs=0.06)


def test_equal_calls_have_no_deviation():
    frame = pl.DataFrame([("a", 1, 1234.567)] * 1000, SCHEMA, orient="row")
    assert time_calls(frame, [], skips_untimed=False)[0][0].timing["deviation_ns"] == 0
