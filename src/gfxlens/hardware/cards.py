"""The table of cards. None stands for what no source states.

Targets, CUs, memory and caches follow ROCm's `gpu-specs.rst` and its predecessor, Instinct rates and links its
`gpu-arch` pages, and partition modes rocprof-compute's `mi_gpu_spec.yaml`. docs/devices.md says which figures are
second-hand.
"""

from msgspec import Struct

from gfxlens.hardware.targets import Target, constants_of

# Dense operations per CU per clock. Vector FP32 counts packed or dual-issued instructions where they exist.
_MATRIX_RATES = {
    "CDNA1": {"fp32": 256, "fp16": 1024, "bf16": 512, "int8": 1024},
    "CDNA2": {"fp64": 256, "fp32": 256, "fp16": 1024, "bf16": 1024, "int8": 1024},
    "CDNA3": {"fp64": 256, "fp32": 256, "tf32": 1024, "fp16": 2048, "bf16": 2048, "fp8": 4096, "int8": 4096},
    "CDNA4": {"fp64": 128, "fp32": 256, "fp16": 4096, "bf16": 4096, "fp8": 8192, "int8": 8192}
    | {"fp6": 16384, "fp4": 16384},
    "RDNA3": {"fp16": 512, "bf16": 512, "int8": 512, "int4": 1024},
    "RDNA4": {"fp16": 1024, "bf16": 1024, "fp8": 2048, "int8": 2048, "int4": 4096},
}
_VECTOR_RATES = {
    "GCN3": {"fp32": 128},
    "GCN5": {"fp32": 128},
    "CDNA1": {"fp64": 64, "fp32": 128},
    "CDNA2": {"fp64": 128, "fp32": 256},
    "CDNA3": {"fp64": 128, "fp32": 256},
    "CDNA4": {"fp64": 128, "fp32": 256},
    "RDNA1": {"fp32": 128},
    "RDNA2": {"fp64": 8, "fp32": 128},
    "RDNA3": {"fp32": 256},
    "RDNA4": {"fp32": 256},
}


class Device(Struct, frozen=True):
    """One GPU as HIP sees it: a whole card, one die of an MI250, or one partition."""

    name: str
    target: str
    compute_units: int
    clock_mhz: float | None = None
    memory_gib: float | None = None
    memory_gb_per_s: float | None = None
    l1_kib: int | None = None
    l2_mib: float | None = None
    infinity_cache_mib: int | None = None
    links: int | None = None
    link_gb_per_s: float | None = None
    """Each link, each way."""
    xcds: int | None = None
    partition_modes: tuple[str, ...] = ()
    measured_ceilings: tuple[tuple[str, float], ...] = ()
    """From a device file: bytes or operations per second for `memory`, `lds`, `vector_fp32` and `vector_fp64`."""
    launch_latency_ns: float | None = None
    """From a device file: one empty kernel in a long batch."""

    @property
    def constants(self) -> Target | None:
        return constants_of(self.target)

    def peak_tflops(self, *, matrix: bool) -> dict[str, float]:
        """Dense peaks by data type: CUs x clock x rate. Sustained rates are lower."""
        if self.constants is None or self.clock_mhz is None:
            return {}
        rates = (_MATRIX_RATES if matrix else _VECTOR_RATES).get(self.constants.architecture, {})
        if not matrix and self.constants.name == "gfx1100":
            rates = {"fp64": 8} | rates  # not published for the other RDNA3 parts
        return {kind: self.compute_units * self.clock_mhz * rate / 1e6 for kind, rate in rates.items()}


_EIGHT_XCD_MODES, _FOUR_XCD_MODES = ("SPX", "DPX", "QPX", "CPX"), ("SPX", "DPX", "CPX")

