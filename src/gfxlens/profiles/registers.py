"""Allocated registers from rocprofiler's columns, which it decodes from the descriptor differently for each chip.

The decoding is `arch_vgpr_count` and `accum_vgpr_count` in rocprofiler-sdk's `code_object.cpp`.
"""

import polars as pl
from msgspec.structs import replace

from gfxlens.hardware.targets import constants_of
from gfxlens.profiles.profile import Profile

_VGPRS, _ACCUMULATORS, _SGPRS = (pl.col(name).cast(pl.Int32) for name in ("vgprs", "accumulators", "sgprs"))
_CDNA4_VGPRS_PER_LANE, _CDNA4_THREADS_PER_ROUND = 512, 256  # a round puts one wave on each SIMD of a CU
# On gfx950, rocprofiler gave half of the allocation and no accumulators until rocm-systems pull request 5862. Since
# then the two columns add up to the allocation, which is a multiple of 8.
_IS_HALVED = (_ACCUMULATORS == 0) & (_VGPRS % 8 == 4)
_WAVES_PER_SIMD = (pl.col("workgroup_size") - 1) // _CDNA4_THREADS_PER_ROUND + 1
_IS_WHOLE = (_ACCUMULATORS > 0) | (~_IS_HALVED & (2 * _VGPRS * _WAVES_PER_SIMD > _CDNA4_VGPRS_PER_LANE))
_UNDECIDED = (
    "On gfx950, older profilers report half of the allocated VGPRs. The profile does not show which kind recorded it, "
    "so registers and occupancy are unknown without the binary."
)


def with_allocated_registers(profile: Profile) -> Profile:
    """Fills `allocated_vgprs` and `allocated_sgprs` for each GPU whose target is known."""
    dispatches, notes = profile.dispatches, profile.notes
    vgprs = sgprs = pl.lit(None, pl.Int32)
    for target in {gpu.target for gpu in profile.gpus}:
        constants = constants_of(target)
        if constants is None:
            continue
        is_here = pl.col("gpu").is_in([index for index, gpu in enumerate(profile.gpus) if gpu.target == target])
        is_recorded = is_here & (_VGPRS > 0)  # every kernel has registers, so 0 means that they were not recorded
        if constants.architecture == "CDNA4":
            launches = dispatches.lazy().filter(is_recorded).select("vgprs", "accumulators", "workgroup_size").unique()
            allocated, is_decided = _on_cdna4(launches.collect(), profile.loaded_registers)
            vgprs = pl.when(is_recorded).then(allocated).otherwise(vgprs)
            notes = notes if is_decided else [*notes, _UNDECIDED]
        elif constants.architecture in ("CDNA2", "CDNA3"):
            vgprs = pl.when(is_recorded).then(_VGPRS + _ACCUMULATORS).otherwise(vgprs)
        elif constants.architecture != "GFX12.5":  # what the figure means on gfx1250 is not established
            vgprs = pl.when(is_recorded).then(_VGPRS).otherwise(vgprs)
        if constants.sgprs_limit_waves:
            sgprs = pl.when(is_here & (_SGPRS > 0)).then(_SGPRS).otherwise(sgprs)
    dispatches = dispatches.with_columns(
        allocated_vgprs=vgprs.cast(pl.Int16, strict=False), allocated_sgprs=sgprs.cast(pl.Int16)
    )
    return replace(profile, dispatches=dispatches, notes=notes)


def _on_cdna4(launches: pl.DataFrame, loaded: frozenset[tuple[int, int]]) -> tuple[pl.Expr, bool]:
    """The allocation, and whether it is known for every launch. One profiler wrote the file, so any kernel decides."""
    others = pl.DataFrame(list(loaded), schema=["vgprs", "accumulators"], orient="row")
    evidence = pl.concat([launches, others], how="diagonal_relaxed")
    is_halved, is_whole = evidence.select(halved=_IS_HALVED.any(), whole=_IS_WHOLE.any()).row(0)
    if is_halved != is_whole:
        return 2 * _VGPRS if is_halved else _VGPRS + _ACCUMULATORS, True
    # With both signs, the file was merged from recordings of both kinds, and each launch speaks only for itself.
    allocated = pl.when(_IS_HALVED).then(2 * _VGPRS).when(_IS_WHOLE).then(_VGPRS + _ACCUMULATORS)
    return allocated, not launches.select(allocated.is_null().any()).item()
