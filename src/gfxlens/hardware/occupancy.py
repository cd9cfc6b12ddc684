"""Occupancy with its limiter and the smallest change that gains a step."""

from bisect import bisect_left
from functools import lru_cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gfxlens.hardware.models import MODELS, Demand, Fit, Limiter, Model
from gfxlens.hardware.targets import MAX_WORKGROUP_SIZE
from gfxlens.wording import count, listing, size

Resource = Literal["vgprs", "sgprs", "lds_bytes", "workgroup_size"]

LIMITER_WORDS: dict[Limiter, str] = {
    # In order of blame when several give the same limit. LDS comes before registers because the compiler, knowing
    # that LDS caps occupancy, spends or pads registers up to the same cap.
    "wave_slots": "wave slots",
    "lds": "LDS",
    "barriers": "barriers",
    "vgprs": "VGPRs",
    "agprs": "AGPRs",
    "sgprs": "SGPRs",
    "workgroup_size": "workgroup size",
}
ANY_GAIN = 0.01  # in waves per SIMD; a real gain is at least one wave in four SIMDs
_RESOURCES: tuple[Resource, ...] = ("lds_bytes", "vgprs", "sgprs")
_OTHERS_AT_ZERO = {kept: {other: 0 for other in _RESOURCES if other != kept} for kept in _RESOURCES}


class Change(Struct, frozen=True, gc=False):
    resource: Resource
    current: int
    needed: int
    is_padding: bool = False
    """The code already uses few enough registers, but its descriptor allocates `current`."""

    def __str__(self) -> str:
        noun = "VGPR" if self.resource == "vgprs" else "SGPR"
        if self.is_padding:
            return f"dropping the unused {noun}s that pad the allocation to {self.current}"
        if self.resource == "workgroup_size":
            return f"workgroups of {count(self.needed, 'thread')}"
        if self.resource == "lds_bytes":
            return f"{size(self.current - self.needed)} less LDS (at most {size(self.needed)})"
        return f"{count(self.current - self.needed, 'fewer ' + noun)} (at most {self.needed})"


class Step(Struct, frozen=True, gc=False):
    """The next higher occupancy. It takes all of `changes` together."""

    waves_per_simd: float
    changes: tuple[Change, ...]

    def __str__(self) -> str:
        return f"{listing(map(str, self.changes))} would give {count(self.waves_per_simd, 'wave')} per SIMD"


class Occupancy(Struct, frozen=True, kw_only=True, gc=False):
    """How many waves stay resident. All but `workgroup_size` is None for a target that gfxlens does not know."""

    waves_per_simd: float | None = None
    limiter: Limiter | None = None
    workgroup_size: int
    max_waves_per_simd: int | None = None
    workgroups: int | None = None
    """Resident in one `unit`."""
    unit: str | None = None
    is_upper_bound: bool = False
    """The kernel's LDS is unknown, as for Triton's code without its JSON, and may allow fewer waves."""


@lru_cache(maxsize=1 << 14)
def compute_occupancy(demand: Demand, model: Model = "hardware") -> Occupancy:
    fit = MODELS[model](demand)
    return Occupancy(
        waves_per_simd=fit.waves_per_simd,
        limiter=_limiter(demand, fit),
        workgroup_size=demand.workgroup_size,
        max_waves_per_simd=demand.target.max_waves_per_simd,
        workgroups=fit.workgroups,
        unit=demand.unit.name,
        is_upper_bound=demand.may_need_more_lds,
    )


@lru_cache(maxsize=1 << 12)
def largest_allowed(demand: Demand, resource: Resource, waves_per_simd: float, model: Model = "hardware") -> int:
    """The most of `resource`, up to the demand's own amount, that still allows these waves; -1 if none does."""

    def too_much(amount: int) -> bool:
        return _waves(replace(demand, **{resource: amount}), model) < waves_per_simd

    return bisect_left(range(getattr(demand, resource) + 1), True, key=too_much) - 1


def only(demand: Demand, resource: Resource) -> Demand:
    """The demand with every other register and LDS need removed."""
    return replace(demand, **_OTHERS_AT_ZERO[resource])


def _limiter(demand: Demand, fit: Fit) -> Limiter:
    fewest = fit.waves_per_simd * fit.simds
    limiter = next(name for name in LIMITER_WORDS if fit.shares.get(name) == fewest)
    slots_left = demand.target.max_waves_per_simd > fit.waves_per_simd
    return "workgroup_size" if limiter == "wave_slots" and slots_left else limiter


@lru_cache(maxsize=1 << 14)
def _waves(demand: Demand, model: Model) -> float:
    return MODELS[model](demand).waves_per_simd


@lru_cache(maxsize=1 << 14)
def next_step(demand: Demand, model: Model = "hardware") -> Step | None:
    now = _waves(demand, model)
    if now >= demand.target.max_waves_per_simd:
        return None
    if _waves(replace(demand, vgprs=0, sgprs=0, lds_bytes=0), model) <= now:
        return _resize(demand, model, now)
    changes = []
    for resource in _RESOURCES:
        alone = only(demand, resource)
        if _waves(alone, model) <= now:
            needed = largest_allowed(alone, resource, now + ANY_GAIN, model)
            changes.append(Change(resource, getattr(demand, resource), needed))
    changed = replace(demand, **{change.resource: change.needed for change in changes})
    return Step(_waves(changed, model), tuple(changes))


def _resize(demand: Demand, model: Model, now: float) -> Step | None:
    """The nearest workgroup size that does better, for when wave slots or barriers leave no room for another."""
    sizes = range(demand.wave_size, MAX_WORKGROUP_SIZE + 1, demand.wave_size)
    for threads in sorted(sizes, key=lambda threads: abs(threads - demand.workgroup_size)):
        waves = _waves(replace(demand, workgroup_size=threads), model)
        if waves > now:
            return Step(waves, (Change("workgroup_size", demand.workgroup_size, threads),))
    return None
