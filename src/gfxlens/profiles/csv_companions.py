"""The files beside a profiler's main CSV. One that is broken costs its own facts, not the whole profile."""

import re
from collections.abc import Callable
from typing import TypeVar

from gfxlens.errors import InputError
from gfxlens.hardware.devices import Device
from gfxlens.hardware.rocminfo import parse_rocminfo
from gfxlens.profiles.csv_table import Table
from gfxlens.profiles.launches import gpu
from gfxlens.profiles.profile import Gpu
from gfxlens.profiles.source import ProfileFile

_Facts = TypeVar("_Facts")
_COMPUTE_SIDE_FILE = re.compile(r"(timestamps|SQC?_\w+|pmc_\w+|results_\w+)\.csv(\.gz)?")


class Companions:
    """Keeps the names of the files used, and the notes on those that were not."""

    def __init__(self, main: ProfileFile) -> None:
        self.main = main
        self.sources = [main.file.name]
        self.left_out: dict[str, str] = {}
        self.notes: list[str] = []

    def read(self, name: str, parse: Callable[[ProfileFile], _Facts]) -> _Facts | None:
        file = self.main.sibling(name)
        if file is None:
            return None
        try:
            facts = parse(file)
        except InputError as error:
            self.notes.append(f"{file.path.name} was left out: {error.cause}.")
            self.left_out[file.file.name] = error.cause
            return None
        self.sources.append(file.file.name)
        return facts

    def rocprofv3_prefix(self) -> str | None:
        """What `--output-file` put before the names of one run's files."""
        match = re.match(r"(.*)(kernel_trace|kernel_stats|counter_collection)", self.main.path.name)
        return match[1] if match else None

    def rocprofv3_gpus(self) -> dict[str, Gpu]:
        """The GPUs of agent_info, under each spelling that an `Agent_Id` can have."""
        prefix = self.rocprofv3_prefix()
        return {} if prefix is None else self.read(f"{prefix}agent_info.csv", _agents) or {}

    def rocprof_v1_stem(self) -> str:
        return re.sub(r"(\.stats)?\.(csv|db|json)(\.gz)?$", "", self.main.path.name)

    def rocprof_v1_device(self) -> Device | None:
        """Only if all the machine's GPUs are alike, because `gpu-id` is not a position in rocminfo's list."""
        stem = self.rocprof_v1_stem()
        devices = self.read(f"{stem}.sysinfo.txt", _rocminfo) or []
        if len(set(devices)) > 1:
            self.notes.append(f"{stem}.sysinfo.txt lists different GPUs, so the one that ran is unknown.")
        return devices[0] if len(set(devices)) == 1 else None


def table_of(file: ProfileFile) -> Table:
    table = Table.of(file)
    if table is None:
        raise file.error("it has no header row")
    return table


def is_compute_side_file(file: ProfileFile) -> bool:
    """rocprof-compute keeps its single passes beside pmc_perf.csv. Only their names tell them from whole runs."""
    name = file.path.name
    is_named_so = _COMPUTE_SIDE_FILE.fullmatch(name) and not name.startswith("pmc_perf.csv")
    return bool(is_named_so and file.sibling("pmc_perf.csv"))


def _rocminfo(file: ProfileFile) -> list[Device]:
    return parse_rocminfo(file.read().decode(errors="replace"), file.file.name)


def _agents(file: ProfileFile) -> dict[str, Gpu]:
    table = table_of(file)
    rows = table.read(
        {
            "node": (table.find("Logical_Node_Id", "Node_Id"), "integer"),
            "type": ("Agent_Type", "text"),
            "target": ("Name", "text"),
            "compute_units": ("Cu_Count", "integer"),
            "clock_mhz": ("Max_Engine_Clk_Fcompute", "integer"),
            "product": ("Product_Name", "text"),
        },
        optional=("target", "compute_units", "clock_mhz", "product"),
    )
    gpus = {}
    for position, row in enumerate(rows.filter(type="GPU").unique("node").sort("node").iter_rows(named=True)):
        facts = row["target"], row["compute_units"], row["clock_mhz"] or None, None, row["product"] or ""
        gpus[str(row["node"])] = gpus[f"Agent {row['node']}"] = gpu(f"GPU {row['node']}", *facts)
        gpus[f"GPU {position}"] = gpu(f"GPU {position}", *facts)  # from `--agent-index type-relative`
    return gpus
