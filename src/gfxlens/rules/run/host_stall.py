"""The GPU runs dry each time the host waits for it."""

from collections.abc import Iterator

from gfxlens.analysis.run.records import UNKNOWN, RunSummary, Timeline
from gfxlens.rules.rule import Explanation, Finding, Rule
from gfxlens.wording import count, duration, percent

EXPLANATION = Explanation(
    name="host-stall",
    summary="The GPU idles while the host works",
    what="At least 5 times, the GPU finished its work while the host sat in a synchronising call or a blocking copy, "
    "and then idled until the next launch. Those gaps are a tenth of the wall time, long pauses such as start-up "
    "apart. Without that, it is a note when the GPU is idle for four fifths of the same time.",
    why="A blocking call empties the queue, so all that the host does afterwards is time lost to the GPU. Blocking "
    "calls on a GPU that stays busy cost next to nothing, and are not reported.",
    fix="Keep results on the device, read them a step late with an asynchronous copy, and prepare the next batch "
    "before waiting. In PyTorch, look for `.item()`, `.cpu()` and `print`.",
    ignore="The program is a benchmark that synchronises in order to time each kernel.",
)
_FEWEST_GAPS, _LEAST_SHARE = 5, 0.1
_FEWEST_DISPATCHES, _MOSTLY = 50, 0.8


def check(run: RunSummary) -> Iterator[Finding]:
    stalls, steady_ns = run.timeline.stalls, run.timeline.steady_ns
    gaps, idle_ns = sum(stall.calls for stall in stalls), sum(stall.total_ns for stall in stalls)
    if gaps >= _FEWEST_GAPS and idle_ns >= _LEAST_SHARE * steady_ns:
        worst = stalls[0]
        yield Finding(
            severity="warning",
            message=f"The GPU idles for {percent(idle_ns / steady_ns)} of the wall time after blocking calls, most "
            f"after {worst.name}: {count(worst.calls, 'gap')} of {duration(worst.total_ns / worst.calls)} on average.",
            evidence={"gaps": gaps, "idle_ns": idle_ns, "share_of_wall": idle_ns / steady_ns},
            advice="Queue the next work before waiting, or read the result a step later with an asynchronous copy.",
            time_ns=idle_ns,
            max_saving_ns=idle_ns,
        )
    elif run.dispatches >= _FEWEST_DISPATCHES and not (run.ranks and run.ranks.collectives):
        yield from _mostly_idle(run.timeline)


def _mostly_idle(timeline: Timeline) -> Iterator[Finding]:
    """What is left when neither blocking calls nor launching explain it."""
    between_short_kernels_ns = timeline.short_run.gaps_ns if timeline.short_run else 0
    idle_ns = timeline.total("idle") - timeline.total("pauses") - between_short_kernels_ns
    if idle_ns >= _MOSTLY * timeline.steady_ns > 0:
        activity = timeline.idle[0].name
        yield Finding(
            severity="note",
            message=f"The GPU is idle for {percent(idle_ns / timeline.steady_ns)} of the wall time, long pauses apart"
            + ("." if activity == UNKNOWN else f", mostly with the host {activity}."),
            evidence={"idle_ns": idle_ns, "share_of_wall": idle_ns / timeline.steady_ns},
            advice="Faster kernels would gain little here: look at the host first, or narrow the run with --window.",
            time_ns=idle_ns,
            max_saving_ns=idle_ns,
        )


RULE = Rule(EXPLANATION, check, measure="idle_ns")
