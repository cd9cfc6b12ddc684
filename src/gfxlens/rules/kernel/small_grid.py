"""A grid has too few workgroups to reach most of the GPU."""

from collections.abc import Iterator

from gfxlens.analysis.models.records import LATENCY_NS, Shape
from gfxlens.analysis.models.shape_wording import shape_text
from gfxlens.analysis.run.origins import origin_of
from gfxlens.analysis.run.records import SHORT_KERNEL_NS, SHORTEST_KERNEL_NS, Launch
from gfxlens.hardware.targets import constants_of
from gfxlens.patterns import on_demand
from gfxlens.rules.rule import Explanation, Finding, Rule, Stakes
from gfxlens.rules.run import launch_overhead
from gfxlens.rules.run.shape_advice import FOR_BATCH_NORM
from gfxlens.rules.subjects import HotspotSubject
from gfxlens.rules.weighing import TRIFLE_NS
from gfxlens.wording import count, duration, percent

EXPLANATION = Explanation(
    name="small-grid",
    summary="Too few workgroups for this GPU",
    what="A launch that takes at least 10 us has workgroups for at most half of the compute units. Collectives, which "
    "are small by design, and the runtime's copies are left out. The saving assumes that the work spreads perfectly. "
    "It is a note if that is under 50 us, if it is one call among many, if kernels overlap, or if the GPU is mostly "
    "idle and the calls hide behind their launches: each takes under 25 us, or they total little in a run with "
    "`launch-overhead`. With its operator's shapes, the saving is at most their time above the floor, and it is a note "
    "if they take under twice the floor plus 5 us, or are GEMMs of under 25 us with too little work to fill the GPU. "
    "The CU count is the profile's own, so the card need not be a known one.",
    why="A workgroup runs on one CU, so the others stay idle however good the code is. Splitting 16 workgroups on 304 "
    "CUs was part of a tenfold gain (npatsakula/svod, pull request 110).",
    fix="Use smaller tiles, split the reduction dimension across workgroups, or batch several problems into one "
    "launch. A library's kernel takes its grid from the sizes, so pass it more at once, or let the library tune.",
    ignore="Other streams fill the GPU at the same time, or the work is serial by nature.",
)
_MOST_UNITS_USED = 0.5
_LITTLE_NS, _BENCHMARKED_SHARE = 400_000, 0.25
_MANY_CALLS = 5
_COVERED_SHARE = 0.9
_BY_CHANNEL = on_demand(r"batch_norm_(backward|collect_statistics)_kernel")  # ATen's Normalization.cuh
_OVERLAPPING = 1.9  # kernels that run at once, on average


def is_small(launch: Launch) -> bool:
    return (launch.share_of_units or 1) <= _MOST_UNITS_USED


def check(subject: HotspotSubject) -> Iterator[Finding]:
    hotspot = subject.hotspot
    small = [
        launch for launch in hotspot.launches if is_small(launch) and (launch.median_ns or 0) >= SHORTEST_KERNEL_NS
    ]
    if hotspot.kind != "compute" or not small:
        return
    worst = max(small, key=lambda launch: launch.usual_ns or 0)
    workgroups, share = worst.workgroups or 0, worst.share_of_units or 0
    calls = sum(launch.calls for launch in small)
    saving_ns = round(sum((launch.usual_ns or 0) * (1 - (launch.share_of_units or 0)) for launch in small))
    shapes = _known_shapes(subject)
    if shapes:
        saving_ns = min(saving_ns, round(sum(shape.above_floor_ns or 0 for shape in shapes)))
    sentences = [f"{count(workgroups, 'workgroup')} can use at most {percent(share)} of the {worst.compute_units} CUs."]
    if calls < hotspot.calls:
        sentences.append(f"{calls:,} of its {hotspot.calls:,} calls {'has' if calls == 1 else 'have'} a small grid.")
    excuse = _excuse(subject, worst, saving_ns) or _excuse_of_shapes(shapes)
    is_trifle = saving_ns < TRIFLE_NS or (calls == 1 and hotspot.calls >= _MANY_CALLS)
    yield Finding(
        severity="note" if excuse or is_trifle else "warning",
        message=" ".join([*sentences, excuse] if excuse else sentences),
        evidence={
            "workgroups": workgroups,
            "compute_units": worst.compute_units or 0,
            "idle_share_of_units": 1 - share,
        },
        advice=_advice(subject, round(workgroups / share)),
        time_ns=sum(launch.total_ns or 0 for launch in small),
        max_saving_ns=saving_ns,
        since=1 if constants_of(worst.target) else 2,
    )


