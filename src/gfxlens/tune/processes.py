"""Runs compilers side by side, so that none outlives the sweep or writes outside its folder."""

import os
import signal
import subprocess
import time
from collections import deque
from contextlib import suppress
from itertools import count
from pathlib import Path

from msgspec import Struct

from gfxlens import progress, signals
from gfxlens.errors import UsageError
from gfxlens.wording import figure

_POLL_S = 0.01


class Job(Struct):
    command: list[str]
    folder: Path
    """Its own, from `Runner.new_folder`."""
    cwd: Path | None = None
    environment: dict[str, str] = {}


class Outcome(Struct):
    output: str
    failure: str | None
    """How the process ended, unless it ended well."""


class Runner:
    def __init__(self, folder: Path, jobs: int | None, timeout_s: float) -> None:
        self.folder = folder
        self._jobs = jobs or os.cpu_count() or 1
        self._timeout_s = timeout_s
        self._numbers = count()

    def new_folder(self) -> Path:
        folder = self.folder / str(next(self._numbers))
        folder.mkdir()
        return folder

    def run(self, jobs: list[Job], activity: str) -> list[Outcome]:
        waiting = deque(enumerate(jobs))
        running: dict[int, tuple[subprocess.Popen[bytes], float]] = {}
        done: dict[int, Outcome] = {}
        try:
            while waiting or running:
                while waiting and len(running) < self._jobs:
                    index, job = waiting.popleft()
                    with signals.held():
                        running[index] = _start(job), time.monotonic() + self._timeout_s
                progress.report(f"{activity}: {len(done)} of {len(jobs)}", len(done) / len(jobs))
                time.sleep(_POLL_S)
                for index, (process, deadline) in list(running.items()):
                    status = process.poll()
                    if status is not None or time.monotonic() > deadline:
                        _stop(process)
                        del running[index]
                        output = (jobs[index].folder / "log").read_text("utf-8", "replace")
                        done[index] = Outcome("" if status is None else output, self._failure(status))
        finally:
            with signals.held():
                for process, _ in running.values():
                    _stop(process)
        return [done[index] for index in range(len(jobs))]

    def _failure(self, status: int | None) -> str | None:
        if status is None:
            return f"timed out after {figure(self._timeout_s)} s; raise --timeout"
        if status < 0:
            return f"the compiler was ended by signal {-status}"
        return f"the compiler exited with status {status}" if status else None


def _start(job: Job) -> subprocess.Popen[bytes]:
    # A killed compiler cannot remove its intermediate files, so they go where the sweep will.
    environment = os.environ | {"TMPDIR": str(job.folder)} | job.environment
    with (job.folder / "log").open("wb") as log:
        try:
            return subprocess.Popen(
                job.command,
                cwd=job.cwd,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        except OSError as error:
            raise UsageError(f"cannot run {job.command[0]}: {error.strerror}") from error


def _stop(process: subprocess.Popen[bytes]) -> None:
    """The whole group: clang's driver leaves the work to children."""
    with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group that holds only zombies
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
