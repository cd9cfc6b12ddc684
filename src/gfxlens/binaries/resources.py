"""A kernel's resources, from its metadata and its descriptor (LLVM's AMDGPUUsage, "Kernel Descriptor")."""

import math
import struct
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from operator import attrgetter

from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.metadata import KernelMetadata
from gfxlens.hardware.occupancy import Occupancy
from gfxlens.hardware.targets import MAX_WORKGROUP_SIZE, TARGETS, AgprFile

DESCRIPTOR = struct.Struct("<48xI4xH6x")  # COMPUTE_PGM_RSRC1 and the code properties
_WGP_MODE, WAVE32 = 1 << 29, 1 << 10
FP32_DENORMAL_SHIFT = 16
_FP32_DENORMAL_MODE = 3 << FP32_DENORMAL_SHIFT
_NOT_YET = Occupancy(workgroup_size=0)
_STATED = attrgetter(
    "wavefront_size", "agpr_count", "max_flat_workgroup_size", "reqd_workgroup_size", "group_segment_fixed_size"
)
_COPY = Kernel.__copy__  # type: ignore[attr-defined]
_Stated = tuple[int, int | None, int, tuple[int, int, int] | None, int]


def unnamed_kernels(
    built_for: tuple[str, str, int | None],
    descriptors: Iterable[tuple[int, ...]],
    listed: Sequence[KernelMetadata],
    is_triton: bool,
    triton_lds_bytes: int | None,
) -> list[Kernel]:
    """They lack names and places. `built_for` is the target, the processor that runs it, and the version."""
    allocated = partial(_allocated, built_for, triton_lds_bytes if is_triton else 0)
    kernels = list(map(_COPY, map(allocated, descriptors, map(_STATED, listed))))
    for kernel, metadata in zip(kernels, listed, strict=True):
        kernel.total_vgprs, kernel.sgprs = metadata.vgpr_count, metadata.sgpr_count
        kernel.vgpr_spills, kernel.sgpr_spills = metadata.vgpr_spill_count, metadata.sgpr_spill_count
        kernel.scratch_bytes = metadata.private_segment_fixed_size
        kernel.uses_dynamic_stack = metadata.uses_dynamic_stack
        if is_triton or metadata.vgpr_spill_count is None:
            kernel.producer = "triton" if is_triton else "assembly"
    return kernels


@lru_cache(maxsize=1 << 15)
def _allocated(
    built_for: tuple[str, str, int | None], dynamic_lds_bytes: int | None, descriptor: tuple[int, ...], stated: _Stated
) -> Kernel:
    """With only what the hardware sets aside, and so its occupancy. Kernels that use different amounts share one."""
    target, processor, version = built_for
    rsrc1, properties = descriptor
    stated_wave_size, agprs, most_threads, required_shape, static_lds_bytes = stated
    constants = TARGETS.get(processor)
    wave_size = 32 if stated_wave_size == 32 and not constants else 64
    if constants and constants.wave32:
        wave_size = 32 if properties & WAVE32 or not constants.wave64 else 64
    file = constants and constants.register_file(wave_size)
    kernel = Kernel(
        symbol="",
        name="",
        target=target,
        processor=processor,
        source="",
        wave_size=wave_size,
        total_vgprs=0,
        agprs=0 if constants and constants.agpr_file is AgprFile.NONE else agprs,
        allocated_vgprs=((rsrc1 & 63) + 1) * file.descriptor_granule if file else None,
        sgprs=0,
        allocated_sgprs=((rsrc1 >> 6 & 15) + 1) * 8 if constants and constants.sgprs_limit_waves else None,
        lds_bytes=None if dynamic_lds_bytes is None else static_lds_bytes + dynamic_lds_bytes,
        static_lds_bytes=static_lds_bytes,
        scratch_bytes=None,
        vgpr_spills=None,
        sgpr_spills=None,
        uses_dynamic_stack=None,
        max_workgroup_size=most_threads or None,
        required_workgroup_size=required_shape,
        cu_mode=not (constants and constants.has_wgp and rsrc1 & _WGP_MODE),
        code_bytes=None,
        code_object_version=version,
        producer="compiler",
        occupancy=_NOT_YET,
        keeps_fp32_denormals=bool(rsrc1 & _FP32_DENORMAL_MODE) if constants else None,
    )
    kernel.occupancy = kernel.occupancy_at(math.prod(required_shape or (0,)) or most_threads or MAX_WORKGROUP_SIZE)
    return kernel