def _excuse(subject: HotspotSubject, launch: Launch, saving_ns: float) -> str | None:
    """Why a wider grid would not shorten this run."""
    run = subject.run
    if not (run and run.timeline.busy_ns):
        return None
    if (run.run_time_ns or 0) >= _OVERLAPPING * run.timeline.busy_ns:
        return "But kernels overlap in this run, so others may use the rest."
    # A benchmark leaves the GPU idle on purpose, and the kernel that it repeats is still the one to improve.
    is_benchmarked = saving_ns >= _LITTLE_NS and (subject.hotspot.share or 0) >= _BENCHMARKED_SHARE
    is_hidden = (launch.median_ns or 0) < SHORT_KERNEL_NS or (
        saving_ns < _LITTLE_NS and any(launch_overhead.check(run))
    )
    if run.timeline.is_mostly_idle and is_hidden and not is_benchmarked:
        return f"But a call takes only {duration(launch.median_ns or 0)}, and the GPU mostly waits for the host."
    return None


def _known_shapes(subject: HotspotSubject) -> list[Shape]:
    """The shapes that the kernel computes, if they have exact floors and nearly all of its time."""
    name = subject.hotspot.name
    shapes = [shape for shape in subject.run.shapes if name in shape.kernels] if subject.run else []
    known = [shape for shape in shapes if shape.certainty == "exact" and shape.above_floor_ns is not None]
    is_covered = sum(shape.kernels[name] for shape in known) >= _COVERED_SHARE * (subject.hotspot.total_ns or 0)
    return known if is_covered else []


def _excuse_of_shapes(shapes: list[Shape]) -> str | None:
    """A call near its floor has little to gain, and a tiny GEMM has no work to spread."""

    def has_room(shape: Shape) -> bool:
        is_tiny_gemm = shape.kind == "gemm" and shape.bound == "latency" and shape.usual_ns < SHORT_KERNEL_NS
        return shape.is_far_above_floor and not is_tiny_gemm

    if not shapes or any(map(has_room, shapes)):
        return None
    main = shapes[0]
    return (
        f"But more would gain little: {shape_text(main)} takes {duration(main.usual_ns)}, and needs "
        f"{duration(main.floor_ns or 0)} at full rate plus about {LATENCY_NS // 1000} us to start and drain the GPU."
    )


def _advice(subject: HotspotSubject, wanted: int) -> str:
    origin = origin_of(subject.hotspot)
    if origin is None:
        return f"Split the work into at least {wanted:,} workgroups: smaller tiles, split-K, or batching."
    if _BY_CHANNEL.search(subject.hotspot.name):
        return f"It gives each channel one workgroup, so a larger batch does not widen its grid. {FOR_BATCH_NORM}"
    if subject.run and subject.run.is_of_server:
        return f"It is {origin.kernel}, so its grid follows from the model and the step's batch; {origin.lever}."
    return (
        f"It is {origin.kernel}, so its grid follows from the sizes that you pass. Give it more independent work "
        f"in one call, or run other work beside it; {origin.lever}."
    )


RULE = Rule(EXPLANATION, check, measure="idle_share_of_units", stakes=Stakes.SEVERALFOLD, revised=2)
