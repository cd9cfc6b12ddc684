"""Words that findings and views share about lane addresses."""

from gfxlens.analysis.access.records import Site, Workgroup
from gfxlens.hardware.geometry import Dim3
from gfxlens.wording import listing


def shape_text(workgroup: Workgroup) -> str:
    """Such as "a workgroup of 32 x 8 threads, which is assumed"."""
    shapes = listing(
        (str(Dim3(*shape)).removesuffix(" x 1") for shape in (workgroup.shape, *workgroup.other_shapes)), last="or"
    )
    basis = {"stated": "", "indexing": ", whose width its indexing suggests", "usual": ", which is assumed"}[
        workgroup.basis
    ]
    return f"a workgroup of {shapes} threads{basis}"


def site_text(site: Site) -> str:
    """The finding's own place is the line of the instruction, so only the caller's is given."""
    caller = f", inlined at {site.called_from.rpartition('/')[2]}," if site.called_from else ""
    return f"{site.mnemonic} at {site.address:#x}{' in a loop' if site.is_repeated else ''}{caller}"
