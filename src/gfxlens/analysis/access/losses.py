"""What conflicts and scattered lines cost, beside the rest of a kernel."""

from gfxlens.analysis.lanes import KernelLanes
from gfxlens.isa.values.costs import MemoryCost

# LDS and the vector cache serve a compute unit's SIMDs in turn, the cache at about a line a clock.
_SIMDS_SHARING = {False: 4, True: 2}  # by whether the target has workgroup processors
_LEAST_WASTE = 4  # times the lines that adjacent lanes would touch
_MOST_LANES_FOR_A_LINE = 4


def part_of_kernel(lanes: KernelLanes, lost_cycles: float) -> float:
    lost_cycles *= _SIMDS_SHARING[lanes.flow.code.target.has_wgp]
    return round(lost_cycles / (lost_cycles + lanes.weights.total_cycles), 3)


def extra_lines(lanes: KernelLanes, cost: MemoryCost) -> int:
    """0 unless the access is scattered."""
    lines, needed = cost.least.lines, -(-cost.least.used_bytes // lanes.line_bytes)
    return (
        lines - needed if lines >= max(lanes.kernel.wave_size // _MOST_LANES_FOR_A_LINE, _LEAST_WASTE * needed) else 0
    )
