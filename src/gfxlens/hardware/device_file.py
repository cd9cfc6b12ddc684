"""The device file: what `gfxlens probe` measured. It names no host, path or serial number, so it can be shared."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from gfxlens.errors import InputError
from gfxlens.files.writing import write_atomically
from gfxlens.hardware.devices import Device, observed_device

FORMAT = 1
Count = Annotated[int, Meta(gt=0, le=2**53)]
Positive = Annotated[float, Meta(ge=1e-3, le=1e24)]


class Spread(Struct, frozen=True):
    """The median of repeated runs, and their lower and upper quartiles."""

    median: Positive
    low: Positive
    high: Positive


class Properties(Struct, frozen=True, kw_only=True):
    name: str
    runtime: Literal["rocm", "cuda"]
    runtime_version: int
    target: str
    """A target ID, or `sm_90` and the like."""
    multiprocessors: Count
    """As the runtime counts them: on RDNA, WGPs."""
    compute_units: Count
    clock_mhz: Positive | None
    memory_bytes: Count
    wave_size: Count
    max_threads_per_multiprocessor: Count
    lds_per_workgroup_bytes: Count


class Dispatch(Struct, frozen=True):
    """The cost of one empty kernel."""

    enqueue_ns: Spread
    single_ns: Spread
    batched_ns: Spread
    graph_ns: Spread | None


class Transfer(Struct, frozen=True, kw_only=True):
    size_bytes: Count
    allocate_ns: Spread
    free_ns: Spread
    to_device_bytes_per_s: Spread
    to_host_bytes_per_s: Spread
    on_device_bytes_per_s: Spread


class BlockSize(Struct, frozen=True):
    chosen_by: Literal["hand", "runtime"]
    workgroup_size: Count
    duration_ns: Spread
    occupancy_share: float


class AttributeCall(Struct, frozen=True):
    attribute: Literal["max_dynamic_lds_bytes", "carveout_percent"]
    value: int
    in_range: bool
    status: int
    """The runtime's error code: 0 is success."""
    read_back: int


class Census(Struct, kw_only=True):
    """Workgroups resident at once on the whole GPU."""

    kernel: str
    workgroup_size: Count
    dynamic_lds_bytes: int
    registers: int
    counted: int
    runtime: int
    predicted: int | None = None


class DeviceFile(Struct, kw_only=True):
    device_file_format: int
    properties: Properties
    rates: dict[str, Spread]
    """Bytes or operations per second. Copies count the bytes read and the bytes written."""
    dispatch: Dispatch
    transfers: list[Transfer]
    block_sizes: list[BlockSize]
    attributes: list[AttributeCall]
    census: list[Census]

    def device(self) -> Device:
        gpu = self.properties
        figures = (gpu.target, gpu.compute_units, gpu.clock_mhz, round(gpu.memory_bytes / 2**30, 2))
        device = observed_device(*figures, gpu.name) if gpu.runtime == "rocm" else Device(gpu.name, *figures)
        ceilings: dict[str, float] = {}
        for name, rate in self.rates.items():
            ceiling = "memory" if name.startswith("memory_") else name  # the fastest way to move it sets the ceiling
            ceilings[ceiling] = max(rate.median, ceilings.get(ceiling, 0))
        return replace(
            device, measured_ceilings=tuple(ceilings.items()), launch_latency_ns=self.dispatch.batched_ns.median
        )


class _Header(Struct):
    device_file_format: Count | None = None


def parse_device_file(text: str, source: object) -> DeviceFile:
    try:
        version = msgspec.json.decode(text, type=_Header).device_file_format
        if version is None:
            raise InputError(source, "JSON, but not a device file; `gfxlens probe` writes one")
        if version > FORMAT:
            raise InputError(source, f"a device file of format {version}, which is newer than this gfxlens; upgrade it")
        return msgspec.json.decode(text, type=DeviceFile)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(source, f"a corrupt device file ({error}); run `gfxlens probe` again") from error


def write_device_file(path: Path, measured: DeviceFile) -> None:
    write_atomically(path, [msgspec.json.format(msgspec.json.encode(measured)), b"\n"])
