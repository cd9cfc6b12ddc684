"""Measures whole processes, start-up and children included. Linux only."""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from scripts.fetch_libraries import library_path

GFXLENS = Path(sys.executable).with_name("gfxlens")
Command = Sequence[str | Path]
_SAMPLE_S = 0.005
_LEAST_S_FOR_EACH_RUN = 30


class Check(NamedTuple):
    passed: bool
    text: str


class Peaks(NamedTuple):
    total: float
    largest: float


def llvm(name: str) -> str:
    path = shutil.which(name, path="/usr/lib/llvm-22/bin") or shutil.which(f"{name}-22")
    return path or sys.exit(f"The benchmarks need {name} of LLVM 22.")


def library(name: str) -> Path:
    path = library_path(name)
    return path if path.exists() else sys.exit(f"The benchmarks need {name}: run `make libraries`.")


def wall_s(*commands: Command, runs: int, least_s: float = 0) -> list[float]:
    """The median time of each command. They take turns, so that a busy machine slows all alike.

    Each run starts in an empty folder and its output is discarded. An untimed first round fills the page cache.
    There are more than `runs` rounds if those take less than `least_s`.
    """
    rounds: list[list[float]] = []
    while len(rounds) <= runs or sum(map(sum, rounds[1:])) < least_s:
        rounds.append([_time_once(command) for command in commands])
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def peak_mib(command: Command) -> float:
    return peaks_mib(command).total


def peaks_mib(command: Command) -> Peaks:
    """The peak of the resident memory summed over the process tree, and of its largest process, mapped files included.

    Pages that processes share count once for each, so this errs high. Sampling takes time, hence a run of its own.
    """
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        peak_kib = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak_kib = max(peak_kib, _tree_kib(process.pid))
            time.sleep(_SAMPLE_S)
        process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    largest_kib = ended[2].ru_maxrss  # the kernel's own figure, which covers missed spikes
    return Peaks(max(peak_kib, largest_kib) / 1024, largest_kib / 1024)


def in_own_process(function: Callable[..., object], *arguments: object) -> None:
    """A child's peak memory starts from its parent's, which must stay small."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(function, *arguments).result()


def faster(what: str, ours: Command, baseline: Command, *, at_least: float, runs: int) -> Check:
    """A shared core keeps one speed for seconds at a time, so three short rounds would measure that and not us."""
    ours_s, baseline_s = wall_s(ours, baseline, runs=runs, least_s=runs * _LEAST_S_FOR_EACH_RUN)
    ratio = baseline_s / ours_s
    return Check(
        ratio >= at_least, f"{what}: {ours_s:.2f} s against {baseline_s:.2f} s, {ratio:.1f}x (target {at_least:g}x)"
    )


def memory(what: str, command: Command, *, under_mib: float) -> Check:
    peak = peak_mib(command)
    return Check(peak < under_mib, f"{what}: peak {peak:.0f} MiB (target under {under_mib:g})")


def _time_once(command: Command) -> float:
    with tempfile.TemporaryDirectory() as folder:
        os.sync()  # so that no run pays for writing out what the last one left
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start


def _tree_kib(root: int) -> int:
    children: dict[int, list[int]] = {}
    pages = {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
            fields = (path / "stat").read_bytes().rpartition(b")")[2].split()  # proc_pid_stat(5), from field 3
            children.setdefault(int(fields[1]), []).append(int(path.name))
            pages[int(path.name)] = int(fields[21])
    tree = [root]
    for pid in tree:
        tree += children.get(pid, [])
    return sum(pages.get(pid, 0) for pid in tree) * os.sysconf("SC_PAGE_SIZE") // 1024
