"""Modules, their functions and globals, and device properties."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from gfxlens.analysis.loading import load_binaries
from gfxlens.analysis.selection import Selection, no_such_kernel
from gfxlens.binaries.code_object import CodeObject
from gfxlens.binaries.interface import Argument, read_globals, read_interface
from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.names import demangle, short_name
from gfxlens.errors import InputError, UsageError
from gfxlens.files.paths import PathLike
from gfxlens.hardware.devices import Device
from gfxlens.hardware.target_id import parse_target_id
from gfxlens.hardware.targets import MAX_WORKGROUP_SIZE, Target, find_target
from gfxlens.hip.errors import HipError
from gfxlens.tools.devices import resolve_device, resolve_targets
from gfxlens.tools.launch import build_for
from gfxlens.tools.marking import read_only
from gfxlens.wording import listing, suggestion

Version = tuple[int, int]


def parse_version(rocm: str | None) -> Version | None:
    """None is today's runtime."""
    if rocm is None:
        return None
    if match := re.fullmatch(r"(\d+)\.(\d+)(\.\d+)?", str(rocm).strip()):
        return int(match[1]), int(match[2])
    raise UsageError(f"{rocm!r} is not a ROCm version such as '6.3'")


class Global(Struct, frozen=True):
    name: str
    symbol: str
    size_bytes: int


class DeviceProperties(Struct, frozen=True, kw_only=True):
    """The fields of `hipDeviceProp_t` that follow from the device. None is unknown."""

    name: str
    gcn_arch_name: str
    major: int
    minor: int
    multi_processor_count: int | None
    warp_size: int
    max_threads_per_block: int
    max_threads_per_multi_processor: int
    shared_mem_per_block: int
    clock_rate: int | None
    """In kHz."""
    total_global_mem: int | None


@dataclass(eq=False)
class Function:
    kernel: Kernel
    """Its resources, as `gfxlens.read_kernels` gives them."""
    _module: "Module"
    _max_dynamic_lds_bytes: int | None = None
    _carveout: int = 0

    @property
    def name(self) -> str:
        return self.kernel.name

    @cached_property
    def arguments(self) -> list[Argument]:
        """Those that the caller passes, each with `name`, `offset_bytes`, `size_bytes` and `kind`."""
        program = self._module._shelf.program(self.kernel.source)
        if not isinstance(program, CodeObject):
            raise UsageError("arguments are read from a binary, not from a listing")
        return read_interface(program, self.kernel.symbol).arguments


class Module:
    def __init__(self, path: PathLike, device: str, rocm: str | None, strict: bool) -> None:
        self._rocm, self._strict = parse_version(rocm), strict
        self._device = resolve_device(device)
        self._selection = Selection(resolve_targets([device])[:1])
        self._target: Target = find_target(self._selection.targets[0].processor)
        try:
            sources, inventory = load_binaries([path], self._selection)
        except InputError as error:
            raise HipError(
                "hipErrorInvalidImage" if Path(path).exists() else "hipErrorFileNotFound", str(error)
            ) from error
        if not inventory.code_objects:
            held = (
                listing(dict.fromkeys(one.reason for one in sources.skipped))
                or f"only for {listing(inventory.targets)}"
            )
            raise HipError("hipErrorNoBinaryForGpu", f"{path} has no machine code for {self._target.name}: {held}")
        self._kernels, self._shelf = inventory.kernels, inventory.shelf
        self._functions: dict[str, Function] = {}

    @property
    def function_names(self) -> list[str]:
        return list(dict.fromkeys(kernel.name for kernel in self._kernels))

    def get_function(self, name: str) -> Function:
        """By symbol, as in HIP, or by its demangled name, with or without the parameters."""
        builds = [one for one in self._kernels if one.symbol == name]
        builds = builds or [one for one in self._kernels if name in (one.name, short_name(one.name))]
        if len({one.symbol for one in builds}) > 1:
            raise HipError(
                "hipErrorNotFound",
                f"{name!r} is overloaded; use {listing((one.symbol for one in builds), most=3, last='or')}",
            )
        kernel = build_for(builds, self._selection.targets[0])
        if kernel is None:
            raise HipError("hipErrorNotFound", str(no_such_kernel(name, self.function_names)))
        return self._functions.setdefault(kernel.symbol, Function(kernel, self))

    @cached_property
    def globals(self) -> list[Global]:
        sizes = {
            symbol: size_bytes
            for program in self._shelf.programs()
            if isinstance(program, CodeObject)
            for symbol, size_bytes in read_globals(program).items()
        }
        return [Global(demangle(symbol), symbol, size_bytes) for symbol, size_bytes in sorted(sizes.items())]

    def get_global(self, name: str) -> Global:
        for one in self.globals:
            if name in (one.name, one.symbol):
                return one
        raise HipError(
            "hipErrorNotFound", f"no global is named {name!r}.{suggestion(name, (one.name for one in self.globals))}"
        )


@read_only
def load_module(path: PathLike, device: str = "MI300X", *, rocm: str | None = None, strict: bool = False) -> Module:
    """The code for `device` in any binary that gfxlens reads.

    `rocm`, such as "6.3", asks for an older runtime's behaviour. `strict` makes a call that it would ignore an error.
    """
    return Module(path, device, rocm, strict)


def major_and_minor(target: Target) -> Version:
    return int(target.name[3:-2]), int(target.name[-2])


@read_only
def get_device_properties(device: str = "MI300X") -> DeviceProperties:
    card: Device | None = resolve_device(device)
    target_id = parse_target_id(card.target) if card else resolve_targets([device])[0]
    target = find_target(target_id.processor)
    if target.is_generic:
        raise UsageError(f"{target.name} is no device; name a processor or a card")
    major, minor = major_and_minor(target)
    return DeviceProperties(
        name=card.name if card else target.name,
        gcn_arch_name=str(target_id),
        major=major,
        minor=minor,
        multi_processor_count=card.compute_units // (2 if target.has_wgp else 1) if card else None,
        warp_size=target.default_wave_size,
        max_threads_per_block=MAX_WORKGROUP_SIZE,
        max_threads_per_multi_processor=2048 if target.generation >= 10 else 4 * 64 * target.max_waves_per_simd,
        shared_mem_per_block=target.lds_per_workgroup_bytes,
        clock_rate=round(1000 * card.clock_mhz) if card and card.clock_mhz else None,
        total_global_mem=round(card.memory_gib * 2**30) if card and card.memory_gib else None,
    )
