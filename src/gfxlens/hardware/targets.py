"""The constants of each processor, from which everything else is computed.

The register files, wave slots and LDS sizes are those of LLVM 22 (`Utils/AMDGPUBaseInfo.cpp`). The LDS granules come
from the ISA table in ROCm's clr (`rocclr/device/device.cpp`).
"""

from enum import Enum
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from gfxlens.errors import UnknownNameError
from gfxlens.wording import suggestion

KIB = 1024
MAX_WORKGROUP_SIZE = 1024


class AgprFile(Enum):
    NONE = "none"
    SEPARATE = "separate"
    UNIFIED = "unified"


class RegisterFile(Struct, frozen=True):
    """One SIMD's vector registers, counted per lane."""

    vgprs: int
    granule: int
    """The hardware allocates multiples of this."""
    descriptor_granule: int
    """The kernel descriptor counts in this unit."""


class Unit(Struct, frozen=True):
    """The part of the GPU that holds a whole workgroup."""

    name: str
    simds: int
    lds_bytes: int
    barriers: int


class Target(Struct, frozen=True, kw_only=True, cache_hash=True):
    name: str = ""
    elf_machine: int = 0
    """The low byte of `e_flags`."""
    generic: str | None = None
    """The generic target whose code this processor also runs."""
    architecture: str
    generation: int
    max_waves_per_simd: int
    wave64: RegisterFile | None
    wave32: RegisterFile | None = None
    agpr_file: AgprFile = AgprFile.NONE
    max_arch_vgprs: int = 256
    lds_per_workgroup_bytes: int = 64 * KIB
    lds_granule_bytes: int = 512
    has_wgp: bool = False

    @property
    def default_wave_size(self) -> int:
        return 32 if self.wave32 else 64

    @property
    def is_generic(self) -> bool:
        return self.name.endswith("-generic")

    @property
    def sgprs_limit_waves(self) -> bool:
        """From gfx10 on every wave gets a full set of SGPRs."""
        return self.generation < 10

    @property
    def has_packed_ids(self) -> bool:
        """Whether a thread's x, y and z all arrive in v0."""
        return self.agpr_file is AgprFile.UNIFIED or self.generation >= 11

    def register_file(self, wave_size: int) -> RegisterFile | None:
        return self.wave64 if wave_size == 64 else self.wave32 if wave_size == 32 else None

    @cache  # noqa: B019  (targets live as long as the program)
    def unit(self, cu_mode: bool) -> Unit:
        if self.has_wgp and not cu_mode:
            return Unit("WGP", 4, 2 * self.lds_per_workgroup_bytes, 32)
        return Unit("CU", 2 if self.has_wgp else 4, self.lds_per_workgroup_bytes, 16)


_GCN3 = Target(architecture="GCN3", generation=8, max_waves_per_simd=10, wave64=RegisterFile(256, 4, 4))
_GCN5 = replace(_GCN3, architecture="GCN5", generation=9)
_CDNA1 = replace(_GCN5, architecture="CDNA1", agpr_file=AgprFile.SEPARATE)
_CDNA2 = replace(
    _GCN5, architecture="CDNA2", max_waves_per_simd=8, wave64=RegisterFile(512, 8, 8), agpr_file=AgprFile.UNIFIED
)
_CDNA3 = replace(_CDNA2, architecture="CDNA3")
_CDNA4 = replace(_CDNA2, architecture="CDNA4", lds_per_workgroup_bytes=160 * KIB, lds_granule_bytes=1280)
_RDNA1 = Target(
    architecture="RDNA1",
    generation=10,
    max_waves_per_simd=20,
    wave32=RegisterFile(1024, 8, 8),
    wave64=RegisterFile(512, 4, 4),
    lds_granule_bytes=1024,
    has_wgp=True,
)
_RDNA2 = replace(
    _RDNA1,
    architecture="RDNA2",
    max_waves_per_simd=16,
    wave32=RegisterFile(1024, 16, 8),
    wave64=RegisterFile(512, 8, 4),
)
_RDNA3 = replace(_RDNA2, architecture="RDNA3", generation=11)
_RDNA3_LARGE = replace(_RDNA3, wave32=RegisterFile(1536, 24, 8), wave64=RegisterFile(768, 12, 4))
_RDNA4 = replace(_RDNA3_LARGE, architecture="RDNA4", generation=12)
_GFX125 = Target(
    architecture="GFX12.5",
    generation=12,
    max_waves_per_simd=16,
    wave32=RegisterFile(1024, 16, 16),
    wave64=None,
    max_arch_vgprs=1024,
    lds_per_workgroup_bytes=320 * KIB,
    lds_granule_bytes=2048,  # LLVM's figure; clr has 1,024. The larger one never promises too much.
)

