"""Occupancy queries and launch validation."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, get_args

from gfxlens.analysis.launch import Api, BlockSize, Request, block_sizes, demand_of, find_faults, units_of
from gfxlens.errors import UsageError
from gfxlens.hardware.geometry import Dim3
from gfxlens.hardware.models import Demand, counts_as_allocated, hip_fit, round_up
from gfxlens.hardware.targets import MAX_WORKGROUP_SIZE
from gfxlens.hip.attributes import require_function
from gfxlens.hip.errors import HipError
from gfxlens.hip.module import Function
from gfxlens.tools.launch import signature_of
from gfxlens.tools.marking import read_only
from gfxlens.wording import listing


class PotentialBlockSize(NamedTuple):
    grid_size: int | None
    """None if the module was loaded for a target, which has no number of CUs."""
    block_size: int


def _demand(function: Function | None, threads: int, dynamic_lds_bytes: int) -> Demand:
    if dynamic_lds_bytes < 0:
        raise HipError("hipErrorInvalidValue", "dynamic LDS cannot be negative")
    demand = demand_of(require_function(function).kernel, threads, dynamic_lds_bytes, allocated=False)
    if not demand.waves_by_vgprs:
        raise HipError("hipErrorUnknown", f"{demand.vgprs} VGPRs are more than the register file holds")
    return demand


@read_only
def max_active_blocks(function: Function | None, block_size: int, dynamic_lds_bytes: int = 0) -> int:
    """`hipOccupancyMaxActiveBlocksPerMultiprocessor`, which ignores launch bounds and can count more than fit."""
    if block_size <= 0:
        raise HipError("hipErrorInvalidValue", f"the block size is {block_size}")
    demand = _demand(function, block_size, dynamic_lds_bytes)
    if block_size > MAX_WORKGROUP_SIZE:
        return 0
    rocm = require_function(function)._module._rocm
    blocks = hip_fit(demand, rocm).workgroups
    # A multiprocessor is a WGP, but earlier runtimes answer for one of its two CUs if the kernel is in CU mode.
    return 2 * blocks if counts_as_allocated(rocm) and demand.cu_mode and demand.target.has_wgp else blocks


@read_only
def max_potential_block_size(
    function: Function | None, dynamic_lds_bytes: int = 0, limit: int = 0
) -> PotentialBlockSize:
    """`hipOccupancyMaxPotentialBlockSize`. It does not search, and can suggest a size that the launch rejects."""
    function = require_function(function)
    wave_size, device, rocm = function.kernel.wave_size, function._module._device, function._module._rocm
    fit = hip_fit(_demand(function, wave_size, 0), rocm)
    most = round_up(limit if 0 < limit <= MAX_WORKGROUP_SIZE else MAX_WORKGROUP_SIZE, wave_size)
    lds_aside = min(waves for name, waves in fit.shares.items() if name != "lds")
    demand = _demand(function, min(lds_aside * wave_size, most), dynamic_lds_bytes)
    grid_size = units_of(demand, device.compute_units) * hip_fit(demand, rocm).workgroups if device else None
    return PotentialBlockSize(grid_size, demand.workgroup_size)


@read_only
def best_block_size(
    function: Function | None, dynamic_lds_bytes: int | Callable[[int], int] = 0, limit: int = 0
) -> BlockSize:
    """The size within the launch bounds that keeps the most waves resident; of equals, that nearest 256.

    `dynamic_lds_bytes` may be a function of the block size.
    """
    lds = dynamic_lds_bytes if callable(dynamic_lds_bytes) else lambda _: dynamic_lds_bytes
    sizes = block_sizes(require_function(function).kernel, lds, max(limit, 0))
    if not sizes:
        raise HipError("hipErrorInvalidValue", "no block size fits with this much LDS")
    return sizes[0]


@read_only
def validate_launch(
    function: Function | None,
    grid: int | Sequence[int],
    block: int | Sequence[int],
    dynamic_lds_bytes: int = 0,
    *,
    api: Api = "kernel",
    has_kernel_params: bool = True,
    extra_bytes: int | None = None,
) -> list[str]:
    """Raises the HipError that the launch would return. Returns what HIP lets through but the hardware cannot do.

    `api` is "kernel" (`<<<>>>`, `hipLaunchKernel`), "module", "extended" (a grid in threads) or "cooperative".
    """
    if api not in get_args(Api):
        raise UsageError(f"unknown launch call {api!r}; use {listing(get_args(Api), last='or')}")
    by_module = api in ("module", "extended")
    function = require_function(
        function, "hipErrorInvalidResourceHandle" if by_module else "hipErrorInvalidDeviceFunction"
    )
    module = function._module
    request = Request(
        grid=Dim3(*grid) if isinstance(grid, Sequence) else Dim3(grid),
        block=Dim3(*block) if isinstance(block, Sequence) else Dim3(block),
        dynamic_lds_bytes=dynamic_lds_bytes,
        api=api,
        rocm=module._rocm,
        has_kernel_params=has_kernel_params,
        extra_bytes=extra_bytes,
    )
    signature = signature_of(module._shelf.program(function.kernel.source), function.kernel)
    faults = find_faults(function.kernel, signature, request, module._device.compute_units if module._device else None)
    if faults and faults[0].error:
        raise HipError(faults[0].error, faults[0].reason)
    return [fault.reason for fault in faults]
