"""Reads each profile once, where a worker is free. A trace is reduced there, so that whole traces never travel."""

import os
import pickle
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gfxlens import progress
from gfxlens.errors import EmptyRecordingError, InputError, UsageError
from gfxlens.files.finding import InputFile
from gfxlens.hardware.devices import Device
from gfxlens.imports import expecting
from gfxlens.inputs import names
from gfxlens.inputs.captures import set_aside
from gfxlens.inputs.classify import NOT_GPU_DATA
from gfxlens.inputs.identity import Identity, identify
from gfxlens.inputs.sources import Source, Sources
from gfxlens.profiles.captures import Capture
from gfxlens.profiles.formats import PROFILE_FORMATS, reader
from gfxlens.profiles.source import ProfileFile, is_gzipped
from gfxlens.workers import ordered_map, remote

if TYPE_CHECKING:
    from gfxlens.profiles.profile import Profile

FEW_PROFILES = 16
"""Past this many, what is kept of each is packed, and only some get a timeline."""
_WORKER_BYTES = 200 << 20
_GZIP_RATIO = 25  # PyTorch's traces have 12 to 35
_STREAMED_SHARE, _WHOLE_SHARE = 0.5, 3  # memory for each byte of content
_PRECEDENCE = list(PROFILE_FORMATS)
_ONLY_CAPTURES = "only captures graphs, which runs no kernel; give it with the trace that replays them"
_WANTED = "a kernel trace, a results database or JSON, pmc_perf.csv, or the run's whole folder"
_reading_processes: set[int] = set()


class Plan(Struct, frozen=True):
    """How to read each profile. It is sent to the workers."""

    device: Device | None
    target: str | None
    kinds_in: "Callable[[Profile], Mapping[str, str]]"
    captures_in: "Callable[[Profile, str], list[Capture]]"
    reduce: "Callable[[Profile], Any]"
    modules: tuple[str, ...] = ()
    """Those that `reduce` imports."""


class Reading(Struct, eq=False):
    """A profile that has been read."""

    source: Source
    identity: Identity
    profile: "Profile | None"
    """For a counter pass or a summary, which is small and is not reduced unless its times are wanted."""
    companions: list[Source]
    _reduced: Any
    captures: list[Source] = []
    """The traces whose graphs it may replay."""

    def reduced(self, plan: Plan) -> Any:
        """What `plan.reduce` makes of it. This is handed over once."""
        if self.profile is not None:
            return plan.reduce(self.profile)
        kept, self._reduced = self._reduced, None
        return pickle.loads(zlib.decompress(kept)) if isinstance(kept, bytes) else kept


class _Job(NamedTuple):
    file: InputFile
    formats: list[str]
    name: str
    captures: list[Capture]


class _Result(Struct):
    identity: Identity | None = None
    precedence: int = 0
    profile: "Profile | None" = None
    reduced: Any = None
    companions: dict[str, str | None] = {}
    """By the file's name, None or why it was left out."""
    failure: InputError | None = None
    captures: list[Capture] = []
    """Of a trace that captures graphs and replays none."""


def read_profiles(sources: Sources, plan: Plan) -> list[Reading]:
    """In order of precedence: of two files of one run, the earlier is the better one."""
    waiting = [source for source in sources.with_role("profile") if source.formats]
    results = _read_all(sources, waiting, plan)
    has_replays = any(map(_replays, results.values()))
    captures = [source for source, result in results.items() if result.captures and has_replays]
    readings = [
        Reading(source, result.identity, result.profile, _companions(sources, source, result), result.reduced)
        for source, result in results.items()
        if result.identity and source not in captures
    ]
    set_aside(captures, [reading for reading in readings if reading.identity.replays_graphs])
    for source, result in results.items():
        if result.identity is None and source.use.role == "profile":
            _account_for_nothing(
                sources, source, result.failure, has_others=bool(readings or sources.with_role("samples"))
            )
    return sorted(readings, key=lambda reading: results[reading.source].precedence)


def read_again(readings: list[Reading], plan: Plan) -> list[Reading]:
    """For what another `plan.reduce` keeps. Replays are not paired with other files' captures this time."""
    results = list(_results([reading.source for reading in readings], plan, [], len(readings)))
    if failure := next((result.failure for result in results if result.failure), None):
        raise failure
    pairs = zip(readings, results, strict=True)
    return [replace(old, profile=new.profile, _reduced=new.reduced) for old, new in pairs]


def _cause(failure: InputError, source: Source) -> str:
    """The fault may lie with a file beside it."""
    faulty = PurePath(failure.source).name
    return failure.cause if faulty == PurePath(source.name).name else f"{faulty}: {failure.cause}"