# Constants where they are known, the generic target that covers the row (LLVM's `GCNProcessors.td`), and each
# processor's ELF machine number (`ELF.h`).
_ROWS: list[tuple[Target | None, str | None, dict[str, int]]] = [
    (_GCN3, None, {"gfx801": 0x28, "gfx802": 0x29, "gfx803": 0x2A, "gfx805": 0x3C, "gfx810": 0x2B}),
    (_GCN5, "gfx9-generic", {"gfx900": 0x2C, "gfx902": 0x2D, "gfx904": 0x2E, "gfx906": 0x2F}),
    (_GCN5, "gfx9-generic", {"gfx909": 0x31, "gfx90c": 0x32, "gfx9-generic": 0x51}),
    (_CDNA1, None, {"gfx908": 0x30}),
    (_CDNA2, None, {"gfx90a": 0x3F}),
    (_CDNA3, None, {"gfx940": 0x40, "gfx941": 0x4B}),  # dropped by LLVM, but present in ROCm 6 libraries
    (_CDNA3, "gfx9-4-generic", {"gfx942": 0x4C, "gfx9-4-generic": 0x5F}),
    (_CDNA4, "gfx9-4-generic", {"gfx950": 0x4F}),
    (_RDNA1, "gfx10-1-generic", {"gfx1010": 0x33, "gfx1011": 0x34, "gfx1012": 0x35, "gfx1013": 0x42}),
    (_RDNA1, "gfx10-1-generic", {"gfx10-1-generic": 0x52}),
    (_RDNA2, "gfx10-3-generic", {"gfx1030": 0x36, "gfx1031": 0x37, "gfx1032": 0x38, "gfx1033": 0x39}),
    (_RDNA2, "gfx10-3-generic", {"gfx1034": 0x3E, "gfx1035": 0x3D, "gfx1036": 0x45, "gfx10-3-generic": 0x53}),
    (_RDNA3_LARGE, "gfx11-generic", {"gfx1100": 0x41, "gfx1101": 0x46, "gfx1151": 0x4A}),
    (_RDNA3, "gfx11-generic", {"gfx1102": 0x47, "gfx1103": 0x44, "gfx11-generic": 0x54}),
    (_RDNA3, "gfx11-generic", {"gfx1150": 0x43, "gfx1152": 0x55, "gfx1153": 0x58, "gfx1154": 0x57}),
    (_RDNA4, "gfx12-generic", {"gfx1200": 0x48, "gfx1201": 0x4E, "gfx12-generic": 0x59}),
    (_GFX125, "gfx12-5-generic", {"gfx1250": 0x49, "gfx1251": 0x5A, "gfx12-5-generic": 0x5B}),
    (None, "gfx11-7-generic", {"gfx1170": 0x5D, "gfx1171": 0x5E, "gfx1172": 0x5C, "gfx11-7-generic": 0x62}),
    (None, "gfx13-generic", {"gfx1310": 0x50, "gfx13-generic": 0x63}),
]

TARGETS = {
    name: replace(constants, name=name, elf_machine=machine, generic=generic)
    for constants, generic, machines in _ROWS
    if constants
    for name, machine in machines.items()
}
PROCESSOR_BY_ELF_MACHINE = {machine: name for _, _, machines in _ROWS for name, machine in machines.items()}
GENERIC_OF = {name: generic for _, generic, machines in _ROWS for name in machines}
"""Every processor that has a name, and the generic target whose code it also runs."""


def constants_of(target_id: str | None) -> Target | None:
    """None for no target, or one that gfxlens does not know."""
    return TARGETS.get((target_id or "").partition(":")[0])


def find_processor(name: str) -> str:
    """The processor of a full target ID, in any letter case. Its constants may be unknown."""
    processor = name.strip().lower().partition(":")[0]
    if processor not in GENERIC_OF:
        raise UnknownNameError(f"unknown target {name!r}.{suggestion(processor, GENERIC_OF)}")
    return processor


def find_target(name: str) -> Target:
    """The constants for a processor or a full target ID, in any letter case."""
    processor = find_processor(name)
    if processor not in TARGETS:
        raise UnknownNameError(f"the registers, LDS and instructions of {processor} are unknown to gfxlens")
    return TARGETS[processor]
