"""What `probe` measured."""

from pathlib import Path

from gfxlens.files.paths import path_text
from gfxlens.hardware.device_file import Census, DeviceFile, Properties, Spread
from gfxlens.render.document import Cell, Document, Facts, Heading, Paragraph, Table
from gfxlens.wording import count, duration, figure, percent, rate, size

_RATES = {
    "memory_runtime_copy": ("Memory, the runtime's copy", "B"),
    "memory_copy": ("Memory, copy kernel", "B"),
    "memory_read": ("Memory, read kernel", "B"),
    "lds": ("LDS reads", "B"),
    "vector_fp32": ("Vector FP32", "FLOP"),
    "vector_fp64": ("Vector FP64", "FLOP"),
}
_ATTRIBUTES = {"max_dynamic_lds_bytes": "Dynamic LDS", "carveout_percent": "Carveout"}


def probe_view(result: DeviceFile, saved: Path) -> Document:
    dispatch = result.dispatch
    transfers: list[list[Cell]] = [
        [
            size(one.size_bytes),
            _time(one.allocate_ns),
            _time(one.free_ns),
            *map(_rate, (one.to_device_bytes_per_s, one.to_host_bytes_per_s, one.on_device_bytes_per_s)),
        ]
        for one in result.transfers
    ]
    block_sizes: list[list[Cell]] = [
        [one.chosen_by, one.workgroup_size, percent(one.occupancy_share), _time(one.duration_ns)]
        for one in result.block_sizes
    ]
    attributes: list[list[Cell]] = [
        [
            _ATTRIBUTES[call.attribute],
            call.value,
            "yes" if call.in_range else "no",
            call.read_back,
            f"error {call.status}" if call.status else "accepted",
        ]
        for call in result.attributes
    ]
    return [
        Heading(result.properties.name),
        _properties(result.properties),
        Heading("Ceilings"),
        Facts([(label, _rate(result.rates[name], unit)) for name, (label, unit) in _RATES.items()]),
        Heading("Dispatch of an empty kernel"),
        Facts(
            [
                ("Enqueue", _time(dispatch.enqueue_ns)),
                ("Single", _time(dispatch.single_ns)),
                ("Batched", _time(dispatch.batched_ns)),
                ("In a graph", _time(dispatch.graph_ns) if dispatch.graph_ns else "unknown: CuPy cannot capture one"),
            ]
        ),
        Heading("Allocations and copies"),
        Table(["Size", "Allocate", "Free", "To device", "To host", "On device"], transfers),
        Heading("Block size of an element-wise kernel"),
        Table(["Chosen by", "Threads", "Occupancy", "Time"], block_sizes),
        Heading("Function attributes"),
        Table(["Attribute", "Set to", "In range", "Reads back", "Result"], attributes),
        Heading("Resident workgroups"),
        *_census(result.census),
        Paragraph("Figures are medians, ± half the distance between the quartiles.", quiet=True),
        Paragraph(f"Saved {path_text(saved)}, which --device accepts."),
    ]


def _plus_minus(spread: Spread) -> str:
    return f"±{(spread.high - spread.low) / 2 / spread.median:.1%}"


def _time(spread: Spread) -> str:
    return f"{duration(spread.median)} {_plus_minus(spread)}"


def _rate(spread: Spread, unit: str = "B") -> str:
    return f"{rate(spread.median, unit)} {_plus_minus(spread)}"


def _properties(gpu: Properties) -> Facts:
    return Facts(
        [
            ("Target", gpu.target),
            ("Runtime", f"{'HIP' if gpu.runtime == 'rocm' else 'CUDA'} {gpu.runtime_version}"),
            ("Multiprocessors", f"{gpu.multiprocessors}, of {figure(gpu.max_threads_per_multiprocessor)} threads each"),
            ("Clock", f"{figure(gpu.clock_mhz)} MHz" if gpu.clock_mhz else "unknown"),
            ("Memory", f"{figure(gpu.memory_bytes / 2**30)} GiB"),
            ("Wave size", str(gpu.wave_size)),
            ("LDS per workgroup", size(gpu.lds_per_workgroup_bytes)),
        ]
    )


def _census(census: list[Census]) -> Document:
    columns = ["Threads", "Dynamic LDS", "Registers", "Counted", "Runtime", "gfxlens"]
    shown = len(columns) if any(row.predicted is not None for row in census) else -1
    rows: list[list[Cell]] = [
        [row.workgroup_size, size(row.dynamic_lds_bytes), row.registers, row.counted, row.runtime, row.predicted]
        for row in census
    ]
    equal = sum(row.counted == row.runtime for row in census)
    return [
        Table(columns[:shown], [row[:shown] for row in rows]),
        Paragraph(f"The count equals the runtime's answer in {equal} of {count(len(census), 'shape')}."),
    ]
