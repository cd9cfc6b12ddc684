"""A whole analysis of a big rocpd database, against only reading its `kernels` view.

The inputs are constructed: a recorded run of 43,915 dispatches, repeated one copy after another.
"""

import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from bench.harness import GFXLENS, Check, Command, faster, memory, peak_mib, wall_s
from scripts.fetch_libraries import cache
from tests.support import ROOT
from tests.support.rocpd import RUN, recorded_run, suffix, write_rocpd

SMALL, LARGE = 2_000_000, 20_000_000
_READ_VIEW = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('select * from kernels').fetchall()"


def run(runs: int) -> Iterator[Check]:
    small, large = analyze(SMALL), analyze(LARGE)
    baseline = [sys.executable, "-c", _READ_VIEW, database(SMALL)]
    yield faster("2 million dispatches, against reading the kernels view", small, baseline, at_least=8, runs=runs)
    yield memory("2 million dispatches", small, under_mib=1024)
    yield _linear("time", "s", *wall_s(small, large, runs=runs))
    yield _linear("peak memory", "MiB", peak_mib(small), peak_mib(large))


def analyze(dispatches: int) -> Command:
    return [GFXLENS, "analyze", database(dispatches)]


def database(dispatches: int) -> Path:
    path = cache() / "rocpd" / f"constructed_{dispatches}.db"
    if path.exists():
        return path
    shared = ROOT.parent / "shared"
    if not (shared / RUN).exists():
        sys.exit("The rocpd benchmark needs the ../shared folder of recordings.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = write_rocpd(Path(folder) / path.name, shared, recorded_run(shared))
        _repeat(draft, dispatches)
        draft.rename(path)
    return path


def _repeat(path: Path, dispatches: int) -> None:
    kernels, events = f"rocpd_kernel_dispatch{suffix(0)}", f"rocpd_event{suffix(0)}"
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("pragma journal_mode = off")
        count, period_ns = connection.execute(f"select count(*), max(end) - min(start) from {kernels}").fetchone()
        [last_call] = connection.execute(f"select max(stack_id) from {events}").fetchone()
        steps = dict.fromkeys(["id", "dispatch_id", "event_id"], count)
        steps |= {"stack_id": last_call, "start": period_ns + 1000, "end": period_ns + 1000}
        for table, key in ((kernels, "event_id"), (events, "id")):
            names = [name for (name,) in connection.execute("select name from pragma_table_info(?)", [table])]
            values = ", ".join(f"{name} + :copy * {steps[name]}" if name in steps else name for name in names)
            rows = f"id <= {count} and {key} + :copy * {count} <= {dispatches}"
            copies = ({"copy": copy} for copy in range(1, dispatches // count + 1))
            connection.executemany(f"insert into {table} select {values} from {table} where {rows}", copies)


def _linear(what: str, unit: str, small: float, large: float) -> Check:
    limit = LARGE / SMALL
    figures = f"{small:.1f} to {large:.1f} {unit}, {large / small:.1f}x (target at most {limit:g}x)"
    return Check(large <= limit * small, f"{what} from 2 to 20 million dispatches: {figures}")
