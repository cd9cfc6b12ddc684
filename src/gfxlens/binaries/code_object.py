"""One AMDGPU code object: its target, its compiler and its kernels."""

import re
from functools import cached_property, lru_cache

from gfxlens.binaries import elf
from gfxlens.binaries.blob import Blob
from gfxlens.binaries.compilers import kernel_compiler
from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.metadata import PackedMetadata, declare_hostcall, read_metadata, read_signatures
from gfxlens.binaries.names import demangle
from gfxlens.binaries.resources import DESCRIPTOR, unnamed_kernels
from gfxlens.binaries.triton import TritonMetadata, compiler_name, looks_like_triton, read_sidecar
from gfxlens.hardware.target_id import TargetId
from gfxlens.hardware.targets import PROCESSOR_BY_ELF_MACHINE, TARGETS

_OSABI_AMDGPU_HSA = 64
_FEATURE_SETTINGS = (None, None, False, True)  # unsupported, any, off, on


def unsupported_reason(head: bytes) -> str | None:
    """Why a code object with this header cannot be read."""
    if head[7] != _OSABI_AMDGPU_HSA:
        return "a graphics shader (PAL or Mesa), not a compute code object"
    if head[8] == 0:
        return "code object version 2; versions 3 and later are supported"
    return None


@lru_cache(maxsize=2)  # the code objects of one bundle follow each other and have the same kernels
def _names(descriptor_symbols: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The kernels' symbols and names."""
    symbols = [symbol.removesuffix(".kd") for symbol in descriptor_symbols]
    return symbols, list(map(demangle, symbols))


_compiler = lru_cache(maxsize=64)(kernel_compiler)  # one builds all of a library


class CodeObject:
    def __init__(self, blob: Blob) -> None:
        self.blob = blob
        self.elf = elf.Elf(blob)
        if not self.elf.sections:
            raise blob.error("the code object has no section table")
        self.version = self.elf.abi_version + 2
        self.constants = TARGETS.get(PROCESSOR_BY_ELF_MACHINE.get(self.elf.flags & 0xFF, ""))

    @cached_property
    def metadata(self) -> PackedMetadata:
        return read_metadata(self.elf)

    @cached_property
    def target(self) -> TargetId:
        """From `e_flags`: Triton writes an odd `amdhsa.target`, and hand-written objects have none."""
        flags = self.elf.flags
        processor = PROCESSOR_BY_ELF_MACHINE.get(flags & 0xFF)
        if processor is None:
            named = re.search(r"gfx[\w-]+", f"{self.metadata.target} {self.blob.place.label}")
            processor = named[0] if named else ""
            if not processor or processor in PROCESSOR_BY_ELF_MACHINE.values():
                processor = f"unknown-0x{flags & 0xFF:02x}"
        if self.version == 3:  # one bit each, and a clear bit does not tell "off" from "unsupported"
            return TargetId(processor, sramecc=bool(flags & 0x200) or None, xnack=bool(flags & 0x100) or None)
        return TargetId(processor, sramecc=_FEATURE_SETTINGS[flags >> 10 & 3], xnack=_FEATURE_SETTINGS[flags >> 8 & 3])

    @cached_property
    def compiler(self) -> str | None:
        if self.triton.triton_version or self._is_from_triton:
            return compiler_name(self.triton)
        return _compiler(tuple(self._comments))

    @cached_property
    def _comments(self) -> list[str]:
        section = self.elf.named(".comment")
        return bytes(self.elf.content(section).data).decode(errors="replace").split("\0") if section else []

    @cached_property
    def exported(self) -> dict[str, elf.Symbol]:
        """Kernels, their descriptors and globals. These survive stripping."""
        return self.elf.symbols(elf.SHT_DYNSYM, elf.SHT_SYMTAB)

    @cached_property
    def triton(self) -> TritonMetadata:
        return read_sidecar(self.blob.sidecar, self.blob.place.source)

    @cached_property
    def _is_from_triton(self) -> bool:
        """As far as the code object itself shows."""
        kernels = self.metadata.kernels
        if not kernels or any(kernel.language for kernel in kernels):
            return False
        strings = self.elf.named(".debug_str")
        if strings and b"triton" in bytes(self.elf.content(strings).data[:4096]).split(b"\0"):
            return True
        return looks_like_triton(kernels, self._comments, lambda: read_signatures(self.elf))

    def kernels(self, device: TargetId | None = None) -> list[Kernel]:
        """Generic code gets the occupancy that it has on `device`."""
        is_generic = self.constants is not None and self.constants.is_generic
        processor = device.processor if device and is_generic else self.target.processor
        built_for, source, symbols = (str(self.target), processor, self.version), self.blob.place.source, self.exported
        listed, triton_lds_bytes = self.metadata.kernels, self.triton.shared
        descriptor_symbols = tuple([metadata.symbol for metadata in listed])
        try:
            descriptors = self.elf.at_symbols(
                [symbols[name] for name in descriptor_symbols], DESCRIPTOR, "a descriptor"
            )
        except KeyError as error:
            raise self.blob.error(f"corrupt: the kernel descriptor {error} is missing") from error
        is_triton = triton_lds_bytes is not None or self._is_from_triton
        kernels = unnamed_kernels(built_for, descriptors, listed, is_triton, triton_lds_bytes)
        configuration = self.triton.configuration
        for kernel, symbol, name, needs_hostcall in zip(
            kernels, *_names(descriptor_symbols), declare_hostcall(listed), strict=True
        ):
            kernel.symbol, kernel.name, kernel.source = symbol, name, source
            kernel.code_bytes = symbols.get(symbol, elf.NO_SYMBOL)[4] or None
            kernel.needs_hostcall, kernel.configuration = needs_hostcall, configuration
        return kernels
