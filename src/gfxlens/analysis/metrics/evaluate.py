"""One kernel's metrics from its counters."""

from collections.abc import Mapping
from math import fsum, isfinite

from msgspec import Struct

from gfxlens.analysis.metrics.catalogue import METRICS
from gfxlens.analysis.metrics.metric import Chip, Metric, counter_key
from gfxlens.analysis.metrics.unmeasured import unmeasured_counters
from gfxlens.hardware.devices import Device
from gfxlens.hardware.targets import constants_of

# For parts and partitions that are not in the table of cards. The MI308X has 20.
_CUS_PER_XCD = {"CDNA3": (38, 20), "CDNA4": (32,)}
# Counters from separate runs can make a share a little too large. Beyond this they do not belong together.
_IMPOSSIBLE_SHARE = 2


class Derived(Struct, frozen=True):
    metrics: dict[str, float | None]
    """Every metric by name. Shares run from 0 to 1."""
    unmeasured: list[str]
    """Counters that read zero because they were not measured."""


class _Readings(Struct, frozen=True):
    chip: Chip
    values: dict[str, float]
    durations_ns: dict[str, float]


def derive(
    values: Mapping[str, float], durations_ns: Mapping[str, float | None], gpu_target: str | None, device: Device | None
) -> Derived:
    """Both mappings are by counter: its mean for a dispatch, and the kernel's duration in the pass that measured it."""
    chip = _chip(gpu_target, device)
    usable = [name for name, value in values.items() if isfinite(value) and value >= 0]
    # The profiler's own sum wins over the sum of its channels, which come from another pass and may not be all there.
    names = {counter_key(name): name for name in sorted(usable, key=lambda name: name.endswith("_sum"))}
    known = {key: values[name] for key, name in names.items()}
    false_zeros = unmeasured_counters(known, chip.architecture)
    unmeasured = sorted(name for name in values if counter_key(name) in false_zeros)
    readings = _Readings(
        chip,
        {name: value for name, value in known.items() if name not in false_zeros},
        {key: time for key, name in names.items() if (time := durations_ns.get(name)) and time > 0},
    )
    return Derived({name: _value(metric, readings) for name, metric in METRICS.items()}, unmeasured)


def _chip(gpu_target: str | None, device: Device | None) -> Chip:
    target = constants_of(gpu_target or (device.target if device else None))
    if target is None:
        return Chip()
    return Chip(target.architecture, device.compute_units if device else None, _xcds(target.architecture, device))


def _xcds(architecture: str, device: Device | None) -> int | None:
    if architecture not in _CUS_PER_XCD:
        return 1
    if device is None:
        return None
    fitting = (device.compute_units // cus for cus in _CUS_PER_XCD[architecture] if device.compute_units % cus == 0)
    return device.xcds or next(fitting, None)


def _value(metric: Metric, readings: _Readings) -> float | None:
    amounts = [_amount(part, readings, per_second=metric.unit.endswith("/s")) for part in metric.parts or [metric]]
    known = [amount for amount in amounts if amount is not None]
    if len(known) < len(amounts):
        return None
    total = float(sum(known))
    if metric.unit != "share":
        return total
    return None if total > _IMPOSSIBLE_SHARE else min(max(total, 0.0), 1.0)


def _amount(metric: Metric, readings: _Readings, *, per_second: bool) -> float | None:
    for formula in metric.formulas:
        keys = [counter_key(name) for name in formula.counters]
        if not formula.holds_on(readings.chip.architecture) or any(key not in readings.values for key in keys):
            continue
        amount = formula.compute(readings.chip, *(readings.values[key] for key in keys))
        if amount is None:
            continue
        if not per_second:
            return amount
        if all(key in readings.durations_ns for key in keys):
            return amount / (fsum(readings.durations_ns[key] for key in keys) / len(keys)) * 1e9
    return None
