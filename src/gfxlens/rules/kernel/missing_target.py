"""The binary has no code for the wanted GPU."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePath

from gfxlens.hardware.target_id import TargetId, parse_target_id
from gfxlens.inputs.inventory import Offer
from gfxlens.rules.rule import Explanation, Finding, Rule, Stakes
from gfxlens.rules.subjects import BuildSubject
from gfxlens.wording import listing

EXPLANATION = Explanation(
    name="missing-target",
    summary="No code for this GPU",
    what="With `--device` or `--target`, a library has offload bundles with no code object that the GPU would load. "
    "The processor must be the same, or covered by a generic target, and xnack and sramecc must not be set the other "
    "way. Loose code objects and `.kpack` archives are judged together: one that fits is enough.",
    why="The runtime picks one code object from each bundle. With none, every launch of that bundle's kernels fails "
    "with `invalid device function`, `no kernel image is available` or `hipErrorInvalidImage`.",
    fix="Rebuild with `--offload-arch=` for the GPU (`GPU_TARGETS` in CMake), or install the package built for it.",
    ignore="The program never calls into that library on this GPU, or the library holds code for one architecture by "
    "design and falls back to another path. Where there is SPIR-V, which the runtime can compile, this is only a note.",
)
_SPIRV = "amdgcnspirv"


def check(build: BuildSubject) -> Iterator[Finding]:
    # The runtime makes one choice in each bundle. For loose objects the program chooses, among all that it ships.
    choices: dict[str | None, dict[str | None, list[Offer]]] = defaultdict(lambda: defaultdict(list))
    for offer in build.inventory.offers:
        bundle = offer.place.bundle
        choices[offer.place.binary if bundle else None][bundle].append(offer)
    for device in build.wanted:
        for binary, bundles in choices.items():
            lacking = [offers for offers in bundles.values() if not any(_loads(one, device) for one in offers)]
            if lacking:
                where = binary or listing(sorted({offer.place.root for offer in lacking[0]}), most=2)
                yield _finding(where, device, lacking, len(bundles))


def _loads(offer: Offer, device: TargetId) -> bool:
    return offer.target.startswith("gfx") and parse_target_id(offer.target, lenient=True).runs_on(device)


def _finding(binary: str, device: TargetId, lacking: list[list[Offer]], bundles: int) -> Finding:
    present = sorted({offer.target for offers in lacking for offer in offers})
    near = [one for one in present if parse_target_id(one, lenient=True).fits_processor(device)]
    portable = all(any(offer.target == _SPIRV for offer in offers) for offers in lacking)
    part = f" in {len(lacking):,} of its {bundles:,} bundles" if len(lacking) < bundles else ""
    message = f"{PurePath(binary).name} has no code for {device}{part}, only for {listing(present)}."
    advice = f"Rebuild with --offload-arch={device.processor}, or install the build for this GPU."
    if portable:
        message += " The runtime will compile its SPIR-V when it loads."
    elif near:
        message += " The processor is right, but xnack or sramecc is set the other way."
        advice = f"Rebuild with plain --offload-arch={device.processor}, which runs with either setting."
    return Finding(
        severity="note" if portable else "error",
        target=str(device),
        source=binary,
        message=message,
        evidence={"bundles_without_code": len(lacking), "bundles": bundles},
        advice=advice,
    )


RULE = Rule(EXPLANATION, check, measure="bundles_without_code", stakes=Stakes.FAILURE)
