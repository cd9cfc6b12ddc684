"""Reads each rank's file where a worker is free, and merges what comes back. Whole traces never travel."""

from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gfxlens import progress
from gfxlens.analysis.ranks.comparison import Comparison
from gfxlens.analysis.ranks.files import number_ranks
from gfxlens.analysis.ranks.merging import absorb, finish
from gfxlens.analysis.ranks.records import Digest
from gfxlens.analysis.run.records import Filters, RunSummary
from gfxlens.errors import GfxlensError, InputError, UsageError
from gfxlens.files.finding import InputFile
from gfxlens.hardware.devices import Device
from gfxlens.inputs.workers import ordered_map
from gfxlens.profiles.load import load_profiles
from gfxlens.wording import count


class Scope(Struct, frozen=True):
    filters: Filters
    device: Device | None
    target: str | None


class Reduced(Struct):
    summary: RunSummary | None = None
    digests: list[Digest] = []
    symbols: dict[str, str] = {}
    is_counter_pass: bool = False
    states_rank: bool = False
    failure: str | None = None
    filtered_out: str | None = None


class Merged(Struct):
    summary: RunSummary | None = None
    symbols: dict[str, str] = {}
    failures: list[InputError] = []


def reduce_rank(job: tuple[InputFile, int], scope: Scope) -> bytes:
    """A Reduced, as MessagePack. This runs in a worker."""
    from gfxlens.analysis.ranks.digest import digest_ranks, rank_in
    from gfxlens.analysis.run.summary import in_scope, summarise_run
    from gfxlens.inputs.corrections import on_device

    file, rank = job
    try:
        loaded = load_profiles([replace(file, root=file.path.parent)], scope.target)
        if loaded.profile is None or loaded.profile.is_counter_pass:
            failure = loaded.failures[0].cause if loaded.failures else None
            return msgspec.msgpack.encode(Reduced(is_counter_pass=loaded.profile is not None, failure=failure))
        profile = on_device(loaded.profile, scope.device, scope.target)
        states_rank = any(rank_in(gpu.label) is not None for gpu in profile.gpus)
        if not states_rank:
            suffixes = [f" GPU {index}" * (len(profile.gpus) > 1) for index in range(len(profile.gpus))]
            profile.gpus = [
                replace(gpu, label=f"rank {rank}{more}") for gpu, more in zip(profile.gpus, suffixes, strict=True)
            ]
        profile = in_scope(profile, scope.filters)
        summary = summarise_run(profile, scope.filters)
        reduced = Reduced(summary, digest_ranks(profile, summary.timeline), profile.symbols, states_rank=states_rank)
    except GfxlensError as error:
        reduced = Reduced(filtered_out=str(error))
    return msgspec.msgpack.encode(reduced)


def merge_ranks(files: Sequence[InputFile], scope: Scope) -> Merged | None:
    """None if the files turn out to be passes of a counter run, which must not be added up."""
    numbers, are_stated = number_ranks(files)
    merged, comparison, unreadable, filtered_out = Merged(), Comparison(), [], []
    seen: set[tuple[object, ...]] = set()
    is_one_job, is_counted_off = True, not are_stated
    jobs = [(replace(file, path=file.path.absolute()), rank) for file, rank in zip(files, numbers, strict=True)]
    results = ordered_map(partial(reduce_rank, scope=scope), jobs, uses_polars=True)
    for done, (file, rank, packed) in enumerate(zip(files, numbers, results, strict=True), 1):
        progress.report(f"Read {done:,} of {len(files):,} ranks", done / len(files))
        reduced = msgspec.msgpack.decode(packed, type=Reduced)
        if reduced.is_counter_pass:
            return None
        if reduced.failure:
            merged.failures.append(InputError(file.name, reduced.failure))
            unreadable.append(rank)
        filtered_out += [reduced.filtered_out] if reduced.filtered_out else []
        summary = reduced.summary
        # The same run in another format, or gzipped, has the same totals. So might a rank, but not under one number.
        if (
            summary is None
            or (key := (summary.dispatches, summary.kernel_time_ns, are_stated and rank, len(summary.devices))) in seen
        ):
            continue
        seen.add(key)
        is_counted_off &= not reduced.states_rank
        summary.sources = [file.name]
        for digest in reduced.digests:
            is_one_job &= digest.rank not in comparison
            comparison.add(digest)
        merged.symbols |= reduced.symbols
        if merged.summary is None:
            merged.summary = summary
        else:
            absorb(merged.summary, summary)
    if merged.summary is None:
        if filtered_out:
            raise UsageError(filtered_out[0])
        return merged
    finish(merged.summary)
    notes = merged.summary.notes
    if not is_one_job:
        notes.append(
            "Several files claim the same rank, so they are added up but not compared. Give the files of one job."
        )
    elif len(comparison) + len(unreadable) > 1 and len(comparison) and scope.filters.gpu is None:
        merged.summary.ranks = comparison.report(unreadable)
        if is_counted_off:
            notes.append(
                f"The files do not state their ranks, so the {count(len(comparison), 'rank')} are numbered in the "
                "order of their names."
            )
    return merged
