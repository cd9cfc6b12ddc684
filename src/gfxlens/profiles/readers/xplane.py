"""The `.xplane.pb` that JAX's profiler writes for each host."""

import re

import polars as pl
from google.protobuf.message import DecodeError

from gfxlens.profiles import launches
from gfxlens.profiles.jax import host
from gfxlens.profiles.jax.messages import decode, text
from gfxlens.profiles.jax.owners import find_owners
from gfxlens.profiles.jax.planes import Plane
from gfxlens.profiles.jax.programs import Program
from gfxlens.profiles.kineto.devices import describe
from gfxlens.profiles.kineto.events import Properties
from gfxlens.profiles.profile import COPIES, DISPATCHES, Gpu, Profile, conform
from gfxlens.profiles.source import ProfileFile
from gfxlens.profiles.workgroup_shapes import packed_shape
from gfxlens.wording import count

_GPU_PLANE = re.compile(r"/device:GPU:(\d+)")
_TARGET = re.compile(r"gfx[0-9a-f]{3,4}")
_COPY_NAMES = {
    "host to device": "H2D|HostToDevice|HOST_TO_DEVICE",
    "device to host": "D2H|DeviceToHost|DEVICE_TO_HOST",
    "device to device": "D2D|P2P|DeviceToDevice|DEVICE_TO_DEVICE",
}


def read(file: ProfileFile) -> Profile:
    try:
        space = decode("Space", bytes(file.read()))
    except DecodeError:  # its planes are not opened yet, so only their lengths can be wrong
        raise file.error("cut off: the JAX profile ends early. Copy it again, or let the profiler finish") from None
    remarks = [f"The profiler reported: {text(remark)}" for remark in (*space.errors, *space.warnings)]
    try:
        return _profile(file, [Plane(content) for content in space.planes], remarks)
    except DecodeError:
        raise file.error("corrupt: a part of the JAX profile is not valid protobuf") from None
    except (ArithmeticError, pl.exceptions.InvalidOperationError, pl.exceptions.ComputeError):
        raise file.error("corrupt: it holds a number that is out of range") from None


def _profile(file: ProfileFile, planes: list[Plane], notes: list[str]) -> Profile:
    gpu_planes = [plane for plane in planes if _GPU_PLANE.fullmatch(plane.name)]
    _check_vendor(file, planes, gpu_planes)
    start_ns = max((_number(plane, "profile_start_time") for plane in planes), default=0)
    is_work = pl.any_horizontal(pl.col("^.*_details$").is_not_null())
    work = [(plane, events) for plane in gpu_planes if len(events := plane.events(start_ns).filter(is_work))]
    if not any(events["kernel_details"].count() for _, events in work):
        raise file.empty(
            "holds no kernel dispatches. Record with `jax.profiler.trace` while kernels run on an AMD GPU, and call "
            "`block_until_ready` before it ends"
        )
    on_gpus = pl.concat(events.with_columns(gpu=index) for index, (_, events) in enumerate(work))
    host_plane = next((plane for plane in planes if plane.name == "/host:CPU"), Plane(b""))
    on_host = host_plane.events(start_ns)
    calls = host.api_calls(on_host)
    kernels = _kernels(on_gpus, calls)
    programs = [
        Program(content)
        for plane in planes
        for name, content in plane.stats_of_event_types()
        if name == "Hlo Proto" and isinstance(content, bytes)
    ]
    by_id = {program.id: program for program in programs}
    owners, arguments, collectives = find_owners(kernels, by_id, host.executions_ns(on_host))
    marker_lines = [index for index, name in enumerate(host_plane.line_names) if name.endswith("/ROCTX")]
    return Profile(
        sources=[file.file.name],
        format="JAX profile",
        gpus=[_gpu(plane) for plane, _ in work],
        dispatches=conform(DISPATCHES, kernels),
        api_calls=calls,
        copies=_copies(on_gpus),
        ranges=host.ranges(on_host, marker_lines),
        frames=host.python_frames(on_host),
        stated_owners=owners,
        arguments=arguments,
        collectives=collectives,
        notes=notes + _notes(kernels, len(gpu_planes)),
    )


