"""The class of an instruction's stall, in words."""

import re

from gfxlens.isa.facts import describe
from gfxlens.isa.statement import mnemonic_of
from gfxlens.profiles.samples.records import Row

_UNITS = {
    "matrix": "matrix instructions",
    "valu": "vector arithmetic",
    "trans": "vector arithmetic",
    "salu": "scalar arithmetic",
    "vmem": "issuing memory accesses",
    "smem": "issuing scalar loads",
    "lds": "issuing LDS accesses",
}
_AWAITED = {"vmem": "memory", "lds": "LDS", "smem": "scalar loads"}
_COUNTERS = {
    "memory": re.compile(r"(vm|vs|load|store|sample|bvh)cnt"),
    "LDS": re.compile(r"dscnt|lgkmcnt"),
    "scalar loads": re.compile(r"kmcnt"),
}


def _unit(row: Row) -> str:
    return describe(mnemonic_of(row.text), None).unit or ""


def stall_class(row: Row, waits_for: list[Row]) -> str:
    """A wait goes by the operations that it is for or, where those are unknown, by its counters."""
    if row.text.startswith("s_barrier"):
        return "barriers"
    if not row.text.startswith("s_wait"):
        return _UNITS.get(_unit(row), "control instructions")
    units = set(map(_unit, waits_for))
    awaited = [name for unit, name in _AWAITED.items() if unit in units]
    awaited = awaited or [name for name, counters in _COUNTERS.items() if counters.search(row.text)]
    return f"waits for {' or '.join(awaited)}" if awaited else "other waits"
