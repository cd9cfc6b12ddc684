"""Real recordings in which some timestamps were removed, as a tracer may leave them."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

import gfxlens

KERNELS = "opType_id in (select id from rocpd_string where string in ('KernelExecution', 'Task'))"


@pytest.fixture
def rpd_with(shared, tmp_path):
    def changed(change, every):
        path = shutil.copyfile(shared / "profiles/rpd/mixtral_8rank/trace_0.rpd", tmp_path / "changed.rpd")
        with closing(sqlite3.connect(path)) as connection, connection:
            rows = connection.execute(f"select id, end - start from rocpd_op where {KERNELS}").fetchall()
            connection.executemany(f"update rocpd_op set {change} where id = ?", [row[:1] for row in rows[::every]])
        return gfxlens.analyze(path).summary, [duration_ns for _, duration_ns in rows]

    return changed


@pytest.mark.parametrize("change", ["end = 0", "start = 0", "end = start - 5", "end = ''"])
def test_totals_leave_out_a_few_untimed_dispatches(rpd_with, change):
    summary, durations_ns = rpd_with(change, every=1000)
    assert summary.dispatches == len(durations_ns)
    assert summary.kernel_time_ns == sum(durations_ns) - sum(durations_ns[::1000])
    assert sum(hotspot.total_ns or 0 for hotspot in summary.hotspots) == summary.kernel_time_ns
    assert "Timestamps are missing or reversed for 6 of the dispatches." in summary.notes
    assert "The total times leave out the dispatches that have no duration." in summary.notes


def test_with_many_they_are_unknown(rpd_with):
    summary, _ = rpd_with("end = 0", every=50)
    assert summary.kernel_time_ns is None


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_pytorch_kernel_that_starts_at_zero(shared, tmp_path, is_moved):
    trace = json.loads(gzip.decompress((shared / "recordings/models/qwen_chat/trace.json.gz").read_bytes()))
    kernels = [event for event in trace["traceEvents"] if event.get("cat") == "kernel"]
    first = min(kernels, key=lambda kernel: kernel["ts"])
    first_us = first["ts"]
    for event in trace["traceEvents"] if is_moved else [first]:
        event["ts"] = event.get("ts", 0) - first_us
    (path := tmp_path / "trace.json").write_text(json.dumps(trace))
    summary = gfxlens.analyze(path).summary
    timed_us = sum(kernel["dur"] for kernel in kernels if is_moved or kernel is not first)
    assert summary.kernel_time_ns == pytest.approx(1000 * timed_us)
    assert summary.timeline.splits[0].wall_ns < 10**9
