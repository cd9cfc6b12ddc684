"""Each test has a process of its own, since what counts is which threads that process has."""

import json
import os
import subprocess
import sys

from support import EXAMPLES
from support.command_line import installed_command

COUNT_FORKS = """
import os
os.register_at_fork(before=lambda: print("fork", flush=True))
"""


def forks(command):
    done = subprocess.run(command, env=os.environ | {"GFXLENS_JOBS": "2"}, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines().count("fork")


def test_a_process_with_other_threads_is_not_forked():
    script = """
from concurrent.futures import ThreadPoolExecutor
from gfxlens.workers import ordered_map

def work(_):
    assert list(ordered_map(abs, range(-9, 0))) == list(range(9, 0, -1))

with ThreadPoolExecutor(2) as callers:
    list(callers.map(work, range(2)))
    work(None)  # from the main thread, while the others live
"""
    assert forks([sys.executable, "-c", COUNT_FORKS + script]) == 0


def in_workers(script):
    preamble = "import os, signal, time, pytest\nfrom gfxlens.workers import ordered_map\n"
    checks = "\nwith pytest.raises(ChildProcessError):\n    os.wait()\nassert os.listdir('/proc/self/fd') == before"
    before = "before = os.listdir('/proc/self/fd')\n"
    assert forks([sys.executable, "-c", COUNT_FORKS + preamble + before + script + checks]) == 2


def test_jobs_and_answers_bigger_than_a_pipe_keep_their_order():
    in_workers("""
jobs = [bytes([number]) * (number % 5 << 20) for number in range(30)]
assert list(ordered_map(lambda job: job + job, jobs)) == [job + job for job in jobs]
""")


def test_buffers_travel_beside_the_pickle():
    """More of them than one `writev` takes, some empty and one bigger than a pipe."""
    in_workers("""
from pickle import PickleBuffer
texts = [bytes([number % 256]) * (number % 7) for number in range(3000)] + [b"x" * (3 << 20), b""]
jobs = [list(map(PickleBuffer, texts))] * 4
for answer in ordered_map(lambda job: [PickleBuffer(bytes(buffer)[::-1]) for buffer in job], jobs):
    assert list(map(bytes, answer)) == texts
""")


def test_expected_modules_are_imported_beside_the_workers():
    in_workers("""
import sys, threading
from gfxlens.imports import expecting
with expecting("no_such_module"), expecting("colorsys"):
    assert not any(ordered_map(lambda _: "colorsys" in sys.modules, range(9)))
    assert ("colorsys" in sys.modules, threading.active_count()) == (True, 1)
""")


def test_a_long_trace_is_handed_to_workers_before_polars_is_loaded(tmp_path):
    kernel = {"ph": "X", "cat": "kernel", "name": "k" * 1000, "dur": 1, "args": {"correlation": 1}}
    (path := tmp_path / "trace.json").write_text(json.dumps([kernel | {"ts": 2 * at} for at in range(1, 10_001)]))
    script = """
import os, sys, gfxlens
os.register_at_fork(before=lambda: print("late" if "polars" in sys.modules else "fork", flush=True))
assert gfxlens.analyze(sys.argv[1]).summary.dispatches == 10_000
"""
    assert forks([sys.executable, "-c", script, path]) == 2


def test_an_error_comes_in_its_turn():
    in_workers("""
results = ordered_map(lambda job: time.sleep(job / 10) or 2 // job, [2, 1, 0, 1])
assert [next(results), next(results)] == [1, 2]
with pytest.raises(ZeroDivisionError):
    next(results)
""")


def test_a_killed_worker_is_reported():
    in_workers("""
from gfxlens.errors import GfxlensError
with pytest.raises(GfxlensError, match="a worker was killed"):
    list(ordered_map(lambda job: job == 5 and os.kill(os.getpid(), signal.SIGKILL), range(9)))
""")


def test_workers_stop_when_their_results_are_no_longer_wanted():
    in_workers("""
results = ordered_map(time.sleep, [0, 600, 600, 600])
next(results)
results.close()
""")


def test_a_fork_that_polars_would_hang_in_is_refused(shared):
    script = f"""
import multiprocessing, pytest, gfxlens
path = "{shared}/recordings/models/bert_small/trace.json.gz"
gfxlens.analyze(path)
with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(gfxlens.GfxlensError, match="spawn"):
    pool.apply(gfxlens.analyze, [path])
"""
    assert forks([sys.executable, "-W", "ignore::DeprecationWarning", "-c", COUNT_FORKS + script]) == 1


def test_the_command_line_forks_for_each_side_of_a_diff():
    small_batches = """
from gfxlens import workers
workers.batches = lambda jobs, *_: ([job] for job in jobs)
"""
    built = EXAMPLES / "built"
    assert forks(installed_command("diff", built, built, preamble=COUNT_FORKS + small_batches)) == 4
