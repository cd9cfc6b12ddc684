"""Groups a run's kernels by the operator and the shape that they computed. Each formula runs once per distinct call."""

import re
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from gfxlens.analysis.models.owned import Owned
from gfxlens.analysis.models.records import Shape
from gfxlens.analysis.models.roofline import merged_shapes, set_floor, set_rates
from gfxlens.analysis.models.step_spans import MarkedSteps
from gfxlens.analysis.models.work import Call, Formula, Work, formula_of
from gfxlens.analysis.run.kinds import kind_of
from gfxlens.binaries.names import demangle, family
from gfxlens.hardware.devices import Device
from gfxlens.profiles.profile import Gpu, Profile
from gfxlens.profiles.series import numbers

_RECORD_SHAPES = (
    "The operators' shapes were not recorded, so their speed is not judged. Use torch.profiler.profile("
    "record_shapes=True), in vLLM --profiler-config.torch_profiler_record_shapes=true, and in SGLang "
    "SGLANG_PROFILE_RECORD_SHAPES=true."
)
_RECORD_OPERATORS = (
    "The trace has no operators, and so no modules or shapes. Add ProfilerActivity.CPU to the profiler's activities, "
    "with record_shapes=True and with_stack=True."
)
_HELPER = re.compile(r"transpose|SubTensorOp|Im[23]d2Col|Col2Im|elementwise_kernel|__amd_rocclr|quant.*kernel")
_DISTINCT = ["operator", "arguments", "step"]
_TIME = pl.col("duration_ns")


def has_recorded_shapes(owned: Owned | None) -> bool:
    return bool(owned and any(arguments.inputs for arguments in owned.arguments))


def shape_notes(profile: Profile, owned: Owned | None) -> list[str]:
    """JAX has no setting for shapes."""
    if "PyTorch" not in profile.format or has_recorded_shapes(owned):
        return []
    has_operators = profile.ranges["is_operator"].any() or (owned and len(owned.operator_calls))
    return [_RECORD_SHAPES if has_operators else _RECORD_OPERATORS]


def find_shapes(owned: Owned, steps: MarkedSteps, gpus: list[Gpu]) -> list[Shape]:
    """Most time first. No kernel counts for two shapes."""
    calls = owned.operator_calls.with_row_index("call").rename({"name": "operator"}).drop_nulls("arguments")
    formulas = {name: known for name in calls["operator"].unique().drop_nulls() if (known := formula_of(name))}
    if not formulas:
        return []
    calls = calls.filter(pl.col("operator").is_in(list(formulas)))
    needs_step = pl.col("operator").is_in([name for name, known in formulas.items() if known.needs_step])
    candidates = _enclosing(owned, calls["call"]).join(calls, on="call")
    candidates = candidates.with_columns(
        step=pl.when(needs_step).then(steps.of_dispatch.gather(candidates["dispatch"]))
    )

    distinct = candidates.select(_DISTINCT).unique().sort(pl.col("operator").cast(pl.String), "arguments", "step")
    blanks: dict[tuple[object, ...], tuple[int, Shape, Work]] = {}
    traits = []
    for operator, arguments, step in distinct.iter_rows():
        lengths = () if step is None else (steps.markers[step].context, steps.markers[step].generation)
        call, formula = Call(operator, owned.arguments[arguments].inputs, *lengths), formulas[operator]
        work = formula.work(call)
        blank = _blank(call, formula, work)
        index = blanks.setdefault(blank.key, (len(blanks), blank, work))[0]
        traits.append((index, formula.kind, work.bytes is not None, formula.is_wrapper, formula.splits_by_kernel))
    columns = ["shape", "kind", "is_known", "is_wrapper", "splits_by_kernel"]
    distinct = distinct.hstack(pl.DataFrame(traits, schema=columns, orient="row"))
    claims = _claims(candidates.join(distinct, on=_DISTINCT, nulls_equal=True))

    by_index = [(blank, work) for _, blank, work in blanks.values()]
    devices = list(dict.fromkeys(gpu.device for gpu in gpus))
    measured = _measured(_dispatches(owned, claims, [devices.index(gpu.device) for gpu in gpus]))
    return merged_shapes([], [_shape(by_index[row["shape"]], devices[row["device"]], row) for row in measured])


def _blank(call: Call, formula: Formula, work: Work) -> Shape:
    return Shape(
        kind=formula.kind,
        operator=call.operator,
        sizes=work.sizes,
        calls=0,
        total_ns=0,
        flops=work.flops,
        bytes=work.bytes,
        certainty=work.certainty,
        data_type=work.data_type,
        inputs=call.description(),
    )


