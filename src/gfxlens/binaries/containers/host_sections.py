"""The sections in which a host binary of any format carries GPU code."""

from collections.abc import Callable, Iterable, Iterator

from gfxlens.binaries.blob import Blob, Skipped
from gfxlens.binaries.containers import bundle, kpack, offload_binary

# A linked PE file cuts section names to eight characters.
_FATBIN = (".hip_fatbin", ".hip_fat")
_OFFLOADING = (".llvm.offloading", ".llvm.of")
_KPACK_REFERENCE = (".rocm_kpack_ref", ".kpackrf")
_RELOCATABLE_PREFIX = bundle.MAGIC.decode()


def gpu_entries(sections: Iterable[tuple[str, Callable[[], Blob]]]) -> Iterator[Blob | Skipped]:
    """`sections` pairs each name with a function that gives the content."""
    sections = list(sections)
    for name, content in sections:
        if name in _KPACK_REFERENCE:
            yield kpack.read_reference(content())
            return  # the fat binary that remains is zeroed
    for name, content in sections:
        if name in _FATBIN:
            yield from bundle.entries(content())
        elif name in _OFFLOADING:
            yield from offload_binary.entries(content())
        elif name.startswith(_RELOCATABLE_PREFIX) and (target := bundle.target_of(name[len(_RELOCATABLE_PREFIX) :])):
            yield content().as_alternative(target)
