"""Why the compiler or the HIP runtime gives another occupancy than the hardware."""

from msgspec import Struct

from gfxlens.hardware.models import MODELS, TRAP_HANDLER_SGPRS, Demand, Fit, Model, round_up
from gfxlens.wording import listing, size


class OtherAnswer(Struct, frozen=True):
    model: Model
    waves_per_simd: float
    workgroups: int
    reason: str


def other_answers(allocated: Demand, used: Demand, shown: Model = "hardware") -> list[OtherAnswer]:
    """The models that disagree with `shown`. Hardware sees the descriptor (`allocated`), the others the metadata."""
    fits = {model: answer(allocated if model == "hardware" else used) for model, answer in MODELS.items()}
    answers = []
    for model, fit in fits.items():
        if fit.waves_per_simd != fits[shown].waves_per_simd:
            estimates = [one for one in (model, shown) if fits[one].waves_per_simd != fits["hardware"].waves_per_simd]
            reasons = [why for one in estimates for why in _reasons(one, fits[one], fits["hardware"], allocated, used)]
            answers.append(OtherAnswer(model, fit.waves_per_simd, fit.workgroups, listing(reasons)))
    return answers


def _reasons(model: Model, fit: Fit, hardware: Fit, allocated: Demand, used: Demand) -> list[str]:
    who = "LLVM" if model == "compiler" else "HIP"
    early = "LLVM" if model == "compiler" else "HIP before ROCm 10.1"
    target, unit = used.target, used.unit
    if fit.waves_per_simd < hardware.waves_per_simd:
        if fit.limits.get("lds") == fit.waves_per_simd:
            return [
                f"{early} divides {size(target.lds_per_workgroup_bytes)} of LDS, but a WGP has {size(unit.lds_bytes)}"
            ]
        return [f"{who} assumes fewer wave slots than the {target.max_waves_per_simd} that LLVM documents"]

    binding = {name for name, waves in hardware.limits.items() if waves == hardware.waves_per_simd}
    reasons = []
    if "lds" in binding:
        rounded = round_up(used.lds_bytes, target.lds_granule_bytes)
        if used.lds_bytes > target.lds_per_workgroup_bytes:
            reasons.append(f"{who} does not apply the limit of {size(target.lds_per_workgroup_bytes)} per workgroup")
        elif unit.lds_bytes // rounded < unit.lds_bytes // used.lds_bytes:
            reasons.append(f"{early} does not round LDS up to the {size(target.lds_granule_bytes)} granule")
    if "sgprs" in binding:
        reasons.append(f"{early} leaves out the {TRAP_HANDLER_SGPRS} SGPRs that the trap handler takes from each wave")
    if binding & {"vgprs", "agprs"}:
        if allocated.waves_by_vgprs < used.waves_by_vgprs:
            reasons.append(
                f"the descriptor allocates {allocated.vgprs} VGPRs, and {who} counts the {used.vgprs} in use"
            )
        elif model == "compiler":
            reasons.append(f"{who} lets registers limit single waves, but only whole workgroups are resident")
    if "barriers" in binding and model == "hip":
        reasons.append(f"{who} ignores that a {unit.name} has {unit.barriers} barriers")
    return reasons or [f"{who} reports the fullest SIMD, not the mean of the {unit.simds} in a {unit.name}"]
