"""The three answers to "how many waves fit?": the hardware's, LLVM 22's and the HIP runtime's.

docs/occupancy.md has the formulas and their sources.
"""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gfxlens.errors import UsageError
from gfxlens.hardware.targets import AgprFile, RegisterFile, Target, Unit

Model = Literal["hardware", "compiler", "hip"]
Limiter = Literal["wave_slots", "lds", "barriers", "vgprs", "agprs", "sgprs", "workgroup_size"]
RocmVersion = tuple[int, int]

_FIRST_ROCM_TO_ROUND = (10, 1)
SGPR_FILE = 800
SGPR_GRANULE = 16
TRAP_HANDLER_SGPRS = 16


def round_up(value: int, granule: int) -> int:
    return -(-value // granule) * granule


def total_vgprs(target: Target, arch_vgprs: int, agprs: int) -> int:
    """What the metadata calls `.vgpr_count`."""
    if target.agpr_file is AgprFile.UNIFIED and agprs:
        return round_up(arch_vgprs, 4) + agprs
    return max(arch_vgprs, agprs)


class Demand(Struct, frozen=True, kw_only=True, gc=False, cache_hash=True):
    """What one workgroup asks of a target."""

    target: Target
    wave_size: int
    cu_mode: bool
    workgroup_size: int
    vgprs: int
    """AGPRs included."""
    agprs: int
    sgprs: int
    lds_bytes: int
    may_need_more_lds: bool = False
    """The launch adds LDS of a size that is not known."""

    @property
    def file(self) -> RegisterFile:
        file = self.target.register_file(self.wave_size)
        if file is None:
            raise UsageError(f"{self.target.name} has no wave{self.wave_size} mode")
        return file

    @property
    def unit(self) -> Unit:
        return self.target.unit(self.cu_mode)

    @property
    def waves_per_workgroup(self) -> int:
        return -(-self.workgroup_size // self.wave_size)

    @property
    def vector_limiter(self) -> Limiter:
        return "agprs" if self.target.agpr_file is AgprFile.SEPARATE and self.agprs >= self.vgprs else "vgprs"

    @property
    def waves_by_vgprs(self) -> int:
        return self.file.vgprs // round_up(max(self.vgprs, 1), self.file.granule)


class Fit(Struct, frozen=True, gc=False):
    """One model's answer."""

    waves_per_simd: float
    workgroups: int
    shares: dict[Limiter, int]
    """What each resource alone would allow, in waves per `simds` SIMDs."""
    simds: int

    @property
    def limits(self) -> dict[Limiter, float]:
        """The waves per SIMD that each resource alone would allow."""
        return {name: _per_simd(waves, self.simds) for name, waves in self.shares.items()}


def _whole_workgroups(demand: Demand, wave_limits: dict[Limiter, int], group_limits: dict[Limiter, int]) -> Fit:
    waves, simds = demand.waves_per_workgroup, demand.unit.simds
    shares = {name: limit * simds // waves * waves for name, limit in wave_limits.items()}
    for name, groups in group_limits.items():
        shares[name] = groups * waves
    fewest = min(shares.values())
    return Fit(_per_simd(fewest, simds), fewest // waves, shares, simds)


def _per_simd(waves: int, simds: int) -> float:
    return waves / simds if waves % simds else waves // simds


def _barrier_limit(demand: Demand) -> dict[Limiter, int]:
    """A workgroup of one wave needs no barrier."""
    return {"barriers": demand.unit.barriers} if demand.waves_per_workgroup > 1 else {}


def _hardware(demand: Demand) -> Fit:
    target = demand.target
    waves: dict[Limiter, int] = {"wave_slots": target.max_waves_per_simd, demand.vector_limiter: demand.waves_by_vgprs}
    if target.sgprs_limit_waves:
        waves["sgprs"] = SGPR_FILE // (round_up(demand.sgprs, SGPR_GRANULE) + TRAP_HANDLER_SGPRS)
    groups = _barrier_limit(demand)
    if demand.lds_bytes > target.lds_per_workgroup_bytes:
        groups["lds"] = 0
    elif demand.lds_bytes:
        groups["lds"] = demand.unit.lds_bytes // round_up(demand.lds_bytes, target.lds_granule_bytes)
    return _whole_workgroups(demand, waves, groups)


def as_allocated(demand: Demand) -> Demand:
    """The demand as the hardware sees it. Many kernels then look alike, which is what makes caching pay."""
    target = demand.target
    harmless_sgprs = SGPR_FILE // target.max_waves_per_simd - TRAP_HANDLER_SGPRS
    sgprs = round_up(demand.sgprs, SGPR_GRANULE)
    return replace(
        demand,
        agprs=demand.agprs if target.agpr_file is AgprFile.SEPARATE else 0,
        sgprs=sgprs if target.sgprs_limit_waves and sgprs > harmless_sgprs else 0,
        lds_bytes=round_up(demand.lds_bytes, target.lds_granule_bytes),
    )


def _compiler(demand: Demand) -> Fit:
    """LLVM rounds part-filled SIMDs up, never answers 0, and lets registers limit waves, not whole workgroups."""
    target = demand.target
    groups = _barrier_limit(demand)
    if demand.lds_bytes:
        groups["lds"] = demand.unit.lds_bytes // demand.lds_bytes
    by_group = _whole_workgroups(demand, {"wave_slots": target.max_waves_per_simd}, groups)
    limits = {name: max(1, -(-waves // by_group.simds)) for name, waves in by_group.shares.items()}
    limits[demand.vector_limiter] = max(1, demand.waves_by_vgprs)
    if target.sgprs_limit_waves:
        limits["sgprs"] = 10 - sum(demand.sgprs > step for step in (80, 88, 100))
    waves = min(limits.values())
    return Fit(waves, min(by_group.workgroups, waves * by_group.simds // demand.waves_per_workgroup), limits, 1)


def counts_as_allocated(rocm: RocmVersion | None) -> bool:
    """Whether HIP has the corrections of rocm-systems' pull requests 9571 (LDS) and 10618 (the trap handler)."""
    return rocm is not None and rocm >= _FIRST_ROCM_TO_ROUND


def hip_fit(demand: Demand, rocm: RocmVersion | None = None) -> Fit:
    """The occupancy API's answer (clr, `hip_platform.cpp`), by default as from ROCm 6.2 to 10.0."""
    target, is_corrected = demand.target, counts_as_allocated(rocm)
    waves: dict[Limiter, int] = {
        "wave_slots": 8 if target.generation < 10 else 16,
        demand.vector_limiter: demand.waves_by_vgprs,
    }
    if target.sgprs_limit_waves and demand.sgprs:
        reserved_sgprs = TRAP_HANDLER_SGPRS if is_corrected else 0
        waves["sgprs"] = SGPR_FILE // (round_up(demand.sgprs, SGPR_GRANULE) + reserved_sgprs)
    groups: dict[Limiter, int] = {}
    if demand.lds_bytes and is_corrected:
        groups["lds"] = demand.unit.lds_bytes // round_up(demand.lds_bytes, target.lds_granule_bytes)
    elif demand.lds_bytes:
        groups["lds"] = target.lds_per_workgroup_bytes // demand.lds_bytes
    return _whole_workgroups(demand, waves, groups)


MODELS: dict[Model, Callable[[Demand], Fit]] = {"hardware": _hardware, "compiler": _compiler, "hip": hip_fit}
