"""Relates a whole run's shapes to each other and to its kernels, once the ranks are merged."""

from collections import defaultdict

from gfxlens.analysis.models.records import Shape, Siblings
from gfxlens.analysis.run.records import RunSummary

_MOST_COMPARED = 300
_LEAST_CALL_NS, _LEAST_FLOPS_PER_BYTE = 100_000, 400  # below these, latency or memory may set a GEMM's pace
_MOST_WORK, _MOST_REUSE = 2, 1.25  # of a sibling, as multiples of the shape's own
_FEWEST_SIBLINGS = 2


def link_shapes(run: RunSummary) -> None:
    for index, others in siblings(run.shapes).items():
        from statistics import median  # few runs get here, and it takes 3 ms

        rates = [_usual_rate(run.shapes[other]) for other in others]
        run.shapes[index].siblings = Siblings(len(rates), min(rates), median(rates), max(rates))
    by_kernel = defaultdict(list)
    for shape in run.shapes:
        for kernel in shape.kernels if shape.bytes is not None else ():
            by_kernel[kernel].append(shape)
    for hotspot in run.hotspots:
        times = [(shape.kernels[hotspot.name], shape) for shape in by_kernel[hotspot.name]]
        if times and 2 * sum(time_ns for time_ns, _ in times) >= (hotspot.total_ns or 0):
            hotspot.shape = max(times, key=lambda timed: timed[0])[1]


def siblings(shapes: list[Shape]) -> dict[int, list[int]]:
    """By position, for the GEMMs that have enough to be compared with."""
    large = [index for index, shape in enumerate(shapes) if _is_large_gemm(shape)][:_MOST_COMPARED]
    found = {
        index: [other for other in large if other != index and _is_sibling(shapes[other], shapes[index])]
        for index in large
    }
    return {index: others for index, others in found.items() if len(others) >= _FEWEST_SIBLINGS}


def _is_large_gemm(shape: Shape) -> bool:
    is_trusted = shape.kind == "gemm" and shape.certainty == "exact" and not shape.is_above_peak
    return is_trusted and shape.usual_ns >= _LEAST_CALL_NS and _reuse(shape) >= _LEAST_FLOPS_PER_BYTE


def _is_sibling(other: Shape, shape: Shape) -> bool:
    """A larger product, or one that reuses its data more, has a reason to be faster."""
    return (
        (other.data_type, other.device) == (shape.data_type, shape.device)
        and (other.flops or 0) <= _MOST_WORK * (shape.flops or 0)
        and _reuse(other) <= _MOST_REUSE * _reuse(shape)
    )


def _reuse(shape: Shape) -> float:
    return (shape.flops or 0) / (shape.bytes or 1)


def _usual_rate(shape: Shape) -> float:
    return 1e9 * (shape.flops or 0) / shape.usual_ns