def _enclosing(owned: Owned, wanted: pl.Series) -> pl.DataFrame:
    """A row for each dispatch and each of the wanted calls around it."""
    parents = numbers(owned.operator_calls["parent"])
    is_wanted = np.zeros(len(parents), dtype=bool)
    is_wanted[wanted.to_numpy()] = True
    calls = numbers(owned.dispatches["operator_call"])
    rows = np.flatnonzero(calls >= 0)
    calls, levels = calls[rows], [pl.DataFrame(schema={"dispatch": pl.Int64, "call": pl.Int64})]
    while len(rows):
        levels.append(pl.DataFrame({"dispatch": rows[is_wanted[calls]], "call": calls[is_wanted[calls]]}))
        rows, calls = rows[parents[calls] >= 0], parents[calls][parents[calls] >= 0]
    return pl.concat(levels).cast(pl.UInt32)


def _claims(candidates: pl.DataFrame) -> pl.DataFrame:
    """The outermost call gets a kernel, so that a convolution's time includes its transposes and its bias.

    But a wrapper, or a call whose work is unknown, gives way to an operator of its own kind inside it.
    """
    innermost_known = pl.when("is_known").then("call").max().over("dispatch", "kind")
    candidates = candidates.with_columns(holds_known=(innermost_known > pl.col("call")).fill_null(False))
    gives_way = (pl.col("is_wrapper") | ~pl.col("is_known")) & pl.col("holds_known").any().over("call")
    return candidates.filter(~gives_way).filter(pl.col("call") == pl.col("call").min().over("dispatch"))


def _dispatches(owned: Owned, claims: pl.DataFrame, device_of_gpu: list[int]) -> pl.DataFrame:
    """The claimed dispatches. A call is left out if a duration is unknown, or if it holds a collective."""
    start = pl.col("start_ns") - pl.col("start_ns").min()
    end = start + _TIME.fill_null(0)
    overlap = pl.max_horizontal(end.cum_max().shift(1) - start, end - start.shift(-1), 0).over("gpu")
    dispatches = owned.dispatches.select(
        "name", "duration_ns", "module", "frame", "gpu", overlapped_ns=pl.min_horizontal(overlap, _TIME)
    )
    claims = claims.sort("dispatch")
    dispatches = dispatches[claims["dispatch"]].hstack(claims.select("call", "shape", "splits_by_kernel"))
    collectives = [name for name in dispatches["name"].unique() if kind_of(name) == "communication"]
    dispatches = dispatches.filter(~(_TIME.is_null() | pl.col("name").is_in(collectives)).any().over("call"))
    longest = pl.col("name").get(_TIME.arg_max()).over("call")
    return dispatches.with_columns(
        device=pl.Series(device_of_gpu).gather(dispatches["gpu"]),
        variant=pl.when("splits_by_kernel").then(longest) if dispatches["splits_by_kernel"].any() else pl.lit(False),
    )


def _measured(dispatches: pl.DataFrame) -> list[dict[str, Any]]:
    keys = ["shape", "device", "variant"]

    def by_time(column: str) -> pl.DataFrame:
        parts = dispatches.drop_nulls(column).group_by(*keys, column, maintain_order=True).agg(_TIME.sum())
        parts = parts.sort(_TIME, descending=True, maintain_order=True)
        return parts.group_by(keys).agg(column, _TIME.alias(f"{column}_ns"))

    calls = dispatches.group_by(*keys, "call", maintain_order=True).agg(
        _TIME.sum(), pl.col("overlapped_ns").sum(), dispatches=pl.len()
    )
    shapes = calls.group_by(keys, maintain_order=True).agg(
        pl.col("overlapped_ns", "dispatches").sum(), calls=pl.len(), total_ns=_TIME.sum(), median_ns=_TIME.median()
    )
    for column in ("name", "module", "frame"):
        shapes = shapes.join(by_time(column), on=keys, how="left", nulls_equal=True, maintain_order="left")
    return shapes.to_dicts()


def _shape(known: tuple[Shape, Work], device: Device | None, row: dict[str, Any]) -> Shape:
    blank, work = known
    shape = replace(
        blank,
        **{name: row[name] for name in ("calls", "total_ns", "median_ns", "dispatches", "overlapped_ns")},
        variant=row["variant"] or None,
        device=device and device.name,
        kernel=_working_kernel(row["name"], has_arithmetic=bool(work.flops)),
        kernels=dict(zip(row["name"], row["name_ns"], strict=True)),
        module=row["module"][0] if row["module"] else None,
        frame=row["frame"][0] if row["frame"] else None,
    )
    set_floor(shape, device, uses_matrix_units=work.uses_matrix_units)
    set_rates(shape)
    return shape


def _working_kernel(longest_first: list[str], *, has_arithmetic: bool) -> str:
    working = [name for name in longest_first if not (has_arithmetic and _HELPER.search(family(demangle(name))))]
    return (working or longest_first)[0]
