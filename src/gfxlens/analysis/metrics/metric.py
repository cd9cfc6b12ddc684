"""What a metric is: a name, a unit, and a formula for each set of counters that gives it."""

from collections.abc import Callable
from typing import Literal, TypeVar

from msgspec import Struct

CDNA = ("CDNA1", "CDNA2", "CDNA3", "CDNA4")
CDNA2_ON = CDNA[1:]
RDNA = ("RDNA2", "RDNA3", "RDNA4")
EVERY = CDNA + RDNA
_OLD_SPELLING_ON_CDNA1 = {f"TCC_EA0_{kind}_sum" for kind in ("RDREQ", "RDREQ_32B", "WRREQ", "WRREQ_64B")}

Unit = Literal[
    "share",
    "bytes",
    "bytes/s",
    "operations",
    "operations/s",
    "cycles",
    "waves",
    "lanes",
    "instructions",
    "requests",
    "ratio",
]


class Chip(Struct, frozen=True):
    architecture: str | None = None
    compute_units: int | None = None
    xcds: int | None = None

    @property
    def simds_per_cu(self) -> int:
        return 2 if self.architecture in RDNA else 4

    def cycles(self, gui_active: float) -> float | None:
        """How long the counters ran. `GRBM_GUI_ACTIVE` is summed over XCDs, and includes the profiler's own work."""
        return ratio(gui_active, self.xcds)

    def per_cu_cycle(self, amount: float, gui_active: float) -> float | None:
        return ratio(ratio(amount, self.cycles(gui_active)), self.compute_units)


Compute = Callable[..., float | None]
"""Takes the Chip, then the value of each declared counter in order."""
_C = TypeVar("_C", bound=Compute)


class Formula(Struct, frozen=True):
    counters: tuple[str, ...]
    architectures: tuple[str, ...]
    compute: Compute
    is_suggested: bool
    """False for counters that are used when present, but that users are never asked to collect."""

    def holds_on(self, architecture: str | None) -> bool:
        return architecture in self.architectures or (architecture is None and self.architectures == EVERY)

    def counters_on(self, architecture: str) -> list[str]:
        """By rocprofv3's names. `TCC_EA` became `TCC_EA0` with CDNA3, and CDNA1 has some counters of each spelling."""
        return [
            name.replace("TCC_EA0_", "TCC_EA_")
            if architecture == "CDNA2" or (architecture == "CDNA1" and name in _OLD_SPELLING_ON_CDNA1)
            else name
            for name in self.counters
        ]


class Metric(Struct, frozen=True):
    name: str
    unit: Unit
    description: str
    formulas: list[Formula] = []
    """The first that gives an answer counts."""
    parts: tuple["Metric", ...] = ()
    """In place of formulas: the metric is the sum of these, each divided by its own duration if the unit is a rate."""

    def formula(self, *counters: str, on: tuple[str, ...] = CDNA, suggest: bool = True) -> Callable[[_C], _C]:
        def register(compute: _C) -> _C:
            self.formulas.append(Formula(counters, on, compute, suggest))
            return compute

        return register

    def scaled(self, *counters: str, by: float = 1, on: tuple[str, ...] = CDNA, suggest: bool = True) -> "Metric":
        """Adds the formula: the sum of the counters, times a constant."""
        self.formula(*counters, on=on, suggest=suggest)(lambda _chip, *values: by * sum(values))
        return self

    def quotient(self, top: str, bottom: str, on: tuple[str, ...] = CDNA, suggest: bool = True) -> "Metric":
        """Adds the formula: one counter over another."""
        self.formula(top, bottom, on=on, suggest=suggest)(lambda _chip, above, below: ratio(above, below))
        return self

    def busy(self, *counters: str, units_per_cu: int = 1, on: tuple[str, ...] = CDNA) -> "Metric":
        """Adds the formula: the sum of the counters, over the cycles that all such units had."""

        @self.formula("GRBM_GUI_ACTIVE", *counters, on=on)
        def _share(chip: Chip, gui_active: float, *cycles: float) -> float | None:
            return chip.per_cu_cycle(sum(cycles) / units_per_cu, gui_active)

        return self

    def percent(self, counter: str, on: tuple[str, ...] = CDNA, suggest: bool = False) -> "Metric":
        """Adds one of rocprofv3's derived counters, which is this share as a percentage."""
        return self.scaled(counter, by=0.01, on=on, suggest=suggest)

    def suggested_counters(self, architecture: str) -> list[list[str]]:
        """What to collect, in groups that are best measured together. Empty where the metric cannot be had."""
        if self.parts:
            groups = [part.suggested_counters(architecture) for part in self.parts]
            return [group for each in groups for group in each] if all(groups) else []
        usable = [one for one in self.formulas if one.is_suggested and one.holds_on(architecture)]
        return [one.counters_on(architecture) for one in usable[:1]]


def ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top is not None and bottom else None


def counter_key(name: str) -> str:
    """One spelling for a counter. All values are sums over instances, with `_sum` or without."""
    return name.removesuffix("_sum").replace("TCC_EA0_", "TCC_EA_")
