"""What kernels and API calls do, told from what the profile records about them or else from their names."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, get_args

from gfxlens.analysis.run.records import Kind
from gfxlens.binaries.names import demangle, family

if TYPE_CHECKING:
    from gfxlens.profiles.profile import Profile

# RCCL's kernels under each release's names, MSCCL's, RCCL's direct-access ones, and those of vLLM and aiter.
_LIBRARY_COLLECTIVE = re.compile(
    r"(^|::)([nr]ccl[a-z]*Kernel|rccl_main_kernel|msccl|dda[A-Z])|cross_device_reduce|quickreduce", re.IGNORECASE
)
# `all` must start a word, which it does not in `small_reduce`.
_NAMED_COLLECTIVE = re.compile(
    r"((?<![A-Za-z])(?i:all)|All|(?<!m)all(?=[a-z]))_?(?i:reduce|gather|to_?all)|(?i:reduce_?scatter)"
)
# Inductor names a kernel after the operators that its input came from, collectives among them.
_INDUCTOR = re.compile(r"triton_[a-z]{3}_fused")
_RUNTIME_COPY = re.compile(r"__amd_rocclr_(copy|fill)")

BLOCKING = r"^hip\w*Synchronize|^hipMemcpy(\dD|DtoH|HtoD|DtoD|ToSymbol|FromSymbol|WithStream)?$"
ALLOCATING = r"^hip(Host|Ext)?(Malloc|Alloc)(Managed|Pitch|WithFlags|Host)?$"
FREEING = r"^hip(Host)?Free(Host)?$"
IN_ALLOCATION = "allocating or freeing memory"
HOST_ACTIVITIES = {
    "waiting in a blocking call": BLOCKING,
    IN_ALLOCATION: f"{ALLOCATING}|{FREEING}",
    "launching": r"Launch",
    "loading code": r"^hip(Module|Library)Load|^hiprtc",
    "starting copies": r"^hipMem(cpy|set)",
    "in other HIP calls": "",
}


@lru_cache(maxsize=1 << 14)
def kind_of(name: str) -> Kind:
    base = family(demangle(name))
    if _LIBRARY_COLLECTIVE.search(base) or (_NAMED_COLLECTIVE.search(base) and not _INDUCTOR.match(base)):
        return "communication"
    return "copy" if _RUNTIME_COPY.match(base) else "compute"


def kinds_in(profile: "Profile") -> dict[str, Kind]:
    """By name. Whatever it is called, a kernel is a collective if the profile says so of most of its dispatches."""
    from gfxlens.profiles.series import Names  # the coordinator of many ranks does without Polars

    names = profile.dispatches["name"]
    kinds = {name: kind_of(name) for name in (*Names(names).distinct, *profile.totals["name"])}
    if len(profile.collectives):
        key = ["gpu", "start_ns"]
        recorded = profile.dispatches.select("name", *key).join(profile.collectives, on=key, how="semi")["name"]
        calls = dict(names.value_counts().rows())
        for name, collectives in recorded.value_counts().rows():
            if 2 * collectives > calls[name]:
                kinds[name] = "communication"
    return kinds


def names_by_kind(profile: "Profile") -> dict[Kind, list[str]]:
    kinds = kinds_in(profile)
    return {kind: [name for name in kinds if kinds[name] == kind] for kind in get_args(Kind)}
