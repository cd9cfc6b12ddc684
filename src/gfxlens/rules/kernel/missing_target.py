"""The binary has no code for the wanted GPU."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePath

from gfxlens.binaries.containers.kpack import archive_of
from gfxlens.hardware.target_id import TargetId, parse_target_id
from gfxlens.inputs.inventory import Offer
from gfxlens.inputs.kpacks import SplitLibrary
from gfxlens.rules.rule import Explanation, Finding, Rule, Stakes
from gfxlens.rules.subjects import BuildSubject
from gfxlens.wording import listing

EXPLANATION = Explanation(
    name="missing-target",
    summary="No code for this GPU",
    what="With `--device` or `--target`, a library has offload bundles with no code object that the GPU would load. "
    "The processor must be the same, or covered by a generic target, and xnack and sramecc must not be set the other "
    "way. A library that was split into `.kpack` archives is judged by its own entries in all of them. Loose code "
    "objects are judged together: one that fits is enough.",
    why="The runtime picks one code object from each bundle. With none, every launch of that bundle's kernels fails "
    "with `invalid device function`, `no kernel image is available` or `hipErrorInvalidImage`.",
    fix="Rebuild with `--offload-arch=` for the GPU (`GPU_TARGETS` in CMake), or install the package built for it.",
    ignore="The program never calls into that library on this GPU, or the library holds code for one architecture by "
    "design and falls back to another path. Where there is SPIR-V, which the runtime can compile, this is only a note.",
)
_SPIRV = "amdgcnspirv"


def check(build: BuildSubject) -> Iterator[Finding]:
    if not build.wanted:
        return
    inventory = build.inventory
    loose = [offer for offer in inventory.offers if offer.place.bundle is None]
    whole: dict[str, list[Offer]] = defaultdict(list)
    packed: dict[str, Offer] = {}
    for offer in inventory.offers:
        if offer.place.library is not None:
            packed[offer.place.source] = offer
        elif offer.place.bundle:
            whole[offer.place.binary].append(offer)
    given = loose + [offer for offer in packed.values() if archive_of(offer.place) not in inventory.followed]
    for device in build.wanted:
        for binary, offers in whole.items():
            yield from _judge(binary, offers, device)
        # For loose objects the program chooses, among all that it ships.
        findings = [*_judge(listing(sorted({offer.place.root for offer in loose}), most=2), loose, device)]
        for library in inventory.split_libraries:
            offers = [packed[place.source] for place in library.entries if place.source in packed]
            findings += _judge(library.name, offers, device)
            if library.archives and not library.entries:
                findings.append(_absent(library, device))
        # The first edition judged loose objects and the archives among the inputs as one set.
        has_failed = given and not any(_loads(offer, device) or offer.target == _SPIRV for offer in given)
        for finding in findings:
            finding.since = 1 if has_failed or (finding.severity == "note" and not packed) else 2
            yield finding


def _judge(binary: str, offers: list[Offer], device: TargetId) -> Iterator[Finding]:
    """The runtime makes one choice in each bundle, and tries each archive that fits until one has that bundle."""
    bundles: dict[str | None, list[Offer]] = defaultdict(list)
    for offer in offers:
        bundles[offer.place.bundle].append(offer)
    if lacking := [choice for choice in bundles.values() if not any(_loads(offer, device) for offer in choice)]:
        yield _finding(binary, device, lacking, len(bundles))


def _absent(library: SplitLibrary, device: TargetId) -> Finding:
    archives = listing((PurePath(archive).name for archive in library.archives), most=3, last="or")
    return Finding(
        severity="error",
        target=str(device),
        source=library.name,
        message=f"{PurePath(library.name).name} has no code for {device}: it was not found in {archives}.",
        evidence={"bundles_without_code": 1},  # at least; only the archives tell how many it has
        advice=f"Install the archive for {device.processor} that comes from the same build as the library.",
    )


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