# Name, target, CUs, MHz, GiB, GB/s, L1 KiB, L2 MiB, Infinity Cache MiB, links, GB/s of each, XCDs, partition modes.
DEVICES = (
    Device("MI6", "gfx803", 36, None, 16, None, 16, 2),
    Device("MI8", "gfx803", 64, None, 4, None, 16, 2),
    Device("MI25", "gfx900", 64, None, 16, None, 16, 4),
    Device("MI50", "gfx906", 60, None, None, None, 16, 4),  # it comes with 16 or 32 GiB
    Device("MI60", "gfx906", 64, None, 32, None, 16, 4),
    Device("MI100", "gfx908", 120, 1502, 32, 1228, 16, 8, None, 3, 46),
    Device("MI210", "gfx90a", 104, 1700, 64, 1600, 16, 8, None, 3, 50),
    Device("MI250", "gfx90a", 104, 1700, 64, 1600, 16, 8, None, None, 50),
    Device("MI250X", "gfx90a", 110, 1700, 64, 1600, 16, 8, None, None, 50),
    Device("MI300A", "gfx942", 228, 2100, 128, 5300, 32, 24, 256, None, 64, 6, ("SPX", "TPX", "CPX")),
    Device("MI300X", "gfx942", 304, 2100, 192, 5300, 32, 32, 256, 7, 64, 8, _EIGHT_XCD_MODES),
    Device("MI308X", "gfx942", 80, xcds=4, partition_modes=_FOUR_XCD_MODES),
    Device("MI325X", "gfx942", 304, 2100, 256, 6000, 32, 32, 256, 7, 64, 8, _EIGHT_XCD_MODES),
    Device("MI350P", "gfx950", 128, None, 144, xcds=4, partition_modes=_FOUR_XCD_MODES),
    Device("MI350X", "gfx950", 256, 2200, 288, 8000, 32, 32, 256, 7, 76.8, 8, _EIGHT_XCD_MODES),
    Device("MI355X", "gfx950", 256, 2400, 288, 8000, 32, 32, 256, 7, 76.8, 8, _EIGHT_XCD_MODES),
    Device("Radeon VII", "gfx906", 60, None, 16, None, 16, 4),
    Device("PRO W5500", "gfx1012", 22, None, 8, None, 16, 4),
    Device("RX 6600", "gfx1032", 28, None, 8, None, 16, 2, 32),
    Device("RX 6600 XT", "gfx1032", 32, None, 8, None, 16, 2, 32),
    Device("RX 6650 XT", "gfx1032", 32, None, 8, None, 16, 2, 32),
    Device("RX 6700", "gfx1031", 36, None, 10, None, 16, 3, 80),
    Device("RX 6700 XT", "gfx1031", 40, None, 12, None, 16, 3, 96),
    Device("RX 6750 XT", "gfx1031", 40, None, 12, None, 16, 3, 96),
    Device("RX 6800", "gfx1030", 60, None, 16, None, 16, 4, 128),
    Device("RX 6800 XT", "gfx1030", 72, None, 16, None, 16, 4, 128),
    Device("RX 6900 XT", "gfx1030", 80, 2250, 16, 512, 16, 4, 128),
    Device("RX 6950 XT", "gfx1030", 80, None, 16, None, 16, 4, 128),
    Device("PRO W6600", "gfx1032", 28, None, 8, None, 16, 2, 32),
    Device("PRO W6800", "gfx1030", 60, None, 32, None, 16, 4, 128),
    Device("PRO V620", "gfx1030", 72, None, 32, None, 16, 4, 128),
    Device("RX 7600", "gfx1102", 32, None, 8, None, 32, 2, 32),
    Device("RX 7700", "gfx1101", 40, None, 16, None, 32, 4, 64),
    Device("RX 7700 XT", "gfx1101", 54, None, 12, None, 32, 4, 48),
    Device("RX 7800 XT", "gfx1101", 60, None, 16, None, 32, 4, 64),
    Device("RX 7900 GRE", "gfx1100", 80, None, 16, None, 32, 6, 64),
    Device("RX 7900 XT", "gfx1100", 84, None, 20, None, 32, 6, 80),
    Device("RX 7900 XTX", "gfx1100", 96, 2500, 24, 960, 32, 6, 96),
    Device("PRO W7700", "gfx1101", 48, None, 16, None, 32, 4, 64),
    Device("PRO W7800", "gfx1100", 70, None, 32, None, 32, 6, 64),
    Device("PRO W7800 48GB", "gfx1100", 70, None, 48, None, 32, 6, 96),
    Device("PRO W7900", "gfx1100", 96, 2495, 48, 864, 32, 6, 96),
    Device("PRO V710", "gfx1101", 54, None, 28, None, 32, 4, 56),
    Device("RX 9060", "gfx1200", 28, None, 8, None, 32, 4, 32),
    Device("RX 9060 XT", "gfx1200", 32, None, 16, None, 32, 4, 32),
    Device("RX 9060 XT LP", "gfx1200", 32, None, 16, None, 32, 4, 32),
    Device("RX 9070", "gfx1201", 56, None, 16, None, 32, 8, 64),
    Device("RX 9070 GRE", "gfx1201", 48, None, None, None, 32, 6, 48),  # listed with 16 GiB, but sold with 12
    Device("RX 9070 XT", "gfx1201", 64, 2970, 16, 640, 32, 8, 64),
    Device("AI PRO R9600D", "gfx1201", 48, None, 32, None, 32, 8, 48),
    Device("AI PRO R9700", "gfx1201", 64, 2920, 32, 640, 32, 8, 64),
    Device("AI PRO R9700S", "gfx1201", 64, None, 32, None, 32, 8, 64),
    Device("Radeon 740M", "gfx1103", 4, l1_kib=32, l2_mib=2),
    Device("Radeon 760M", "gfx1103", 8, l1_kib=32, l2_mib=2),
    Device("Radeon 780M", "gfx1103", 12, l1_kib=32, l2_mib=2),
    Device("Radeon 820M", "gfx1152", 2, l1_kib=32, l2_mib=1),
    Device("Radeon 840M", "gfx1152", 4, l1_kib=32),  # its L2 is listed as 1 MiB and as 2
    Device("Radeon 860M", "gfx1152", 8, l1_kib=32, l2_mib=1),
    Device("Radeon 880M", "gfx1150", 12, l1_kib=32, l2_mib=2),
    Device("Radeon 890M", "gfx1150", 16, l1_kib=32, l2_mib=2),
    Device("Radeon 8040S", "gfx1151", 16, None, None, None, 32, 2, 32),
    Device("Radeon 8050S", "gfx1151", 32, None, None, None, 32, 2, 32),
    Device("Radeon 8060S", "gfx1151", 40, 2900, None, 256, 32, 2, 32),
    Device("Radeon 8065S", "gfx1151", 40, None, None, None, 32, 2, 32),
)

VARIANTS = {"MI50 16GB": ("MI50", 16), "MI50 32GB": ("MI50", 32), "PRO W7900 Dual Slot": ("PRO W7900", 48)}
"""Other names for a card, with their memory in GiB."""

RYZEN_MODELS = {
    "Radeon 740M": "210 215 220",
    "Radeon 760M": "230 240",
    "Radeon 780M": "250 260 270 7840u",
    "Radeon 820M": "330",
    "Radeon 840M": "340 345 430 435 440 445",
    "Radeon 860M": "350 450",
    "Radeon 880M": "365 465",
    "Radeon 890M": "370 375 470 475",
    "Radeon 8040S": "380",
    "Radeon 8050S": "385 390 485 490",
    "Radeon 8060S": "388 392 395",
    "Radeon 8065S": "495",
}
"""The numbers of the Ryzen processors that hold each GPU."""

UNSIZED = {"MI300XHF": "gfx942", "MI308XHF": "gfx942", "MI358": "gfx950"}
"""The targets of cards that rocprof-compute names, and whose number of CUs no source states."""