def _check_vendor(file: ProfileFile, planes: list[Plane], gpu_planes: list[Plane]) -> None:
    if any(plane.name.startswith("/device:TPU") for plane in planes):
        raise file.error("was recorded on a TPU, and gfxlens knows only AMD's GPUs")
    if any(str(plane.stats.get("device_vendor")).lower() == "nvidia" for plane in gpu_planes):
        raise file.error("was recorded on an NVIDIA GPU, and gfxlens knows only AMD's")


def _number(plane: Plane, stat: str) -> int:
    value = plane.stats.get(stat)
    return max(value, 0) if isinstance(value, int) else 0


def _gpu(plane: Plane) -> Gpu:
    """Newer releases name the target and count CUs. Older ones give HIP's properties, as PyTorch does."""
    label = f"GPU {plane.name.rpartition(':')[2]}"
    cores, memory_bytes = _number(plane, "core_count"), _number(plane, "memory_size")
    if target := _TARGET.match(str(plane.stats.get("gpu_device_name"))):
        return launches.gpu(label, target[0], cores, _number(plane, "clock_rate") / 1000, memory_bytes / 2**30)
    major, minor = _number(plane, "compute_cap_major"), _number(plane, "compute_cap_minor")
    return describe(label, [Properties("", memory_bytes, major, minor, cores)])


def _detail(pattern: str) -> pl.Expr:
    return pl.col("kernel_details").str.extract(pattern).cast(pl.Int64)


def _kernels(events: pl.DataFrame, calls: pl.DataFrame) -> pl.DataFrame:
    """Without `private_mem`, the profiler is the one on roctracer, whose `regs` and `static_shared` are garbage."""
    axes = [r"(\d{1,9}),\d+,\d+", r"\d+,(\d{1,9}),\d+", r"\d+,\d+,(\d{1,9})\b"]
    grid, block = ([_detail(f"{key}:{axis}") for axis in axes] for key in ("grid", "block"))
    shape, workgroups = packed_shape(block), grid[0] * grid[1] * grid[2]
    scratch_bytes = _detail(r"private_mem:(\d{1,9})\b")
    lds_bytes = pl.coalesce(
        _detail(r"group_mem:(\d{1,9})\b"),
        _detail(r"static_shared:(\d{1,9})\b") + _detail(r"dynamic_shared:(\d{1,9})\b"),
    )
    kernels = events.drop_nulls("kernel_details").rename({"name": "path", "correlation_id": "correlation"})
    details = kernels.select(pl.col("kernel_details").unique()).with_columns(
        workgroups=pl.when(shape.is_not_null(), workgroups > 0).then(workgroups),
        workgroup_size=pl.when(shape.is_not_null()).then(block[0] * block[1] * block[2]),
        workgroup_shape=shape,
        lds_bytes=pl.when(scratch_bytes.is_not_null()).then(lds_bytes),
        scratch_bytes=scratch_bytes,
    )
    launched = calls.unique("correlation").select("correlation", launched_ns="start_ns")
    return (
        kernels.join(details, on="kernel_details")
        .join(launched, on="correlation", how="left")
        .with_columns(name=launches.kernel_name(pl.col("event")).fill_null("unknown_kernel"))
        .sort("start_ns", "gpu", "line")
    )


def _copies(events: pl.DataFrame) -> pl.DataFrame:
    """Some releases record every size as 0."""
    name = pl.coalesce(
        pl.when(pl.col("memset_details").is_not_null()).then(pl.lit("fill")),
        *(pl.when(pl.col("event").str.contains(words)).then(pl.lit(name)) for name, words in _COPY_NAMES.items()),
        pl.lit("copy"),
    )
    size = pl.coalesce("memcpy_details", "memset_details").str.extract(r"(?:size|num_bytes):([1-9]\d{0,15})\b")
    return conform(COPIES, events.filter(pl.col("kernel_details").is_null()).with_columns(name=name, size_bytes=size))


def _notes(kernels: pl.DataFrame, listed_gpus: int) -> list[str]:
    notes = []
    if (used_gpus := kernels["gpu"].n_unique()) < listed_gpus:
        notes.append(
            f"The profile lists {count(listed_gpus, 'GPU')} and has kernels for {used_gpus}. If the others ran kernels "
            "too, the profiler lost them."
        )
    return notes