def _read_all(sources: Sources, waiting: list[Source], plan: Plan) -> dict[Source, _Result]:
    """A replay is reduced with its captures at hand, so files named like captures come first.

    Only its content shows that a file is one. If another turns up later, the replays are read again.
    """
    results: dict[Source, _Result] = {}
    traces = sum(not names.is_side_file_name(source.file.path) for source in waiting)

    def captures() -> list[Capture]:
        return [capture for result in results.values() for capture in result.captures]

    def read(batch: list[Source]) -> None:
        for source, result in zip(batch, _results(batch, plan, captures(), traces), strict=True):
            results[source] = result
            progress.report(f"Read {len(results):,} of {len(waiting):,} profiles", len(results) / len(waiting))
            if result.failure and not isinstance(result.failure, EmptyRecordingError):
                sources.fail(source, _cause(result.failure, source))

    read([source for source in waiting if names.is_capture_name(source.file.path)])
    early, early_captures = set(results), len(captures())
    read([source for source in waiting if source not in early])
    stale = results if len(captures()) > early_captures else early if early_captures else set()
    read([source for source in waiting if source in stale and _replays(results[source])])
    return {source: results[source] for source in waiting}


def _replays(result: _Result) -> bool:
    return result.identity is not None and result.identity.replays_graphs


def _results(batch: list[Source], plan: Plan, captures: list[Capture], traces: int) -> Iterator[_Result]:
    jobs = [
        _Job(replace(source.file, path=source.file.path.absolute()), source.formats, source.name, captures)
        for source in batch
    ]
    read = partial(_read, plan=plan, is_packed=traces > FEW_PROFILES)
    # Each worker must load Polars, which takes longer than reading one run's files. But once this process has
    # loaded it for a small batch, it could not fork for a big one.
    if traces <= 2 and not remote.get():
        return map(read, jobs)
    job_bytes = max((_likely_memory_bytes(source) for source in batch), default=0)
    return ordered_map(read, jobs, uses_polars=True, fewest_jobs=1, job_bytes=job_bytes)


def _likely_memory_bytes(source: Source) -> int:
    content_bytes = source.file.size_bytes * (_GZIP_RATIO if is_gzipped(source.file) else 1)
    return _WORKER_BYTES + int(content_bytes * (_STREAMED_SHARE if "kineto" in source.formats else _WHOLE_SHARE))


def _read(job: _Job, plan: Plan, is_packed: bool) -> _Result:
    _refuse_if_forked()
    file = ProfileFile.of(job.file)
    try:
        with expecting(*plan.modules):
            read = ((name, found) for name in job.formats if (found := reader(name)(file)))
            format_name, profile = next(read, ("", None))
    except InputError as error:
        return _Result(failure=error)
    if profile is None:
        return _Result()
    from gfxlens.inputs.corrections import on_device  # with Polars, which a reader may load at a better time

    profile = on_device(profile, plan.device, plan.target)
    profile.captures, profile.named_rank = job.captures, names.rank_in_path(job.file.path)
    if profile.dispatches.is_empty() and len(profile.captured):
        return _Result(failure=file.empty(_ONLY_CAPTURES), captures=plan.captures_in(profile, job.name))
    result = _Result(identify(profile, plan.kinds_in(profile)), _PRECEDENCE.index(format_name))
    if len(profile.captured) and not _replays(result):
        result.captures = plan.captures_in(profile, job.name)
    tried = dict.fromkeys(profile.sources[1:]) | profile.left_out
    result.companions = {PurePath(name).name: cause for name, cause in tried.items()}
    if profile.is_counter_pass or profile.dispatches.is_empty() or len(profile.counters):
        result.profile = profile
    else:
        reduced = plan.reduce(profile)
        result.reduced = zlib.compress(pickle.dumps(reduced), 1) if is_packed else reduced
    return result


def _refuse_if_forked() -> None:
    """Polars' threads do not survive a fork, and it would wait for them for ever."""
    _reading_processes.add(os.getpid())
    if len(_reading_processes) > 1:
        raise UsageError(
            "a process that was forked after gfxlens read a profile cannot read one; "
            'start it with multiprocessing.get_context("spawn")'
        )


def _companions(sources: Sources, main: Source, result: _Result) -> list[Source]:
    used = []
    for name, cause in result.companions.items():
        companion = sources.companion(main, main.file.path.with_name(name))
        if cause is None:
            used.append(companion)
        elif companion.file.in_folder:
            companion.pass_over(cause)  # the reader's notes tell of it
        else:
            raise InputError(companion.name, cause)
    return used


def _account_for_nothing(sources: Sources, source: Source, failure: InputError | None, *, has_others: bool) -> None:
    """For a file that looked like a profile and gave none."""
    if isinstance(failure, EmptyRecordingError):
        # A launcher runs no kernel, and rocprofv3 writes an empty database beside a thread trace.
        if has_others:
            sources.skip(source, "no-dispatches", failure.cause)
        else:
            sources.fail(source, failure.cause, "no-dispatches")
    elif failure is None:
        is_companion = names.is_companion_name(source.file.path)
        if not source.file.in_folder and not (is_companion and has_others):
            raise InputError(source.name, f"holds no kernel dispatches that gfxlens reads; give {_WANTED}")
        source.use.role = "companion" if is_companion else "other"
        source.pass_over(names.UNUSED_COMPANION if is_companion else NOT_GPU_DATA)
